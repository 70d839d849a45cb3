"""A task that the gate holds: the alert that says so, and the user's ruling."""

from ralph_tui.engine.gate.branch import TaskBranch
from ralph_tui.journal.events import Alert, HoldDecision, TaskProgress, TaskSkipped
from ralph_tui.journal.state import Run
from ralph_tui.text import one_line


def held_alert(run: Run, progress: TaskProgress) -> Alert:
    return Alert(
        "lane" if run.start.review is None else "review",
        "stuck",
        evidence=f"“{one_line(progress.task.title, 80)}” is held on {progress.branch}. "
        f"{progress.why_held}",
        next_move=f"None of it is on {progress.base}. Retry with a note, merge anyway, or skip it.",
    )


def carry_out(branch: TaskBranch, decision: HoldDecision) -> None:
    progress = branch.progress
    if decision == "retry":
        branch.record(stage=progress.held_at, rounds=0, why_held="")
    elif decision == "merge":
        branch.commit_loose(progress.uncommitted, progress.task.title)
        branch.record(stage="merge", forced=True, why_held="")
    else:
        branch.context.journal.record(TaskSkipped(task=progress.task, why=progress.why_held))
        branch.record(stage="skipped")
