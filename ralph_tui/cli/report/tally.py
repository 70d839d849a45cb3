"""Counts a run's tasks from its journal alone."""

from ralph_tui.record.events import TaskRef
from ralph_tui.record.state import Run


def unmerged_tasks(run: Run) -> list[TaskRef]:
    """Those that have not passed the gate: a tick on their branch closes nothing."""
    latest = {track.task.key: track for track in run.tracks}
    return [track.task for track in latest.values() if track.stage not in ("merged", "open")]


def task_counts(run: Run) -> tuple[int, int]:
    """Done and total, after the last iteration that is not undone."""
    planned = (it for it in reversed(run.iterations) if it.start.role in ("build", "plan"))
    last = next((it.end for it in planned if it.end and it.end.after and not it.undone), run.start)
    if run.tracks:  # Each iteration saw only its own branch's plan.
        done = run.start.tasks_done + len(closed_tasks(run))
        return min(done, last.tasks_total), last.tasks_total
    return last.tasks_done, last.tasks_total


def closed_tasks(run: Run) -> list[TaskRef]:
    """Those that stayed closed."""
    closed: dict[str, TaskRef] = {}
    for end in (it.end for it in run.iterations if it.end and not it.undone):
        for task in end.reopened:
            closed.pop(task.key, None)
        closed |= {task.key: task for task in end.closed}
    undone = any(it.undone for it in run.iterations)
    for track in run.tracks:  # It may have been closed in an earlier run.
        if track.stage == "merged" and not track.forced and not undone:
            closed.setdefault(track.task.key, track.task)
    for task in unmerged_tasks(run):
        closed.pop(task.key, None)
    return list(closed.values())
