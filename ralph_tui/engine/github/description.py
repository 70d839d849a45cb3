"""A pull request's title and body."""

import textwrap

from ralph_tui.journal.events import TaskProgress
from ralph_tui.markdown import fenced, inert_title, literal
from ralph_tui.plans.model import Plan, holds_id

_BEGIN, _END = "<!-- ralph-tui -->", "<!-- /ralph-tui -->"
_WIDTH = 100
# Three parts of this size stay under GitHub's limit of 65,536 characters.
_MOST_CHARACTERS = 15_000


def title(progress: TaskProgress) -> str:
    return inert_title(_name(progress)) or progress.branch


def body(progress: TaskProgress, plan: Plan | None, findings: str) -> str:
    tasks = plan.tasks if plan else ()
    named = [task for task in tasks if progress.task.names(task.key, task.title)]
    task = min(named, key=lambda task: task.key != progress.task.key, default=None)
    blocks = [_BEGIN, "## Task", literal(_name(progress))]
    if task and task.detail.strip():
        blocks.append(_quoted(task.detail))
    if task and task.criteria:
        listed = "\n".join(f"- {literal(criterion)}" for criterion in task.criteria)
        if len(listed) > _MOST_CHARACTERS:  # Between lines, so that no code span is left open.
            listed = listed[:_MOST_CHARACTERS].rpartition("\n")[0] + "\n- …"
        blocks += ["### Acceptance criteria", listed]
    blocks.append(f"## Review: {'no score' if progress.score is None else f'{progress.score}/100'}")
    if progress.forced:
        blocks.append("**This did not pass the gate. The user chose to merge it anyway.**")
    blocks.append(_quoted(findings) if findings.strip() else "No findings.")
    return "\n\n".join([*blocks, _END])


def refreshed(old: str, new: str) -> str:
    """What a person wrote around our part stays, and so does a body that is all theirs."""
    before, _, rest = old.partition(_BEGIN)
    _, end, after = rest.rpartition(_END)
    return before + new + after if end else old


def _name(progress: TaskProgress) -> str:
    task = progress.task
    return task.title if holds_id(task.title, task.id) else f"{task.id}: {task.title}"


def _quoted(text: str) -> str:
    """Wrapped, because a code block is not."""
    lines = text.strip()[: _MOST_CHARACTERS + 1].splitlines()
    wrapped = "\n".join(textwrap.fill(line, _WIDTH, break_on_hyphens=False) for line in lines)
    return fenced(wrapped[:_MOST_CHARACTERS] + "…" * (len(wrapped) > _MOST_CHARACTERS))
