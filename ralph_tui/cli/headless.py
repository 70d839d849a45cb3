"""A run with no dashboard. The engine is this process; a thread prints what it records."""

import json
import os
import sys
from collections.abc import Iterable

import msgspec

from ralph_tui.cli.lines import entry_lines, event_lines, origin
from ralph_tui.config.setup import Setup
from ralph_tui.control.client import Update
from ralph_tui.engine.engine import open_engine
from ralph_tui.journal import events as ev
from ralph_tui.journal.fold import fold
from ralph_tui.journal.journal import Follower
from ralph_tui.journal.state import Run
from ralph_tui.journal.store import RunFolder, tail_transcript
from ralph_tui.text import plain
from ralph_tui.threads import in_background

_BATCH_BYTES = 256 * 1024


def run_headless(setup: Setup, *, as_json: bool) -> Run:
    printing = None
    try:
        with open_engine(setup, headless=True) as engine:
            printer = _Printer(engine.context.journal.folder, as_json)
            printing = in_background(printer.follow, engine.context.notifier.follow())
            engine.run()
    finally:
        if printing:
            printing.join()
    run = engine.context.run
    if run.end and run.end.outcome != "aborted" and os.isatty(2):
        os.write(2, b"\a")
    return run


class _Printer:
    def __init__(self, folder: RunFolder, as_json: bool) -> None:
        self._follower = Follower(folder)
        self._as_json = as_json
        self._run = Run()
        self._printed: dict[int, int] = {}  # bytes of each transcript

    def follow(self, notifier: Iterable[Update]) -> None:
        for _ in notifier:
            for event in self._follower.poll():
                self._print_event(event)
            if self._as_json:
                continue
            for number in {*self._run.checking, *(it.number for it in self._run.open_iterations)}:
                self._print_output(number)

    def _print_event(self, event: ev.Event) -> None:
        before, self._run = self._run, fold(self._run, event)
        if isinstance(event, ev.RunEnded) and event.outcome == "error":
            _write(2, [f"ralph-tui: {plain(event.reason)}"])
        if self._as_json:
            # As ASCII, so that no control character reaches a terminal, and in any locale.
            _write(1, [json.dumps(msgspec.to_builtins(event), separators=(",", ":"))])
            return
        if isinstance(
            event, ev.IterationEnded | ev.ChecksStarted | ev.ChecksEnded | ev.WaitStarted
        ):
            self._print_output(getattr(event, "number", self._run.last_number))
        _write(2 if isinstance(event, ev.Noticed) else 1, event_lines(event, before, self._run))

    def _print_output(self, number: int) -> None:
        tail = tail_transcript(self._follower.folder.transcript(number))
        tail.offset = self._printed.get(number, 0)
        while entries := tail.read(_BATCH_BYTES):
            source, root = origin(self._run, number)
            _write(1, [line for entry in entries for line in entry_lines(entry, root, source)])
        self._printed[number] = tail.offset


def _write(fd: int, lines: list[str]) -> None:
    stream = sys.stdout if fd == 1 else sys.stderr
    if not lines or stream is None:
        return
    try:
        stream.write("\n".join(lines) + "\n")
        stream.flush()
    except OSError:  # Nobody reads any more. The run goes on, and the journal has it all.
        os.dup2(os.open(os.devnull, os.O_WRONLY), fd)
