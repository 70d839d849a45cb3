"""How each kind of transcript entry looks: the agent's words, its tool calls and its output."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace
from textual.content import Content

from ralph_tui.agents import entries
from ralph_tui.agents.call_text import relative_paths, report_line, routine_error, summary_to_fit
from ralph_tui.agents.entries import Entry, Tool
from ralph_tui.marks import MARKS, TODO_MARKS, TOOL_MARKS
from ralph_tui.rules.excerpt import error_lines
from ralph_tui.text import duration, one_line, plain, plural
from ralph_tui.ui.markdown_rows import markdown_rows, open_fence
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
_COMPACT_FAILURE_LINES = 3
_LONGEST_NAME = 32
_DIFF_LINES = 6
_UNLIMITED_WIDTH = 10**6
_NAME_WIDTH = 6
_INDENT = 4  # of a subagent's work, and of what is inside a call
_SPINNER = "⠹⠼⠧⠏"
_SUBAGENT_BAR = Content.styled("  │ ", FAINT)
_DIFF_COLOURS = {"+": SUCCESS, "-": ERROR}
_UNSUCCESSFUL = ("failed", "denied")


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
            return _split(entry.text, partial(markdown_rows, width=width), open_fence)
        case entries.Thinking() if layout.show_thinking:
            return _split(entry.text, partial(paragraph, style=f"italic {MUTED}", width=width))
        case Tool(status="running") if now is None and entry.kind != "agent":
            return []  # Its result follows. A subagent's start stays, as the heading of its work.
        case Tool():
            return _call_parts(entry, layout, opened, now)
        case entries.Todos(is_update=True) if layout.compact:
            return []  # The "now" line has it.
        case entries.Todos(is_update=True):
            row = clip(muted(f"≡ {entry.progress}"), layout.width)
            return [EntryPart(entry.progress, lambda: [row])]
        case entries.Todos():
            text = "\n".join(item.text for item in entry.items)
            return [EntryPart(text, partial(_todo_rows, entry, layout.width))]
        case entries.Retry():
            lay_out = partial(paragraph, style=WARNING, width=width, lead=badge("retrying"))
            return _split(_retry_text(entry), lay_out)
        case entries.Note():
            lay_out = partial(paragraph, style=f"bold {ACCENT}", width=width, lead=badge("note"))
            return _split(f"You: {entry.text}", lay_out)
        case entries.Notice():
            lay_out = partial(paragraph, style=PRIMARY, width=width, lead=badge("notice"))
            return _split(entry.text, lay_out)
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


def _split(
    text: str,
    lay_out: Callable[[str], list[Content]],
    in_effect: Callable[[str], str] | None = None,
) -> list[EntryPart]:
    """Splits a long text into parts.

    Each starts with what is `in_effect` at the end of the one before: by default, its colours.
    """
    pieces, start, carried = [], 0, ""
    while len(text) - start > PART_CHARACTERS:
        end = _end_of_part(text, start)
        pieces.append(carried + text[start:end])
        start, carried = end, (in_effect or _colours_in_effect)(pieces[-1])
    pieces.append(carried + text[start:])
    return [EntryPart(piece, partial(lay_out, piece)) for piece in pieces]


def _end_of_part(text: str, start: int) -> int:
    """Between paragraphs if possible, else lines, else words, and never inside a colour code."""
    limit = start + PART_CHARACTERS
    after_newline = text.rfind("\n", start, limit) + 1
    after_space = text.rfind(" ", limit - 200, limit) + 1
    after_paragraph = text.rfind("\n\n", start + PART_CHARACTERS // 4, limit) + 1
    end = after_paragraph or after_newline or after_space or limit
    escape = text.rfind("\x1b", max(start + 1, end - 40), end)
    if escape > 0 and not COLOUR_CODE.match(text, escape, end):
        return escape
    return end


def _colours_in_effect(text: str) -> str:
    last_reset = max(text.rfind("\x1b[0m"), text.rfind("\x1b[m"), 0)
    return "".join(COLOUR_CODE.findall(text, last_reset)[-8:])


def _program_rows(text: str, style: str, width: int) -> list[Content]:
    return [row for line in coloured_lines(text, style) for row in wrap(line, width)]


def _call_parts(call: Tool, layout: TextLayout, opened: bool, now: float | None) -> list[EntryPart]:
    bar_colour = FAINT
    if call.status in _UNSUCCESSFUL and not routine_error(call):
        bar_colour = TONE_COLOURS[TOOL_MARKS[call.status].tone]
    bar = Content.styled("  ┃ ", bar_colour)

    def first_rows() -> list[Content]:
        rows = [_call_row(call, layout, now)]
        if not opened:
            width = _wrap_width(layout) - _INDENT
            rows += [bar + clip(line, width) for line in _call_preview(call, layout)]
        return rows

    parts = [EntryPart(f"{call.name} {call.summary} {call.description}", first_rows)]
    if opened:
        parts += _behind_bar(bar, _call_contents(call, layout))
    return parts


def _call_row(call: Tool, layout: TextLayout, now: float | None) -> Content:
    lead, result, name_style = badge(TOOL_MARKS[call.status]), _call_result(call), "bold"
    style = MUTED if call.status == "ok" and call.kind not in ("edit", "agent") else ""
    if now is not None:
        lead, result = running_marks(call.started, now)
    elif why := routine_error(call):
        lead, result = Content.styled(f"{MARKS['retrying'].glyph} ", MUTED), muted(why)
        style = name_style = MUTED
    name = one_line(call.name, _LONGEST_NAME).ljust(_NAME_WIDTH)
    start = concat(lead, (name, name_style), " ")
    room = layout.width - start.cell_length - (result.cell_length + 1 if result else 0)
    summary = inline(summary_to_fit(call, layout.root, room), style, 400)
    return spread(start + summary, result, layout.width)


def running_marks(started: float, now: float) -> tuple[Content, Content]:
    """The spinner and the age of a call that is still open."""
    age = max(0, int(now - (started or now)))
    spinner = Content.styled(f"{_SPINNER[age % len(_SPINNER)]} ", ACCENT)
    return spinner, inline(duration(age), ACCENT) if age else EMPTY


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


def _call_preview(call: Tool, layout: TextLayout) -> list[Content]:
    """The few lines under a closed call: its live output, errors, report or diff."""
    if call.status == "running":
        return list(coloured_lines(call.output, MUTED)) if call.output else []
    if call.status in _UNSUCCESSFUL:
        return [] if routine_error(call) else _errors_of(call, layout)
    if report := report_line(call):
        return [inline(report)]
    if call.status == "ok" and call.diff and not layout.compact:
        return _start_of_diff(call.diff)
    return []


def _start_of_diff(diff: str) -> list[Content]:
    lines = lines_of(diff[:PART_CHARACTERS])
    first_change = next((index for index, line in enumerate(lines) if line[:1] in _DIFF_COLOURS), 0)
    shown = [_diff_line(line) for line in lines[max(0, first_change - 1) :][:_DIFF_LINES]]
    hidden = diff.removesuffix("\n").count("\n") + 1 - len(shown)
    if hidden > 0:
        shown.append(muted(f"… {plural(hidden, 'more line')}"))
    return shown


def _errors_of(call: Tool, layout: TextLayout) -> list[Content]:
    most = _COMPACT_FAILURE_LINES if layout.compact else _FAILURE_LINES
    return list(map(muted, error_lines(relative_paths(call.output, layout.root), most)))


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
