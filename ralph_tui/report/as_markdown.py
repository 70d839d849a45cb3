"""The report for a pull request."""

import re
from collections.abc import Iterator

from ralph_tui.markdown import literal, literal_with_commands
from ralph_tui.report.digest import NOTHING_TO_READ, READ_FIRST, Concern, Digest, IterationRow
from ralph_tui.report.reviews import GatedTask, findings, is_link, result_words
from ralph_tui.rules.alerts.destroyed import WORK_DESTROYED
from ralph_tui.text import duration


def as_markdown(digest: Digest) -> str:
    figures = [_figure(*figure) for figure in digest.figures]
    reviews = [f"## {digest.reviews_title}"] if digest.gated else []
    reviews += [block for task in digest.gated for block in _gated(task)]
    read_first = [f"## {READ_FIRST}", "\n".join(map(_concern, digest.concerns)) or NOTHING_TO_READ]
    blocks = read_first + reviews if digest.has_destroyed_work else reviews + read_first
    blocks += [
        f"## Run {digest.run.start.run}: {digest.outcome}",
        literal(digest.reason),
        "\n".join([*figures, f"- **Started:** {literal(digest.context)}"]),
    ]
    for name, titles in digest.lists:
        blocks += [f"### {name}", "\n".join(f"- {literal(title)}" for title in titles)]
    if digest.rows:
        head = "| Iteration | Verdict | Task | Time | Cost | Lines | Alerts |\n"
        rule = "|--:|---|---|--:|--:|--:|---|\n"
        blocks += ["### Iterations", head + rule + "\n".join(map(_row, digest.rows))]
    return "\n\n".join(filter(None, blocks))


def _figure(name: str, value: str, remark: str) -> str:
    if remark:
        value += f" ({remark})"
    return f"- **{name}:** {value.replace('<', '&lt;')}"


def _gated(task: GatedTask) -> Iterator[str]:
    link = f"<{task.url}>" if is_link(task.url) else literal(task.url)
    facts = [f"**{task.outcome}**", task.figures, link]
    if task.kept:
        facts.append(f"branch kept: {literal(task.kept)}")
    yield f"### {literal(task.title)}"
    yield " · ".join(filter(None, facts))
    yield _quoted(task.why_held)
    for review in task.reviews:
        yield f"Iteration {review.number}: {result_words(review)}"
        yield _quoted(findings(review))


def _quoted(lines: list[str]) -> str:
    """A block quote, in which a reviewer's bullets stay bullets and all else is plain text."""
    quoted = []
    for line in lines:
        if bullet := re.match(r"\s*[-*] +", line):
            quoted.append(f"> - {literal(line[bullet.end() :])}")
        else:
            quoted.append(f"> {literal(line)}")
    return "\n>\n".join(quoted)


def _concern(concern: Concern) -> str:
    where = f", iteration {concern.iteration}" if concern.iteration else ""
    escape = literal_with_commands if concern.kind == WORK_DESTROYED else literal
    return f"- [ ] **{concern.label}**{where}: {escape(concern.text)}"


def _row(row: IterationRow) -> str:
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
