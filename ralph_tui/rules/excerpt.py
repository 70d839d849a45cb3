"""Trims a failing command's output to the lines that say why it failed."""

import re

from ralph_tui.text import plain

_LINE_WIDTH = 300
_ERROR_LINES = 45
_LAST_LINES = 20
_MOST_CHARACTERS = 6000
_ERROR = re.compile(
    r"(?i)error|fail|panic|exception|traceback|assert|fatal|expected|not ok|cannot|[✗✕×●]|^E  "
)
_PASSING = re.compile(r"^\s*(ok\b|PASS|[✓✔]|--- PASS|=== RUN)|\b(PASSED|ok)\s*(\[ *\d+%\])?$")


def excerpt(output: str) -> str:
    """The first errors with the lines around them, and the end, where summaries are."""
    lines = [line.rpartition("\r")[2] for line in output.replace("\r\n", "\n").split("\n")]
    lines = [line for line in lines if line.strip()]
    first_of_end = max(0, len(lines) - _LAST_LINES)
    if len(lines) <= _ERROR_LINES + _LAST_LINES:
        return _fit([_clip(line) for line in lines])
    kept: set[int] = set()
    seen: set[str] = set()
    for index, line in enumerate(lines[:first_of_end]):
        if len(kept) >= _ERROR_LINES:
            break
        if _ERROR.search(line) and line not in seen and not _PASSING.search(_clip(line)):
            seen.add(line)
            kept.update(range(max(0, index - 1), index + 4))
    shown, last = [], -1
    for index in sorted(kept.union(range(first_of_end, len(lines)))):
        if index > last + 1:
            shown.append("…")
        shown.append(_clip(lines[index]))
        last = index
    return _fit(shown)


def _clip(line: str) -> str:
    line = plain(line[: _LINE_WIDTH * 4]).rstrip()
    if len(line) > _LINE_WIDTH:
        return line[:_LINE_WIDTH] + "…"
    return line


def _fit(lines: list[str]) -> str:
    """The lines as one text, without its middle if it is too long."""
    text = "\n".join(lines)
    if len(text) <= _MOST_CHARACTERS:
        return text
    half = _MOST_CHARACTERS // 2
    return f"{text[:half]}\n…\n{text[-half:]}"
