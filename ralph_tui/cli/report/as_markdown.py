"""The report for a pull request."""

import re
from itertools import groupby

from ralph_tui.cli.report.concerns import Concern
from ralph_tui.cli.report.digest import NOTHING_TO_READ, READ_FIRST, Digest, Row
from ralph_tui.text import duration, one_line

_WORD = re.compile(r"[(“‘\"']*[^\W_]+(?:[-'’][^\W_]+)*[)”’\"']*[.,;:?!…]*[)”’\"']*|·")
# Ordinary words that a forge would link all the same: GH-12, JIRA-7, a commit's id.
_REFERENCE = re.compile(r"[a-z]-\d|[0-9a-f]{7}|www", re.IGNORECASE)
_LIST_MARKER = re.compile(r"\d+[.)]")


def as_markdown(digest: Digest) -> str:
    figures = (
        f"- **{name}:** {value.replace('<', '&lt;')}"
        + (f" ({remark.replace('<', '&lt;')})" if remark else "")
        for name, value, remark in digest.figures
    )
    blocks = [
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


def literal(text: str) -> str:
    """All but ordinary words go in code spans: backslashes do not stop a forge's mentions."""
    parts = []
    for ordinary, words in groupby(one_line(text, 1000).split(), _is_ordinary):
        part = " ".join(words)
        parts.append(part if ordinary else _code(part))
    return " ".join(parts)


def _is_ordinary(word: str) -> bool:
    return bool(_WORD.fullmatch(word)) and not (_REFERENCE.search(word) or _LIST_MARKER.match(word))


def _code(text: str) -> str:
    longest = max(map(len, re.findall("`+", text)), default=0)
    fence, gap = "`" * (longest + 1), " " * bool(longest)
    return f"{fence}{gap}{text}{gap}{fence}"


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
