"""What an iteration achieved, from evidence alone."""

from collections.abc import Sequence

from ralph_tui.agents.entries import Failure
from ralph_tui.journal.events import CheckResult, Role, Verdict
from ralph_tui.plans.model import PlanChange, Task
from ralph_tui.text import one_line, plural


def closed_tasks(change: PlanChange) -> tuple[Task, ...]:
    """Some plans delete what is finished. Tasks that were only split or swapped do not count."""
    removed = change.vanished[: max(0, len(change.vanished) - len(change.added))]
    closed = change.ticked + removed
    return closed if len(closed) > len(change.reopened) else ()


def judge(
    *,
    aborted: str,
    checks: Sequence[CheckResult],
    failure: Failure | None,
    closed: Sequence[Task],
    work_files: int,
) -> tuple[Verdict, str]:
    """The verdict, and why in a sentence."""
    if aborted:
        return "aborted", aborted
    if broken := [check.command for check in checks if check.broken]:
        return "failed", f"A check is broken: {one_line(broken[0], 120)}"
    if failure and not closed:
        return "failed", one_line(failure.message, 300)
    if closed:
        return "done", f"It closed {plural(len(closed), 'task')}."
    if work_files:
        return "progress", f"It changed {plural(work_files, 'file')} and closed no task."
    return "idle", "It changed no work and closed no task."


def judge_helper(role: Role, failure: Failure | None, objection: str) -> tuple[Verdict, str]:
    """A planner, reviewer or merger closes no task. It does its job, or fails."""
    if failure:
        return "failed", one_line(failure.message, 300)
    return ("failed", objection) if objection else ("progress", f"It gave a usable {role}.")
