"""The report for a terminal."""

from collections.abc import Sequence

from ralph_tui.report.digest import NOTHING_TO_READ, READ_FIRST, Digest
from ralph_tui.report.reviews import Gated, findings, result_words
from ralph_tui.text import duration


def as_text(digest: Digest) -> str:
    to_read = [
        (f"#{it.iteration}" if it.iteration else "", it.label, it.text) for it in digest.concerns
    ]
    figures = [
        (name, f"{value} ({remark})" if remark else value) for name, value, remark in digest.figures
    ]
    iterations = [
        (
            f"#{row.iteration.number}",
            row.verdict,
            duration(row.seconds),
            row.spend,
            row.changes,
            f"{row.title}  ! {row.alerts}".strip() if row.alerts else row.title,
        )
        for row in digest.rows
    ]
    headline = f"Run {digest.run.start.run} · {digest.outcome.capitalize()}: {digest.reason}"
    sections = [
        (digest.reviews_title, [line for task in digest.gated for line in _gated(task)]),
        (READ_FIRST, columns(to_read) or [NOTHING_TO_READ]),
        (headline, [digest.context, *columns(figures)]),
        *digest.task_lists,
        ("Iterations", columns(iterations)),
    ]
    return "\n\n".join("\n  ".join([title, *lines]) for title, lines in sections if lines)


def _gated(task: Gated) -> list[str]:
    lines = [f"{task.title}: {task.outcome} ({task.figures})"]
    lines += [f"  {task.url}"] * bool(task.url) + [f"  branch kept: {task.kept}"] * bool(task.kept)
    lines += [f"    │ {line}" for line in task.why_held]
    for review in task.reviews:
        lines.append(f"  #{review.number} {result_words(review)}")
        lines += [f"    │ {line}" for line in findings(review)]
    return lines


def columns(rows: Sequence[Sequence[str]]) -> list[str]:
    """Aligned, without empty columns. Only the last may hold wide characters."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    padded = (zip(row, widths, strict=True) for row in rows)
    return ["  ".join(cell.ljust(width) for cell, width in row if width).rstrip() for row in padded]
