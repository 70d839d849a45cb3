"""The keeper: parent of each job in turn, which outlives the engine long enough to clean up.

It runs as `python -IS keeper.py`, and imports little because it lives as long as a run.
"""

import os
import select
import sys
import time

if __name__ == "__main__":
    sys.path += sys.argv[sys.argv.index("--") + 1 :]  # where ralph_tui and psutil are

from ralph_tui.process import keeper_protocol
from ralph_tui.process.marked_tree import MarkedTree, create_marker
from ralph_tui.process.streams import Inotify, Streams
from ralph_tui.process.tree import AdoptedTree, JobTree, Sweep

TYPE_CHECKING = False
if TYPE_CHECKING:
    import signal
else:  # `signal` would load `enum` and more.
    import _signal as signal

Command = tuple[bytes, list[bytes], dict[bytes, bytes], bytes]  # program, argv, env, cwd
Files = tuple[bytes, bytes, bytes, bool]

_JOBS, _REPLIES = 0, 1
_MARKER_DESCRIPTOR = 100  # above those that shell scripts take for themselves
_PR_SET_CHILD_SUBREAPER = 36


class KeeperProcess:
    """Runs the jobs that the engine sends, one at a time, and ends all that each has started."""

    def __init__(self, orders: int, wakes: int) -> None:
        self._orders = orders
        self._wakes = wakes
        self.engine_died = False
        self._exiting = False
        self._exit_code: int | None = None
        self._is_subreaper = _become_subreaper()
        self._inotify = Inotify()
        self._signals, signal_writer = os.pipe()
        os.set_blocking(signal_writer, False)
        os.set_blocking(wakes, False)
        signal.set_wakeup_fd(signal_writer, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._exit_soon)
        signal.pthread_sigmask(signal.SIG_SETMASK, ())

    def serve(self) -> None:
        while not self._exiting:
            if self._signals in select.select([_JOBS, self._signals], [], [])[0]:
                os.read(self._signals, 4096)
            elif job := keeper_protocol.receive(_JOBS):
                self._run_marked(*job)
            else:
                self.engine_died = True
                return

    def _run_marked(self, number: int, mark: str, command: Command, files: Files) -> None:
        marker = None if self._is_subreaper else create_marker(mark)
        try:
            self._run(number, mark, marker, command, files)
        finally:
            if marker and os.path.exists(marker):
                os.unlink(marker)

    def _run(
        self,
        number: int,
        mark: str,
        marker: str | None,
        command: Command,
        files: Files,
    ) -> None:
        streams = Streams(self._wakes, self._inotify)
        try:
            streams.open(*files)
            agent = _spawn(*command, streams.for_child, marker)
        except OSError as error:
            streams.close()
            keeper_protocol.send(_REPLIES, keeper_protocol.FAILED, error.errno, error.filename)
            return
        streams.close_child_ends()
        keeper_protocol.send(_REPLIES, keeper_protocol.STARTED)
        tree = AdoptedTree(agent) if self._is_subreaper else MarkedTree(agent, mark)
        self._exit_code = None
        self._supervise(number, tree, streams)
        streams.close()
        # What cannot be killed is left behind with this keeper, so that it delays no other job.
        survivors = [] if tree.is_empty() else [member.pid for member in tree.members()]
        if self._is_subreaper and not tree.is_empty():
            self._exiting = True
        self._reap(agent)
        code = -signal.SIGKILL if self._exit_code is None else self._exit_code
        suspects = tree.suspects(os.fsdecode(command[3]))
        keeper_protocol.send(_REPLIES, keeper_protocol.ENDED, code, survivors, suspects)

    def _supervise(self, number: int, tree: JobTree, streams: Streams) -> None:
        """Serves the job's streams and the engine's orders, until the whole tree is gone."""
        sweep: Sweep | None = None
        next_look = 0.0
        while not (sweep and sweep.advance(agent_alive=self._exit_code is None)):
            reads, writes, timeout = streams.interests()
            if sweep:
                timeout = sweep.pause()
            else:
                reads.append(self._orders)
                if tree.look_every:
                    if time.monotonic() >= next_look:
                        tree.look()
                        next_look = time.monotonic() + tree.look_every
                    timeout = tree.look_every if timeout is None else min(timeout, tree.look_every)
            readable, writable, _ = select.select([*reads, self._signals], writes, [], timeout)
            if self._signals in readable:
                os.read(self._signals, 4096)
                self._reap(tree.agent)
            stopped = self._orders in readable and self._apply_orders(number, tree)
            if not sweep and (stopped or self._exiting or self._exit_code is not None):
                sweep = Sweep(tree)
            streams.serve(readable + writable)

    def _apply_orders(self, number: int, tree: JobTree) -> bool:
        """Carries out the waiting orders. True if the job is to end."""
        orders = os.read(self._orders, keeper_protocol.ORDER_SIZE * 8192)
        if not orders:  # The pipe is closed.
            self.engine_died = self._exiting = True
        verbs = keeper_protocol.verbs_for(number, orders)
        if keeper_protocol.STOP in verbs:
            return True
        if verbs[-1:] == [keeper_protocol.FREEZE]:
            tree.freeze()
        elif verbs:
            tree.thaw()
        return False

    def _reap(self, agent: int) -> None:
        """Collects every child that has exited, and notes the agent's exit code."""
        try:
            while True:
                pid, status = os.waitpid(-1, os.WNOHANG)
                if pid == 0:
                    return
                if pid == agent and self._exit_code is None:
                    self._exit_code = os.waitstatus_to_exitcode(status)
        except ChildProcessError:
            return

    def _exit_soon(self, *_: object) -> None:
        self._exiting = True


def _spawn(
    program: bytes,
    argv: list[bytes],
    env: dict[bytes, bytes],
    cwd: bytes,
    stdio: list[int],
    marker: str | None,
) -> int:
    """Forks and starts a program. Returns its pid, or raises the OSError of the child."""
    failure, report = os.pipe()  # A successful exec closes it with nothing said.
    try:
        try:
            pid = os.fork()
            if not pid:
                _exec_job(program, argv, env, cwd, stdio, marker, report)
        finally:
            os.close(report)
        if problem := keeper_protocol.receive(failure):
            os.waitpid(pid, 0)
            raise OSError(problem[0], "", problem[1])
        return pid
    finally:
        os.close(failure)


def _exec_job(
    program: bytes,
    argv: list[bytes],
    env: dict[bytes, bytes],
    cwd: bytes,
    stdio: list[int],
    marker: str | None,
    report: int,
) -> None:
    """Runs in the forked child, and never returns. An error is sent to `report`."""
    try:
        os.setsid()
        # Said from here, so that the engine knows the pid even if the keeper dies this instant.
        keeper_protocol.send(_REPLIES, keeper_protocol.FORKED, os.getpid())
        for number in signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}:
            signal.signal(number, signal.SIG_DFL)
        for target, descriptor in enumerate(stdio):
            os.dup2(descriptor, target)
        if marker:
            os.dup2(os.open(marker, os.O_RDONLY), _MARKER_DESCRIPTOR)
        os.chdir(cwd)
        os.execve(program, argv, env)
    except OSError as error:
        keeper_protocol.send(report, error.errno, error.filename)
    finally:
        os._exit(127)


def _become_subreaper() -> bool:
    """Asks Linux to make this process the parent of its descendants' orphans."""
    if sys.platform != "linux" or not os.path.exists(f"/proc/{os.getpid()}/stat"):
        return False
    import ctypes

    arguments = map(ctypes.c_ulong, (1, 0, 0, 0))
    return bool(ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, *arguments) == 0)


def _adopt_descriptor(inherited: int) -> int:
    """The same file under a low number, which `select` needs, and closed to children."""
    descriptor = os.dup(inherited)
    os.close(inherited)
    return descriptor


def main() -> None:
    orders, wakes, lock_fd = map(int, sys.argv[1:4])
    if lock_fd >= 0:
        os.set_inheritable(lock_fd, False)
    keeper = KeeperProcess(_adopt_descriptor(orders), _adopt_descriptor(wakes))
    keeper.serve()
    on_engine_death = sys.argv[4 : sys.argv.index("--")]
    if keeper.engine_died and lock_fd >= 0 and on_engine_death:
        os.set_inheritable(lock_fd, True)
        os.execv(on_engine_death[0], on_engine_death)
    os._exit(0)  # Nothing needs flushing, and the next engine may be waiting for the lock.


if __name__ == "__main__":
    main()
