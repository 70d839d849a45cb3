"""The report for a terminal."""

from collections.abc import Sequence

from ralph_tui.report.digest import NOTHING_TO_READ, READ_FIRST, Concern, Digest, IterationRow
from ralph_tui.report.reviews import GatedTask, findings, result_words
from ralph_tui.text import duration


def as_text(digest: Digest) -> str:
    concerns = columns([_concern(concern) for concern in digest.concerns])
    figures = columns([_figure(*figure) for figure in digest.figures])
    headline = f"Run {digest.run.start.run} · {digest.outcome.capitalize()}: {digest.reason}"
    reviews = (digest.reviews_title, [line for task in digest.gated for line in _gated(task)])
    read_first = (READ_FIRST, concerns or [NOTHING_TO_READ])
    sections = [
        *((read_first, reviews) if digest.has_destroyed_work else (reviews, read_first)),
        (headline, [digest.context, *figures]),
        *digest.lists,
        ("Iterations", columns([_iteration(row) for row in digest.rows])),
    ]
    return "\n\n".join("\n  ".join([title, *lines]) for title, lines in sections if lines)


def _concern(concern: Concern) -> tuple[str, ...]:
    number = f"#{concern.iteration}" if concern.iteration else ""
    return number, concern.label, concern.text


def _figure(name: str, value: str, remark: str) -> tuple[str, ...]:
    if remark:
        value += f" ({remark})"
    return name, value


def _iteration(row: IterationRow) -> tuple[str, ...]:
    title = row.title
    if row.alerts:
        title = f"{title}  ! {row.alerts}".strip()
    number = f"#{row.iteration.number}"
    return number, row.verdict, duration(row.seconds), row.spend, row.changes, title


def _gated(task: GatedTask) -> list[str]:
    lines = [f"{task.title}: {task.outcome} ({task.figures})"]
    if task.url:
        lines.append(f"  {task.url}")
    if task.kept:
        lines.append(f"  branch kept: {task.kept}")
    lines += [f"    │ {line}" for line in task.why_held]
    for review in task.reviews:
        lines.append(f"  #{review.number} {result_words(review)}")
        lines += [f"    │ {line}" for line in findings(review)]
    return lines


def columns(rows: Sequence[Sequence[str]]) -> list[str]:
    """Rows as aligned lines, without empty columns. Only the last may hold wide characters."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    padded = (zip(row, widths, strict=True) for row in rows)
    return ["  ".join(cell.ljust(width) for cell, width in row if width).rstrip() for row in padded]
