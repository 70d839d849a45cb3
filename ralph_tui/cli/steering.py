"""The commands that control or ask about the live run."""

import json
import time
from argparse import Namespace

from ralph_tui.control import commands
from ralph_tui.control.client import send
from ralph_tui.engine.request import request
from ralph_tui.errors import UsageError
from ralph_tui.git.repo import Repo
from ralph_tui.journal.journal import latest_run
from ralph_tui.journal.lock import is_locked
from ralph_tui.journal.state import Run
from ralph_tui.journal.store import Store

_ABORT_SECONDS = 10


def store_of(arguments: Namespace) -> Store:
    return Store(Repo.open(arguments.directory).state_dir)


def steer(arguments: Namespace) -> int:
    kinds = {"pause": commands.Pause, "resume": commands.Resume, "step": commands.Step}
    print(send(store_of(arguments), kinds[arguments.command]()))
    return 0


def note(arguments: Namespace) -> int:
    kind = commands.AddSign if arguments.sign else commands.LeaveNote
    command = kind(" ".join(arguments.text))
    print(request(Repo.open(arguments.directory), {}, command))
    return 0


def abort(arguments: Namespace) -> int:
    if arguments.lane is not None:
        if not arguments.lane.isdecimal() or not int(arguments.lane):
            raise UsageError("--lane must be a lane's number, 1 or more.")
        print(send(store_of(arguments), commands.Abort(int(arguments.lane))))
        return 0
    print(abort_and_wait(store_of(arguments)))
    return 0


def abort_and_wait(store: Store) -> str:
    """Returns once the engine has gone, so that a script can start the next run."""
    answer = send(store, commands.Abort())
    deadline = time.monotonic() + _ABORT_SECONDS
    while is_locked(store) and time.monotonic() < deadline:
        time.sleep(0.01)
    return answer


def status(arguments: Namespace) -> int:
    latest = latest_run(store_of(arguments))
    run = latest.run if latest else Run()
    pid = run.start.pid if run.state != "idle" else None
    if arguments.json:
        print(json.dumps({"state": run.state, "iteration": run.last_number, "pid": pid}))
    elif pid:
        stuck = f" (stuck: {run.stuck[0].kind})" if run.stuck else ""
        print(f"{run.state}{stuck} · iteration {run.last_number} · engine pid {pid}")
    else:
        print(f"idle · the last run ended as {run.end.outcome}" if run.end else "idle")
    return 0
