"""How each kind of entry looks."""

import re
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from ralph_tui.agents import entries as en
from ralph_tui.text import duration, one_line, plain, plural
from ralph_tui.ui.marks import ACCENT, ERROR, FAINT, MUTED, SUCCESS, WARNING
from ralph_tui.ui.output.rows import (
    PIECE,
    Row,
    Span,
    clip,
    coloured,
    lines_of,
    pieces,
    spread,
    text_of,
    wrap,
)

FAILURE_LINES = 5
DIFF_LINES = 6
_UNWRAPPED = 10**6
_DIFF_INKS = {"+": SUCCESS, "-": ERROR}
_NAME_WIDTH = 6
_SPINNER = "⠹⠼⠧⠏"
_NESTING: Row = (("  │ ", FAINT),)
_TOOL_MARKS: dict[en.ToolStatus, Span] = {
    "running": ("▸", ACCENT),
    "ok": ("✓", SUCCESS),
    "failed": ("✗", ERROR),
    "denied": ("⊘", WARNING),
    "interrupted": ("■", WARNING),
}
_TODO_LOOKS = {
    "completed": (("  ✓ ", SUCCESS), MUTED),
    "in_progress": (("  ▶ ", ACCENT), ""),
    "pending": (("  ○ ", MUTED), MUTED),
}
# Not the asterisks of `2**n`, `f(**a, **b)` or `src/**/test/**`.
_EMPHASIS = re.compile(r"(`[^`]+`|(?<![\w/*])\*\*(?![\s/])[^*]+(?<![\s/(])\*\*(?!\w))")
_HEADING = re.compile(r"#{1,6} ")
_LIST_MARKER = re.compile(r" *(?:[-*+] |\d+[.)] )?")
_DECORATION = re.compile(r"[\s\-=_~^]*")


class WorktreeState(Struct, frozen=True):
    """All that decides an entry's rows, besides the entry."""

    width: int = 80
    root: str = ""  # paths are shown relative to it
    wrap: bool = True
    thinking: bool = True
    all_open: bool = False


class Part(NamedTuple):
    """Some of an entry's text, and the way to its rows. No part takes long to lay out."""

    text: str
    rows: Callable[[], list[Row]]


def entry_rows(entry: en.Entry, look: WorktreeState, now: float | None = None) -> list[Row]:
    """`now` is given for what is still going on."""
    return [row for part in entry_parts(entry, look, now=now) for row in part.rows()]


def entry_parts(
    entry: en.Entry, look: WorktreeState, *, opened: bool = False, now: float | None = None
) -> list[Part]:
    if not entry.parent:
        return _parts(entry, look, opened, now)
    parts = _parts(entry, replace(look, width=look.width - 4), opened, now)
    return [Part(part.text, partial(_nested, part)) for part in parts]


def copy_text(entry: en.Entry) -> str:
    match entry:
        case en.Tool():
            texts = [entry.input or entry.summary, entry.diff, entry.output]
        case en.Text() | en.Thinking() | en.Output():
            texts = [entry.text]
        case _:
            texts = [part.text for part in entry_parts(entry, WorktreeState())]
    return plain("\n".join(text.rstrip("\n") for text in texts if text))


def _nested(part: Part) -> list[Row]:
    return [_NESTING + row for row in part.rows()]


def _cut(text: str, lay_out: Callable[[str], list[Row]]) -> list[Part]:
    return [Part(piece, partial(lay_out, piece)) for piece in pieces(text)]


def _parts(entry: en.Entry, look: WorktreeState, opened: bool, now: float | None) -> list[Part]:
    width = look.width if look.wrap else _UNWRAPPED
    match entry:
        case en.Text():
            return _cut(entry.text, partial(_prose_rows, width=width))
        case en.Thinking() if look.thinking:
            return _cut(entry.text, partial(paragraph, ink=f"italic {MUTED}", width=width))
        case en.Tool(status="running") if now is None and entry.kind != "agent":
            return []  # Its result follows. A subagent's start stays, as the heading of its work.
        case en.Tool():
            head = Part(f"{entry.name} {entry.summary}", partial(_head, entry, look, opened, now))
            return [head, *_body(entry, look.width, width)] if opened else [head]
        case en.Todos():
            words = "\n".join(item.text for item in entry.items)
            return [Part(words, partial(_todos, entry, look.width))]
        case en.Retry():
            words = _retry_words(entry)
            return _cut(words, partial(paragraph, ink=WARNING, width=width, mark=("↻ ", WARNING)))
        case en.Failure():
            words = entry.message or "The agent failed."
            return _cut(words, partial(paragraph, ink=ERROR, width=width, mark=("✗ ", ERROR)))
        case en.Output():
            ink = "" if entry.source == "stdout" else MUTED
            return _cut(entry.text, partial(_program_rows, ink=ink, width=width))
        case _:
            return []


def _program_rows(text: str, ink: str, width: int, bar: Row = ()) -> list[Row]:
    return [bar + row for line in coloured(text, ink) for row in wrap(line, width)]


def _prose_rows(text: str, width: int) -> list[Row]:
    return [row for line in lines_of(text) for row in _prose(line, width)]


def _bar(tool: en.Tool) -> Span:
    return "  ┃ ", _TOOL_MARKS[tool.status][1] if tool.status in ("failed", "denied") else FAINT


def _head(tool: en.Tool, look: WorktreeState, opened: bool, now: float | None) -> list[Row]:
    rows = [_call(tool, look.width, look.root, now)]
    if opened or now is not None:
        return rows
    room = look.width - 4 if look.wrap else _UNWRAPPED
    glimpse = _small_diff(tool.diff) if tool.status == "ok" else _failure_lines(tool, look.root)
    return rows + [(_bar(tool), *clip(line, room)) for line in glimpse]


def _body(tool: en.Tool, pane_width: int, width: int) -> list[Part]:
    bar, width = (_bar(tool),), width - 4
    # A summary may have been cut to fit its line.
    given = tool.input or (tool.summary if len(tool.summary) > pane_width // 2 else "")
    parts = []
    if given:
        parts += _cut(given, partial(_program_rows, ink="$text-primary", width=width, bar=bar))
    if tool.diff:
        parts += _cut(tool.diff, partial(_diff_rows, width=width, bar=bar))
    if tool.output or not parts:
        result = tool.output or "(no output)"
        parts += _cut(result, partial(_program_rows, ink=MUTED, width=width, bar=bar))
    return parts


def _diff_line(line: str) -> Row:
    return ((line, _DIFF_INKS.get(line[:1], MUTED)),)


def _diff_rows(diff: str, width: int, bar: Row) -> list[Row]:
    return [bar + row for line in lines_of(diff) for row in wrap(_diff_line(line), width, hang=1)]


def _small_diff(diff: str) -> list[Row]:
    """From just above the first change."""
    if not diff:
        return []
    lines = lines_of(diff[:PIECE])
    first = next((index for index, line in enumerate(lines) if line[:1] in _DIFF_INKS), 0)
    shown = [_diff_line(line) for line in lines[max(0, first - 1) :][:DIFF_LINES]]
    if (hidden := diff.removesuffix("\n").count("\n") + 1 - len(shown)) > 0:
        shown.append(((f"… {plural(hidden, 'more line')}", MUTED),))
    return shown


def paragraph(text: str, ink: str, width: int, mark: Span = ("", "")) -> list[Row]:
    rows: list[Row] = []
    for line in lines_of(text.strip("\n")):
        rows += wrap(((line, ink),), width, ((" " * len(mark[0]), "") if rows else mark,))
    return rows


def _prose(line: str, width: int) -> list[Row]:
    """Markdown is tinted. Of what the agent wrote, only the asterisks around bold are dropped."""
    if _HEADING.match(line):
        return wrap(((line, "bold"),), width)
    spans = tuple(
        ((part[2:-2], "bold") if part[0] == "*" else (part, "$text-primary"))
        if index % 2
        else (part, "")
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
        counts = ((f" +{added}", SUCCESS), (f" -{removed}", ERROR))
        return tuple(span for span, count in zip(counts, (added, removed), strict=True) if count)
    seconds = tool.seconds or 0
    if seconds < 1:
        return ()
    return ((f"{seconds:.1f}s" if seconds < 9.95 else duration(seconds), MUTED),)


def _failure_lines(tool: en.Tool, root: str) -> list[Row]:
    if tool.status not in ("failed", "denied"):
        return []
    lines = coloured(_relative(tool.output[-PIECE:], root), MUTED)
    telling = [line for line in lines if not _DECORATION.fullmatch(text_of(line))]
    shown = telling[-FAILURE_LINES:]
    if (hidden := len(telling) - len(shown) + tool.output.count("\n", 0, -PIECE)) > 0:
        shown.insert(0, ((f"… {plural(hidden, 'earlier line')}", MUTED),))
    return shown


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
