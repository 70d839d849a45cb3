"""A run's transcripts as one document: for each iteration a heading, its entries and its end."""

import os
import re
import time
from collections import OrderedDict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import msgspec
from textual.content import Content

from ralph_tui.agents.entries import Entry, Output, Text, Tool
from ralph_tui.agents.spend import spend
from ralph_tui.control.client import Activity
from ralph_tui.journal.events import IterationEnded, IterationStarted
from ralph_tui.journal.state import Iteration, Run
from ralph_tui.journal.store import RunFolder, decode_entry
from ralph_tui.text import duration, one_line, plain
from ralph_tui.ui import labels
from ralph_tui.ui.rows import (
    EMPTY,
    GAP,
    badge,
    dotted,
    inline,
    muted,
    paragraph,
    spaced,
    spread,
    wrap,
)
from ralph_tui.ui.theme import ACCENT, FAINT, MUTED, colour_of
from ralph_tui.ui.viewer.entry_rows import PART_CHARACTERS, EntryPart, entry_parts, entry_rows
from ralph_tui.ui.viewer.search import Query, Search, SearchMatch
from ralph_tui.ui.viewer.viewport import HEADING, Position, Row, TextLayout

SEARCH_CHUNK_BYTES = 2**20
_LONGEST_RAW_LINE = 3000
_FIRST_READ_BYTES = 2048
_LARGEST_READ_BYTES = 2**20
_MOST_BYTES_A_CHARACTER = 6  # as JSON writes it: \u001b


def read_entry(path: Path, offset: int, *, raw: bool) -> tuple[Entry | None, int]:
    """The entry that starts at this offset, and the length of its line; 0 if the file is gone.

    With `raw`, the file is the agent's own stdout, and each line is an entry of plain output.
    """
    try:
        with open(path, "rb") as file:
            file.seek(offset)
            if not raw:
                line = file.readline()
                return decode_entry(line), len(line)
            start = rest = file.readline(_LONGEST_RAW_LINE)
            while rest and not rest.endswith(b"\n"):
                rest = file.readline(_LARGEST_READ_BYTES)
            length = file.tell() - offset
    except OSError:
        return None, 0
    if not length:
        return None, 0
    text = plain(start.decode(errors="replace").rstrip("\r\n").rpartition("\r")[2])
    if length > len(start):
        text += f" … {length - len(start):,} more bytes"
    return Output(text), length


def end_of_whole_lines(path: Path, known_end: int = 0) -> int:
    """The offset after the last finished line. `known_end` is an earlier answer."""
    try:
        size = os.stat(path).st_size
    except OSError:
        return 0
    if size == known_end:
        return size
    return _after_last_newline(path, known_end if size > known_end else 0, size)


def start_of_line_before(path: Path, offset: int) -> int:
    """The start of the line that holds the byte before this offset."""
    return _after_last_newline(path, 0, offset - 1)


def last_bytes(path: Path, most: int, after: int = 0) -> bytes:
    try:
        with open(path, "rb") as file:
            file.seek(max(after, file.seek(0, os.SEEK_END) - most))
            return file.read(most)
    except OSError:
        return b""


def _after_last_newline(path: Path, start: int, end: int) -> int:
    """The offset after the last newline between these two, or else `start`."""
    step = _FIRST_READ_BYTES
    with suppress(OSError), open(path, "rb", buffering=0) as file:
        while end > start:
            chunk_start = max(start, end - step)
            newline = os.pread(file.fileno(), end - chunk_start, chunk_start).rfind(b"\n")
            if newline >= 0:
                return chunk_start + newline + 1
            end, step = chunk_start, min(step * 4, _LARGEST_READ_BYTES)
    return start


class TranscriptFinder:
    """Searches some transcripts. It scans them as bytes, and decodes only lines that may match."""

    def __init__(self, files: Mapping[int, Path], text_layout: TextLayout, *, raw: bool) -> None:
        self._files = list(files.items())  # by section, in order
        self._text_layout = text_layout
        self._raw = raw

    def __call__(self, search: Search) -> SearchMatch | None:
        match = next(self._matches(search, after=search.start), None)
        return match or next(self._matches(search, until=search.start), None)

    def _matches(
        self, search: Search, after: Position | None = None, until: Position | None = None
    ) -> Iterator[SearchMatch]:
        """The matches between two positions, in the search's direction."""
        first, last = (after, until)[:: search.direction]
        for section, path in self._files[:: search.direction]:
            if (first and section < first.section) or (last and section > last.section):
                continue
            start, end = 0, end_of_whole_lines(path)
            if first and section == first.section:
                start = max(0, first.offset)
            if last and section == last.section and last.offset < end:
                end = self._end_of_entry(path, last.offset)
            for offset in self._candidate_lines(search, path, start, end):
                if entry := read_entry(path, offset, raw=self._raw)[0]:
                    yield from self._matches_in(entry, Position(section, offset), search, after)

    def _end_of_entry(self, path: Path, offset: int) -> int:
        if offset == HEADING:
            return 0
        return offset + read_entry(path, offset, raw=self._raw)[1]

    def _matches_in(
        self, entry: Entry, at: Position, search: Search, after: Position | None
    ) -> Iterator[SearchMatch]:
        parts = list(enumerate(entry_parts(entry, self._text_layout, opened=True)))
        for number, part in parts[:: search.direction]:
            if after and after.entry == at and (number - after.part) * search.direction < 0:
                continue  # The search started beyond this part.
            if not search.query.pattern.search(plain(part.text)):
                continue
            for row in search.query.matching_rows(part.rows())[:: search.direction]:
                found = at._replace(part=number, row=row)
                if after is None or search.is_past_start(found):
                    yield SearchMatch(found, in_call=isinstance(entry, Tool) and number > 0)

    def _candidate_lines(self, search: Search, path: Path, start: int, end: int) -> Iterator[int]:
        """The offsets of the lines that hold the query's bytes."""
        read_size = SEARCH_CHUNK_BYTES + _MOST_BYTES_A_CHARACTER * len(search.query.text)
        previous_line = None
        with suppress(OSError), open(path, "rb", buffering=0) as file:
            for chunk_start in range(start, end, SEARCH_CHUNK_BYTES)[:: search.direction]:
                if search.cancelled.is_set():
                    return
                chunk = os.pread(file.fileno(), min(read_size, end - chunk_start), chunk_start)
                for hit in self._hits_in(chunk, search.query)[:: search.direction]:
                    if search.cancelled.is_set():
                        return
                    newline = chunk.rfind(b"\n", 0, hit)
                    if newline >= 0:
                        line = chunk_start + newline + 1
                    else:
                        line = start_of_line_before(path, chunk_start + 1)
                    if line != previous_line:
                        previous_line = line
                        yield line

    def _hits_in(self, chunk: bytes, query: Query) -> list[int]:
        """Where the query first occurs in each line, even with colour codes inside it."""
        escape = b"\x1b" if b"\x1b" in chunk else rb"\u001b"
        colour_codes = b""
        if escape in chunk:
            colour_codes = rb"(?:%s\[[0-9;:]*m)*" % re.escape(escape)
        pattern = colour_codes.join(self._pattern_for(character, query) for character in query.text)
        if not query.case_counts:
            chunk = chunk.lower()
        return [match.start() for match in re.finditer(pattern + b".*", chunk)]

    def _pattern_for(self, character: str, query: Query) -> bytes:
        if query.case_counts or character.isascii():
            return self._as_stored(character)
        # `bytes.lower` is quick, but knows only ASCII.
        return b"(?:%s|%s)" % (self._as_stored(character), self._as_stored(character.upper()))

    def _as_stored(self, text: str) -> bytes:
        data = text.encode(errors="replace")
        if not self._raw:
            data = msgspec.json.encode(data.decode())[1:-1]
        return re.escape(data)


_CACHED_ROWS = 2000
_OPEN_CALLS_SHOWN = 12
_SUBAGENT_CALLS_SHOWN = 2
_STDERR_BYTES_SHOWN = 8000
_RULE_START = Content.styled("── ", FAINT)
# Stands for the setup and the checks that run before the first iteration.
_SETUP = Iteration(IterationStarted(number=0))


class Growth(NamedTuple):
    """The bytes that were added to one iteration's file."""

    section: int
    start: int
    end: int


class _Block(NamedTuple):
    """The rows of one part of an entry, or of an iteration's heading or end."""

    rows: list[Content]
    next_offset: int
    part_count: int = 1
    is_call: bool = False


class _ReadEntry(NamedTuple):
    at: Position
    parts: list[EntryPart]
    next_offset: int
    is_call: bool


class Transcript:
    """The `Document` of a whole run, of one iteration (`only`) or of one lane's task."""

    follows_end = True

    def __init__(
        self,
        folder: RunFolder,
        only: int | None = None,
        task_key: str | None = None,
        *,
        raw: bool = False,
    ) -> None:
        self.folder = folder
        self.only = only
        self.task_key = task_key
        self.raw = raw
        self.text_layout = TextLayout()
        self.iterations: tuple[Iteration, ...] = ()  # one for each section
        self._run = Run()
        self._activities: dict[int, Activity] = {}
        self._growing: list[int] = []  # the sections whose files may still grow
        self._files: dict[int, tuple[Path, int]] = {}  # each section's path and size
        self._toggled_calls: set[Position] = set()
        self._blocks: OrderedDict[Position, _Block] = OrderedDict()  # the least recent first
        self._offsets_by_next: dict[tuple[int, int], int] = {}  # of the cached blocks
        self._cached_rows = 0
        self._last_read: _ReadEntry | None = None  # so a long entry is read once for all its parts

    def can_show(self, folder: RunFolder, run: Run, task_key: str | None) -> bool:
        """False if this state needs a new transcript, because the sections are other ones."""
        if (folder, task_key) != (self.folder, self.task_key):
            return False
        if task_key is None:
            return True
        # A lane shows the setup's output only until it has an iteration of its own.
        shows_setup = self.iterations[:1] == (_SETUP,)
        return shows_setup != bool(labels.iterations_of(run, task_key))

    def update(self, run: Run, activities: tuple[Activity, ...]) -> list[Growth]:
        """Takes in the new state, and returns what the files have gained since the last."""
        known = len(self.iterations)
        self._run, self.iterations = run, self._iterations_in(run)
        self._activities = {activity.number: activity for activity in activities}
        if len(self.iterations) < known:  # A replay has stepped back.
            self._files.clear()
            self._clear_cache()
            self._growing, known = [], 0
        added = range(known, len(self.iterations))
        if known:
            changed = [*self._growing, *added]
        else:  # What had already ended is measured only if it is scrolled to.
            changed = [section for section in added if self._may_grow(section)]
        self._growing = [section for section in changed if self._may_grow(section)]
        return [self._measure(section) for section in changed]

    def lay_out(self, text_layout: TextLayout) -> None:
        if text_layout.calls_open != self.text_layout.calls_open:
            self._toggled_calls.clear()
        self.text_layout = text_layout
        self._clear_cache()

    def forwards(self, start: Position) -> Iterator[Row]:
        section, offset, part, first_row = start
        while section < len(self.iterations):
            block = self._block(section, offset, part)
            for row in range(max(0, min(first_row, len(block.rows) - 1)), len(block.rows)):
                yield _row_of(block, Position(section, offset, part, row))
            first_row = 0
            if part + 1 < block.part_count:
                part += 1
            elif offset < self._size(section):
                offset, part = block.next_offset, 0
            else:
                section, offset, part = section + 1, HEADING, 0

    def backwards(self, before: Position | None = None) -> Iterator[Row]:
        section, offset, part, end_row = before or Position(len(self.iterations))
        if end_row:
            block = self._block(section, offset, part)
            for row in reversed(range(min(end_row, len(block.rows)))):
                yield _row_of(block, Position(section, offset, part, row))
        while True:
            if part == 0:
                if offset > 0:
                    offset = self._offset_before(section, offset)
                elif offset == 0:
                    offset = HEADING
                elif section > 0:
                    section, offset = section - 1, self._size(section - 1)
                else:
                    return
                part = self._block(section, offset).part_count
            part -= 1
            block = self._block(section, offset, part)
            for row in reversed(range(len(block.rows))):
                yield _row_of(block, Position(section, offset, part, row))

    def height_of(self, at: Position) -> int:
        return len(self._block(at.section, at.offset, at.part).rows)

    def fraction(self, at: Position) -> float:
        """Every iteration has an equal share, and within one every byte."""
        within_section = 0.0
        if at.offset != HEADING:
            block = self._block(at.section, at.offset, at.part)
            within_entry = min(1, (at.part + at.row / max(1, len(block.rows))) / block.part_count)
            byte = at.offset + (block.next_offset - at.offset) * within_entry
            within_section = min(1, byte / max(1, self._size(at.section)))
        return (at.section + within_section) / len(self.iterations)

    def at_fraction(self, fraction: float) -> Position:
        count = len(self.iterations)
        section = max(0, min(int(fraction * count), count - 1))
        byte = int(min(1, fraction * count - section) * self._size(section))
        if byte <= 0:
            return Position(section)
        offset = self._offset_before(section, byte + 1)
        block = self._block(section, offset)
        within_entry = min(0.999, (byte - offset) / max(1, block.next_offset - offset))
        part, within_part = divmod(within_entry * block.part_count, 1)
        at = Position(section, offset, int(part))
        return at._replace(row=int(within_part * self.height_of(at)))

    def path(self, section: int) -> Path:
        number = self.iterations[section].number
        if self.raw:
            return self.folder.stdout(number)
        return self.folder.transcript(number)

    def entry(self, at: Position) -> Entry | None:
        if not 0 <= at.offset < self._size(at.section):
            return None
        return read_entry(self.path(at.section), at.offset, raw=self.raw)[0]

    def is_open(self, call: Position) -> bool:
        return self.text_layout.calls_open != (call.entry in self._toggled_calls)

    def toggle(self, call: Position) -> None:
        self._toggled_calls ^= {call.entry}
        self._clear_cache()

    def count_rows(self, growth: Growth, at_most: int) -> int:
        count, offset, part = 0, growth.start, 0
        while offset < growth.end and count < at_most:
            block = self._block(growth.section, offset, part)
            count += len(block.rows)
            part += 1
            if part >= block.part_count:
                offset, part = block.next_offset, 0
        return min(count, at_most)

    def _iterations_in(self, run: Run) -> tuple[Iteration, ...]:
        if self.only is not None:
            iteration = run.iteration(self.only)
            return (iteration,) if iteration else ()
        if self.task_key is not None:
            return labels.iterations_of(run, self.task_key) or (_SETUP,)
        if run.settings.checks or run.start.parallel:
            return (_SETUP, *run.iterations)
        return run.iterations

    def _may_grow(self, section: int) -> bool:
        if section == len(self.iterations) - 1:  # Checks between iterations write to the last.
            return True
        iteration = self.iterations[section]
        return iteration.end is None and iteration is not _SETUP

    def _measure(self, section: int) -> Growth:
        path, old_size = self._files.get(section) or (self.path(section), 0)
        size = end_of_whole_lines(path, old_size)
        if size < old_size:
            self._clear_cache()
        self._files[section] = path, size
        return Growth(section, old_size, size)

    def _size(self, section: int) -> int:
        """The length of a section's file, which is also the offset of the rows that end it."""
        if section not in self._files:
            self._measure(section)
        return self._files[section][1]

    def _offset_before(self, section: int, offset: int) -> int:
        offset = min(offset, self._size(section))
        if (section, offset) in self._offsets_by_next:
            return self._offsets_by_next[section, offset]
        return start_of_line_before(self._files[section][0], offset)

    def _block(self, section: int, offset: int, part: int = 0) -> _Block:
        if offset == HEADING:
            return _Block(self._heading_rows(section), 0)
        if offset < self._size(section):
            return self._entry_block(Position(section, offset, part))
        iteration = self.iterations[section]
        rows = self._raw_tail_rows(section) if self.raw else self._live_rows(section)
        if iteration.end:
            rows += _verdict_rows(self._run, iteration, iteration.end, self.text_layout.width)
        return _Block(rows, offset)

    def _entry_block(self, at: Position) -> _Block:
        if block := self._blocks.get(at):
            self._blocks.move_to_end(at)
            return block
        entry = self._read(at.entry)
        rows = entry.parts[at.part].rows() if at.part < len(entry.parts) else []
        is_call = entry.is_call and at.part == 0
        block = _Block(rows, entry.next_offset, max(1, len(entry.parts)), is_call)
        while self._cached_rows > _CACHED_ROWS and len(self._blocks) > 2:
            oldest_at, oldest = self._blocks.popitem(last=False)
            self._offsets_by_next.pop((oldest_at.section, oldest.next_offset), None)
            self._cached_rows -= len(oldest.rows) + 1
        self._blocks[at] = block
        self._offsets_by_next[at.section, block.next_offset] = at.offset
        self._cached_rows += len(block.rows) + 1
        return block

    def _read(self, at: Position) -> _ReadEntry:
        if self._last_read is None or self._last_read.at != at:
            path, size = self._files[at.section]
            entry, length = read_entry(path, at.offset, raw=self.raw)
            parts = []
            if entry:
                parts = entry_parts(entry, self.text_layout, opened=self.is_open(at))
            next_offset = at.offset + length if length else size  # The file may be gone.
            self._last_read = _ReadEntry(at, parts, next_offset, isinstance(entry, Tool))
        return self._last_read

    def _clear_cache(self) -> None:
        self._blocks.clear()
        self._offsets_by_next.clear()
        self._last_read, self._cached_rows = None, 0

    def _heading_rows(self, section: int) -> list[Content]:
        start = self.iterations[section].start
        if start.number:
            name = f"#{start.number}"
        elif self._run.start.parallel:
            name = "Checks and setup"
        else:
            name = "Checks at the start"
        facts = [labels.role_label(self.iterations[section])]
        if start.lane:
            facts.append(f"lane {start.lane}")
        if start.task:
            facts.append(start.task.title)
        title = spaced(inline(name, f"bold {ACCENT}"), inline(dotted(*facts), "bold"))
        rule = spread(_RULE_START + title, EMPTY, self.text_layout.width, ruled=True)
        return [EMPTY, rule] if section else [rule]

    def _live_rows(self, section: int) -> list[Content]:
        """What the agent or a check is in the middle of, which no file holds yet."""
        iteration = self.iterations[section]
        agent_is_running = iteration.end is None and iteration is not _SETUP
        activity = self._activities.get(iteration.number)
        rows = []
        if activity and (agent_is_running or iteration.number in self._run.checking):
            rows = _activity_rows(activity, self.text_layout)
            if activity.retry and activity.retry != self._last_entry(section):
                rows += entry_rows(activity.retry, self.text_layout)
        if agent_is_running and not rows and not self._size(section):
            return paragraph("Waiting for the agent's first output…", MUTED, self.text_layout.width)
        return rows

    def _last_entry(self, section: int) -> Entry | None:
        return self.entry(Position(section, self._offset_before(section, self._size(section))))

    def _raw_tail_rows(self, section: int) -> list[Content]:
        """A line that the agent has not finished, and the end of its stderr."""
        layout, rows = self.text_layout, []
        if unfinished := last_bytes(self.path(section), PART_CHARACTERS, after=self._size(section)):
            rows += entry_rows(Output(plain(unfinished.decode(errors="replace"))), layout)
        stderr_file = self.folder.stderr(self.iterations[section].number)
        if stderr := last_bytes(stderr_file, _STDERR_BYTES_SHOWN):
            title = "stderr" if len(stderr) < _STDERR_BYTES_SHOWN else "the end of stderr"
            rows.append(spread(_RULE_START + muted(title), EMPTY, layout.width, ruled=True))
            rows += entry_rows(Output(plain(stderr.decode(errors="replace")), "stderr"), layout)
        return rows


def _row_of(block: _Block, at: Position) -> Row:
    return Row(at, block.rows[at.row], is_call=block.is_call and at.row == 0)


def _activity_rows(activity: Activity, layout: TextLayout) -> list[Content]:
    rows = []
    if activity.partial:
        rows += entry_rows(Text(activity.partial[-PART_CHARACTERS:]), layout)
    calls = _calls_under_way(activity)
    for call in calls[:_OPEN_CALLS_SHOWN]:
        rows += entry_rows(call, layout, time.time() if call.status == "running" else None)
    hidden = len(calls) - _OPEN_CALLS_SHOWN
    if hidden > 0:
        rows.append(GAP + muted(f"… and {hidden} more"))
    return rows


def _calls_under_way(activity: Activity) -> list[Tool]:
    """The open calls, then each subagent that the transcript lacks, with its latest calls."""
    held = {subagent.call.id for subagent in activity.held_subagents}
    own = [call for call in activity.open_calls if call.kind != "agent"]
    calls = sorted((call for call in own if call.parent not in held), key=lambda it: not it.parent)
    for subagent in activity.held_subagents:
        still_open = [call for call in own if call.parent == subagent.call.id]
        calls += [subagent.call, *[*subagent.latest, *still_open][-_SUBAGENT_CALLS_SHOWN:]]
    return calls


def _verdict_rows(run: Run, iteration: Iteration, end: IterationEnded, width: int) -> list[Content]:
    """How an iteration ended and why, what it cost, and its alerts."""
    status: str = end.verdict
    outcome, why = status, one_line(end.why, 600)
    if review := labels.review_in(run, iteration):
        status = labels.review_status(review)
        outcome = f"review {labels.score_label(run, review.score).plain}"
        if review.score is not None:
            why = "It passes." if review.passed else "It is below the pass mark."
    if iteration.undone:
        outcome += ", undone"
    verdict = badge(status) + inline(f"#{end.number} {outcome}", colour_of(status))
    verdict = verdict.stylize("bold")
    cost = muted(dotted(duration(end.seconds), spend(end.usage)))
    reason = Content.styled(why, MUTED)
    with_reason = verdict + GAP + reason
    if with_reason.cell_length + 1 + cost.cell_length <= width:
        rows = [EMPTY, spread(with_reason, cost, width)]
    else:
        rows = [EMPTY, spread(verdict, cost, width), *wrap(reason, width, GAP)]
    for alert in iteration.alerts:
        text = f"{alert.kind}: {alert.evidence}"
        rows += paragraph(text, colour_of(alert.level), width, badge(alert.level))
    return rows


def last_entries(path: Path, most: int) -> Iterator[Entry | None]:
    """The latest first. Each is read only when it is asked for."""
    offset = end_of_whole_lines(path)
    for _ in range(most):
        if not offset:
            return
        offset = start_of_line_before(path, offset)
        yield read_entry(path, offset, raw=False)[0]
