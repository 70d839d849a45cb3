"""The main program of an engine started by `spawn_engine`."""

import gc
import os
import pickle
import sys
from contextlib import suppress

from ralph_tui.engine.client import STARTED
from ralph_tui.engine.engine import open_engine
from ralph_tui.engine.server import Watchers
from ralph_tui.errors import RalphError
from ralph_tui.threads import in_background


def main() -> None:
    gc.freeze()  # The modules live as long as we do: no collection need look at them again.
    setup, step = pickle.load(sys.stdin.buffer)
    try:
        with open_engine(setup, headless=False, step=step) as engine:
            log_path = engine.jobs.worktree.repo.state_dir / "engine.log"
            log = os.open(log_path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
            with suppress(BrokenPipeError):
                os.write(1, STARTED.encode())
            os.dup2(log, 1)
            os.dup2(log, 2)
            in_background(_await_starter_exit, engine.watchers)
            engine.run()
    except RalphError as error:
        sys.exit(str(error))


def _await_starter_exit(watchers: Watchers) -> None:
    os.read(0, 1)
    watchers.starter_exited()


if __name__ == "__main__":
    main()
