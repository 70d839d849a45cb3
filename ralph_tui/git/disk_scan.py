"""Finds where the files on disk differ from what git made of them: in bytes or permissions."""

import os
import re
import stat
import time
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress

from ralph_tui.git.blobs import blob_sizes, file_has_blob, read_blobs, store_files
from ralph_tui.git.diff import Files, TreeEntry, edit_index, scratch_index
from ralph_tui.git.exact import is_regular, usual_permissions
from ralph_tui.git.repo import GitError, Repo, decode, os_name

_FEW_FILES = 200  # Reading this many costs less than asking git which of them to read.
# Git compares times in whole seconds, and some file systems keep them no finer than two.
_UNSETTLED_NS = 2 * 10**9
_CLOCK_TICK_NS = 20 * 10**6
# Converting line endings changes a file's size. These conversions may not.
_REWRITING_ATTRIBUTES = ("filter", "ident", "working-tree-encoding")
_LFS_POINTER = re.compile(rb"version https://git-lfs\S+\noid sha256:(\w{64})\nsize (\d+)\n")
_MAX_LFS_POINTER_BYTES = 200


class DiskScanner:
    """Looks at every file once, and from then on only at those that may have changed."""

    def __init__(self, repo: Repo, git: Callable[..., bytes], umask: int) -> None:
        """`git` runs a command on the index that the snapshot's tree is written from."""
        self.permissions: dict[str, int] = {}  # where they are not the usual ones
        self.in_lfs: set[str] = set()  # Git LFS has its own copy of their bytes.
        self._repo = repo
        self._git = git
        self._umask = umask
        self._root = f"{repo.root}/"
        self._lfs_store = repo.common_dir / "lfs" / "objects"
        self._converted: Files = {}  # the bytes on disk, where git's blob holds others
        # Files so new that git could miss their next change, each with its ctime if that will tell.
        self._unsettled: dict[str, int | None] = {}

    def scan(self, changed: Collection[bytes], gone: Collection[bytes]) -> None:
        """`changed` are the paths that git has read anew, and `gone` those that it has dropped."""
        paths = set(map(decode, changed))
        self._forget(set(map(decode, gone)))
        paths.update(self._changed_unnoticed())
        if not paths:
            return
        self._forget(paths)
        entries = self._index_entries(paths)
        sizes = self._note_permissions(entries)
        suspects = {path: entries[path] for path in sizes}
        if len(suspects) > _FEW_FILES or self._lfs_store.exists():
            suspects = self._maybe_converted(suspects, sizes)
        converted = [path for path, entry in suspects.items() if self._differs(path, entry)]
        for path, sha in self._store(converted).items():
            self._converted[path] = TreeEntry(entries[path].mode, sha)

    def exact_tree(self, tree: str) -> str:
        if not self._converted:
            return tree
        with scratch_index(self._repo, tree) as (_, env):
            edit_index(self._repo, self._converted, env)
            if -1 in blob_sizes(self._repo, [entry.sha for entry in self._converted.values()]):
                raise GitError("`git gc` has deleted a part of the snapshot.", "Try again.")
            return self._repo.run("write-tree", "--missing-ok", env=env)

    def _forget(self, paths: set[str]) -> None:
        self.in_lfs -= paths
        for known in (self.permissions, self._converted, self._unsettled):
            for path in paths & known.keys():
                del known[path]

    def _changed_unnoticed(self) -> list[str]:
        changed, now = [], time.time_ns()
        for path, changed_at in list(self._unsettled.items()):
            status = self._status(path)
            if not status or status.st_ctime_ns != changed_at:
                changed.append(path)
            elif now - status.st_ctime_ns > _UNSETTLED_NS:
                del self._unsettled[path]
        return changed

    def leave_alone(self, paths: Collection[bytes]) -> None:
        """For files that keep their earlier content in the snapshot."""
        for path in paths:
            self._unsettled.pop(decode(path), None)

    def _index_entries(self, paths: set[str]) -> Files:
        named = sorted(paths) if len(paths) <= _FEW_FILES else []
        listing = decode(self._git("ls-files", "-z", "--stage", "--", *named))
        rows = (row.split("\t", 1) for row in listing.split("\0")[:-1])
        return {path: TreeEntry(row[:6], row[7:-2]) for row, path in rows if path in paths}

    def _note_permissions(self, entries: Files) -> dict[str, int]:
        """Returns the size of each regular file."""
        sizes, now = {}, time.time_ns()
        for path, entry in entries.items():
            status = self._status(path)
            if not (status and stat.S_ISREG(status.st_mode) and is_regular(entry)):
                continue
            sizes[path] = status.st_size
            if stat.S_IMODE(status.st_mode) != usual_permissions(entry, self._umask):
                self.permissions[path] = stat.S_IMODE(status.st_mode)
            age = now - status.st_ctime_ns
            if age < _UNSETTLED_NS:
                will_tell = age > _CLOCK_TICK_NS and status.st_ctime_ns % 10**9
                self._unsettled[path] = status.st_ctime_ns if will_tell else None
        return sizes

    def _maybe_converted(self, entries: Files, sizes: Mapping[str, int]) -> Files:
        shas = [entry.sha for entry in entries.values()]
        stored = dict(zip(entries, blob_sizes(self._repo, shas), strict=True))
        suspects = {path for path in entries if stored[path] != sizes[path]}
        if self._lfs_store.exists():
            small = [path for path in suspects if 0 <= stored[path] <= _MAX_LFS_POINTER_BYTES]
            blobs = read_blobs(self._repo, [entries[path].sha for path in small])
            for path, blob in zip(small, blobs, strict=True):
                if self._lfs_holds(blob, sizes[path]):
                    self.in_lfs.add(path)
        paths = [os.fsencode(os_name(path)) for path in entries]
        listing = self._git("check-attr", "--all", "-z", "--stdin", lines=paths)
        fields = iter(decode(listing).split("\0")[:-1])
        for path, attribute, _ in zip(fields, fields, fields, strict=True):
            if attribute in _REWRITING_ATTRIBUTES:
                suspects.add(path)
        return {path: entries[path] for path in suspects - self.in_lfs}

    def _lfs_holds(self, blob: bytes, size: int) -> bool:
        pointer = _LFS_POINTER.fullmatch(blob)
        if not pointer or int(pointer[2]) != size:
            return False
        name = pointer[1].decode()
        return (self._lfs_store / name[:2] / name[2:4] / name).exists()

    def _differs(self, path: str, entry: TreeEntry) -> bool:
        try:
            return not file_has_blob(self._root + os_name(path), entry.sha)
        except OSError:  # It has just gone, or cannot be read.
            return False

    def _store(self, paths: list[str]) -> dict[str, str]:
        """Git gives up on all if one file shrinks or vanishes as it reads, so single that out."""
        before = self._status(paths[0]) if paths else None
        try:
            return dict(zip(paths, store_files(self._repo, paths), strict=True))
        except GitError:
            if len(paths) > 1:
                return self._store(paths[: len(paths) // 2]) | self._store(paths[len(paths) // 2 :])
            after = self._status(paths[0])
            if before and after and before.st_ctime_ns == after.st_ctime_ns:
                raise  # It held still: the fault lies elsewhere, such as a full disk.
            return {}

    def _status(self, path: str) -> os.stat_result | None:
        with suppress(OSError):
            return os.lstat(self._root + os_name(path))
        return None
