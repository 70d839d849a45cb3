"""The main program of an engine started by `spawn_engine`."""

import gc
import os
import pickle
import sys
from contextlib import suppress

from ralph_tui.errors import RalphError
from ralph_tui.loop.background import in_background
from ralph_tui.loop.engine import open_engine
from ralph_tui.loop.server import Audience
from ralph_tui.loop.spawn import STARTED


def main() -> None:
    gc.freeze()  # The modules live as long as we do: no collection need look at them again.
    setup, step = pickle.load(sys.stdin.buffer)
    try:
        with open_engine(setup, headless=False, step=step) as engine:
            log_path = engine.context.repo.state_dir / "engine.log"
            log = os.open(log_path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
            with suppress(BrokenPipeError):
                os.write(1, STARTED.encode())
            os.dup2(log, 1)
            os.dup2(log, 2)
            in_background(_await_starter_exit, engine.audience)
            engine.run()
    except RalphError as error:
        sys.exit(str(error))


def _await_starter_exit(audience: Audience) -> None:
    os.read(0, 1)
    audience.starter_gone()


if __name__ == "__main__":
    main()
