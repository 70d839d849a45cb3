"""Finds the next match. Files are scanned as bytes; only lines that may match are decoded."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from threading import Event
from typing import NamedTuple

import msgspec

from ralph_tui.agents.entries import Entry, Tool
from ralph_tui.text import plain
from ralph_tui.ui.output.entry_rows import WorktreeState, entry_parts
from ralph_tui.ui.output.line_file import start_of_line_before, whole_size
from ralph_tui.ui.output.rows import Row, text_of
from ralph_tui.ui.output.scrollback import Position
from ralph_tui.ui.output.source import read_entry

CHUNK = 2**20
_LAYOUT = re.compile("[ │┃]")


class Hit(NamedTuple):
    at: Position
    in_body: bool  # of a call, which must be open to show it
    wrapped: bool = False


class Query:
    """Literal text. Case counts only when it has a capital."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._exact = text != text.lower()
        self._flags = re.NOFLAG if self._exact else re.IGNORECASE
        self.pattern = re.compile(re.escape(text), self._flags)

    def offsets(self, data: bytes, *, raw: bool) -> list[int]:
        """Where it first occurs in each line of these bytes."""

        def encoded(text: str) -> bytes:
            data = text.encode(errors="replace")
            return re.escape(data if raw else msgspec.json.encode(data.decode())[1:-1])

        def either_case(c: str) -> bytes:
            return encoded(c) if c.isascii() else b"(?:%s|%s)" % (encoded(c), encoded(c.upper()))

        escape = b"\x1b" if b"\x1b" in data else rb"\u001b"
        colours = rb"(?:%s\[[0-9;:]*m)*" % re.escape(escape) if escape in data else b""
        needle = colours.join(map(encoded if self._exact else either_case, self.text))
        if not self._exact:  # bytes.lower() is quick, but knows only ASCII.
            data = data.lower()
        return [match.start() for match in re.finditer(needle + b".*", data)]

    def rows(self, rows: list[Row]) -> list[int]:
        texts = [text_of(row) for row in rows]
        if found := [index for index, text in enumerate(texts) if self.pattern.search(text)]:
            return found
        # The match is wrapped over two rows, or is in what a row leaves out.
        bare = [_LAYOUT.sub("", text) for text in texts]
        match = re.search(re.escape(_LAYOUT.sub("", self.text)), "".join(bare), self._flags)
        rest = match.start() if match else 0
        for index, text in enumerate(bare):
            if (rest := rest - len(text)) < 0:
                return [index]
        return []


class Search(NamedTuple):
    query: Query
    files: list[tuple[int, Path]]  # by iteration index, in order
    look: WorktreeState
    raw: bool
    start: Position
    by: int  # 1 or -1
    cancelled: Event

    def run(self) -> Hit | None:
        """The first match past `start`; failing that, from the other end."""
        if hit := next(self._hits(self.start), None):
            return hit
        hit = next(self._hits(None, until=self.start), None)
        return hit and hit._replace(wrapped=True)

    def _hits(self, after: Position | None, until: Position | None = None) -> Iterator[Hit]:
        low, high = (after, until) if self.by > 0 else (until, after)
        for index, path in self.files[:: self.by]:
            if (low and index < low.iteration) or (high and index > high.iteration):
                continue
            start = max(0, low.offset) if low and index == low.iteration else 0
            end = whole_size(path)
            if high and index == high.iteration and high.offset < end:
                length = read_entry(path, high.offset, raw=self.raw)[1] if high.offset >= 0 else 1
                end = high.offset + length
            for offset in self._candidates(path, start, end):
                if entry := read_entry(path, offset, raw=self.raw)[0]:
                    yield from self._in_entry(entry, Position(index, offset), after)

    def _in_entry(self, entry: Entry, at: Position, after: Position | None) -> Iterator[Hit]:
        parts = list(enumerate(entry_parts(entry, self.look, opened=True)))
        for number, part in parts[:: self.by]:
            passed = after and after.entry == at and (number - after.part) * self.by < 0
            if passed or not self.query.pattern.search(plain(part.text)):
                continue
            for row in self.query.rows(part.rows())[:: self.by]:
                found = at._replace(part=number, row=row)
                if not after or (found > after if self.by > 0 else found < after):
                    yield Hit(found, isinstance(entry, Tool) and number > 0)

    def _candidates(self, path: Path, start: int, end: int) -> Iterator[int]:
        """The starts of the lines that hold the query's bytes."""
        overlap, last = 6 * len(self.query.text), -1
        try:
            with open(path, "rb", buffering=0) as file:
                for base in range(start, end, CHUNK)[:: self.by]:
                    if self.cancelled.is_set():
                        return
                    data = os.pread(file.fileno(), min(CHUNK + overlap, end - base), base)
                    for found in self.query.offsets(data, raw=self.raw)[:: self.by]:
                        if self.cancelled.is_set():
                            return
                        within = data.rfind(b"\n", 0, found) + 1
                        line = base + within if within else start_of_line_before(path, base + 1)
                        if line != last:
                            yield (last := line)
        except OSError:
            return
