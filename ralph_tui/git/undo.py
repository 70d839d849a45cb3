"""Works out what taking changes back would do to the work tree, HEAD and the index.

It writes git objects and nothing else. `git/restore.py` carries the result out.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress

from msgspec import Struct

from ralph_tui.errors import RalphError
from ralph_tui.git.diff import (
    FILE,
    PROGRAM,
    SUBMODULE,
    Files,
    TreeEntry,
    differences,
    list_index,
    list_tree,
    read_blob,
    write_blob,
)
from ralph_tui.git.model import Snapshot
from ralph_tui.git.repo import GitError, Repo
from ralph_tui.git.restore import UndoPlan, ignored_in, in_the_way, on_disk_already
from ralph_tui.git.snapshot import exists, head_tree
from ralph_tui.git.text_merge import changed_side, merge3

_CONFLICT = TreeEntry("conflict", "")


class Change(Struct, frozen=True):
    """A change to take back."""

    before: Snapshot
    after: Snapshot
    first_commit: str = ""
    exact: bool = False  # we made it, so a file that appears in it is known to be new


class _Versions(Struct, frozen=True):
    """One path around a change, on disk and in HEAD."""

    before: TreeEntry | None
    after: TreeEntry | None
    head_before: TreeEntry | None
    head_after: TreeEntry | None


def reverse(
    repo: Repo,
    now: Snapshot,
    changes: Sequence[Change],
    *,
    is_notes: Callable[[str], bool],
    always: Sequence[str] = (),
    leave_out: Sequence[str] = (),
) -> UndoPlan:
    """Takes the changes back in the order given. `always` is snapshotted even when ignored."""
    start = (list_tree(repo, now.tree), list_tree(repo, now.head), list_index(repo))
    work, head, index = (dict(files) for files in start)
    conflicts: set[str] = set()
    touched: set[str] = set()
    for change in changes:
        paths = _versions(repo, change, is_notes)
        touched |= paths.keys()
        new = [path for path, v in paths.items() if v.after and not v.before]
        new = [path for path in new if not change.exact and not within(path, always)]
        # It may have been there all along, unseen: the agent only stopped git ignoring it.
        spared = ignored_in(repo, change.before.tree, new)
        for path, versions in paths.items():
            if within(path, leave_out):
                continue
            merger = _Merger(repo, is_notes(path))
            on_disk, committed = work.get(path), head.get(path)
            restored = merger.merge(versions.after, on_disk, versions.before)
            if path in spared:
                restored = on_disk
            if restored is _CONFLICT:
                conflicts.add(path)
                continue
            reverted = merger.committed(versions, committed)
            if reverted is _CONFLICT:
                reverted = restored if on_disk == committed else committed
            _put(index, path, merger.staged(versions, index.get(path), committed, reverted))
            _put(head, path, reverted)
            _put(work, path, restored)
    for kept in leave_out:
        if not any(within(path, [kept]) for path in touched):
            raise RalphError(
                f"{kept} is not among the files that would be taken back.",
                "List them with `ralph-tui undo --dry-run`.",
            )
    edits = differences(start[0], work)
    for path in on_disk_already(repo, {p: e for p, e in edits.items() if e and p not in start[0]}):
        del edits[path]
    conflicts |= in_the_way(repo, start[0], edits)
    return UndoPlan(
        now,
        edits,
        differences(start[1], head),
        differences(start[2], index),
        tuple(sorted(conflicts)),
    )


def within(path: str, places: Sequence[str]) -> bool:
    return any(f"{path}/".startswith(f"{place}/") for place in places)


def _versions(repo: Repo, change: Change, is_notes: Callable[[str], bool]) -> dict[str, _Versions]:
    before, after = (list_tree(repo, shot.tree) for shot in (change.before, change.after))
    head_before, head_after = (
        list_tree(repo, head_tree(repo, shot)) for shot in (change.before, change.after)
    )
    if arrival := _arrival(repo, change):
        # What the other branch already held is not the iteration's work.
        found = list_tree(repo, arrival)
        for path, entry in differences(head_before, found).items():
            merger = _Merger(repo, is_notes(path))
            moved = merger.merge(head_before.get(path), before.get(path), entry)
            if moved is not _CONFLICT:
                _put(before, path, moved)
        head_before = found
    versions = {}
    for path in differences(before, after) | differences(head_before, head_after):
        entries = [files.get(path) for files in (before, after, head_before, head_after)]
        if not any(entry and entry.mode == SUBMODULE for entry in entries):
            versions[path] = _Versions(*entries)
    return versions


def _arrival(repo: Repo, change: Change) -> str:
    """If the agent went to another branch, the commit that it started from there."""
    if change.before.branch == change.after.branch or not change.after.head:
        return ""
    commit = f"{change.first_commit}^" if change.first_commit else change.after.head
    with suppress(GitError):
        return repo.run("rev-parse", "--verify", commit) if exists(repo, commit) else ""
    return ""


def _put(files: Files, path: str, entry: TreeEntry | None) -> None:
    if entry:
        files[path] = entry
    else:
        files.pop(path, None)


class _Merger(Struct, frozen=True):
    repo: Repo
    lenient: bool

    def merge(
        self, base: TreeEntry | None, ours: TreeEntry | None, theirs: TreeEntry | None
    ) -> TreeEntry | None:
        if base in (ours, theirs) or ours == theirs:
            return changed_side(base, ours, theirs)
        sides = (base, ours, theirs)
        if ours is None or (None in sides and not self.lenient):
            return _CONFLICT
        if any(side and side.mode not in (FILE, PROGRAM) for side in sides):
            return _CONFLICT
        contents = (read_blob(self.repo, side.sha if side else "") for side in sides)
        merged = merge3(*contents, lenient=self.lenient)
        if merged is None:
            return _CONFLICT
        mode = changed_side(*((side or ours).mode for side in sides))
        return TreeEntry(mode, write_blob(self.repo, merged)) if merged or theirs else None

    def committed(self, path: _Versions, head: TreeEntry | None) -> TreeEntry | None:
        """What HEAD should hold."""
        if head == path.head_after:
            return path.head_before
        if path.after == path.head_after:
            reverted = self.merge(path.head_after, head, path.head_before)
            if reverted is not _CONFLICT:
                return reverted
        return self._without_edits(path, head)

    def staged(
        self,
        path: _Versions,
        staged: TreeEntry | None,
        head: TreeEntry | None,
        new_head: TreeEntry | None,
    ) -> TreeEntry | None:
        """What the index should hold: the user's staging, and none of the agent's."""
        if staged == head:
            return new_head
        if staged == path.before:
            return staged
        merged = self.merge(head, staged, new_head) if head != new_head else _CONFLICT
        if merged is _CONFLICT:
            merged = self._without_edits(path, staged)
        return staged if merged is _CONFLICT else merged

    def _without_edits(self, path: _Versions, entry: TreeEntry | None) -> TreeEntry | None:
        """Takes out uncommitted edits that were staged or committed since."""
        # Uncommitted work that the agent destroyed comes back uncommitted.
        tolerant = _Merger(self.repo, lenient=True)
        survived = tolerant.merge(path.head_before, path.after, path.before) == path.after
        return self.merge(path.after, entry, path.before if survived else path.head_before)
