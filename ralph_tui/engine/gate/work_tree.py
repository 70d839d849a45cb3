"""The gate borrows the user's work tree: refuses to mix with their work, and hands it back."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

from ralph_tui.engine.context import Context
from ralph_tui.engine.gate.branch import TaskBranch
from ralph_tui.engine.gate.ignored_plan import carry_ticks
from ralph_tui.engine.gate.recovery import (
    USERS_EDITS,
    base_branch,
    commit_users_edits,
    cut_short,
    recover_branch,
)
from ralph_tui.engine.worktree import Worktree
from ralph_tui.errors import RalphError
from ralph_tui.git import branches, status
from ralph_tui.git.diff import changed_files
from ralph_tui.git.model import Snapshot
from ralph_tui.git.snapshot_refs import exists, keep_for_run
from ralph_tui.git.status import refuse_if_busy
from ralph_tui.journal.events import TaskProgress
from ralph_tui.text import listed


def prepare(context: Context, worktree: Worktree) -> str:
    """Refuses what the gate cannot work in, and clears up after a crash. Returns the base."""
    repo, now = worktree.repo, worktree.look().snapshot
    if here := _track_in_hand(context, now):
        branch = TaskBranch(context, worktree, here)
        if not (theirs := recover_branch(branch)) and here.settled:
            return_to_base(branch)
    else:
        refuse_if_busy(repo)
        theirs = set(status.uncommitted_files(repo)) - context.earlier_edits
        if theirs and (left := context.earlier_left) and exists(repo, left.tree):
            # What is as the gate left it is the litter of its checks.
            theirs &= {change.path for change in changed_files(repo, left.tree, now.tree)}
    if theirs:
        raise RalphError(_uncommitted(theirs), "Commit it, move it away, or have git ignore it.")
    base = base_branch(context, here.base if here else "")
    commit_users_edits(context)
    return base


def _track_in_hand(context: Context, now: Snapshot) -> TaskProgress | None:
    """By its branch, or else by having been cut short just where its agent had strayed to."""
    for progress in context.run.task_progress:
        ended = None if progress.settled else cut_short(context, progress, context.repo)
        after = ended and ended.verdict == "aborted" and ended.after
        if progress.branch == now.branch or (
            after and (after.head, after.branch) == (now.head, now.branch)
        ):
            return progress
    return None


def intrusion(branch: TaskBranch) -> str:
    """What the user has done meanwhile that the next agent would sweep into the task."""
    if (now := branch.worktree.look().snapshot.branch) != branch.progress.branch:
        return f"The work tree is on {now or 'a detached HEAD'}, not on {branch.progress.branch}."
    changed = branch.changed_since(branch.progress.last_snapshot) - branch.context.run.edited
    theirs = changed and changed & status.uncommitted_files(branch.repo).keys()
    return _uncommitted(theirs) if theirs else ""


def _uncommitted(paths: Collection[str]) -> str:
    named = listed(sorted(paths), 10)
    return f"Your uncommitted work would be swept into a task's commit: {named}."


@contextmanager
def leaving_no_trace(context: Context) -> Iterator[None]:
    """A tracked file that a check rewrites on the base would stand in the way of every switch."""
    home, before = context.home, context.home.look().snapshot
    yield
    now = home.look().snapshot
    if now != before and all(
        progress.branch != now.branch for progress in context.run.task_progress
    ):
        changed = {change.path for change in changed_files(home.repo, before.tree, now.tree)}
        loose = status.uncommitted_files(home.repo)
        if rewritten := [p for p in changed - context.run.edited if loose.get(p) is False]:
            keep_for_run(home.repo, context.run.start.run, now)
            home.repo.run("checkout", "--quiet", "HEAD", "--", *rewritten)
            home.forget()
            home.checked_tree = home.look().snapshot.tree


def return_to_base(branch: TaskBranch) -> None:
    progress, worktree = branch.progress, branch.worktree
    if progress.uncommitted or branch.repo.branch() != progress.branch:
        return
    branches.switch(branch.repo, progress.base)
    worktree.forget()
    if progress.stage == "merged":
        branch.repo.run("branch", "--delete", "--force", progress.branch)
        return
    if progress.last_snapshot:
        carry_ticks(worktree, progress.last_snapshot.tree, progress.origin)
    if progress.stage == "skipped":
        branches.copy_commits(branch.repo, progress.branch, USERS_EDITS)
        worktree.forget()
