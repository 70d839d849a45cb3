"""What surrounds the text: titles, the scrollbar, and the words of an empty pane."""

from ralph_tui.journal.state import Run
from ralph_tui.text import plural
from ralph_tui.ui.marks import ACCENT, FAINT, MUTED
from ralph_tui.ui.output.canvas import NO_BAR
from ralph_tui.ui.output.entry_rows import paragraph
from ralph_tui.ui.output.rows import Row, Span, width_of
from ralph_tui.ui.output.scrollback import Line, Position
from ralph_tui.ui.output.viewport import MOST_NEW_LINES, Viewport


def labels(view: Viewport, lines: list[Line], lane: str, *, replay: bool) -> tuple[str, str]:
    scrollback = view.scrollback
    run, look = scrollback.run, scrollback.look
    iteration = run.iterations[view.iteration_in_view(lines)]
    title = [
        "Raw output" if scrollback.raw else "Output",
        f"#{iteration.number}" if iteration.number else "setup" if lane else "checks",
        lane,
        "" if look.wrap else "no wrap",
        "" if look.thinking else "thinking hidden",
    ]
    over = replay or run.end or (scrollback.only is not None and iteration.end)
    if view.following or not lines:
        place = "" if over else "following"
    elif len(lines) < view.height:
        place = "" if over else "held · G"
    elif view.new_lines >= MOST_NEW_LINES:
        place = f"{MOST_NEW_LINES - 1}+ new lines · G"
    elif view.new_lines:
        place = f"{plural(view.new_lines, 'new line')} · G"
    else:
        place = f"{scrollback.fraction(lines[0].at):.0%} · G"
    return " · ".join(filter(None, title)), place


def bars(view: Viewport, lines: list[Line]) -> list[Span]:
    height = view.height
    if not lines or (lines[0].at == Position() and (view.following or len(lines) < height)):
        return [NO_BAR] * height
    top, bottom = (view.scrollback.fraction(line.at) for line in (lines[0], lines[-1]))
    size = max(1, round((bottom - top) * height))
    first = height - size if view.following else min(round(top * height), height - size)
    thumb = ("▐", FAINT if view.following else ACCENT)
    return [thumb if first <= y < first + size else ("▕", FAINT) for y in range(height)]


def empty_rows(run: Run, width: int, height: int, *, replay: bool) -> list[Row]:
    if replay and not run.end:
        title, hint = "The start of the run.", "Press → for the next step, or end for the last."
    elif run.state in ("running", "pausing", "waiting"):
        title, hint = "Starting…", "The agent's output appears here as it happens."
    elif run.end:
        title, hint = "This run had no iterations.", run.end.reason
    else:
        title, hint = "No output yet.", "Press space to start, or s for one iteration."
    rows = [*paragraph(title, "bold", width), *paragraph(hint, MUTED, width)]
    centred = [((" " * ((width - width_of(row)) // 2), ""), *row) for row in rows]
    return [*[()] * ((height - len(rows)) // 2), *centred]
