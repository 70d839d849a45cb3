"""Notices when the plan, the top of the work tree or HEAD may have changed."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

# watchfiles wakes every step, even in silence: this keeps a quiet dashboard under 1% of a core
# and still reports a change within two steps.
_STEP_MS = 30
_DEBOUNCE_MS = 50
_RECHECK_MS = 1000  # Network and virtual-machine mounts accept a watch and then send nothing.
_POLL_SECONDS = 0.08  # when the system has no watch to give

Stamp = list[tuple[int, int, int] | None]


class Interest(Struct, frozen=True):
    folders: tuple[Path, ...]  # watched without recursion
    files: tuple[Path, ...]  # what matters in them; a folder here stands for its entries too
    on_change: Callable[[], None]


class DiskWatcher:
    def __init__(self) -> None:
        self._interests: dict[str, Interest] = {}
        self._stamps: dict[str, Stamp] = {}
        self._restart = threading.Event()
        self._closed = False

    def follow(self, name: str, interest: Interest) -> None:
        """Call before reading the files, so that no change falls between the read and the watch."""
        old = self._interests.get(name)
        self._stamps[name] = _stamp(interest.files)
        self._interests = {**self._interests, name: interest}
        if old is None or old.folders != interest.folders:
            self._restart.set()

    def close(self) -> None:
        self._closed = True
        self._restart.set()

    def serve(self) -> None:
        while True:
            self._restart.clear()
            if self._closed:
                return
            for paths in self._changes():
                self._tell(paths)

    def _changes(self) -> Iterator[set[Path]]:
        from watchfiles import watch

        yield set()
        folders = {folder for it in self._interests.values() for folder in it.folders}
        # Too many watches are in use, or a folder has just gone.
        with suppress(OSError, RuntimeError, ValueError):
            for changes in watch(
                *filter(os.path.isdir, folders),
                watch_filter=None,
                debounce=_DEBOUNCE_MS,
                step=_STEP_MS,
                stop_event=self._restart,
                rust_timeout=_RECHECK_MS,
                yield_on_timeout=True,
                recursive=False,
            ):
                paths = {Path(path) for _, path in changes}
                if paths & folders and any(change.name != "modified" for change, _ in changes):
                    self._restart.set()  # A watch dies with its folder, even if that comes back.
                yield paths
        while not self._restart.wait(_POLL_SECONDS):
            yield set()

    def _tell(self, paths: set[Path]) -> None:
        touched = paths | {path.parent for path in paths}
        for name, interest in self._interests.items():
            stamp = _stamp(interest.files)
            if stamp != self._stamps[name] or not touched.isdisjoint(interest.files):
                self._stamps[name] = stamp
                interest.on_change()


def _stamp(files: tuple[Path, ...]) -> Stamp:
    return [_status(file) for file in files]


def _status(file: Path) -> tuple[int, int, int] | None:
    try:
        status = file.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns
