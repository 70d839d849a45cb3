"""Starts the engine as a process of its own, so that no screen can delay or end a run."""

import pickle
import subprocess
import sys
import threading
from contextlib import suppress

from ralph_tui.config.setup import Setup
from ralph_tui.errors import RalphError
from ralph_tui.project.launcher import AwaitStart

STARTED = "started"


def spawn_engine(setup: Setup, step: bool = False) -> AwaitStart:
    engine = subprocess.Popen(
        # -P: a `git.py` in the user's repo must not stand in for a library.
        [sys.executable, "-P", "-m", "ralph_tui.engine"],
        cwd=setup.root,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    )
    orders, answers = engine.stdin, engine.stdout
    assert orders and answers
    with suppress(BrokenPipeError):
        pickle.dump((setup, step), orders)
        orders.flush()

    def reap() -> None:
        # Until then the open pipe tells the engine that whoever started it is still here.
        engine.wait()
        with suppress(BrokenPipeError):
            orders.close()

    def await_start() -> None:
        with answers:
            answer = answers.read().decode(errors="replace").strip()
        if not answer.endswith(STARTED):
            raise RalphError(answer or "The engine did not start.")

    threading.Thread(target=reap, daemon=True).start()
    return await_start
