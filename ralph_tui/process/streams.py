"""A job's input and output, as the keeper serves them: it never blocks on either side."""

import os
import time

from ralph_tui.process.keeper_protocol import write_what_fits

_CHUNK = 65536
_DRAIN_CHUNKS = 64  # more than a pipe holds, yet an end if an outsider keeps writing to it
_WAKE_SECONDS = 0.005
_IN_MODIFY = 2
_POLL_SECONDS = 0.02
_FLOOD_POLL_SECONDS = 0.005
_FLOOD_CHECKS = 4


class Inotify:
    """Watches one file at a time, on Linux. All jobs share it, as closing one is slow."""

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


class GrowthWatcher:
    """Notices that a file to which a job writes directly has grown.

    It uses inotify, but polls during a flood, because a watch makes each write a tenth slower.
    """

    def __init__(self, inotify: Inotify, path: bytes, file: int) -> None:
        self._inotify, self._path, self._file = inotify, path, file
        self._size = os.fstat(file).st_size
        self._watching = self._can_watch = inotify.watch(path)
        self._checks_with_growth = 0

    def interests(self) -> tuple[list[int], float | None]:
        """What to wait for: descriptors to read, and a timeout."""
        if self._watching:
            return [self._inotify.descriptor], None
        if self._can_watch:
            return [], _FLOOD_POLL_SECONDS
        return [], _POLL_SECONDS

    def check(self, ready: list[int]) -> bool:
        """Whether the file has changed since the last check."""
        if self._inotify.descriptor in ready:
            os.read(self._inotify.descriptor, _CHUNK)
        grown = self._has_changed()
        if grown:
            self._checks_with_growth += 1
        else:
            self._checks_with_growth = 0
        if self._checks_with_growth == _FLOOD_CHECKS:
            self._inotify.unwatch()
            self._watching = False
        elif not grown and self._can_watch and not self._watching:
            self._watching = self._can_watch = self._inotify.watch(self._path)
            return self._has_changed()  # just before the watch was there
        return grown

    def _has_changed(self) -> bool:
        old, self._size = self._size, os.fstat(self._file).st_size
        return self._size != old


class Streams:
    """Feeds one job's stdin, copies its output to files, and wakes the engine as they grow."""

    def __init__(self, wakes: int, inotify: Inotify) -> None:
        self.for_child: list[int] = []  # its stdin, stdout and stderr
        self._wakes = wakes
        self._inotify = inotify
        self._open: set[int] = set()
        self._copies: dict[int, int] = {}  # pipe -> file
        self._stdin_pipe = -1
        self._stdin_left = memoryview(b"")
        self._growth: GrowthWatcher | None = None
        self._grown = False
        self._quiet_until = 0.0

    def open(self, stdin: bytes, stdout: bytes, stderr: bytes, direct: bool) -> None:
        if stdin:
            source = self._stdin_from(stdin)
        else:
            source = self._remember(os.open(os.devnull, os.O_RDONLY))
        file = self._append(stdout)
        if direct:
            output = self._remember(os.dup(file))
            self._growth = GrowthWatcher(self._inotify, stdout, file)
        else:
            output = self._pipe_into(file)
        if stderr:
            errors = self._pipe_into(self._append(stderr))
        elif direct:  # Were stderr the file itself, `echo >/dev/stderr` would empty it.
            errors = self._pipe_into(file)
        else:
            errors = output
        self.for_child = [source, output, errors]

    def close_child_ends(self) -> None:
        for descriptor in set(self.for_child):
            self._close(descriptor)

    def interests(self) -> tuple[list[int], list[int], float | None]:
        """What to wait for: descriptors to read, descriptors to write, and a timeout."""
        reads = list(self._copies)
        writes = [self._stdin_pipe] if self._stdin_pipe >= 0 else []
        if self._grown:
            return reads, writes, max(0, self._quiet_until - time.monotonic())
        if not self._growth:
            return reads, writes, None
        watched, timeout = self._growth.interests()
        return reads + watched, writes, timeout

    def serve(self, ready: list[int]) -> None:
        for descriptor in ready:
            if descriptor in self._copies:
                self._copy(descriptor)
            elif descriptor == self._stdin_pipe:
                self._write_stdin()
        if self._growth and self._growth.check(ready):
            self._grown = True
        if self._grown and time.monotonic() >= self._quiet_until:
            write_what_fits(self._wakes, b".")
            self._grown, self._quiet_until = False, time.monotonic() + _WAKE_SECONDS

    def close(self) -> None:
        for pipe in list(self._copies):
            for _ in range(_DRAIN_CHUNKS):
                if not self._copy(pipe):
                    break
        self._inotify.unwatch()
        for descriptor in list(self._open):
            self._close(descriptor)

    def _copy(self, pipe: int) -> bool:
        try:
            data = os.read(pipe, _CHUNK)
        except BlockingIOError:
            return False
        if data:
            write_what_fits(self._copies[pipe], data)
            self._grown = True
        else:
            del self._copies[pipe]
        return bool(data)

    def _write_stdin(self) -> None:
        try:
            self._stdin_left = self._stdin_left[
                os.write(self._stdin_pipe, self._stdin_left[:_CHUNK]) :
            ]
        except BlockingIOError:
            return
        except BrokenPipeError:
            self._stdin_left = memoryview(b"")
        if not self._stdin_left:
            self._close(self._stdin_pipe)
            self._stdin_pipe = -1

    def _stdin_from(self, path: bytes) -> int:
        with open(path, "rb") as file:
            self._stdin_left = memoryview(file.read())
        source, self._stdin_pipe = map(self._remember, os.pipe())
        os.set_blocking(self._stdin_pipe, False)
        return source

    def _pipe_into(self, file: int) -> int:
        pipe, sink = map(self._remember, os.pipe())
        os.set_blocking(pipe, False)
        self._copies[pipe] = file
        return sink

    def _append(self, path: bytes) -> int:
        return self._remember(os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o666))

    def _remember(self, descriptor: int) -> int:
        """Notes a descriptor for `close`."""
        self._open.add(descriptor)
        return descriptor

    def _close(self, descriptor: int) -> None:
        self._open.remove(descriptor)
        os.close(descriptor)
