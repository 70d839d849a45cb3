"""Works out what taking changes back would do to the work tree, HEAD and the index.

It writes git objects and nothing else. `git/restore.py` carries the result out.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import astuple, replace

from ralph_tui.errors import RalphError
from ralph_tui.git.blobs import BlobCache
from ralph_tui.git.diff import Files, TreeEntry, differences, list_tree
from ralph_tui.git.exact import (
    DiskFile,
    DiskFiles,
    inherit_permissions,
    is_regular,
    list_disk,
    list_staged,
)
from ralph_tui.git.model import Snapshot
from ralph_tui.git.obstacles import Obstacles
from ralph_tui.git.repo import GitError, Repo
from ralph_tui.git.restore import UndoPlan, ignored_in, outside_submodules
from ralph_tui.git.snapshot import exists, head_tree
from ralph_tui.git.staging import read_index
from ralph_tui.git.text_merge import changed_side, merge3

_T = TypeVar("_T")
_CONFLICT = TreeEntry("conflict", "")
_PATHS_A_BATCH = 2000


class Change(Struct, frozen=True):
    """A change to take back."""

    before: Snapshot
    after: Snapshot
    first_commit: str = ""
    exact: bool = False  # we made it, so a file that appears in it is known to be new
    spared: tuple[str, ...] = ()  # files that stay on disk: `before` lacks what they held then

    @property
    def is_empty(self) -> bool:
        before, after = self.before, self.after
        if before.exact and after.exact:
            return replace(before, branch=after.branch, left_out=after.left_out) == after
        return (before.tree, before.head) == (after.tree, after.head)


class _Versions(Struct, frozen=True, gc=False):
    """One path around a change: as git sees the file, in HEAD, on disk and in the index."""

    before: TreeEntry | None
    after: TreeEntry | None
    head_before: TreeEntry | None
    head_after: TreeEntry | None
    disk_before: DiskFile | None
    disk_after: DiskFile | None
    index: tuple[TreeEntry | None, TreeEntry | None] | None  # before and after, if recorded


class _State(Struct, frozen=True):
    """Every path at one moment."""

    work: Files
    head: Files
    disk: DiskFiles
    index: Files

    def copy(self) -> "_State":
        return _State(*map(dict, astuple(self)))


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
    start = _State(
        list_tree(repo, now.tree),
        list_tree(repo, now.head),
        list_disk(repo, now),
        read_index(repo, now.head),
    )
    state, blobs = start.copy(), BlobCache(repo)
    conflicts: set[str] = set()
    touched: set[str] = set()
    for change in changes:
        paths = _versions(repo, blobs, change, is_notes)
        touched |= paths.keys()
        new = [path for path, v in paths.items() if v.after and not v.before]
        new = [path for path in new if not change.exact and not within(path, always)]
        # It may have been there all along, unseen: the agent only stopped git ignoring it.
        spared = ignored_in(repo, change.before.tree, new).union(change.spared)
        wanted = [path for path in paths if not within(path, leave_out)]
        for first in range(0, len(wanted), _PATHS_A_BATCH):
            batch = wanted[first : first + _PATHS_A_BATCH]
            blobs.expect(sha for path in batch for sha in _blobs_of(path, paths[path], state))
            for path in batch:
                merger = _Merger(blobs, is_notes(path))
                if not _take_back(merger, state, path, paths[path], spare=path in spared):
                    conflicts.add(path)
            blobs.flush()
    for kept in leave_out:
        if not any(within(path, [kept]) for path in touched):
            raise RalphError(
                f"{kept} is not among the files that would be taken back.",
                "List them with `ralph-tui undo --dry-run`.",
            )
    work, disk = differences(start.work, state.work), differences(start.disk, state.disk)
    for path in Obstacles(repo, start.disk, disk).on_disk_already():
        del disk[path]
        work.pop(path, None)
    conflicts.update(*Obstacles(repo, start.disk, disk).by_path().values())
    return UndoPlan(
        now,
        work,
        disk,
        head=differences(start.head, state.head),
        index=differences(start.index, state.index),
        staged=differences(state.head, state.index),
        conflicts=tuple(sorted(conflicts)),
    )


def _take_back(
    merger: "_Merger", state: _State, path: str, versions: _Versions, *, spare: bool
) -> bool:
    """False on a conflict. `spare` leaves the file on disk as it is."""
    current, committed = state.work.get(path), state.head.get(path)
    restored, file = current, state.disk.get(path)
    if not spare:
        restored = merger.merge(versions.after, current, versions.before)
        if restored is _CONFLICT:
            return False
        file = merger.on_disk(versions, file, current, restored)
        if file and file.entry is _CONFLICT:
            return False
    reverted = merger.committed(versions, committed)
    if reverted is _CONFLICT:
        reverted = restored if current == committed else committed
    _put(state.index, path, merger.staged(versions, state.index.get(path), committed, reverted))
    _put(state.head, path, reverted)
    _put(state.work, path, restored)
    _put(state.disk, path, file)
    return True


def _blobs_of(path: str, versions: _Versions, state: _State) -> Iterator[str]:
    entries = [versions.before, versions.after, versions.head_before, versions.head_after]
    entries += [files.get(path) for files in (state.work, state.head, state.index)]
    entries += versions.index or ()
    files = (versions.disk_before, versions.disk_after, state.disk.get(path))
    entries += [file.entry for file in files if file]
    return (entry.sha for entry in entries if entry)


def within(path: str, places: Sequence[str]) -> bool:
    return any(f"{path}/".startswith(f"{place}/") for place in places)


def _versions(
    repo: Repo, blobs: BlobCache, change: Change, is_notes: Callable[[str], bool]
) -> dict[str, _Versions]:
    before, after = _state_at(repo, change.before), _state_at(repo, change.after)
    if arrival := _arrival(repo, change):
        _move_to_branch(blobs, before, after, list_tree(repo, arrival), is_notes)
    paths = {*differences(before.work, after.work), *differences(before.head, after.head)}
    if change.before.exact and change.after.exact:
        paths.update(differences(before.disk, after.disk))
    knows_index = change.before.staged is not None and change.after.staged is not None
    if knows_index:
        paths.update(differences(before.index, after.index))
    paths = outside_submodules(paths, before.work, after.work, before.head, after.head)
    return {
        path: _Versions(
            before.work.get(path),
            after.work.get(path),
            before.head.get(path),
            after.head.get(path),
            before.disk.get(path),
            after.disk.get(path),
            (before.index.get(path), after.index.get(path)) if knows_index else None,
        )
        for path in sorted(paths)
    }


def _state_at(repo: Repo, snapshot: Snapshot) -> _State:
    head = list_tree(repo, head_tree(repo, snapshot))
    index = list_staged(repo, snapshot, head) or {}
    return _State(list_tree(repo, snapshot.tree), head, list_disk(repo, snapshot), index)


def _move_to_branch(
    blobs: BlobCache, before: _State, after: _State, found: Files, is_notes: Callable[[str], bool]
) -> None:
    """What the other branch already held is not the iteration's work, so `before` gets it too."""
    for path, entry in differences(before.head, found).items():
        old_head, old = before.head.get(path), before.work.get(path)
        moved = _Merger(blobs, is_notes(path)).merge(old_head, old, entry)
        if moved is not _CONFLICT and moved != old:
            _put(before.work, path, moved)
            file = DiskFile(moved, filtered=is_regular(moved)) if moved else None
            _put(before.disk, path, after.disk.get(path) if moved == after.work.get(path) else file)
        if before.index.get(path) == old_head:
            _put(before.index, path, entry)
        _put(before.head, path, entry)
    blobs.flush()


def _arrival(repo: Repo, change: Change) -> str:
    """If the agent went to another branch, the commit that it started from there."""
    if change.before.branch == change.after.branch or not change.after.head:
        return ""
    commit = f"{change.first_commit}^" if change.first_commit else change.after.head
    with suppress(GitError):
        return repo.run("rev-parse", "--verify", commit) if exists(repo, commit) else ""
    return ""


def _put(files: dict[str, _T], path: str, entry: _T | None) -> None:
    if entry:
        files[path] = entry
    else:
        files.pop(path, None)


class _Merger(Struct, frozen=True):
    blobs: BlobCache
    lenient: bool

    def merge(
        self, base: TreeEntry | None, ours: TreeEntry | None, theirs: TreeEntry | None
    ) -> TreeEntry | None:
        if base in (ours, theirs) or ours == theirs:
            return changed_side(base, ours, theirs)
        sides = (base, ours, theirs)
        if ours is None or (None in sides and not self.lenient):
            return _CONFLICT
        if any(side and not (side.sha and is_regular(side)) for side in sides):
            return _CONFLICT
        contents = (self.blobs.read(side.sha if side else "") for side in sides)
        merged = merge3(*contents, lenient=self.lenient)
        if merged is None:
            return _CONFLICT
        mode = changed_side(*((side or ours).mode for side in sides))
        return TreeEntry(mode, self.blobs.write(merged, ours.sha)) if merged or theirs else None

    def on_disk(
        self,
        path: _Versions,
        file: DiskFile | None,
        current: TreeEntry | None,
        restored: TreeEntry | None,
    ) -> DiskFile | None:
        """What the disk should hold, given that git's view goes from `current` to `restored`."""
        sides = (path.disk_after, file, path.disk_before)
        if any(side and side.filtered for side in sides):  # There are no bytes to compare.
            if restored == current:
                result = file
            elif restored == path.before:
                result = path.disk_before
            else:
                result = DiskFile(restored, filtered=True) if restored else None
        else:
            entries = [side.entry if side else None for side in sides]
            is_unconverted = entries == [path.after, current, path.before]
            entry = restored if is_unconverted else self.merge(*entries)
            result = DiskFile(entry) if entry else None
        if not result or not is_regular(result.entry):
            return result
        after, now, before = (side.permissions if side else None for side in sides)
        if before is not None and now in (after, None):
            return replace(result, permissions=before)
        return inherit_permissions(result, file)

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
        if path.index and staged in path.index and new_head == path.head_before:
            return path.index[0]
        if staged == head:
            return self._staged_again(path, new_head)
        if staged == path.before:
            return staged
        merged = self.merge(head, staged, new_head) if head != new_head else _CONFLICT
        if merged is _CONFLICT:
            merged = self._without_edits(path, staged)
        return staged if merged is _CONFLICT else merged

    def _staged_again(self, path: _Versions, head: TreeEntry | None) -> TreeEntry | None:
        """HEAD's file, with the changes that the user had staged and the agent took out."""
        if not path.index or path.index[1] != path.head_after:
            return head
        merged = self.merge(path.head_before, head, path.index[0])
        return head if merged is _CONFLICT else merged

    def _without_edits(self, path: _Versions, entry: TreeEntry | None) -> TreeEntry | None:
        """Takes out uncommitted edits that were staged or committed since."""
        # Uncommitted work that the agent destroyed comes back uncommitted.
        tolerant = _Merger(self.blobs, lenient=True)
        survived = tolerant.merge(path.head_before, path.after, path.before) == path.after
        return self.merge(path.after, entry, path.before if survived else path.head_before)
