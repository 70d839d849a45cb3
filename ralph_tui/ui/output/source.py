"""Reads one line of a transcript, or of an agent's raw output, as an entry."""

from pathlib import Path

from ralph_tui.agents.entries import Entry, Output
from ralph_tui.journal.store import decode_entry
from ralph_tui.text import plain
from ralph_tui.ui.output.line_file import line_at, start_of_line

LONGEST_RAW_LINE = 3000


def read_entry(path: Path, offset: int, *, raw: bool) -> tuple[Entry | None, int]:
    """The entry, and the length of its line."""
    if not raw:
        line = line_at(path, offset)
        return decode_entry(line), len(line)
    start, length = start_of_line(path, offset, LONGEST_RAW_LINE)
    text = plain(start.decode(errors="replace").rstrip("\r\n").rpartition("\r")[2])
    if length > len(start):
        text += f" … {length - len(start):,} more bytes"
    return Output(text) if length else None, length
