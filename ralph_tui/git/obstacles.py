"""Finds what stands on disk where a file is to be written, and that no snapshot holds."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache

from ralph_tui.git.blobs import file_has_blob, hash_files, read_blobs
from ralph_tui.git.diff import LINK
from ralph_tui.git.exact import DiskEdits, DiskFile, DiskFiles
from ralph_tui.git.repo import GitError, Repo, decode, os_name
from ralph_tui.git.snapshot import MAX_UNTRACKED_BYTES


class Obstacles:
    """For edits to a work tree whose latest snapshot holds `snapshotted`."""

    def __init__(self, repo: Repo, snapshotted: DiskFiles, edits: DiskEdits) -> None:
        self._repo = repo
        self._snapshotted = snapshotted
        self._edits = edits
        self._deleted = {path.casefold(): path for path, file in edits.items() if not file}
        self._names_in = cache(self._list_folder)
        self._file_above = cache(self._find_file_above)

    def on_disk_already(self) -> set[str]:
        """Files that left the snapshots only because git began to ignore them."""
        there = {
            path: file
            for path, file in self._edits.items()
            if file and path not in self._snapshotted and list(self._in_the_way(path)) == [path]
        }
        return self._matching(there)

    def by_path(self) -> dict[str, list[str]]:
        """What each edit would overwrite, other than the snapshotted file that it names."""
        found, large = {}, {}
        for path, file in self._edits.items():
            place = self._on_disk(path)
            if path not in self._snapshotted:
                if file and (others := list(self._in_the_way(path))):
                    found[path] = others
            elif os.path.isfile(place) and not os.path.islink(place):
                # A file that is unreadable or too large keeps its older content in snapshots.
                if not os.access(place, os.R_OK):
                    found[path] = [path]
                elif os.path.getsize(place) > MAX_UNTRACKED_BYTES:
                    large[path] = self._snapshotted[path]
        return found | {path: [path] for path in large.keys() - self._matching(large)}

    def _matching(self, files: dict[str, DiskFile]) -> set[str]:
        """Those of the files that have this content on disk."""
        found, links, filtered = set(), [], []
        for path, file in files.items():
            place = self._on_disk(path)
            if os.path.islink(place):
                links += [path] if file.entry.mode == LINK else []
            elif file.entry.mode == LINK or not os.path.isfile(place):
                continue
            elif file.filtered:
                filtered.append(path)
            elif os.access(place, os.R_OK) and file_has_blob(place, file.entry.sha):
                found.add(path)
        targets = read_blobs(self._repo, [files[path].entry.sha for path in links])
        for path, target in zip(links, targets, strict=True):
            if os.fsencode(os.readlink(self._on_disk(path))) == target:
                found.add(path)
        with suppress(GitError):
            hashed = zip(filtered, hash_files(self._repo, filtered), strict=True)
            found.update(path for path, sha in hashed if sha == files[path].entry.sha)
        return found

    def _in_the_way(self, path: str) -> Iterator[str]:
        return (other for other in self._files_at(path) if not self._is_deleted(other))

    def _files_at(self, path: str) -> Iterator[str]:
        """The files that stand where this one would, or where its folders would."""
        if above := self._file_above(os.path.dirname(path)):
            yield above
        elif not self._names_in(os.path.dirname(path)):
            return
        elif self._is_file(path):
            yield path
        elif os.path.isdir(self._on_disk(path)):
            for folder, subfolders, names in os.walk(self._on_disk(path)):
                links = [name for name in subfolders if os.path.islink(f"{folder}/{name}")]
                for name in (*names, *links):
                    yield decode(os.fsencode(os.path.relpath(f"{folder}/{name}", self._repo.root)))

    def _find_file_above(self, folder: str) -> str:
        if not folder:
            return ""
        above = self._file_above(os.path.dirname(folder))
        return above or (folder if self._is_file(folder) else "")

    def _is_file(self, path: str) -> bool:
        place = self._on_disk(path)
        return os.path.lexists(place) and (os.path.islink(place) or not os.path.isdir(place))

    def _is_deleted(self, path: str) -> bool:
        """On a disk that ignores case, that may be under another spelling."""
        if path in self._edits and not self._edits[path]:
            return True
        deleted = self._deleted.get(path.casefold())
        if deleted is None or not os.path.lexists(self._on_disk(deleted)):
            return False
        return not (self._is_listed(path) and self._is_listed(deleted))

    def _is_listed(self, path: str) -> bool:
        folder, name = os.path.split(path)
        return os_name(name) in self._names_in(folder) and (not folder or self._is_listed(folder))

    def _list_folder(self, folder: str) -> set[str]:
        try:
            return set(os.listdir(self._on_disk(folder)))
        except (FileNotFoundError, NotADirectoryError):
            return set()
        except OSError as error:
            raise GitError(
                f"Cannot read {self._on_disk(folder)}: {error.strerror}.",
                "Nothing was changed. Make it readable.",
            ) from error

    def _on_disk(self, path: str) -> str:
        return f"{self._repo.root}/{os_name(path)}"
