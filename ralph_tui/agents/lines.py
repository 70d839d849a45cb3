"""Cuts bytes into lines, and text down to size, in bounded memory."""

import re
from collections.abc import Iterator

from ralph_tui.text import plain

ENTRY_SIZE = 16_000
_KEPT = 7_900  # at each end of what is clipped, leaving room to say so
_COLOUR = re.compile(r"\x1b\[[0-9;:]*m")


class LineBuffer:
    """Gives the same lines wherever the chunks are cut. One over `limit` keeps its two ends."""

    def __init__(self, limit: int = ENTRY_SIZE) -> None:
        self._limit = limit
        self._pending = bytearray()
        self._dropped = 0

    def feed(self, data: bytes) -> list[bytes]:
        *lines, rest = data.split(b"\n")
        if lines and self._pending:
            self._hold(lines[0])
            lines[0] = self._take()
        if len(data) > self._limit and max(map(len, lines), default=0) > self._limit:
            lines = [_ends(line) if len(line) > self._limit else line for line in lines]
        self._hold(rest)
        return lines

    def flush(self) -> list[bytes]:
        return [self._take()] if self._pending else []

    @property
    def pending(self) -> bytes:
        """The end of the line that is still being written."""
        return bytes(self._pending[-_KEPT:])

    def _hold(self, data: bytes) -> None:
        self._pending += data
        if self._dropped or len(self._pending) > self._limit:
            self._dropped += len(self._pending) - 2 * _KEPT
            self._pending = self._pending[:_KEPT] + self._pending[-_KEPT:]

    def _take(self) -> bytes:
        line, dropped = bytes(self._pending), self._dropped
        self._pending, self._dropped = bytearray(), 0
        return _ends(line, dropped) if dropped else line


def _ends(line: bytes, dropped: int = 0) -> bytes:
    gap = f" … {len(line) + dropped - 2 * _KEPT:,} bytes left out … "
    return line[:_KEPT] + gap.encode() + line[-_KEPT:]


def readable(text: str, *, keep_colour: bool = False) -> str:
    """The text with no escapes, and with each progress bar as it was last drawn."""
    if "\r" in text:
        text = text.replace("\r\n", "\n")
    # Several times quicker than `plain` on a flood, which nearly always passes.
    uncoloured = _COLOUR.sub("", text) if "\x1b" in text else text
    if uncoloured.replace("\n", "").replace("\t", "").isprintable():
        return text if keep_colour else uncoloured
    if "\r" in text:
        text = "\n".join(map(_last_drawn, text.split("\n")))
    return plain(text, keep_colour=keep_colour)


def _last_drawn(line: str) -> str:
    if "\r" not in line:
        return line
    return next((part for part in reversed(line.split("\r")) if plain(part)), "")


def decode(lines: list[bytes]) -> str:
    # Ending the last line too makes it read as the others do.
    return readable(b"\n".join([*lines, b""]).decode(errors="replace"), keep_colour=True)[:-1]


def clip(text: str, *, keep_colour: bool = False) -> str:
    """Readable text that fits an entry. A long one keeps its head and its tail."""
    text = text.rstrip("\n")
    if len(text) > ENTRY_SIZE:
        gap = f"\n… {len(text) - 2 * _KEPT:,} characters left out …\n"
        text = text[:_KEPT] + gap + text[-_KEPT:]
    return text if text.isprintable() else readable(text, keep_colour=keep_colour).rstrip("\n")


def tail(text: str) -> str:
    """The end of a message. The mark stops the rest of a cut line passing for a whole one."""
    text = text.rstrip()
    return readable(text if len(text) <= ENTRY_SIZE else "…" + text[1 - ENTRY_SIZE :]).strip()


def batches(text: str) -> Iterator[str]:
    """Whole lines, as many to a batch as fit an entry."""
    start = 0
    while len(text) - start > ENTRY_SIZE:
        end = text.rfind("\n", start, start + ENTRY_SIZE + 1)
        if end < 0:
            yield text[start : start + ENTRY_SIZE]
            start += ENTRY_SIZE
        else:
            yield text[start:end]
            start = end + 1
    yield text[start:]
