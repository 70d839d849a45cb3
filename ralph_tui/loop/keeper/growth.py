"""Notices that a file to which a job writes directly has grown."""

import os

_CHUNK = 65536
_IN_MODIFY = 2
_POLL_SECONDS = 0.02
_FLOOD_POLL_SECONDS = 0.005
_FLOOD_LOOKS = 4


class Inotify:
    """One instance serves every job, because closing one takes milliseconds."""

    def __init__(self) -> None:
        import ctypes

        self._libc = ctypes.CDLL(None)
        create = getattr(self._libc, "inotify_init1", None)
        self.descriptor: int = create(os.O_NONBLOCK | os.O_CLOEXEC) if create else -1
        self._watch = -1

    def watch(self, path: bytes) -> bool:
        if self.descriptor >= 0:
            self._watch = self._libc.inotify_add_watch(self.descriptor, path, _IN_MODIFY)
        return self._watch >= 0

    def unwatch(self) -> None:
        if self._watch >= 0:
            self._libc.inotify_rm_watch(self.descriptor, self._watch)
            self._watch = -1
            os.read(self.descriptor, _CHUNK)  # the event that says the watch is gone


class Growth:
    """A watch makes each write a tenth slower, so a flood is polled instead."""

    def __init__(self, inotify: Inotify, path: bytes, file: int) -> None:
        self._inotify, self._path, self._file = inotify, path, file
        self._size = os.fstat(file).st_size
        self._watching = self._can_watch = inotify.watch(path)
        self._looks_with_growth = 0

    def interests(self) -> tuple[list[int], float | None]:
        if self._watching:
            return [self._inotify.descriptor], None
        return [], _FLOOD_POLL_SECONDS if self._can_watch else _POLL_SECONDS

    def look(self, ready: list[int]) -> bool:
        """Whether it has changed since the last look."""
        if self._inotify.descriptor in ready:
            os.read(self._inotify.descriptor, _CHUNK)
        grown = self._has_changed()
        self._looks_with_growth = self._looks_with_growth + 1 if grown else 0
        if self._looks_with_growth == _FLOOD_LOOKS:
            self._inotify.unwatch()
            self._watching = False
        elif not grown and self._can_watch and not self._watching:
            self._watching = self._can_watch = self._inotify.watch(self._path)
            return self._has_changed()  # just before the watch was there
        return grown

    def _has_changed(self) -> bool:
        old, self._size = self._size, os.fstat(self._file).st_size
        return self._size != old
