"""The report for a pull request."""

from ralph_tui.cli.report.concerns import Concern
from ralph_tui.cli.report.digest import NOTHING_TO_READ, READ_FIRST, Digest, Row
from ralph_tui.markdown import literal
from ralph_tui.text import duration


def as_markdown(digest: Digest) -> str:
    figures = (
        f"- **{name}:** {value.replace('<', '&lt;')}"
        + (f" ({remark.replace('<', '&lt;')})" if remark else "")
        for name, value, remark in digest.figures
    )
    blocks = [
        f"## {digest.reviews_title}" if digest.gated else "",
        *(block for task in digest.gated for block in _gated(task)),
        f"## {READ_FIRST}",
        "\n".join(map(_concern, digest.concerns)) or NOTHING_TO_READ,
        f"## Run {digest.run.start.run}: {digest.outcome}",
        literal(digest.reason),
        "\n".join([*figures, f"- **Started:** {literal(digest.context)}"]),
    ]
    for name, titles in digest.task_lists:
        blocks += [f"### {name}", "\n".join(f"- {literal(title)}" for title in titles)]
    if digest.rows:
        head = "| Iteration | Verdict | Task | Time | Cost | Lines | Alerts |\n"
        rule = "|--:|---|---|--:|--:|--:|---|\n"
        blocks += ["### Iterations", head + rule + "\n".join(map(_row, digest.rows))]
    return "\n\n".join(filter(None, blocks))


def _concern(concern: Concern) -> str:
    where = f", iteration {concern.iteration}" if concern.iteration else ""
    return f"- [ ] **{concern.label}**{where}: {literal(concern.text)}"


def _row(row: Row) -> str:
    cells = (
        str(row.iteration.number),
        row.verdict,
        literal(row.title).replace("|", r"\|"),
        duration(row.seconds),
        row.spend.replace("<", "&lt;"),
        row.changes,
        row.alerts,
    )
    return f"| {' | '.join(cells)} |"
