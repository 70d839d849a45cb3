"""Trims a failing command's output to what tells why it failed."""

import re

from ralph_tui.text import plain

_LINE_WIDTH = 300
_TELLING_LINES = 45
_LAST_LINES = 20
_MOST_CHARACTERS = 6000
_TELLING = re.compile(
    r"(?i)error|fail|panic|exception|traceback|assert|fatal|expected|not ok|cannot|[✗✕×●]|^E  "
)
_PASSING = re.compile(r"^\s*(ok\b|PASS|[✓✔]|--- PASS|=== RUN)|\b(PASSED|ok)\s*(\[ *\d+%\])?$")


def excerpt(output: str) -> str:
    """The first errors with the lines around them, and the end, where summaries are."""
    lines = [line.rpartition("\r")[2] for line in output.replace("\r\n", "\n").split("\n")]
    lines = [line for line in lines if line.strip()]
    first_of_end = max(0, len(lines) - _LAST_LINES)
    if len(lines) <= _TELLING_LINES + _LAST_LINES:
        return _fit([_clip(line) for line in lines])
    kept: set[int] = set()
    seen: set[str] = set()
    for index, line in enumerate(lines[:first_of_end]):
        if len(kept) >= _TELLING_LINES:
            break
        if _TELLING.search(line) and line not in seen and not _PASSING.search(_clip(line)):
            seen.add(line)
            kept.update(range(max(0, index - 1), index + 4))
    shown, last = [], -1
    for index in sorted(kept.union(range(first_of_end, len(lines)))):
        shown += ["…"] * (index > last + 1) + [_clip(lines[index])]
        last = index
    return _fit(shown)


def _clip(line: str) -> str:
    line = plain(line[: _LINE_WIDTH * 4]).rstrip()
    return line if len(line) <= _LINE_WIDTH else line[:_LINE_WIDTH] + "…"


def _fit(lines: list[str]) -> str:
    text, half = "\n".join(lines), _MOST_CHARACTERS // 2
    return text if len(text) <= _MOST_CHARACTERS else f"{text[:half]}\n…\n{text[-half:]}"
