"""How each kind of entry looks."""

import re

from msgspec import Struct

from ralph_tui.agents import entries as en
from ralph_tui.text import duration, one_line, plural
from ralph_tui.ui.output.rows import (
    ACCENT,
    BAD,
    FAINT,
    GOOD,
    MUTED,
    WARNING,
    Row,
    Span,
    clip,
    coloured,
    lines_of,
    spread,
    text_of,
    wrap,
)

FAILURE_LINES = 5
_NAME_WIDTH = 6
_SPINNER = "⠹⠼⠧⠏"
_NESTING: Row = (("  │ ", FAINT),)
_TOOL_MARKS: dict[en.ToolStatus, Span] = {
    "running": ("▸", ACCENT),
    "ok": ("✓", GOOD),
    "failed": ("✗", BAD),
    "denied": ("⊘", WARNING),
    "interrupted": ("■", WARNING),
}
_TODO_LOOKS = {
    "completed": (("  ✓ ", GOOD), MUTED),
    "in_progress": (("  ▶ ", ACCENT), ""),
    "pending": (("  ○ ", MUTED), MUTED),
}
_EMPHASIS = re.compile(r"(`[^`]+`|\*\*[^*]+\*\*)")
_HEADING = re.compile(r"#{1,6} ")
_LIST_MARKER = re.compile(r" *(?:[-*+] |\d+[.)] )?")
_DECORATION = re.compile(r"[\s\-=_~^]*")


class Look(Struct, frozen=True):
    """All that decides an entry's rows, besides the entry."""

    width: int = 80
    root: str = ""  # paths are shown relative to it


def entry_rows(entry: en.Entry, look: Look, now: float | None = None) -> list[Row]:
    """`now` is given for what is still going on."""
    if not entry.parent:
        return _rows(entry, look.width, look.root, now)
    return [_NESTING + row for row in _rows(entry, look.width - 4, look.root, now)]


def _rows(entry: en.Entry, width: int, root: str, now: float | None) -> list[Row]:
    match entry:
        case en.Text():
            return [row for line in lines_of(entry.text) for row in _prose(line, width)]
        case en.Thinking():
            return paragraph(entry.text, f"italic {MUTED}", width)
        case en.Tool(status="running") if now is None and entry.kind != "agent":
            return []  # Its result follows. A subagent's start stays, as the heading of its work.
        case en.Tool():
            return [_call(entry, width, root, now), *_failure_lines(entry, width, root)]
        case en.Todos():
            return _todos(entry, width)
        case en.Retry():
            return paragraph(_retry_words(entry), WARNING, width, ("↻ ", WARNING))
        case en.Failure():
            return paragraph(entry.message or "The agent failed.", BAD, width, ("✗ ", BAD))
        case en.Output():
            lines = coloured(entry.text, "" if entry.source == "stdout" else MUTED)
            return [row for line in lines for row in wrap(line, width)]
        case _:
            return []


def paragraph(text: str, ink: str, width: int, mark: Span = ("", "")) -> list[Row]:
    rows: list[Row] = []
    for line in lines_of(text.strip("\n")):
        rows += wrap(((line, ink),), width, ((" " * len(mark[0]), "") if rows else mark,))
    return rows


def _prose(line: str, width: int) -> list[Row]:
    """Markdown is tinted, never interpreted: every character that the agent wrote is shown."""
    if _HEADING.match(line):
        return wrap(((line, "bold"),), width)
    spans = tuple(
        (part, ("bold" if part[0] == "*" else "$text-primary") if index % 2 else "")
        for index, part in enumerate(_EMPHASIS.split(line))
    )
    marker = _LIST_MARKER.match(line)
    return wrap(spans, width, hang=marker.end() if marker else 0)


def _call(tool: en.Tool, width: int, root: str, now: float | None) -> Row:
    glyph, ink = _TOOL_MARKS[tool.status]
    note = _result_note(tool)
    if now is not None:
        age = max(0, int(now - tool.started)) if tool.started else 0
        glyph, note = _SPINNER[age % len(_SPINNER)], ((duration(age), ACCENT),) if age else ()
    name = one_line(tool.name, 24).ljust(_NAME_WIDTH)
    summary = one_line(_relative(tool.summary, root), 400)
    quiet = MUTED if tool.status == "ok" and tool.kind != "edit" else ""
    return spread(((f"{glyph} ", ink), (f"{name} ", "bold"), (summary, quiet)), note, width)


def _result_note(tool: en.Tool) -> Row:
    if tool.status in ("denied", "interrupted"):
        return ((tool.status, WARNING),)
    if tool.diff and tool.status == "ok":
        added, removed = (f"\n{tool.diff}".count(f"\n{sign}") for sign in "+-")
        counts = ((f" +{added}", GOOD), (f" -{removed}", BAD))
        return tuple(span for span, count in zip(counts, (added, removed), strict=True) if count)
    seconds = tool.seconds or 0
    if seconds < 1:
        return ()
    return ((f"{seconds:.1f}s" if seconds < 9.95 else duration(seconds), MUTED),)


def _failure_lines(tool: en.Tool, width: int, root: str) -> list[Row]:
    if tool.status not in ("failed", "denied"):
        return []
    lines = coloured(_relative(tool.output, root), MUTED)
    telling = [line for line in lines if not _DECORATION.fullmatch(text_of(line))]
    shown = telling[-FAILURE_LINES:]
    if (hidden := len(telling) - len(shown)) > 0:
        shown.insert(0, ((f"… {plural(hidden, 'earlier line')}", MUTED),))
    return [(("  ┃ ", _TOOL_MARKS[tool.status][1]), *clip(line, width - 4)) for line in shown]


def _todos(todos: en.Todos, width: int) -> list[Row]:
    done = sum(item.status == "completed" for item in todos.items)
    count: Row = ((f"{done}/{len(todos.items)}", MUTED),)
    rows = [spread((("≡ ", ACCENT), ("To do", "bold")), count, width)]
    for item in todos.items:
        mark, ink = _TODO_LOOKS[item.status]
        rows.append(clip((mark, (one_line(item.text), ink)), width))
    return rows


def _retry_words(retry: en.Retry) -> str:
    words = f"Retrying in {duration(retry.delay)}" if retry.delay >= 0.5 else "Retrying"
    if retry.attempt:
        words += f" ({retry.attempt} of {retry.of})" if retry.of else f" ({retry.attempt})"
    return f"{words}: {one_line(retry.reason)}" if retry.reason else words


def _relative(text: str, root: str) -> str:
    if not root.strip("/") or root not in text:
        return text
    return re.sub(rf"(?<![\w./-]){re.escape(root.rstrip('/'))}/(?=[\w.])", "", text)
