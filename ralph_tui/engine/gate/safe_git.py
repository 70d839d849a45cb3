"""Every commit, merge, branch move and removal that the gate and lanes make goes through here.

This is where the guarantees of docs/safety.md are kept. Files change only once a snapshot holds
them, the user's files are neither committed nor removed, and no commit is left without a ref.
"""

import os
import shlex
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ralph_tui.engine.iteration import IterationRunner
from ralph_tui.errors import RalphError
from ralph_tui.git import branches, commits, status, submodules, worktrees
from ralph_tui.git.blobs import hash_files
from ralph_tui.git.config import hooks_folder
from ralph_tui.git.diff import (
    SUBMODULE,
    RawChange,
    changed_files,
    changed_paths,
    list_tree,
    read_blob,
)
from ralph_tui.git.model import Snapshot
from ralph_tui.git.repo import GitError, Repo, os_name
from ralph_tui.git.restore import put_back
from ralph_tui.git.snapshot import MAX_UNTRACKED_BYTES, exists
from ralph_tui.git.undo import within
from ralph_tui.journal.user_files import is_system_file
from ralph_tui.rules.alerts.survival import lines_of, were_moved
from ralph_tui.text import listed

USERS_EDITS = "Keep the user's edits to the plan and notes"


class CommitRefused(RalphError):
    """The work is not fit to commit. Its hint tells the agent how to put that right."""

    def __init__(self, cause: str, hint: str = "", output: str = "") -> None:
        super().__init__(cause, hint)
        self.output = output  # of the hook that refused


class SafeGit:
    """Changes the git state of one work tree: the user's own, or a lane's."""

    def __init__(self, runner: IterationRunner, home: Repo) -> None:
        self.repo = runner.worktree.repo
        self.home = home  # the user's own work tree
        self._runner = runner
        self._worktree = runner.worktree

    def is_private(self, path: str, blob: str = "") -> bool:
        """True for a file of the user's. The plan and the prompt may be committed."""
        setup = self._worktree.setup
        own_files = [setup.relative(file) for file in setup.own_files]
        return self._is_users(path, blob) and not within(path, own_files)

    # Commits

    def commit(self, branch: str, paths: Collection[str], subject: str) -> bool:
        """Commits those paths, and changes to tracked files, as the user's hooks allow."""
        self._refuse_unless_on(branch)
        if not self._stage(paths) and not status.is_merging(self.repo):
            return False
        self._commit_index(paths, subject, "pre-commit")
        return True

    def commit_users_edits(self, paths: Collection[str]) -> None:
        """They are the user's own, so no hook is asked. What else is staged stays staged."""
        if status.unfinished_operation(self.repo) or status.unmerged(self.repo):
            return
        if edited := sorted(status.uncommitted_files(self.repo).keys() & paths):
            with self._worktree.changing():
                commits.commit_only(self.repo, edited, USERS_EDITS)

    def copy_users_edits(self, branch: str) -> None:
        with self._changing_files():
            commits.copy_commits(self.repo, branch, USERS_EDITS)

    def repair_index(self) -> None:
        with self._worktree.changing():
            if commits.repair_index(self.repo):
                self._runner.journal.notice("Git's index was damaged, and was rebuilt from HEAD.")

    def _refuse_unless_on(self, branch: str) -> None:
        if operation := status.unfinished_operation(self.repo):
            raise CommitRefused(
                f"A {operation} was left unfinished.",
                f"Finish it, or abort it with `git {operation} --abort`.",
            )
        if self.repo.branch() != branch:
            raise CommitRefused(
                f"The work tree is on {self.repo.branch() or 'a detached HEAD'}, not on {branch}.",
                f"Switch back to {branch}, and take your changes along.",
            )

    def _stage(self, paths: Collection[str]) -> bool:
        """Fills the index with what may be committed. True if it then differs from HEAD."""
        listed_by_git = status.uncommitted_files(self.repo).items()
        uncommitted = {path.removesuffix("/"): untracked for path, untracked in listed_by_git}
        if not uncommitted:
            return False
        if not status.is_merging(self.repo) and (unmerged := status.unmerged(self.repo)):
            raise CommitRefused(
                f"A conflict was left open in {listed(unmerged, 5)}.",
                "Resolve it, and stage the result.",
            )
        others = set(submodules.submodule_paths(self.repo)).difference(paths)
        wanted = [
            path
            for path, untracked in uncommitted.items()
            if path in paths or not (untracked or path in others)
        ]
        users = {path for path in wanted if uncommitted[path] and self._is_users(path)}
        if named := sorted(path for path in users if not is_system_file(path)):
            self._runner.journal.notice(
                f"Not committed, because it is yours or a copy of yours: {listed(named, 5)}."
            )
        with self._worktree.changing():
            commits.stage(self.repo, [path for path in wanted if path not in users])
            staged = commits.staged_changes(self.repo)
            unfit = [change for change in staged if self._is_unfit(change)]
            commits.unstage(self.repo, unfit)
        return len(staged) > len(unfit)

    def _is_users(self, path: str, blob: str = "") -> bool:
        """`blob` is its content, if that is not the file on disk.

        In a lane, a file of that name is the user's only if it is a copy of theirs.
        """
        if is_system_file(path):
            return True
        if path not in self._worktree.user_files:
            return False
        if self.repo == self.home:
            return True
        name = os_name(path)
        with suppress(OSError):
            content = read_blob(self.repo, blob) if blob else (self.repo.root / name).read_bytes()
            theirs = (self.home.root / name).read_bytes()
            return content == theirs or were_moved(lines_of(theirs), lines_of(content))
        return False

    def _is_unfit(self, change: RawChange) -> bool:
        """A user's file, a link to a nested repo, or the deletion of a file that is still there."""
        if status.is_merging(self.repo) and not self._is_ours_alone(change):
            return False
        if change.new is None:
            if change.old and change.old.mode == SUBMODULE:
                return change.path in submodules.submodule_paths(self.repo)
            return self._is_file_on_disk(change.path)
        if change.old:
            return False
        if change.new.mode == SUBMODULE:
            return change.path not in submodules.submodule_paths(self.repo)
        return self._is_users(change.path, change.new.sha)

    def _is_ours_alone(self, change: RawChange) -> bool:
        """False for a change that the commit being merged has brought."""
        return list_tree(self.repo, "MERGE_HEAD", change.path).get(change.path) != change.new

    def _commit_index(self, paths: Collection[str], subject: str, first_hook: str) -> None:
        message = self._run_hooks(paths, subject, first_hook)
        if marked := self._new_conflict_markers():
            raise CommitRefused(
                f"Conflict markers are left in {listed(marked, 5)}.", "Resolve the conflict."
            )
        with self._worktree.changing():
            commits.commit_index(self.repo, message)

    def _new_conflict_markers(self) -> list[str]:
        marked = commits.with_new_conflict_markers(self.repo, "HEAD", None)
        if marked and status.is_merging(self.repo):
            not_theirs = commits.with_new_conflict_markers(self.repo, "MERGE_HEAD", None)
            return [path for path in marked if path in not_theirs]
        return marked

    def _run_hooks(self, paths: Collection[str], subject: str, first_hook: str) -> str:
        """Runs them as jobs, so that abort and the sandbox reach them. Returns the message."""
        folder = hooks_folder(self.repo, self.home)
        file = self.repo.git_dir / "COMMIT_EDITMSG"
        arguments = {
            first_hook: (),
            "prepare-commit-msg": (str(file), "message"),
            "commit-msg": (str(file),),
        }
        hooks = [
            shlex.join([self._shown(folder / name), *words])
            for name, words in arguments.items()
            if os.access(folder / name, os.X_OK)
        ]
        if not hooks:
            return subject

        for is_last_try in (False, True):  # A hook that reformats files fails the first time.
            before = self._worktree.state().snapshot
            file.unlink(missing_ok=True)
            file.write_text(f"{subject}\n", "utf-8")
            refusal = self._runner.checks.run_hooks(hooks)
            if self._runner.cancel.aborted:
                raise CommitRefused(self._runner.cancel.aborted)
            self._stage(paths)  # A hook may have changed or staged anything.
            if refusal is None:
                break
            if is_last_try or not self._worktree.changed_since(before):
                name = Path(shlex.split(refusal.command)[0]).name
                raise CommitRefused(
                    f"The {name} hook refused the commit.",
                    "Fix what it reports, and do not skip it:",
                    refusal.excerpt,
                )
        return subject if file.is_symlink() else file.read_text("utf-8", "replace")

    def _shown(self, hook: Path) -> str:
        inside = hook.is_relative_to(self.repo.root)
        return f"./{hook.relative_to(self.repo.root)}" if inside else str(hook)

    # Merges

    def start_merge(self, commit: str) -> list[str]:
        """Leaves the merge open, and returns the paths in conflict."""
        repo = self.repo
        fork = branches.merge_base(repo, "HEAD", commit)
        changes = changed_files(repo, fork, commit)
        added = {change.path for change in changes if change.status == "A"}
        on_disk = set(filter(self._is_file_on_disk, added))
        if on_disk and (in_the_way := on_disk - list_tree(repo, "HEAD").keys()):
            # Git itself would overwrite an ignored file.
            raise GitError(f"The merge would overwrite {listed(sorted(in_the_way), 5)}.")
        # When git refuses a merge, it stashes, resets and rewrites every uncommitted file.
        before = self._worktree.state().snapshot
        if before.staged:
            raise GitError("The index has changes that are not committed.")
        try:
            with self._changing_files():
                return commits.start_merge(repo, commit)
        except GitError:
            self.restore_exact_files(before, status.changed_tracked_files(repo))
            raise

    def resolve(self, path: str, content: bytes) -> None:
        with self._worktree.changing():
            (self.repo.root / os_name(path)).write_bytes(content)
            commits.stage(self.repo, [path])

    def commit_merge(self, paths: Collection[str], subject: str) -> None:
        """Commits the open merge. `paths` are those that an agent wrote to resolve it."""
        if paths:
            self._stage(paths)
        if status.is_merging(self.repo):
            self._commit_index(paths, subject, "pre-commit" if paths else "pre-merge-commit")
        elif paths:  # The agent has committed the merge itself.
            self.commit(self.repo.branch(), paths, subject)

    def merge_cleanly(self, commit: str, subject: str) -> bool:
        """False, with nothing changed, unless the commit merges with no conflict."""
        before = self._worktree.state().snapshot
        with suppress(GitError, CommitRefused):
            if not self.start_merge(commit):
                self.commit_merge((), subject)
                return True
        if status.is_merging(self.repo):
            merged = self._worktree.changed_since(before).union(status.unmerged(self.repo))
            with self._worktree.changing():
                commits.abort_merge(self.repo)
            self.restore_exact_files(before, merged)
        return False

    def fast_forward(self, branch: str, commit: str) -> None:
        """Raises GitError where that would drop a commit or overwrite something of the user's."""
        repo = self.repo
        if repo.branch() != branch:
            branches.fast_forward(repo, branch, commit)
            return
        if hidden := status.hidden_by_filters(repo, changed_paths(repo, repo.head(), commit)):
            raise GitError(
                f"It would overwrite {listed(hidden, 5)}, part of which a filter keeps out of git."
            )
        self._worktree.fresh_state()  # The user may be at work here.
        with self._changing_files():
            branches.fast_forward(repo, branch, commit)

    # Branches

    def create_branch(self, name: str, base: str) -> None:
        branches.create(self.repo, name, base)

    def move_branch(self, name: str, commit: str) -> None:
        """No file changes. Commits that this takes off the branch stay under refs/ralph-tui."""
        old = branches.tip(self.repo, name)
        if old != commit:
            self.keep_unless_in(old, commit)
            with self._worktree.changing():
                branches.move(self.repo, name, commit, old)

    def keep_unless_in(self, commit: str, other: str) -> None:
        if commit and not branches.contains(self.repo, other, commit):
            branches.set_aside(self.repo, commit)

    def delete_branch(self, name: str, merged: str) -> None:
        """Only if it has gained nothing since the commit that was merged."""
        if branches.contains(self.repo, merged, branches.tip(self.repo, name) or merged):
            branches.delete(self.repo, name)
        else:
            self._runner.journal.notice(f"{name} has commits that were not merged, so it stays.")

    def detach_head(self) -> None:
        with self._worktree.changing():
            branches.detach_head(self.repo)

    def refuse_if_checked_out_elsewhere(self, branch: str) -> None:
        if place := worktrees.other_worktree_on(self.repo, branch):
            raise GitError(
                f"Cannot switch to {branch}: it is checked out in {place}.",
                "Switch that worktree to another branch or remove it, then run again.",
            )

    def switch(self, branch: str) -> None:
        """Uncommitted changes come along. The user's files stay, even if one is committed."""
        self.refuse_if_checked_out_elsewhere(branch)
        repo, (head, _) = self.repo, self.repo.position()
        target = branches.tip(repo, branch)
        if head == target:
            with self._worktree.changing_only_branch(branch):
                branches.attach_head(repo, branch)
            return
        changes = changed_files(repo, head, target)
        on_disk = [
            change
            for change in changes
            if change.status in ("A", "D") and self._is_file_on_disk(change.path)
        ]
        staying = [change.path for change in on_disk if self._is_users(change.path)]
        in_the_way: list[str] = []
        for change in on_disk:
            if change.status == "A" and change.path not in staying:
                is_the_same = hash_files(repo, [change.path]) == [change.blob]
                (staying if is_the_same else in_the_way).append(change.path)
        if in_the_way:
            raise GitError(f"Switching to {branch} would overwrite {listed(in_the_way, 5)}.")
        if hidden := status.hidden_by_filters(repo, [change.path for change in changes]):
            exact = self._worktree.state().snapshot.exact[:12]
            self._runner.journal.notice(
                f"Switching to {branch} rewrites {listed(hidden, 5)}, part of which a filter keeps "
                f"out of git. `git show {exact}:FILE` prints it as it was."
            )
        with self._changing_files():
            if staying:
                branches.switch_but_leave(repo, branch, staying)
            else:
                branches.switch(repo, branch)

    def _is_file_on_disk(self, path: str) -> bool:
        file = self.repo.root / os_name(path)
        return file.is_symlink() or file.is_file()

    def replace_head(self, branch: str, commit: str) -> None:
        """Checks the branch out at that commit, with the files as they are."""
        self.keep_unless_in(self.repo.head(), commit)
        self.move_branch(branch, commit)
        with self._worktree.changing():
            branches.attach_head(self.repo, branch)
            commits.reset_index(self.repo)

    # Files

    def put_back(self, earlier: Snapshot, only: Collection[str] | None = None) -> list[str]:
        """Makes the files as they were, and returns those that had changed."""
        now = self._worktree.state().snapshot
        self._runner.pins.pin_now(now)
        changes = changed_files(self.repo, earlier.tree, now.tree)
        new = [change.path for change in changes if change.status == "A"]
        exposed = self._worktree.user_files.among(new)  # Only the ignore rules have changed.
        with self._worktree.changing():
            return put_back(self.repo, now, earlier, only, but=exposed)

    def restore_exact_files(self, earlier: Snapshot, rewritten: Collection[str]) -> None:
        """Git writes files without the user's modes or filtered content. This brings those back.

        It touches only the files that git now sees as unchanged since `earlier`.
        """
        if not (rewritten and exists(self.repo, earlier.tree)):
            return
        if as_before := set(rewritten) - self._worktree.changed_since(earlier):
            self.put_back(earlier, as_before)

    @contextmanager
    def _changing_files(self) -> Iterator[None]:
        """Git overwrites modes and filtered content that no commit holds. A snapshot does."""
        with self._worktree.changing():
            self._runner.pins.pin(self._worktree.state().snapshot)
            yield

    # Lanes' worktrees

    def add_worktree(self, place: Path, *start: str) -> Repo:
        return worktrees.add_worktree(self.repo, place, *start)

    def remove_worktree(self, lane: Repo) -> bool:
        """Only if snapshots and commits hold all but its ignored files. The caller pins one."""
        unsaved = {*unsaved_files(lane), *submodules.submodule_states(lane)}
        unsaved.update(submodules.with_own_commits(self.repo, lane))
        if unsaved:
            self._runner.journal.notice(
                f"{lane.root} stays, because only it holds {listed(sorted(unsaved), 5)}."
            )
        else:
            worktrees.remove_worktree(self.repo, lane.root)
        return not unsaved


def unsaved_files(repo: Repo) -> list[str]:
    """What neither a commit nor a snapshot can hold: large untracked files and nested repos."""
    untracked, links = status.untracked_files_and_links(repo)
    repositories = {path.removesuffix("/") for path in untracked if path.endswith("/")}
    repositories |= {path for path in links if (repo.root / os_name(path) / ".git").exists()}
    nested = [f"{path}/" for path in repositories.difference(submodules.submodule_paths(repo))]
    return sorted([*nested, *(path for path in untracked if _is_large(repo.root / os_name(path)))])


def _is_large(file: Path) -> bool:
    with suppress(OSError):
        return file.lstat().st_size > MAX_UNTRACKED_BYTES
    return False
