"""Looks at the processes of a running job, and ends a single one of them."""

import os
import sys
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

import psutil

from ralph_tui.errors import RalphError
from ralph_tui.process.marked_tree import MarkedTree, marks_held_by
from ralph_tui.text import one_line

# On macOS, psutil now and then raises the last two for a process that is starting or ending.
PSUTIL_ERRORS = (psutil.Error, OSError, SystemError, RuntimeError)
_GRACE_SECONDS = 0.5
_BUSY_SHARE = 0.03  # of one core; an idle runtime's timers use less


def processes_under(keeper: psutil.Process) -> Iterator[psutil.Process]:
    """The processes of a keeper's job. Only on Linux do its orphans hang from the keeper."""
    descendants = keeper.children(recursive=True)
    yield from descendants  # Before the slower search, in which short commands would end.
    if sys.platform != "linux":
        for agent in keeper.children():
            with suppress(*PSUTIL_ERRORS):
                for mark in marks_held_by(agent):
                    tree = MarkedTree(agent.pid, mark, agent.create_time())
                    yield from tree.processes().difference(descendants)


class CpuSample:
    """The CPU time that an agent and all that it started have used so far."""

    def __init__(self, agent_pid: int) -> None:
        self._seconds: dict[int, float] = {}  # by pid
        self._commands: set[int] = set()  # the pids of all but `sleep`
        with suppress(*PSUTIL_ERRORS):
            agent = psutil.Process(agent_pid)
            keeper = agent.parent()
            ancestor = keeper if keeper and keeper.pid != 1 else agent
            for process in chain([agent], processes_under(ancestor)):
                with suppress(*PSUTIL_ERRORS):
                    if process.name() != "sleep":
                        self._commands.add(process.pid)
                    self._seconds[process.pid] = sum(process.cpu_times()[:4])

    def shows_work_since(self, earlier: "CpuSample", seconds: float) -> bool:
        # macOS does not report the time of finished children, so a new command counts as work.
        if sys.platform == "darwin" and self._commands - earlier._seconds.keys():
            return True
        used = (total - earlier._seconds.get(pid, 0) for pid, total in self._seconds.items())
        return sum(max(0, part) for part in used) > seconds * _BUSY_SHARE


def is_listening(keeper_pid: int) -> bool:
    """True if any process under the keeper listens on a port."""
    with suppress(*PSUTIL_ERRORS):
        for process in processes_under(psutil.Process(keeper_pid)):
            with suppress(*PSUTIL_ERRORS):
                if any(link.status == psutil.CONN_LISTEN for link in process.net_connections()):
                    return True
    return False


def end_process(pid: int, keeper_pids: Collection[int]) -> str:
    """Ends a process and its children, if it runs under one of the keepers. Returns its name."""
    try:
        process = psutil.Process(pid)
        is_ours = any(process in processes_under(psutil.Process(keeper)) for keeper in keeper_pids)
        name, family = process.name(), [process, *process.children(recursive=True)]
    except (*PSUTIL_ERRORS, ValueError):
        raise RalphError("That process has already ended.") from None
    if not is_ours:
        raise RalphError("That process was not started by this run.")
    for member in family:
        with suppress(*PSUTIL_ERRORS):
            member.terminate()
    _, survivors = psutil.wait_procs(family, _GRACE_SECONDS)
    for member in survivors:
        with suppress(*PSUTIL_ERRORS):
            member.kill()
    return one_line(name)


def possible_lock_holders(locks: Collection[str], places: Collection[Path]) -> list[int]:
    """Whoever has one of the files open, and any git that runs in one of the places.

    Git closes a lock file that it still holds, so open files alone do not tell.
    """
    holders = []
    for process in psutil.process_iter():
        name, cwd, files, status = (
            _ask(process, question) for question in ("name", "cwd", "open_files", "status")
        )
        is_here = not cwd or any(map(Path(cwd).is_relative_to, places))
        is_git = name == "git" and status != psutil.STATUS_ZOMBIE
        if (is_git and is_here) or any(file.path in locks for file in files or ()):
            holders.append(process.pid)
    return holders


def _ask(process: psutil.Process, question: str) -> Any:
    """None if psutil cannot tell."""
    with suppress(*PSUTIL_ERRORS):
        return getattr(process, question)()
    return None


def is_running(pid: int) -> bool:
    return psutil.pid_exists(pid)


def path_of(descriptor: int) -> Path:
    """Where an open file or folder is now. Raises OSError on systems other than Linux."""
    return Path(os.readlink(f"/proc/self/fd/{descriptor}"))
