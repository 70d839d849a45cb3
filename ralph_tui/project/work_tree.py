"""Whether the work tree is fit for a run in the chosen mode. It changes nothing.

The engine refuses to start for just these reasons, so `doctor` and a run cannot disagree.
"""

import os
from collections.abc import Callable, Collection, Iterator
from contextlib import closing, suppress
from functools import cache

from ralph_tui.config.setup import Setup
from ralph_tui.errors import RalphError
from ralph_tui.git import status
from ralph_tui.git.diff import changed_paths
from ralph_tui.git.filters import stored_unfiltered
from ralph_tui.git.model import Snapshot
from ralph_tui.git.repo import GitError, Repo
from ralph_tui.git.restore import ignored_in
from ralph_tui.git.snapshot import TempSnapshot, exists
from ralph_tui.git.undo import within
from ralph_tui.journal.events import TaskProgress
from ralph_tui.journal.past_runs import PreviousRun
from ralph_tui.journal.state import Iteration
from ralph_tui.journal.user_files import is_system_file
from ralph_tui.plans.model import Plan
from ralph_tui.rules.dependencies import refuse_broken_dependencies
from ralph_tui.text import listed
from ralph_tui.trackers.table import plan_of

ChangedSince = Callable[[Snapshot], set[str]]  # the paths that differ from an earlier snapshot


def obstacle(
    repo: Repo, setup: Setup, previous: PreviousRun | None = None, plan: Plan | None = None
) -> RalphError | None:
    """Why a run could not start in this work tree, if there is a reason.

    What is not given is read.
    """
    try:
        if setup.options.parallel:
            _check_for_lanes(repo, setup, previous or PreviousRun.read(repo), plan)
        elif setup.options.review is not None:
            _check_for_gate(repo, setup, previous or PreviousRun.read(repo))
        elif status.unfinished_operation(repo) and not (setup.options.prompt or setup.planning):
            # The task's commits would land in the middle of it. A -p prompt may be about just that.
            status.refuse_if_busy(repo)
    except RalphError as error:
        return error
    return None


def checked_out_task(repo: Repo, previous: PreviousRun) -> TaskProgress | None:
    """The task on which the gate was working here: by its branch, or by where its agent went."""
    head, branch = repo.position()
    for progress in previous.unfinished:
        if progress.branch == branch or is_where_it_was_left(repo, progress):
            return progress
        ended = previous.interrupted_iteration(progress, repo.root)
        left_as = ended.after if ended and ended.verdict == "aborted" else None
        if left_as and (left_as.head, left_as.branch) == (head, branch):
            return progress
    return None


def is_where_it_was_left(repo: Repo, progress: TaskProgress) -> bool:
    """True if HEAD is still off the task's branch, where an agent left unfinished work."""
    left = progress.last_snapshot
    if left is None or progress.lane or not (progress.uncommitted or not left.branch):
        return False
    return (left.head, left.branch) == repo.position()


def is_merge_to_discard(repo: Repo, progress: TaskProgress) -> bool:
    """True if the gate was stopped while merging the base into the task's branch."""
    was_merging = progress.working_stage in ("merge", "ci") and progress.last_snapshot is not None
    return was_merging and status.is_merging(repo)


def users_files(
    repo: Repo, progress: TaskProgress, previous: PreviousRun, changed_since: ChangedSince
) -> set[str]:
    """The uncommitted files on a task's branch that changed after the last run left it."""
    if is_merge_to_discard(repo, progress):
        return set()
    ended = previous.interrupted_iteration(progress, repo.root)
    left_as = ended.after if ended else progress.last_snapshot
    uncommitted = status.uncommitted_files(repo).keys() - previous.run.edited
    if left_as is None or not uncommitted:
        return set()
    return _new_since(repo, uncommitted, left_as, changed_since)


def _new_since(
    repo: Repo, paths: set[str], left_as: Snapshot, changed_since: ChangedSince
) -> set[str]:
    """Those that were not there when the gate left off, not even as ignored files."""
    changed = {path for path in paths & changed_since(left_as) if not is_system_file(path)}
    changed -= stored_unfiltered(repo, left_as.tree, changed)
    return changed - ignored_in(repo, left_as.tree, sorted(changed))


def swept_in(paths: Collection[str]) -> str:
    return (
        f"Your uncommitted work would be swept into a task's commit: {listed(sorted(paths), 10)}."
    )


def _check_for_gate(repo: Repo, setup: Setup, previous: PreviousRun) -> None:

    @cache
    def changed_since(earlier: Snapshot) -> set[str]:
        with closing(TempSnapshot(repo, setup.own_files)) as snapshot:
            return changed_paths(snapshot.repo, earlier.tree, snapshot.take().tree)

    if progress := checked_out_task(repo, previous):
        theirs = users_files(repo, progress, previous, changed_since)
    else:
        status.refuse_if_busy(repo)
        theirs = status.uncommitted_files(repo).keys() - previous.run.edited
        theirs = {path for path in theirs if not is_system_file(path)}
        left_as = previous.last_gate_snapshot
        if theirs and left_as and exists(repo, left_as.tree):
            theirs = _new_since(repo, theirs, left_as, changed_since)
    if theirs:
        raise RalphError(swept_in(theirs), "Commit it, move it away, or have git ignore it.")
    if progress is None:
        _check_base(repo)
        _refuse_skipped_branch(repo, previous)


def _refuse_skipped_branch(repo: Repo, previous: PreviousRun) -> None:
    """It must not become the base: later tasks would be merged onto unreviewed work."""
    for old in previous.run.task_progress:
        if old.stage == "skipped" and old.branch == repo.branch():
            raise RalphError(
                f"The work tree is on {old.branch}, a skipped task's branch.",
                f"Switch to {old.base} first.",
            )


def _check_for_lanes(repo: Repo, setup: Setup, previous: PreviousRun, plan: Plan | None) -> None:
    name = setup.relative(setup.plan)
    if os.path.isabs(name):
        raise RalphError(
            "Lanes need the plan inside the repo.", "Move it there; it may be ignored."
        )
    status.refuse_if_busy(repo)
    uncommitted = status.uncommitted_files(repo).keys() - previous.run.edited
    if name and any(within(path, [name]) for path in uncommitted):
        raise RalphError(
            f"Lanes start from the last commit, which lacks {name} as it is now.", "Commit it."
        )
    if repo.branch() in {progress.branch for progress in previous.unfinished}:
        raise RalphError("The work tree is on a task's branch.", "Switch to its base first.")
    if tasks := plan or plan_of(setup):
        refuse_broken_dependencies(tasks)
    _check_base(repo)


def _check_base(repo: Repo) -> None:
    if not all(repo.position()):
        raise RalphError(
            "Tasks branch from a base, and there is no branch with a commit here.",
            "Commit the plan, or switch to a branch.",
        )


def left_by_aborts(repo: Repo) -> Iterator[tuple[Iteration, list[str]]]:
    """Each work tree's last iteration that was aborted, with its files that are not committed."""
    for directory, last in PreviousRun.read(repo).last_iterations.items():
        if not (last.end and last.end.verdict == "aborted") or last.undone:
            continue
        before, after = last.start.before, last.end.after
        if not (before and after and exists(repo, before.tree) and exists(repo, after.tree)):
            continue
        with suppress(GitError):  # A lane's worktree may be gone.
            uncommitted = status.uncommitted_files(Repo.open(directory))
            if left := changed_paths(repo, before.tree, after.tree) & uncommitted.keys():
                yield last, sorted(left)
