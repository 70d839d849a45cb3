"""A task that the gate holds: the alert that says so, and the user's ruling."""

from ralph_tui.loop.gate.branch import TaskBranch
from ralph_tui.record.events import Alert, Ruling, TaskSkipped, Track
from ralph_tui.record.state import Run
from ralph_tui.text import one_line


def held_alert(run: Run, track: Track) -> Alert:
    return Alert(
        "lane" if run.start.review is None else "review",
        "stuck",
        evidence=f"“{one_line(track.task.title, 80)}” is held on {track.branch}. {track.why_held}",
        next_move=f"None of it is on {track.base}. Retry with a note, merge anyway, or skip it.",
    )


def carry_out(branch: TaskBranch, ruling: Ruling) -> None:
    track = branch.track
    if ruling == "retry":
        branch.record(stage=track.held_at, rounds=0, why_held="")
    elif ruling == "merge":
        branch.commit_loose(track.loose, track.task.title)
        branch.record(stage="merge", forced=True, why_held="")
    else:
        branch.context.journal.record(TaskSkipped(task=track.task, why=track.why_held))
        branch.record(stage="skipped")
