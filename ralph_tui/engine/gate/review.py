"""One review of a task's branch, by a fresh agent."""

from pathlib import Path

from msgspec.structs import replace

from ralph_tui.agents.custom import Custom
from ralph_tui.config.options import reviewer_options
from ralph_tui.engine.gate.task_branch import TaskBranch
from ralph_tui.engine.iteration import IterationSpec
from ralph_tui.files import end_of
from ralph_tui.git import branches
from ralph_tui.git.diff import patch
from ralph_tui.journal.events import IterationEnded, Reviewed
from ralph_tui.journal.state import Run
from ralph_tui.prompts.review import review_prompt
from ralph_tui.rules.gate import findings_of, score_of

_PLAIN_OUTPUT_READ = 8000
_FILES_RECORDED = 100


def review(branch: TaskBranch) -> tuple[IterationEnded, Reviewed]:
    """Whatever the reviewer changes is put back."""
    setup = replace(branch.worktree.setup, options=reviewer_options(branch.options))
    before = branch.worktree.state().snapshot
    message = ""

    def validate(final: str) -> str | None:
        nonlocal message
        message = final  # The journal keeps only its end.
        return "It ended with no score." if score_of(final) is None else None

    prompt = _prompt(branch, before.head)
    spec = IterationSpec(
        role="review", task=branch.task, prompt=prompt, setup=setup, validate=validate
    )
    ended = branch.run_reviewer(spec)
    set_aside = tuple(branch.set_aside_since(before)[:_FILES_RECORDED])
    reviewed = Reviewed(
        task=branch.progress.task,
        number=ended.number,
        score=None,
        passed=False,
        findings=ended.why,
        set_aside=set_aside,
    )
    score = score_of(message)
    if ended.verdict != "progress" or score is None:
        return ended, reviewed
    reviewer = branch.journal.run.iteration(ended.number)
    if reviewer and reviewer.agent == Custom.name:  # Its final message is only its last paragraph.
        message = end_of(branch.journal.folder.stdout(ended.number), _PLAIN_OUTPUT_READ)
    passed = score >= (setup.options.review or 0)
    return ended, replace(reviewed, score=score, passed=passed, findings=findings_of(message))


def _prompt(branch: TaskBranch, head: str) -> str:
    run, repo = branch.journal.run, branch.repo
    fork = branches.merge_base(repo, f"refs/heads/{branch.progress.base}", head)
    checks = []
    for result in branch.worktree.check_results:
        checks.append(f"`{result.command}` {'passed' if result.passed else 'failed'}")
    checks += [f"`{command}` (smoke test) passed" for command in branch.options.smoke]
    # The user's own instructions to the reviewer are in their work tree, not in a lane.
    setup = replace(branch.worktree.setup, root=Path(run.start.root))
    warnings = _warnings(run, branch.task.key)
    span = f"{fork[:12]} {head[:12]}"
    return review_prompt(setup, branch.task, checks, warnings, span, patch(repo, fork, head))


def _warnings(run: Run, task_key: str) -> list[str]:
    """The alerts on the task's iterations, and the other tasks that they closed."""
    alerts, also_closed = [], []
    for iteration in run.iterations:
        task = iteration.start.task
        if task is None or task.key != task_key or iteration.undone:
            continue
        alerts += [alert for alert in iteration.alerts if alert.kind not in ("review", "lane")]
        if iteration.end:
            also_closed += [closed for closed in iteration.end.closed if closed.key != task_key]
    return [
        *(f"{alert.kind}: {alert.evidence}" for alert in alerts),
        *(f"The branch also closes “{task.title}”. Review that task too." for task in also_closed),
    ]
