"""The commands that control or ask about the live run."""

import json
from pathlib import Path

from ralph_tui.control import commands
from ralph_tui.control.abort import abort_and_wait
from ralph_tui.control.client import send
from ralph_tui.git.repo import Repo
from ralph_tui.journal.journal import latest_run
from ralph_tui.journal.state import Run
from ralph_tui.journal.store import Store


def open_store(directory: Path) -> Store:
    return Store(Repo.open(directory).state_dir)


def send_command(directory: Path, command: commands.Command) -> None:
    """Prints the live engine's answer."""
    print(send(open_store(directory), command))


def abort_run(directory: Path, lane: int | None) -> None:
    if lane:
        send_command(directory, commands.Abort(lane))
    else:
        print(abort_and_wait(open_store(directory)))


def print_status(directory: Path, *, as_json: bool) -> None:
    run = Run()
    if latest := latest_run(open_store(directory)):
        run = latest.run
    pid = None if run.state == "idle" else run.start.pid
    if as_json:
        print(json.dumps({"state": run.state, "iteration": run.last_number, "pid": pid}))
    elif pid:
        state: str = run.state
        if run.stuck:
            state += f" (stuck: {run.stuck[0].kind})"
        elif run.limit_reached:
            state += f" (at the limit {run.limit_reached})"
        print(f"{state} · iteration {run.last_number} · engine pid {pid}")
    elif run.end:
        print(f"idle · the last run ended as {run.end.outcome}")
    else:
        print("idle")
