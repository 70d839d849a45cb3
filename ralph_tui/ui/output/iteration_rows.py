"""The rows around a transcript: its rule, and then what is going on or how it ended."""

from ralph_tui.agents.entries import Text
from ralph_tui.control.client import Activity
from ralph_tui.journal.state import Iteration, Run
from ralph_tui.text import duration, one_line, spend
from ralph_tui.ui.gate import review_in, score_of
from ralph_tui.ui.marks import ACCENT, ERROR, FAINT, MARKS, MUTED, WARNING
from ralph_tui.ui.output.entry_rows import WorktreeState, entry_rows, paragraph
from ralph_tui.ui.output.rows import Row, spread, wrap

_OPEN_CALLS = 8
_PARTIAL_CHARACTERS = 4000


def opening_rows(
    iteration: Iteration, look: WorktreeState, *, first: bool, in_lanes: bool = False
) -> list[Row]:
    start = iteration.start
    facts = (
        start.role if start.role != "build" else "",
        f"lane {start.lane}" if start.lane else "",
        one_line(start.task.title) if start.task else "",
    )
    title = " · ".join(filter(None, facts))
    before_any = "Checks and setup " if in_lanes else "Checks at the start "
    label: Row = (
        ("── ", FAINT),
        (f"#{start.number} " if start.number else before_any, f"bold {ACCENT}"),
        (f"{title} " if title else "", "bold"),
    )
    rule = spread(label, (), look.width, fill=("─", FAINT))
    return [rule] if first else [(), rule]


def live_rows(
    activity: Activity | None, look: WorktreeState, now: float, *, silent: bool
) -> list[Row]:
    rows: list[Row] = []
    if activity:
        if activity.partial:
            rows += entry_rows(Text(activity.partial[-_PARTIAL_CHARACTERS:]), look)
        for call in activity.open_calls[:_OPEN_CALLS]:
            rows += entry_rows(call, look, now)
        if (more := len(activity.open_calls) - _OPEN_CALLS) > 0:
            rows.append(((f"  … and {more} more", MUTED),))
        if activity.retry:
            rows += entry_rows(activity.retry, look)
    if silent and not rows:
        return paragraph("Waiting for the agent's first output…", MUTED, look.width)
    return rows


def closing_rows(run: Run, iteration: Iteration, look: WorktreeState) -> list[Row]:
    if (end := iteration.end) is None:
        return []
    (glyph, ink), word = MARKS[end.verdict], str(end.verdict)
    if review := review_in(run, iteration):
        glyph, ink = MARKS["passing" if review.passed else "failing"]
        word = f"review {score_of(run, review.score)[0]}"
    figures = filter(None, (duration(end.seconds), spend(end.usage.cost_usd, end.usage.tokens)))
    undone = ", undone" if iteration.undone else ""
    cost = " · ".join(figures)
    verdict: Row = ((f"{glyph} #{end.number} {word}{undone}", f"bold {ink}"),)
    why = one_line(end.why, 600)
    if review and review.score is not None:
        why = "It passes." if review.passed else "It is below the mark."
    beside = wrap(((why, MUTED),), look.width - len(cost) - 1, (*verdict, ("  ", "")))
    if len(beside) == 1:
        rows = [(), spread(beside[0], ((cost, MUTED),), look.width)]
    else:
        rows = [(), spread(verdict, ((cost, MUTED),), look.width)]
        rows += paragraph(why, MUTED, look.width, ("  ", ""))
    for alert in iteration.alerts:
        ink = ERROR if alert.level == "stuck" else WARNING
        rows += paragraph(f"{alert.kind}: {alert.evidence}", ink, look.width, ("! ", ink))
    return rows
