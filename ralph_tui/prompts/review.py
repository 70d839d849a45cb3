"""The built-in prompts of the reviewer and the merger."""

from collections.abc import Sequence

from ralph_tui.config.setup import Setup
from ralph_tui.plans.model import Task
from ralph_tui.prompts.prompt_file import read_prompt_file

_DIFF_SHOWN = 150_000

_REVIEWER = """\
You are reviewing one task that another agent has built. Read the diff below, and any code around
it that you need. Judge whether it meets every acceptance criterion, is correct, is tested, and is
free of placeholders and weakened tests. Change nothing: any change you make is thrown away."""

_VERDICT = """\
## Your answer

List your findings, the worst first, each with its file and line. Then give a whole number from
0 to 100, where {mark} or more means fit to merge. End your final message with it, as
<score>NN</score> on a line of its own."""

_MERGER = """\
A `git merge` of {base} into this branch has stopped on conflicts in:

{files}

This branch is for the task: {task}

Resolve each conflict so that the work of both sides is kept, and remove every conflict marker.
Run the project's checks, then `git add` the files and commit the merge. Do not abort the merge,
do no other work, ask no questions, and never push.
"""


def review_prompt(
    setup: Setup, task: Task, checks: Sequence[str], warnings: Sequence[str], span: str, diff: str
) -> str:
    own = setup.options.review_prompt
    criteria = [f"- {criterion}" for criterion in task.criteria if criterion not in task.detail]
    if len(diff) > _DIFF_SHOWN:
        diff = f"{diff[:_DIFF_SHOWN]}\n[Cut here. Run `git diff {span}` for the rest.]"
    parts = [
        read_prompt_file(setup.directory / own).rstrip() if own else _REVIEWER,
        f"## The task\n\n{task.id} {task.title}".replace("\n ", "\n", 1),
        task.detail.strip(),
        "\n".join(["Acceptance criteria:", *criteria]) if criteria else "",
        "## Checks\n\n" + ("\n".join(f"- {line}" for line in checks) or "None are set."),
        "## Warnings from the loop\n\n" + ("\n".join(f"- {line}" for line in warnings) or "None."),
        f"## The diff (`git diff {span}`)\n\n{diff.rstrip() or 'It is empty.'}",
        _VERDICT.format(mark=setup.options.review),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def merge_prompt(base: str, task: str, conflicts: Sequence[str]) -> str:
    return _MERGER.format(base=base, task=task, files="\n".join(f"- {path}" for path in conflicts))
