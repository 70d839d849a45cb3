"""Runs one job under the keeper, turning its output into transcript entries as it comes."""

import os
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from pathlib import Path

from msgspec import Struct

from ralph_tui.agents.entries import Entry, Failure, Output
from ralph_tui.agents.stream import Stream
from ralph_tui.control.client import Activity
from ralph_tui.engine.context import Context
from ralph_tui.engine.worktree import Worktree
from ralph_tui.git.stale_locks import clear_stale_locks
from ralph_tui.journal.store import TranscriptWriter
from ralph_tui.process.keeper_client import Job
from ralph_tui.text import duration

_CHUNK = 256 * 1024
_TAIL_ONCE_STOPPED = 2**20
_TICK_SECONDS = 1.0

# Sees new entries at least once a second, and returns a Failure to have the job stopped.
Guard = Callable[[Sequence[Entry], Activity], Failure | None]


class Ran(Struct, frozen=True):
    exit_code: int | None = None  # None when an abort came first
    seconds: float = 0
    cut_short: Failure | None = None


class _Source:
    """One of the job's output files, read as it grows."""

    def __init__(self, path: Path, parse: Callable[[bytes, float], list[Entry]]) -> None:
        self._fd = os.open(path, os.O_RDONLY | os.O_CREAT, 0o600)
        self._offset = os.fstat(self._fd).st_size
        self._parse = parse
        self.behind = False

    def read(self, *, hurry: bool) -> list[Entry]:
        entries: list[Entry] = []
        skipped = os.fstat(self._fd).st_size - _TAIL_ONCE_STOPPED - self._offset if hurry else 0
        if skipped > 0:
            self._offset += skipped
            entries.append(Output(f"… {skipped:,} bytes are only in the raw output …", "stderr"))
        data = os.pread(self._fd, _CHUNK, self._offset)
        self._offset += len(data)
        self.behind = len(data) == _CHUNK
        return entries + self._parse(data, time.time()) if data else entries

    def close(self) -> None:
        os.close(self._fd)


def pump(
    context: Context,
    worktree: Worktree,
    job: Job,
    *,
    number: int,
    stream: Stream,
    transcript: TranscriptWriter,
    timeout: float,
    guard: Guard = lambda entries, activity: None,
) -> Ran:
    controls, keeper, since = context.controls, worktree.keeper, time.time()
    with ExitStack() as stack:
        stack.callback(context.notifier.retire, number)
        sources = [
            stack.enter_context(closing(_Source(path, parse)))
            for path, parse in ((job.stdout, stream.feed), (job.stderr, stream.feed_stderr))
            if path
        ]
        if (pid := stack.enter_context(controls.running(keeper, job))) is None:
            return Ran()
        began = controls.clock()
        exit_code, cut_short, shown, patience = None, None, None, 0.0
        while exit_code is None or any(source.behind for source in sources):
            if exit_code is None:
                exit_code = keeper.wait(0 if any(source.behind for source in sources) else patience)
            hurry = bool(controls.aborted or cut_short)
            entries = [entry for source in sources for entry in source.read(hurry=hurry)]
            transcript.write(entries)
            activity = Activity(
                number, pid, stream.open_calls, stream.partial, stream.usage, stream.retry
            )
            if entries or activity != shown:
                context.notifier.publish(shown := activity)
            objection = guard(entries, activity)
            left = began + timeout - controls.clock() if timeout else _TICK_SECONDS
            if exit_code is None and not cut_short and (objection or left <= 0):
                cut_short = objection or Failure(
                    "other", f"It timed out after {duration(timeout)}."
                )
                keeper.stop()
            patience = _TICK_SECONDS if cut_short else min(left, _TICK_SECONDS)
        ran = Ran(exit_code, controls.clock() - began, cut_short)
    if exit_code or cut_short or controls.aborted:
        clear_stale_locks(worktree.repo, since)
    return ran
