"""Takes a task's branch back to before the iteration that the user retries."""

from functools import partial

from ralph_tui.engine.gate.task_branch import TaskBranch
from ralph_tui.engine.retry import prepare_retry, undo_in
from ralph_tui.git import status
from ralph_tui.journal.state import Iteration
from ralph_tui.rules.retry import retry_for


def prepare_retry_on(branch: TaskBranch) -> bool:
    """Does nothing unless a retry is due. False if that failed, and the run is pausing."""
    retry = retry_for(branch.journal.run, branch.progress.task)
    if retry is None or retry.prepared:
        return True
    iteration = branch.journal.run.iteration(retry.request.number)
    if not prepare_retry(branch.runner.jobs, retry, partial(_take_back, branch)):
        return False
    if iteration and iteration.start.role == "build":
        _send_back_to_agent(branch)
    return True


def _take_back(branch: TaskBranch, iteration: Iteration) -> None:
    if not branch.progress.lane:  # The user may have changed files here since.
        undo_in(branch.runner.jobs, iteration)
    elif iteration.base:
        branch.set_aside_since(iteration.base)


def _send_back_to_agent(branch: TaskBranch) -> None:
    progress = branch.progress
    uncommitted = status.uncommitted_files(branch.repo).keys() & progress.uncommitted
    # At the stage "build", a task that is ticked would move on with no agent.
    is_fix = branch.task_is_closed or (progress.stage == "fix" and bool(progress.feedback))
    branch.record(
        stage="fix" if is_fix else "build", uncommitted=tuple(sorted(uncommitted)), forced=False
    )
