"""Starts a keeper process, and holds the engine's ends of its pipes."""

import os
import select
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from ralph_tui.errors import RalphError
from ralph_tui.loop.keeper import wire

_LONGEST_WAIT_SECONDS = 86400  # `poll` takes no infinite number


Reply = tuple[Any, ...] | None  # None when the keeper is gone


class Link:
    def __init__(self, hold: int | None, will: Sequence[str]) -> None:
        their_jobs, self._jobs = os.pipe()
        their_orders, self.orders = os.pipe()
        self._replies, their_replies = os.pipe()
        self._wakes, their_wakes = os.pipe()
        self._ends = [self._jobs, self.orders, self._replies, self._wakes]
        os.set_blocking(self.orders, False)
        os.set_blocking(self._wakes, False)
        self._poll = select.poll()
        self._poll.register(self._replies, select.POLLIN)
        self._poll.register(self._wakes, select.POLLIN)
        passed = (their_orders, their_wakes, -1 if hold is None else hold)
        script = Path(__file__).with_name("process.py")
        try:
            self.process = subprocess.Popen(
                [sys.executable, "-IS", script, *map(str, passed), *will, "--", *_import_roots()],
                stdin=their_jobs,
                stdout=their_replies,
                stderr=subprocess.DEVNULL,
                pass_fds=[descriptor for descriptor in passed if descriptor >= 0],
                cwd="/",
                start_new_session=True,
            )
        except OSError as error:
            self._close_ends()
            raise RalphError(f"Cannot start the keeper process: {error.strerror}.") from error
        finally:
            for descriptor in (their_jobs, their_orders, their_replies, their_wakes):
                os.close(descriptor)

    def ask(self, *message: object) -> Reply:
        if not self._ends:
            return None
        wire.send(self._jobs, *message)
        return self.reply()

    def reply(self) -> Reply:
        return wire.receive(self._replies)

    def has_reply(self, timeout: float) -> bool:
        ready = dict(self._poll.poll(min(max(timeout, 0), _LONGEST_WAIT_SECONDS) * 1000))
        if self._wakes in ready:
            self.clear_wakes()
        return self._replies in ready

    def clear_wakes(self) -> None:
        with suppress(BlockingIOError):
            os.read(self._wakes, 65536)

    def close(self) -> None:
        """Only between jobs, when the keeper has nothing to finish."""
        self.process.kill()
        self.process.wait()
        self._close_ends()

    def _close_ends(self) -> None:
        while self._ends:
            os.close(self._ends.pop())


def _import_roots() -> list[str]:
    """The keeper skips site-packages' start-up, so it is told where its few imports are."""
    specs = (find_spec(name) for name in ("ralph_tui", "psutil"))
    return [str(Path(spec.origin).parents[1]) for spec in specs if spec and spec.origin]
