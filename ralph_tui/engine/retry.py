"""Makes a work tree ready for the fresh iteration that a retry asks for."""

from collections.abc import Callable

from ralph_tui.engine.jobs import JobRunner
from ralph_tui.engine.undo import undo
from ralph_tui.errors import RalphError
from ralph_tui.journal.events import RetryPrepared
from ralph_tui.journal.state import Iteration, PendingRetry
from ralph_tui.rules.retry import branch_of
from ralph_tui.text import listed, one_line


def prepare_retry(
    jobs: JobRunner, retry: PendingRetry, take_back: Callable[[Iteration], None]
) -> bool:
    """False if its changes cannot be taken back. The run then pauses."""
    number = retry.request.number
    iteration = jobs.journal.run.iteration(number)
    if iteration is None or retry.request.keep or not _has_changes_to_undo(iteration):
        jobs.journal.record(RetryPrepared(number=number))
        return True
    try:
        _refuse_if_closed_in_tracker(jobs, iteration)
        take_back(iteration)
    except RalphError as error:
        jobs.controls.pause(f"#{number} was not retried. {error.cause}")
        jobs.journal.record(RetryPrepared(number=number, refusal=error.cause))
        return False
    jobs.journal.record(RetryPrepared(number=number, undone=True))
    return True


def undo_in(jobs: JobRunner, iteration: Iteration) -> None:
    """In the user's own work tree, where `redo` can take it back."""
    with jobs.worktree.changing():
        undo(jobs.worktree.repo, jobs.journal, [iteration.number])


def _refuse_if_closed_in_tracker(jobs: JobRunner, iteration: Iteration) -> None:
    """Its work would go, and no iteration would be given the task again."""
    feed, end = jobs.worktree.feed, iteration.end
    if not (feed and end and end.closed) or branch_of(jobs.journal.run, iteration.start.task):
        return
    feed.refresh(0)
    done = {task.key for task in feed.plan.tasks if task.done}
    if labels := [task.label for task in end.closed if task.key in done]:
        raise RalphError(f"Reopen {one_line(listed(labels, 3), 200)} in the tracker first.")


def _has_changes_to_undo(iteration: Iteration) -> bool:
    """The gate has put back whatever a reviewer changed."""
    is_build = iteration.start.role == "build"
    return (
        is_build and not iteration.undone and bool(iteration.changed_files or iteration.commit_ids)
    )
