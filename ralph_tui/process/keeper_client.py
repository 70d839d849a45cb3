"""The engine's handle on the keeper, which runs jobs and leaves nothing of them alive."""

import errno
import os
import select
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from msgspec import Struct

from ralph_tui.errors import RalphError
from ralph_tui.process import keeper_protocol
from ralph_tui.process.marked_tree import MarkedTree, new_mark
from ralph_tui.process.survivors import Survivor, identify
from ralph_tui.process.tree import GIVE_UP_SECONDS, Sweep

_LONGEST_WAIT_SECONDS = 86400  # `poll` takes no infinite number
_HINTS = {
    errno.E2BIG: "Shorten the prompt, or pass it on stdin or as {prompt_file}.",
    errno.EACCES: "Check its permissions.",
    errno.ENOENT: "Check the path and, for a script, the program on its #! line.",
    errno.ENOEXEC: "If it is a script, begin it with a #! line.",
    errno.ENOSPC: "Free some disk space.",
}


class Job(Struct, frozen=True):
    """A command for the keeper to run: an agent, a check or a service."""

    argv: tuple[str, ...]
    cwd: Path
    env: dict[str, str]  # complete: nothing is inherited
    stdout: Path  # appended to
    stderr: Path | None = None  # None: merged into stdout
    stdin: Path | None = None  # None: /dev/null
    direct: bool = False  # stdout is the file itself, not a pipe that the keeper copies


class Keeper:
    """Runs one job at a time. `stop`, `freeze` and `thaw` are for any thread, the rest for one.

    The keeper process keeps `lock_fd` open until it exits. Keep it open here too until `close`.
    If the engine dies, the keeper ends the job and then executes the command `on_engine_death`,
    which inherits the lock.
    """

    def __init__(self, lock_fd: int | None = None, on_engine_death: Sequence[str] = ()) -> None:
        self.survivors: list[Survivor] = []  # what its jobs have left running
        self._lock_fd = lock_fd
        self._on_engine_death = on_engine_death
        self._lock = threading.RLock()  # re-entrant, for a signal handler that calls `stop`
        self._jobs_started = 0
        self._running = 0  # the job's number, or 0
        self._early_orders: list[bytes] | None = None  # given while `start` is under way
        self._tree: MarkedTree | None = None
        self._directory = ""  # of the job
        self._exit_code: int | None = None
        self._connection = KeeperConnection(lock_fd, on_engine_death)

    @property
    def pid(self) -> int:
        return self._connection.process.pid

    def start(self, job: Job) -> int:
        """Starts a job, and returns the pid of its first process."""
        if self._running:
            raise RuntimeError("The last job has not been waited for.")
        with self._lock:
            self._jobs_started += 1
            self._early_orders = []
            self._running = self._jobs_started
        self._tree = self._exit_code = None
        self._directory = str(job.cwd)
        try:
            self._tree = self._launch(job)
        finally:
            with self._lock:
                early, self._early_orders = self._early_orders, None
                if not self._tree:
                    self._running = 0
                for verb in early:
                    self._order(verb)
        return self._tree.agent

    def wait(self, timeout: float) -> int | None:
        """The exit code (negative for a signal) once the job and all it started are gone.

        None at the timeout, or sooner when the output has grown. If the keeper was killed, the
        job is swept from here and counts as killed.
        """
        if self._running and self._connection.has_reply(timeout):
            reply = self._connection.reply()
            if reply:
                _, self._exit_code, survivors, suspects = reply
                self.survivors += identify(survivors) + identify(suspects, proven=False)
            else:
                self._sweep_for_lost_keeper()
                self._exit_code = -signal.SIGKILL
            self._running = 0
            self._connection.clear_wakes()
        return self._exit_code

    def wait_at_most(
        self, seconds: float, give_up: Callable[[], bool] = lambda: False
    ) -> int | None:
        """Like `wait`, but output does not end it. With None, the job is still running."""
        deadline = time.monotonic() + seconds
        while (exit_code := self.wait(0.1)) is None:
            if give_up() or time.monotonic() > deadline:
                break
        return exit_code

    def stop(self) -> None:
        self._order(keeper_protocol.STOP)

    def freeze(self) -> None:
        self._order(keeper_protocol.FREEZE)

    def thaw(self) -> None:
        self._order(keeper_protocol.THAW)

    def close(self) -> None:
        """Ends any job, then the keeper, and waits for both."""
        self.stop()
        deadline = time.monotonic() + GIVE_UP_SECONDS + 1
        while self._running:
            if time.monotonic() > deadline:
                self._connection.process.kill()
            self.wait(0.1)
        self._connection.close()

    def _order(self, verb: bytes) -> None:
        with self._lock:
            if self._early_orders is not None:
                self._early_orders.append(verb)
            elif self._running:
                keeper_protocol.write_what_fits(
                    self._connection.orders, keeper_protocol.order(verb, self._running)
                )
                self._connection.process.send_signal(signal.SIGCONT)  # in case it was stopped

    def _launch(self, job: Job) -> MarkedTree:
        mark = new_mark()
        message = (self._running, mark, _command(job, mark), _files(job))
        reply = self._connection.ask(*message)
        if not reply:  # The keeper has died since the last job.
            self._connection.close()
            self._connection = KeeperConnection(self._lock_fd, self._on_engine_death)
            reply = self._connection.ask(*message)
        match reply:
            case (keeper_protocol.FORKED, int(pid)):
                reply = self._connection.reply()
                if not reply or reply[0] == keeper_protocol.STARTED:
                    return MarkedTree(pid, mark)
            case None:
                raise RalphError(
                    "The keeper process ended before it could start anything.",
                    f"Check that {sys.executable} still runs, or reinstall ralph-tui.",
                )
        _, code, path = reply
        raise _start_error(job, code, path)

    def _sweep_for_lost_keeper(self) -> None:
        if self._tree:
            Sweep(self._tree).finish()
            self.survivors += identify(member.pid for member in self._tree.members())
            self.survivors += identify(self._tree.suspects(self._directory), proven=False)


def _start_error(job: Job, code: int, path: bytes | None) -> RalphError:
    """The error for an errno and the path that it is about, which need not be the program."""
    program, reason = job.argv[0], os.strerror(code)
    if path and Path(os.fsdecode(path)).name != Path(program).name:
        reason = f"{os.fsdecode(path)}: {reason}"
    return RalphError(f"Cannot start {program}: {reason}.", _HINTS.get(code, ""))


def _command(job: Job, mark: str) -> tuple[bytes, list[bytes], dict[bytes, bytes], bytes]:
    if not job.argv or not job.argv[0]:
        raise RalphError("The command is empty.", "Name a program to run.")
    variables = {**job.env, mark: "1"}.items()
    env = {_encode(name): _encode(value) for name, value in variables if name and "=" not in name}
    argv = [_encode(word) for word in job.argv]
    return _encode(_program(job)), argv, env, _absolute(job.cwd)


def _program(job: Job) -> str:
    name = job.argv[0]
    if "/" in name:
        return name
    folders = (str(job.cwd.absolute() / folder) for folder in os.get_exec_path(job.env))
    if found := shutil.which(name, path=os.pathsep.join(folders)):
        return found
    raise RalphError(f"Cannot start {name}: it is not on PATH.", "Install it, or give its path.")


def _files(job: Job) -> tuple[bytes, bytes, bytes, bool]:
    return _absolute(job.stdin), _absolute(job.stdout), _absolute(job.stderr), job.direct


def _absolute(path: Path | None) -> bytes:
    return bytes(path.absolute()) if path else b""


def _encode(word: str) -> bytes:
    with suppress(UnicodeEncodeError):
        if "\0" not in word:
            return os.fsencode(word)
    raise RalphError(
        "The command holds a character that no command line can carry, such as NUL.",
        "Take it out of the prompt or the command.",
    )


KeeperReply = tuple[Any, ...] | None  # None when the keeper is gone


class KeeperConnection:
    """One keeper process, and the engine's ends of its pipes."""

    def __init__(self, lock_fd: int | None, on_engine_death: Sequence[str]) -> None:
        their_jobs, self._jobs = os.pipe()
        their_orders, self.orders = os.pipe()
        self._replies, their_replies = os.pipe()
        self._wakes, their_wakes = os.pipe()
        self._ends = [self._jobs, self.orders, self._replies, self._wakes]
        os.set_blocking(self.orders, False)
        os.set_blocking(self._wakes, False)
        self._poll = select.poll()
        self._poll.register(self._replies, select.POLLIN)
        self._poll.register(self._wakes, select.POLLIN)
        passed = (their_orders, their_wakes, -1 if lock_fd is None else lock_fd)
        script = Path(__file__).with_name("keeper.py")
        try:
            self.process = subprocess.Popen(
                [
                    sys.executable,
                    "-IS",
                    script,
                    *map(str, passed),
                    *on_engine_death,
                    "--",
                    *_import_roots(),
                ],
                stdin=their_jobs,
                stdout=their_replies,
                stderr=subprocess.DEVNULL,
                pass_fds=[descriptor for descriptor in passed if descriptor >= 0],
                cwd="/",
                start_new_session=True,
            )
        except OSError as error:
            self._close_ends()
            raise RalphError(f"Cannot start the keeper process: {error.strerror}.") from error
        finally:
            for descriptor in (their_jobs, their_orders, their_replies, their_wakes):
                os.close(descriptor)

    def ask(self, *message: object) -> KeeperReply:
        if not self._ends:
            return None
        keeper_protocol.send(self._jobs, *message)
        return self.reply()

    def reply(self) -> KeeperReply:
        return keeper_protocol.receive(self._replies)

    def has_reply(self, timeout: float) -> bool:
        ready = dict(self._poll.poll(min(max(timeout, 0), _LONGEST_WAIT_SECONDS) * 1000))
        if self._wakes in ready:
            self.clear_wakes()
        return self._replies in ready

    def clear_wakes(self) -> None:
        with suppress(BlockingIOError):
            os.read(self._wakes, 65536)

    def close(self) -> None:
        """Kills the keeper. Call it only between jobs, when it has nothing to finish."""
        self.process.kill()
        self.process.wait()
        self._close_ends()

    def _close_ends(self) -> None:
        while self._ends:
            os.close(self._ends.pop())


def _import_roots() -> list[str]:
    """The folders that the keeper imports from. It must be told, as it starts without `site`."""
    specs = (find_spec(name) for name in ("ralph_tui", "psutil"))
    return [str(Path(spec.origin).parents[1]) for spec in specs if spec and spec.origin]
