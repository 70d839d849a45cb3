"""Ends one hung process of an iteration, and lets the iteration go on."""

from collections.abc import Collection
from contextlib import suppress

from ralph_tui.errors import RalphError
from ralph_tui.text import one_line

_GRACE_SECONDS = 0.5


def kill_child(pid: int, keepers: Collection[int], agents: Collection[int]) -> str:
    import psutil

    if pid in agents:
        raise RalphError("That is the agent itself.", "Abort the run with x.")
    try:
        process = psutil.Process(pid)
        ours = any(parent.pid in keepers for parent in process.parents())
        name, family = process.name(), [process, *process.children(recursive=True)]
    except (psutil.Error, ValueError):
        raise RalphError("That process has already ended.") from None
    if not ours:
        raise RalphError("That process was not started by this run.")
    for member in family:
        with suppress(psutil.Error):
            member.terminate()
    for member in psutil.wait_procs(family, _GRACE_SECONDS)[1]:
        with suppress(psutil.Error):
            member.kill()
    return f"Ended {one_line(name)} ({pid})."
