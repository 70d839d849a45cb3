"""A run's transcripts as one long text that can be walked from any point, in either direction.

As in `less`, nothing is indexed or counted ahead, so the cost depends only on the rows asked for.
"""

import time
from collections import OrderedDict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from ralph_tui.agents.entries import Entry, Output, Tool
from ralph_tui.control.client import Activity
from ralph_tui.journal.events import IterationStarted
from ralph_tui.journal.state import Iteration, Run
from ralph_tui.journal.store import RunFolder
from ralph_tui.text import plain
from ralph_tui.ui.lanes import iterations_of
from ralph_tui.ui.marks import FAINT, MUTED
from ralph_tui.ui.output.entry_rows import Part, WorktreeState, entry_parts, entry_rows
from ralph_tui.ui.output.iteration_rows import closing_rows, live_rows, opening_rows
from ralph_tui.ui.output.line_file import last_bytes, start_of_line_before, whole_size
from ralph_tui.ui.output.rows import PIECE, Row, spread
from ralph_tui.ui.output.source import read_entry

RULE = -1
_CACHED_ROWS = 2000
_BASELINE = Iteration(IterationStarted(number=0))  # the checks before the first iteration


class Position(NamedTuple):
    """One row of one block. Positions sort in reading order."""

    iteration: int = 0  # an index into the run's iterations
    offset: int = RULE  # of an entry in the transcript; its size stands for the rows after it
    part: int = 0
    row: int = 0

    @property
    def entry(self) -> "Position":
        return Position(self.iteration, self.offset)


class Line(NamedTuple):
    at: Position
    row: Row
    is_call: bool = False  # the first row of a tool call


class Growth(NamedTuple):
    iteration: int
    start: int
    end: int


class _Block(NamedTuple):
    rows: list[Row]
    end: int  # the offset of the next entry
    parts: int = 1
    is_call: bool = False


def _may_grow(run: Run, index: int) -> bool:
    """Checks that run between iterations write to the last one's transcript."""
    iteration = run.iterations[index]
    return index == len(run.iterations) - 1 or (not iteration.end and iteration is not _BASELINE)


class Scrollback:
    def __init__(
        self,
        folder: RunFolder,
        only: int | None = None,
        task: str | None = None,
        *,
        raw: bool = False,
    ) -> None:
        self.folder, self.only, self.task, self.raw = folder, only, task, raw
        self._toggled: set[Position] = set()
        self._latest: tuple[Position, list[Part], _Block] | None = None
        self.run = Run()
        self._look = WorktreeState()
        self._activities: dict[int, Activity] = {}
        self._growing: list[int] = []
        self._files: dict[int, tuple[Path, int]] = {}
        self._blocks: OrderedDict[tuple[int, int, int], _Block] = OrderedDict()
        self._starts: dict[tuple[int, int], int] = {}  # of cached blocks, by their ends
        self._cached_rows = 0

    @property
    def look(self) -> WorktreeState:
        return self._look

    @look.setter
    def look(self, look: WorktreeState) -> None:
        if look != self._look:
            if look.all_open != self._look.all_open:
                self._toggled.clear()
            self._look = look
            self._forget_blocks()

    def is_of(self, folder: RunFolder, run: Run, task: str | None) -> bool:
        """A lane shows the setup's output only until it has an iteration of its own."""
        if (folder, task) != (self.folder, self.task):
            return False
        shows_setup = self.run.iterations[:1] == (_BASELINE,)
        return task is None or shows_setup != bool(iterations_of(run, task))

    def update(self, run: Run, activities: tuple[Activity, ...]) -> list[Growth]:
        """Take in the new state, and tell which bytes have been added since the last."""
        if self.task is not None:
            run = replace(run, iterations=iterations_of(run, self.task) or (_BASELINE,))
        elif run.start.checks or run.start.parallel:
            run = replace(run, iterations=(_BASELINE, *run.iterations))
        if self.only is not None:
            run = replace(run, iterations=tuple(i for i in run.iterations if i.number == self.only))
        count, known = len(run.iterations), len(self.run.iterations)
        if count < known:  # An earlier moment of the same run.
            self._files.clear()
            self._forget_blocks()
            self._growing, known = [], 0
        added = range(known, count)
        if known:
            changed = [*self._growing, *added]
        else:  # What had already ended is measured only if it is scrolled to.
            changed = [index for index in added if _may_grow(run, index)]
        self.run = run
        self._activities = {activity.number: activity for activity in activities}
        self._growing = [index for index in changed if _may_grow(run, index)]
        return [self._measure(index) for index in changed]

    def forwards(self, start: Position) -> Iterator[Line]:
        """From `start` itself to the end."""
        index, offset, part, skip = start
        while index < len(self.run.iterations):
            rows, end, parts, is_call = self._block(index, offset, part)
            for row in range(max(0, min(skip, len(rows) - 1)), len(rows)):
                yield Line(Position(index, offset, part, row), rows[row], is_call and not row)
            part, skip = part + 1, 0
            if part >= parts:
                part = 0
                index, offset = (index + 1, RULE) if offset >= self.size(index) else (index, end)

    def backwards(self, before: Position | None = None) -> Iterator[Line]:
        """From the row above `before`, or from the very last, to the first."""
        index, offset, part, stop = before or Position(len(self.run.iterations))
        block = self._block(index, offset, part) if stop else _Block([], 0)
        rows = block.rows[:stop]
        while True:
            for row in reversed(range(len(rows))):
                yield Line(Position(index, offset, part, row), rows[row], block.is_call and not row)
            if part == 0:
                if offset > 0:
                    offset = self._start_before(index, offset)
                elif offset == 0:
                    offset = RULE
                elif index == 0:
                    return
                else:
                    index, offset = index - 1, self.size(index - 1)
                part = self._block(index, offset).parts
            part -= 1
            block = self._block(index, offset, part)
            rows = block.rows

    def settle(self, at: Position) -> Position:
        """The nearest position that is left, now that its entry may have become shorter."""
        return at if at.part < self._block(at.iteration, at.offset).parts else at.entry

    def height(self, at: Position) -> int:
        """How many rows the part at this position has."""
        return len(self._block(at.iteration, at.offset, at.part).rows)

    def entry(self, at: Position) -> Entry | None:
        if not 0 <= at.offset < self.size(at.iteration):
            return None
        return read_entry(self.path(at.iteration), at.offset, raw=self.raw)[0]

    def is_open(self, at: Position) -> bool:
        return self._look.all_open != (at.entry in self._toggled)

    def toggle(self, at: Position) -> None:
        self._toggled ^= {at.entry}
        self._forget_blocks()

    def count_rows(self, growth: Growth, at_most: int) -> int:
        count, offset, part = 0, growth.start, 0
        while offset < growth.end and count < at_most:
            block = self._block(growth.iteration, offset, part)
            count += len(block.rows)
            offset, part = (offset, part + 1) if part + 1 < block.parts else (block.end, 0)
        return min(count, at_most)

    def fraction(self, at: Position) -> float:
        """Roughly how far down a position is: iterations count alike, and bytes within one."""
        within = 0.0
        if at.offset != RULE:
            rows, end, parts, _ = self._block(at.iteration, at.offset, at.part)
            share = min(1, (at.part + at.row / max(1, len(rows))) / parts)
            within = (at.offset + (end - at.offset) * share) / max(1, self.size(at.iteration))
        return (at.iteration + min(1, within)) / len(self.run.iterations)

    def at_fraction(self, fraction: float) -> Position:
        count = len(self.run.iterations)
        index = max(0, min(int(fraction * count), count - 1))
        byte = int(min(1, fraction * count - index) * self.size(index))
        if byte <= 0:
            return Position(index)
        offset = self._start_before(index, byte + 1)
        block = self._block(index, offset)
        parts = min(0.999, (byte - offset) / max(1, block.end - offset)) * block.parts
        at = Position(index, offset, int(parts))
        return at._replace(row=int(parts % 1 * self.height(at)))

    def _measure(self, index: int) -> Growth:
        path, old = self._files.get(index) or (self.path(index), 0)
        size = whole_size(path, old)
        if size < old:
            self._forget_blocks()
        self._files[index] = path, size
        return Growth(index, old, size)

    def path(self, index: int) -> Path:
        number = self.run.iterations[index].number
        return self.folder.stdout(number) if self.raw else self.folder.transcript(number)

    def size(self, index: int) -> int:
        if index not in self._files:
            self._measure(index)
        return self._files[index][1]

    def _start_before(self, index: int, offset: int) -> int:
        offset = min(offset, self.size(index))
        if (start := self._starts.get((index, offset))) is not None:
            return start
        return start_of_line_before(self._files[index][0], offset)

    def _block(self, index: int, offset: int, part: int = 0) -> _Block:
        iteration = self.run.iterations[index]
        if offset == RULE:
            in_lanes = bool(self.run.start.parallel)
            return _Block(
                opening_rows(iteration, self._look, first=index == 0, in_lanes=in_lanes), 0
            )
        if offset < self.size(index):
            return self._entry_block(index, offset, part)
        if self.raw:
            return _Block(
                self._raw_end(index) + closing_rows(self.run, iteration, self._look), offset
            )
        activity = self._activities.get(iteration.number)
        if iteration.end or iteration is _BASELINE:
            checking = activity if iteration.number in self.run.checking else None
            rows = live_rows(checking, self._look, time.time(), silent=False)
            return _Block(rows + closing_rows(self.run, iteration, self._look), offset)
        if activity and activity.retry and offset:
            last = self._entry_block(index, self._start_before(index, offset), 0)
            if last.rows == entry_rows(activity.retry, self._look):  # Once is enough.
                activity = replace(activity, retry=None)
        return _Block(live_rows(activity, self._look, time.time(), silent=not offset), offset)

    def _raw_end(self, index: int) -> list[Row]:
        """A line that the agent has not finished, and the end of its stderr."""
        errors = last_bytes(self.folder.stderr(self.run.iterations[index].number), 2 * PIECE)
        rows: list[Row] = []
        if unfinished := last_bytes(self.path(index), PIECE, after=self.size(index)):
            rows += entry_rows(Output(plain(unfinished.decode(errors="replace"))), self._look)
        if errors:
            title = "stderr " if len(errors) < 2 * PIECE else "the end of stderr "
            rows.append(
                spread((("── ", FAINT), (title, MUTED)), (), self._look.width, ("─", FAINT))
            )
            rows += entry_rows(Output(plain(errors.decode(errors="replace")), "stderr"), self._look)
        return rows

    def _entry_block(self, index: int, offset: int, part: int) -> _Block:
        if block := self._blocks.get((index, offset, part)):
            self._blocks.move_to_end((index, offset, part))
            return block
        parts, block = self._parts(Position(index, offset))
        rows = parts[part].rows() if part < len(parts) else []
        block = block._replace(rows=rows, is_call=block.is_call and not part)
        while self._cached_rows > _CACHED_ROWS and len(self._blocks) > 2:
            (old_index, _, _), old = self._blocks.popitem(last=False)
            self._starts.pop((old_index, old.end), None)
            self._cached_rows -= len(old.rows) + 1
        self._blocks[index, offset, part] = block
        self._starts[index, block.end] = offset
        self._cached_rows += len(block.rows) + 1
        return block

    def _parts(self, at: Position) -> tuple[list[Part], _Block]:
        """The latest entry is kept, so that a long one is read once for all its parts."""
        if not self._latest or self._latest[0] != at:
            path, size = self._files[at.iteration]
            entry, length = read_entry(path, at.offset, raw=self.raw)
            parts = entry_parts(entry, self._look, opened=self.is_open(at)) if entry else []
            end = at.offset + length if length else size  # The file may have gone.
            self._latest = at, parts, _Block([], end, len(parts) or 1, isinstance(entry, Tool))
        return self._latest[1:]

    def _forget_blocks(self) -> None:
        self._blocks.clear()
        self._starts.clear()
        self._latest, self._cached_rows = None, 0
