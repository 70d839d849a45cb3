"""What each lane is at, for every pane that speaks of lanes."""

from ralph_tui.journal.events import TaskProgress
from ralph_tui.journal.state import Iteration, Run
from ralph_tui.ui.gate import held, in_hand


def at_work(run: Run) -> list[TaskProgress]:
    """By lane. A held task has given its lane up."""
    task_progress = (it for it in in_hand(run) if it.lane and it.stage != "held")
    return sorted(task_progress, key=lambda it: it.lane)


def in_order(run: Run) -> list[TaskProgress]:
    """Those at work, those that wait for the user, then the rest with the latest first."""
    working = at_work(run)
    rest = (it for it in reversed(run.task_progress) if not any(it is other for other in working))
    return [*working, *sorted(rest, key=lambda it: it.settled)]


def iterations_of(run: Run, task_key: str) -> tuple[Iteration, ...]:
    return tuple(it for it in run.iterations if it.start.task and it.start.task.key == task_key)


def to_follow(run: Run, task_key: str, *, pinned: bool) -> TaskProgress | None:
    """The user's choice; else it stays with one task for as long as that is at work."""
    if not run.start.parallel or (run.end and not pinned):
        return None
    same = next((it for it in reversed(run.task_progress) if it.task.key == task_key), None)
    working = at_work(run)
    return same if same and (pinned or same in working) else next(iter(working or held(run)), same)


def name_of(progress: TaskProgress) -> str:
    """Lane numbers are used again, so only a task at work goes by one."""
    return (
        progress.stage if progress.settled or progress.stage == "held" else f"lane {progress.lane}"
    )
