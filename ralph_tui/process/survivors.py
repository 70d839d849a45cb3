"""The processes that could not be stopped, and how they are named to the user."""

import shlex
from collections.abc import Iterable
from contextlib import suppress

from msgspec import Struct

from ralph_tui.text import one_line

_COMMAND_WIDTH = 80


class Survivor(Struct, frozen=True):
    pid: int
    command: str
    born_at: float  # tells it from a later process with the same pid
    proven: bool = True  # False if it may be the user's own, and so was not signalled

    def __str__(self) -> str:
        doubt = "" if self.proven else "; not signalled, as it may be yours"
        return f"pid {self.pid} ({self.command}{doubt})"

    @property
    def is_alive(self) -> bool:
        return any(now.born_at == self.born_at for now in identify([self.pid]))


def identify(pids: Iterable[int], *, proven: bool = True) -> list[Survivor]:
    """Those of the processes that are still alive."""
    found = []
    for pid in pids:
        import psutil  # Nearly always there is no pid, and then nobody pays for the import.

        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(pid)
            command, born_at, status = "unknown", 0.0, ""
            with suppress(Exception):  # It is alive, whatever psutil fails to say about it.
                born_at, status, command = process.create_time(), process.status(), process.name()
                command = shlex.join(process.cmdline()) or command
            if status != psutil.STATUS_ZOMBIE:
                found.append(Survivor(pid, one_line(command, _COMMAND_WIDTH), born_at, proven))
    return found


def still_running(survivors: Iterable[Survivor]) -> str:
    return f"Still running: {', '.join(map(str, survivors))}."
