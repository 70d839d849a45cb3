"""A run's transcripts as one long text that can be walked from any point, in either direction.

As in `less`, nothing is indexed or counted ahead, so the cost depends only on the rows asked for.
"""

import time
from collections import OrderedDict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from ralph_tui.record.control import Activity
from ralph_tui.record.events import IterationStarted
from ralph_tui.record.state import Iteration, Run
from ralph_tui.record.store import RunFolder
from ralph_tui.record.transcript import decode_entry
from ralph_tui.ui.output.entry_rows import Look, entry_rows
from ralph_tui.ui.output.iteration_rows import closing_rows, live_rows, opening_rows
from ralph_tui.ui.output.line_file import line_at, start_of_line_before, whole_size
from ralph_tui.ui.output.rows import Row

RULE = -1
_CACHED_ROWS = 2000
_BASELINE = Iteration(IterationStarted(number=0))  # the checks before the first iteration


class Position(NamedTuple):
    """One row of one block. Positions sort in reading order."""

    iteration: int = 0  # an index into the run's iterations
    offset: int = RULE  # of an entry in the transcript; its size stands for the rows after it
    row: int = 0


class Line(NamedTuple):
    at: Position
    row: Row


class Growth(NamedTuple):
    iteration: int
    start: int
    end: int


class _Block(NamedTuple):
    rows: list[Row]
    end: int  # the offset of the next


def _may_grow(run: Run, index: int) -> bool:
    """Checks that run between iterations write to the last one's transcript."""
    iteration = run.iterations[index]
    return index == len(run.iterations) - 1 or (not iteration.end and iteration is not _BASELINE)


class Scrollback:
    def __init__(self, folder: RunFolder) -> None:
        self.folder = folder
        self.run = Run()
        self._look = Look()
        self._activities: dict[int, Activity] = {}
        self._growing: list[int] = []
        self._files: dict[int, tuple[Path, int]] = {}
        self._blocks: OrderedDict[tuple[int, int], _Block] = OrderedDict()
        self._starts: dict[tuple[int, int], int] = {}  # of cached blocks, by their ends
        self._cached_rows = 0

    @property
    def look(self) -> Look:
        return self._look

    @look.setter
    def look(self, look: Look) -> None:
        if look != self._look:
            self._look = look
            self._forget_blocks()

    def update(self, run: Run, activities: tuple[Activity, ...]) -> list[Growth]:
        """Take in the new state, and tell which bytes have been added since the last."""
        if run.start.checks:
            run = replace(run, iterations=(_BASELINE, *run.iterations))
        count, known = len(run.iterations), len(self.run.iterations)
        if count < known:  # An earlier moment of the same run.
            self._files.clear()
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
        index, offset, skip = start
        while index < len(self.run.iterations):
            rows, end = self._block(index, offset)
            for row in range(max(0, min(skip, len(rows) - 1)), len(rows)):
                yield Line(Position(index, offset, row), rows[row])
            index, offset = (index + 1, RULE) if offset >= self._size(index) else (index, end)
            skip = 0

    def backwards(self, before: Position | None = None) -> Iterator[Line]:
        """From the row above `before`, or from the very last, to the first."""
        index, offset, stop = before or Position(len(self.run.iterations))
        rows = self._block(index, offset).rows[:stop] if stop else []
        while True:
            for row in reversed(range(len(rows))):
                yield Line(Position(index, offset, row), rows[row])
            if offset > 0:
                offset = self._start_before(index, offset)
            elif offset == 0:
                offset = RULE
            elif index == 0:
                return
            else:
                index, offset = index - 1, self._size(index - 1)
            rows = self._block(index, offset).rows

    def height(self, at: Position) -> int:
        """How many rows the block at this position has."""
        return len(self._block(at.iteration, at.offset).rows)

    def count_rows(self, growth: Growth, at_most: int) -> int:
        count, offset = 0, growth.start
        while offset < growth.end and count < at_most:
            rows, offset = self._block(growth.iteration, offset)
            count += len(rows)
        return min(count, at_most)

    def fraction(self, at: Position) -> float:
        """Roughly how far down a position is: iterations count alike, and bytes within one."""
        within = 0.0
        if at.offset != RULE:
            rows, end = self._block(at.iteration, at.offset)
            offset = at.offset + (end - at.offset) * min(1, at.row / max(1, len(rows)))
            within = offset / max(1, self._size(at.iteration))
        return (at.iteration + min(1, within)) / len(self.run.iterations)

    def _measure(self, index: int) -> Growth:
        path, old = self._files.get(index) or (self._transcript(index), 0)
        size = whole_size(path, old)
        if size < old:
            self._forget_blocks()
        self._files[index] = path, size
        return Growth(index, old, size)

    def _transcript(self, index: int) -> Path:
        return self.folder.transcript(self.run.iterations[index].number)

    def _size(self, index: int) -> int:
        if index not in self._files:
            self._measure(index)
        return self._files[index][1]

    def _start_before(self, index: int, offset: int) -> int:
        offset = min(offset, self._size(index))
        if (start := self._starts.get((index, offset))) is not None:
            return start
        return start_of_line_before(self._files[index][0], offset)

    def _block(self, index: int, offset: int) -> _Block:
        iteration = self.run.iterations[index]
        if offset == RULE:
            return _Block(opening_rows(iteration, self._look, first=index == 0), 0)
        if offset < self._size(index):
            return self._entry_block(index, offset)
        activity = self._activities.get(iteration.number)
        if iteration.end or iteration is _BASELINE:
            checking = activity if iteration.number in self.run.checking else None
            rows = live_rows(checking, self._look, time.time(), silent=False)
            return _Block(rows + closing_rows(iteration, self._look), offset)
        if activity and activity.retry and offset:
            last = self._entry_block(index, self._start_before(index, offset))
            if last.rows == entry_rows(activity.retry, self._look):  # Once is enough.
                activity = replace(activity, retry=None)
        return _Block(live_rows(activity, self._look, time.time(), silent=not offset), offset)

    def _entry_block(self, index: int, offset: int) -> _Block:
        if block := self._blocks.get((index, offset)):
            self._blocks.move_to_end((index, offset))
            return block
        path, size = self._files[index]
        if not (line := line_at(path, offset)):  # The file has gone.
            return _Block([], size)
        entry = decode_entry(line)
        block = _Block(entry_rows(entry, self._look) if entry else [], offset + len(line))
        # Room is made first, so that a block larger than the cache still stays while it is read.
        while self._cached_rows > _CACHED_ROWS and len(self._blocks) > 2:
            (old_index, _), old = self._blocks.popitem(last=False)
            self._starts.pop((old_index, old.end), None)
            self._cached_rows -= len(old.rows) + 1
        self._blocks[index, offset] = block
        self._starts[index, block.end] = offset
        self._cached_rows += len(block.rows) + 1
        return block

    def _forget_blocks(self) -> None:
        self._blocks.clear()
        self._starts.clear()
        self._cached_rows = 0
