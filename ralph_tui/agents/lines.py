"""Cuts bytes into lines, and text down to size, in bounded memory."""

import re
from collections.abc import Iterator

from ralph_tui.text import plain

ENTRY_SIZE = 16_000
_KEPT_AT_EACH_END = 7_900  # of clipped text, which leaves room to say so
_COLOUR = re.compile(r"\x1b\[[0-9;:]*m")


class LineBuffer:
    """Collects chunks into whole lines. A line longer than `limit` loses its middle."""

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
            lines = [_without_middle(line) if len(line) > self._limit else line for line in lines]
        self._hold(rest)
        return lines

    def flush(self) -> list[bytes]:
        """The last line, if it had no line break."""
        if not self._pending:
            return []
        return [self._take()]

    @property
    def pending(self) -> bytes:
        """The end of the line that is still being written."""
        return bytes(self._pending[-_KEPT_AT_EACH_END:])

    def _hold(self, data: bytes) -> None:
        self._pending += data
        if self._dropped or len(self._pending) > self._limit:
            self._dropped += len(self._pending) - 2 * _KEPT_AT_EACH_END
            self._pending = self._pending[:_KEPT_AT_EACH_END] + self._pending[-_KEPT_AT_EACH_END:]

    def _take(self) -> bytes:
        line, dropped = bytes(self._pending), self._dropped
        self._pending, self._dropped = bytearray(), 0
        if dropped:
            return _without_middle(line, dropped)
        return line


def _without_middle(line: bytes, dropped: int = 0) -> bytes:
    gap = f" … {len(line) + dropped - 2 * _KEPT_AT_EACH_END:,} bytes left out … "
    return line[:_KEPT_AT_EACH_END] + gap.encode() + line[-_KEPT_AT_EACH_END:]


def readable(text: str, *, keep_colour: bool = False) -> str:
    """The text with no escapes, and with each progress bar as it was last drawn."""
    if "\r" in text:
        text = text.replace("\r\n", "\n")
    # Several times quicker than `plain` on a flood, which nearly always passes.
    uncoloured = text
    if "\x1b" in text:
        uncoloured = _COLOUR.sub("", text)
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
    """Lines of output as readable text, with their colours."""
    # Ending the last line too makes it read as the others do.
    return readable(b"\n".join([*lines, b""]).decode(errors="replace"), keep_colour=True)[:-1]


def clip(text: str, *, keep_colour: bool = False) -> str:
    """Readable text that fits an entry. A long one keeps its head and its tail."""
    text = text.rstrip("\n")
    if len(text) > ENTRY_SIZE:
        gap = f"\n… {len(text) - 2 * _KEPT_AT_EACH_END:,} characters left out …\n"
        text = text[:_KEPT_AT_EACH_END] + gap + text[-_KEPT_AT_EACH_END:]
    if text.isprintable():
        return text
    return readable(text, keep_colour=keep_colour).rstrip("\n")


def tail(text: str) -> str:
    """The end of a message. A leading "…" keeps a cut line from passing for a whole one."""
    text = text.rstrip()
    if len(text) > ENTRY_SIZE:
        text = "…" + text[1 - ENTRY_SIZE :]
    return readable(text).strip()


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
