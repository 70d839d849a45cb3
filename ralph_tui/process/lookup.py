"""Looks at the processes of a running job, and ends a single one of them."""

import os
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import psutil

from ralph_tui.errors import RalphError
from ralph_tui.text import one_line

_GRACE_SECONDS = 0.5


def cpu_seconds(agent_pid: int) -> dict[int, float]:
    """By pid, for the agent and all that it started. Orphans hang from its parent, the keeper."""
    used = {}
    with suppress(psutil.Error):
        agent = psutil.Process(agent_pid)
        keeper = agent.parent()
        ancestor = keeper if keeper and keeper.pid != 1 else agent
        for process in {agent, *ancestor.children(recursive=True)}:
            with suppress(psutil.Error):
                used[process.pid] = sum(process.cpu_times()[:4])
    return used


def is_listening(keeper_pid: int) -> bool:
    """True if any process under the keeper listens on a port."""
    with suppress(psutil.Error):
        for process in psutil.Process(keeper_pid).children(recursive=True):
            if any(link.status == psutil.CONN_LISTEN for link in process.net_connections()):
                return True
    return False


def end_process(pid: int, keeper_pids: Collection[int]) -> str:
    """Ends a process and its children, if it runs under one of the keepers. Returns its name."""
    try:
        process = psutil.Process(pid)
        is_ours = any(parent.pid in keeper_pids for parent in process.parents())
        name, family = process.name(), [process, *process.children(recursive=True)]
    except (psutil.Error, ValueError):
        raise RalphError("That process has already ended.") from None
    if not is_ours:
        raise RalphError("That process was not started by this run.")
    for member in family:
        with suppress(psutil.Error):
            member.terminate()
    _, survivors = psutil.wait_procs(family, _GRACE_SECONDS)
    for member in survivors:
        with suppress(psutil.Error):
            member.kill()
    return one_line(name)


def possible_lock_holders(locks: Collection[str], places: Collection[Path]) -> list[int]:
    """Whoever has one of the files open, and any git that runs in one of the places.

    Git closes a lock file that it still holds, so open files alone do not tell.
    """
    holders = []
    for process in psutil.process_iter(["name", "cwd", "open_files", "status"]):
        name, cwd, files, status = map(process.info.get, ("name", "cwd", "open_files", "status"))
        is_here = not cwd or any(map(Path(cwd).is_relative_to, places))
        is_git = name == "git" and status != psutil.STATUS_ZOMBIE
        if (is_git and is_here) or any(file.path in locks for file in files or ()):
            holders.append(process.pid)
    return holders


def is_running(pid: int) -> bool:
    return psutil.pid_exists(pid)


def path_of(descriptor: int) -> Path:
    """Where an open file or folder is now. Raises OSError on systems other than Linux."""
    return Path(os.readlink(f"/proc/self/fd/{descriptor}"))
