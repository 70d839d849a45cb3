"""Which iteration the user can retry, and which work takes its place."""

from ralph_tui.errors import RalphError
from ralph_tui.journal.events import TaskProgress, TaskRef
from ralph_tui.journal.state import Iteration, PendingRetry, Run
from ralph_tui.text import listed

_JOBS = {"plan": "plans", "merge": "merges"}


def iteration_to_retry(run: Run, lane: int = 0) -> Iteration:
    """The one that is running, or else the last build. Lane 0 stands for any."""
    in_lane = [each for each in run.iterations if lane in (0, each.start.lane)]
    running = [each for each in in_lane if each.end is None]
    if len(running) > 1:
        lanes = listed([str(each.start.lane) for each in running], len(running))
        raise RalphError(f"Agents are running in lanes {lanes}.", "Name one with --lane.")
    builds = [each for each in in_lane if each.start.role == "build"]
    if not (running or builds):
        raise RalphError(f"No iteration has run{f' in lane {lane}' if lane else ''} yet.")
    iteration = (running or builds)[-1]
    if any(retry.task == iteration.start.task for retry in run.retries) or iteration.retried:
        raise RalphError(f"#{iteration.number} is being retried already.")
    require_stoppable(iteration)
    return iteration


def require_stoppable(iteration: Iteration) -> None:
    """A planner or a merger is one part of a step that has no place to stop."""
    if iteration.end is None and (job := _JOBS.get(iteration.start.role)):
        raise RalphError(
            f"#{iteration.number} {job}, and cannot be stopped by itself.",
            "Tell it with `ralph-tui note --now`, or wait for it to end.",
        )


def branch_of(run: Run, task: TaskRef | None) -> TaskProgress | None:
    """The task's own branch, while it is still in the gate."""
    for progress in run.task_progress:
        if task and progress.task.key == task.key and not progress.settled:
            return progress
    return None


def retry_for(run: Run, task: TaskRef | None) -> PendingRetry | None:
    """The retry that an iteration on this task would carry out.

    One on a task's own branch stays with that task. Any other goes to whatever comes next.
    """
    for retry in run.retries:
        progress = branch_of(run, retry.task)
        if progress and task and progress.task.key == task.key:
            return retry
        if retry.prepared and not progress:
            return retry
    return None
