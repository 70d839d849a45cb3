"""A run with no dashboard. The engine is this process; a thread prints what it records."""

import json
import os
import sys
from collections.abc import Iterable
from typing import TextIO

import msgspec

from ralph_tui.cli.log_lines import entry_lines, event_lines, summary_lines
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
# The output that came before one of these events is printed before it.
_FOLLOW_OUTPUT = ev.IterationEnded | ev.ChecksStarted | ev.ChecksEnded | ev.WaitStarted


def run_headless(setup: Setup, *, as_json: bool, mentions_report: bool) -> Run:
    printing = None
    try:
        with open_engine(setup, headless=True) as engine:
            printer = _Printer(engine.journal.folder, as_json, mentions_report)
            printing = in_background(printer.follow, engine.notifier.follow())
            engine.run()
    finally:
        if printing:
            printing.join()
    run = engine.journal.run
    if run.end and run.end.outcome != "aborted" and os.isatty(2):
        os.write(2, b"\a")
    return run


class _Printer:
    """Follows the journal and the transcripts, and prints what is new."""

    def __init__(self, folder: RunFolder, as_json: bool, mentions_report: bool) -> None:
        self._follower = Follower(folder)
        self._as_json = as_json
        self._mentions_report = mentions_report
        self._run = Run()
        self._printed_bytes: dict[int, int] = {}  # of each iteration's transcript

    def follow(self, updates: Iterable[Update]) -> None:
        for _ in updates:
            for event in self._follower.poll():
                self._print_event(event)
            if self._as_json:
                continue
            running = {iteration.number for iteration in self._run.open_iterations}
            for number in running.union(self._run.checking):
                self._print_transcript(number)

    def _print_event(self, event: ev.Event) -> None:
        before, self._run = self._run, fold(self._run, event)
        if isinstance(event, ev.RunEnded) and event.outcome == "error":
            _write(sys.stderr, [f"ralph-tui: {plain(event.reason)}"])
        if self._as_json:
            # As ASCII, so that no control character reaches a terminal, and in any locale.
            _write(sys.stdout, [json.dumps(msgspec.to_builtins(event), separators=(",", ":"))])
            return
        if isinstance(event, _FOLLOW_OUTPUT):
            self._print_transcript(getattr(event, "number", self._run.last_number))
        if isinstance(event, ev.RunEnded):
            summary = summary_lines(self._run, mentions_report=self._mentions_report)
            _write(sys.stdout, ["", *map(plain, summary)])
        elif isinstance(event, ev.Noticed):
            _write(sys.stderr, event_lines(event, before, self._run))
        else:
            _write(sys.stdout, event_lines(event, before, self._run))

    def _print_transcript(self, number: int) -> None:
        tail = tail_transcript(self._follower.folder.transcript(number))
        tail.offset = self._printed_bytes.get(number, 0)
        while entries := tail.read(_BATCH_BYTES):
            _write(sys.stdout, entry_lines(entries, self._run, number))
        self._printed_bytes[number] = tail.offset


def _write(stream: TextIO, lines: list[str]) -> None:
    if not lines:
        return
    try:
        stream.write("\n".join(lines) + "\n")
        stream.flush()
    except OSError:  # Nobody reads any more. The run goes on, and the journal has it all.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
