"""What a task's branch must be free of before it is reviewed, pushed or merged."""

from collections.abc import Sequence
from contextlib import suppress

from msgspec import Struct

from ralph_tui.engine.gate.safe_git import unsaved_files
from ralph_tui.engine.gate.task_branch import TaskBranch
from ralph_tui.git import branches, commits, submodules
from ralph_tui.git.diff import SUBMODULE, RawChange, list_tree
from ralph_tui.git.log import commit_details
from ralph_tui.git.repo import GitError
from ralph_tui.text import listed, one_line, plural


class Flaw(Struct, frozen=True, kw_only=True):
    """A reason why a branch may not go on."""

    cause: str
    request: str = ""  # what an agent can do about it
    needs_user: bool = True  # otherwise it goes straight to a fix iteration
    private_files: tuple[str, ...] = ()
    unsaved: tuple[str, ...] = ()


def find_flaw(branch: TaskBranch, *, finished: bool) -> Flaw | None:
    """Until the task is `finished`, its agent may yet commit or resolve what it has left.

    "Merge anyway" overrules all but a file of the user's in the commits.
    """
    repo, progress = branch.repo, branch.progress
    head, base = branches.tip(repo, branch.name), branches.tip(repo, progress.base)
    by_commit = commits.changes_by_commit(repo, head, but=[base])
    added = [change for each in by_commit.values() for change in each if change.old is None]
    if flaw := _private_files(branch, added, base):
        return flaw
    if progress.forced:
        return None
    if foreign := [commit for commit in progress.foreign_commits if commit in by_commit]:
        return _foreign_commits(branch, foreign)
    if not finished:
        return None
    return _unsaved_work(branch, added) or _conflict_markers(branch, head, base)


def _private_files(branch: TaskBranch, added: Sequence[RawChange], base: str) -> Flaw | None:
    private = {
        change.path
        for change in added
        if change.new and branch.git.is_private(change.path, change.new.sha)
    }
    if private:
        private -= list_tree(branch.repo, base).keys()
    if not private:
        return None
    return Flaw(
        cause=f"Its commits hold your untracked or ignored {listed(sorted(private), 5)}. "
        "Retrying or merging takes that out of them, and leaves it on disk.",
        private_files=tuple(sorted(private)),
    )


def _foreign_commits(branch: TaskBranch, foreign: Sequence[str]) -> Flaw:
    subject = one_line(commit_details(branch.repo, foreign[0]).message.partition("\n")[0], 60)
    return Flaw(
        cause=f"It has taken in {plural(len(foreign), 'commit')} that its agent did not make, "
        f"such as {foreign[0][:7]} “{subject}”.",
        request="Take them off this branch, and keep only the task's own work.",
    )


def _unsaved_work(branch: TaskBranch, added: Sequence[RawChange]) -> Flaw | None:
    """Work that the checks may rely on, and that a merge would leave behind."""
    repo, worktree = branch.repo, branch.worktree
    links = {f"{change.path}/" for change in added if change.new and change.new.mode == SUBMODULE}
    files = [
        path
        for path in unsaved_files(repo)
        if path not in worktree.service_output
        and (branch.progress.lane or path not in worktree.user_files)
    ]
    if links:
        tracked = list_tree(repo, "HEAD")
        declared = submodules.submodule_paths(repo)
        for link in links.difference(files):
            entry = tracked.get(link[:-1])
            if entry and entry.mode == SUBMODULE and link[:-1] not in declared:
                files.append(link)
    changed = set(worktree.state().submodules).intersection(branch.progress.unsaved)
    if branch.progress.lane:
        changed.update(submodules.with_own_commits(branch.git.home, repo))

    unsaved = tuple(sorted({*files, *changed}))
    if nested := [path for path in files if path.endswith("/")]:
        cause = (
            f"{listed(nested, 5)} is a git repository of its own, so its files cannot be merged."
        )
        request = (
            "If it is a worktree, merge its commits and remove it. Otherwise remove the .git in "
            "it, run `git rm --cached` on it if needed, and commit its files."
        )
    elif files:
        cause = f"{listed(files, 5)} is uncommitted, and too large to commit unasked."
        request = "Commit it if the project needs it. Otherwise ignore it or delete it."
    elif changed:
        cause = f"Its changes inside the submodule {listed(sorted(changed), 5)} cannot be merged."
        request = "Do the task without changing the submodule, or say why that cannot be done."
    else:
        return None
    return Flaw(cause=cause, request=request, unsaved=unsaved)


def _conflict_markers(branch: TaskBranch, head: str, base: str) -> Flaw | None:
    fork = None
    with suppress(GitError):
        fork = branches.merge_base(branch.repo, base, head)
    if fork is None:
        return Flaw(
            cause=f"It shares no history with {branch.progress.base}.",
            request=f"Redo the task's commits on top of {branch.progress.base}.",
        )
    if marked := commits.with_new_conflict_markers(branch.repo, fork, head):
        cause = f"Conflict markers are committed in {listed(marked, 5)}."
        return Flaw(cause=cause, request="Resolve the conflict.", needs_user=False)
    return None
