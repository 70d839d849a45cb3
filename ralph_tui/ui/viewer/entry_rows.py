"""How each kind of transcript entry looks: the agent's words, its tool calls and its output."""

import re
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace
from textual.content import Content

from ralph_tui.agents import entries
from ralph_tui.agents.entries import Entry, Tool
from ralph_tui.marks import TODO_MARKS, TOOL_MARKS
from ralph_tui.text import duration, one_line, plain, plural
from ralph_tui.ui.rows import (
    COLOUR_CODE,
    EMPTY,
    GAP,
    badge,
    clip,
    coloured_lines,
    concat,
    inline,
    line_counts,
    lines_of,
    muted,
    paragraph,
    spaced,
    spread,
    wrap,
    wrap_hanging,
)
from ralph_tui.ui.theme import (
    ACCENT,
    ERROR,
    FAINT,
    MUTED,
    PRIMARY,
    SUCCESS,
    TONE_COLOURS,
    WARNING,
)
from ralph_tui.ui.viewer.viewport import TextLayout

PART_CHARACTERS = 4000  # as much text as is laid out at once
_FAILURE_LINES = 5
_DIFF_LINES = 6
_UNLIMITED_WIDTH = 10**6
_NAME_WIDTH = 6
_INDENT = 4  # of a subagent's work, and of what is inside a call
_SPINNER = "⠹⠼⠧⠏"
_SUBAGENT_BAR = Content.styled("  │ ", FAINT)
_DIFF_COLOURS = {"+": SUCCESS, "-": ERROR}
_UNSUCCESSFUL = ("failed", "denied")
# Code spans and bold, but not the asterisks of `2**n`, `f(**a, **b)` or `src/**/test/**`.
_EMPHASIS = re.compile(r"(`[^`]+`|(?<![\w/*])\*\*(?![\s/])[^*]+(?<![\s/(])\*\*(?!\w))")
_HEADING = re.compile(r"#{1,6} ")
_LIST_MARKER = re.compile(r" *(?:[-*+] |\d+[.)] )| +")
_DECORATION = re.compile(r"[\s\-=_~^]*")


class EntryPart(NamedTuple):
    """Some of an entry's text, and a function that lays it out. No part takes long to lay out."""

    text: str
    rows: Callable[[], list[Content]]


def entry_rows(entry: Entry, layout: TextLayout, now: float | None = None) -> list[Content]:
    """All rows of an entry. `now` is given for a tool call that is still running."""
    return [row for part in entry_parts(entry, layout, now=now) for row in part.rows()]


def entry_parts(
    entry: Entry, layout: TextLayout, *, opened: bool = False, now: float | None = None
) -> list[EntryPart]:
    """An entry in parts. Of a tool call, only the first part is shown unless it is `opened`."""
    if not entry.parent:
        return _parts(entry, layout, opened, now)
    parts = _parts(entry, replace(layout, width=layout.width - _INDENT), opened, now)
    return _behind_bar(_SUBAGENT_BAR, parts)


def text_to_copy(entry: Entry) -> str:
    match entry:
        case Tool():
            texts = [entry.input or entry.summary, entry.diff, entry.output]
        case entries.Text() | entries.Thinking() | entries.Output():
            texts = [entry.text]
        case _:
            texts = [part.text for part in entry_parts(entry, TextLayout())]
    return plain("\n".join(text.rstrip("\n") for text in texts if text))


def _parts(entry: Entry, layout: TextLayout, opened: bool, now: float | None) -> list[EntryPart]:
    width = _wrap_width(layout)
    match entry:
        case entries.Text():
            return _split(entry.text, partial(_markdown_rows, width=width))
        case entries.Thinking() if layout.show_thinking:
            return _split(entry.text, partial(paragraph, style=f"italic {MUTED}", width=width))
        case Tool(status="running") if now is None and entry.kind != "agent":
            return []  # Its result follows. A subagent's start stays, as the heading of its work.
        case Tool():
            return _call_parts(entry, layout, opened, now)
        case entries.Todos():
            text = "\n".join(item.text for item in entry.items)
            return [EntryPart(text, partial(_todo_rows, entry, layout.width))]
        case entries.Retry():
            lay_out = partial(paragraph, style=WARNING, width=width, lead=badge("retrying"))
            return _split(_retry_text(entry), lay_out)
        case entries.Failure():
            lay_out = partial(paragraph, style=ERROR, width=width, lead=badge("failed"))
            return _split(entry.message or "The agent failed.", lay_out)
        case entries.Output():
            style = "" if entry.source == "stdout" else MUTED
            return _split(entry.text, partial(_program_rows, style=style, width=width))
        case _:
            return []


def _wrap_width(layout: TextLayout) -> int:
    return layout.width if layout.wrap else _UNLIMITED_WIDTH


def _behind_bar(bar: Content, parts: list[EntryPart]) -> list[EntryPart]:
    def rows(part: EntryPart) -> list[Content]:
        return [bar + row for row in part.rows()]

    return [EntryPart(part.text, partial(rows, part)) for part in parts]


def _split(text: str, lay_out: Callable[[str], list[Content]]) -> list[EntryPart]:
    """Splits a long text into parts. Each starts with the colour codes that are in effect there."""
    pieces, start, colours = [], 0, ""
    while len(text) - start > PART_CHARACTERS:
        end = _end_of_part(text, start)
        pieces.append(colours + text[start:end])
        start, colours = end, _colours_in_effect(pieces[-1])
    pieces.append(colours + text[start:])
    return [EntryPart(piece, partial(lay_out, piece)) for piece in pieces]


def _end_of_part(text: str, start: int) -> int:
    """Between lines if possible, else between words, and never inside a colour code."""
    limit = start + PART_CHARACTERS
    after_newline = text.rfind("\n", start, limit) + 1
    after_space = text.rfind(" ", limit - 200, limit) + 1
    end = after_newline or after_space or limit
    escape = text.rfind("\x1b", max(start + 1, end - 40), end)
    if escape > 0 and not COLOUR_CODE.match(text, escape, end):
        return escape
    return end


def _colours_in_effect(text: str) -> str:
    last_reset = max(text.rfind("\x1b[0m"), text.rfind("\x1b[m"), 0)
    return "".join(COLOUR_CODE.findall(text, last_reset)[-8:])


def _program_rows(text: str, style: str, width: int) -> list[Content]:
    return [row for line in coloured_lines(text, style) for row in wrap(line, width)]


def _markdown_rows(text: str, width: int) -> list[Content]:
    """Markdown is only tinted. Of what the agent wrote, just the asterisks of bold are dropped."""
    rows = []
    for line in lines_of(text):
        if _HEADING.match(line):
            rows += wrap(Content.styled(line, "bold"), width)
        elif marker := _LIST_MARKER.match(line):
            rows += wrap_hanging(_emphasised(line), width, marker.end())
        else:
            rows += wrap(_emphasised(line), width)
    return rows


def _emphasised(line: str) -> Content:
    spans = []
    for index, piece in enumerate(_EMPHASIS.split(line)):
        if index % 2 == 0:
            spans.append((piece, ""))
        elif piece.startswith("`"):
            spans.append((piece, PRIMARY))
        else:
            spans.append((piece[2:-2], "bold"))
    return Content.assemble(*spans)


def _call_parts(call: Tool, layout: TextLayout, opened: bool, now: float | None) -> list[EntryPart]:
    bar_colour = FAINT
    if call.status in _UNSUCCESSFUL:
        bar_colour = TONE_COLOURS[TOOL_MARKS[call.status].tone]
    bar = Content.styled("  ┃ ", bar_colour)

    def first_rows() -> list[Content]:
        rows = [_call_row(call, layout, now)]
        if not opened and now is None:
            width = _wrap_width(layout) - _INDENT
            rows += [bar + clip(line, width) for line in _call_preview(call, layout.root)]
        return rows

    parts = [EntryPart(f"{call.name} {call.summary}", first_rows)]
    if opened:
        parts += _behind_bar(bar, _call_contents(call, layout))
    return parts


def _call_row(call: Tool, layout: TextLayout, now: float | None) -> Content:
    lead, result = badge(TOOL_MARKS[call.status]), _call_result(call)
    if now is not None:
        age = max(0, int(now - (call.started or now)))
        lead = Content.styled(f"{_SPINNER[age % len(_SPINNER)]} ", ACCENT)
        result = inline(duration(age), ACCENT) if age else EMPTY
    name = one_line(call.name, 24).ljust(_NAME_WIDTH)
    is_routine = call.status == "ok" and call.kind != "edit"
    summary = inline(_relative_paths(call.summary, layout.root), MUTED if is_routine else "", 400)
    return spread(concat(lead, (name, "bold"), " ", summary), result, layout.width)


def _call_result(call: Tool) -> Content:
    """What stands at the right of a finished call's row."""
    if call.status in ("denied", "interrupted"):
        return inline(call.status, WARNING)
    if call.diff and call.status == "ok":
        diff = f"\n{call.diff}"
        return line_counts(diff.count("\n+"), diff.count("\n-"))
    if call.counts and call.counts.label:
        counts = inline(call.counts.label, ERROR if call.counts.failing else MUTED)
        return spaced(counts, _call_time(call))
    return _call_time(call)


def _call_time(call: Tool) -> Content:
    seconds = call.seconds or 0
    if seconds < 1:
        return EMPTY
    if seconds < 9.95:
        return muted(f"{seconds:.1f}s")
    return muted(duration(seconds))


def _call_preview(call: Tool, root: str) -> list[Content]:
    """The few lines under a closed call: the start of its diff, or the end of its failure."""
    if call.status == "ok" and call.diff:
        return _start_of_diff(call.diff)
    if call.status in _UNSUCCESSFUL:
        return _end_of_failure(call.output, root)
    return []


def _start_of_diff(diff: str) -> list[Content]:
    lines = lines_of(diff[:PART_CHARACTERS])
    first_change = next((index for index, line in enumerate(lines) if line[:1] in _DIFF_COLOURS), 0)
    shown = [_diff_line(line) for line in lines[max(0, first_change - 1) :][:_DIFF_LINES]]
    hidden = diff.removesuffix("\n").count("\n") + 1 - len(shown)
    if hidden > 0:
        shown.append(muted(f"… {plural(hidden, 'more line')}"))
    return shown


def _end_of_failure(output: str, root: str) -> list[Content]:
    end = coloured_lines(_relative_paths(output[-PART_CHARACTERS:], root), MUTED)
    lines = [line for line in end if not _DECORATION.fullmatch(line.plain)]
    shown = lines[-_FAILURE_LINES:]
    hidden = len(lines) - len(shown) + output.count("\n", 0, -PART_CHARACTERS)
    if hidden > 0:
        shown.insert(0, muted(f"… {plural(hidden, 'earlier line')}"))
    return shown


def _call_contents(call: Tool, layout: TextLayout) -> list[EntryPart]:
    """The input, diff and output of an opened call."""
    width = _wrap_width(layout) - _INDENT
    call_input = call.input
    if not call_input and len(call.summary) > layout.width // 2:  # Its row may have cut it short.
        call_input = call.summary
    parts = []
    if call_input:
        parts += _split(call_input, partial(_program_rows, style=PRIMARY, width=width))
    if call.diff:
        parts += _split(call.diff, partial(_diff_rows, width=width))
    if call.output or not parts:
        output = call.output or "(no output)"
        parts += _split(output, partial(_program_rows, style=MUTED, width=width))
    return parts


def _diff_line(line: str) -> Content:
    return Content.styled(line, _DIFF_COLOURS.get(line[:1], MUTED))


def _diff_rows(diff: str, width: int) -> list[Content]:
    return [row for line in lines_of(diff) for row in wrap_hanging(_diff_line(line), width, 1)]


def _todo_rows(todos: entries.Todos, width: int) -> list[Content]:
    done = sum(item.status == "completed" for item in todos.items)
    title = Content.assemble(("≡ ", ACCENT), ("To do", "bold"))
    rows = [spread(title, muted(f"{done}/{len(todos.items)}"), width)]
    for item in todos.items:
        text = inline(item.text, "" if item.status == "in_progress" else MUTED)
        rows.append(clip(GAP + badge(TODO_MARKS[item.status]) + text, width))
    return rows


def _retry_text(retry: entries.Retry) -> str:
    text = "Retrying"
    if retry.delay >= 0.5:
        text += f" in {duration(retry.delay)}"
    if retry.attempt and retry.of:
        text += f" ({retry.attempt} of {retry.of})"
    elif retry.attempt:
        text += f" ({retry.attempt})"
    if retry.reason:
        text += f": {one_line(retry.reason)}"
    return text


def _relative_paths(text: str, root: str) -> str:
    """The text with the root removed from the start of each path inside it."""
    if not root.strip("/") or root not in text:
        return text
    return re.sub(rf"(?<![\w./-]){re.escape(root.rstrip('/'))}/(?=[\w.])", "", text)
