"""Reads single entries from anywhere in a growing transcript, and searches it, with no index.

With `raw`, the file is the agent's own stdout, and each of its lines is an entry of plain output.
"""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import msgspec

from ralph_tui.agents.entries import Entry, Output, Tool
from ralph_tui.journal.store import decode_entry
from ralph_tui.text import plain
from ralph_tui.ui.viewer.entry_rows import entry_parts
from ralph_tui.ui.viewer.search import Query, Search, SearchMatch
from ralph_tui.ui.viewer.viewport import HEADING, Position, TextLayout

SEARCH_CHUNK_BYTES = 2**20
_LONGEST_RAW_LINE = 3000
_FIRST_READ_BYTES = 2048
_LARGEST_READ_BYTES = 2**20
_MOST_BYTES_A_CHARACTER = 6  # as JSON writes it: \u001b


def read_entry(path: Path, offset: int, *, raw: bool) -> tuple[Entry | None, int]:
    """The entry that starts at this offset, and the length of its line; 0 if the file is gone."""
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
