"""Each iteration's diff as HTML, within a budget that keeps the page small."""

import re

from ralph_tui.errors import RalphError
from ralph_tui.git.diff import patch
from ralph_tui.git.repo import Repo
from ralph_tui.journal.state import Iteration
from ralph_tui.report.digest import Digest
from ralph_tui.report.markup import Markup, tag
from ralph_tui.text import plural

FILE_LINES = 400
LINE_CHARACTERS = 400
ITERATION_CHARACTERS = 200_000
PAGE_CHARACTERS = 3_000_000
_MOVE = re.compile(r'^rename from "?(.*?)"?\nrename to "?(.*?)"?$', re.MULTILINE)
_CLASSES = {"+": "add", "-": "del", "@": "hunk"}


def diffs(digest: Digest, repo: Repo) -> dict[int, Markup]:
    """Flagged iterations have the first claim on the budget."""
    flagged = {concern.iteration for concern in digest.concerns}
    drawn, budget = {}, PAGE_CHARACTERS
    for it in sorted(digest.run.iterations, key=lambda it: (it.number not in flagged, it.undone)):
        drawn[it.number] = _diff(repo, it, min(budget, ITERATION_CHARACTERS))
        budget -= len(drawn[it.number])
    return drawn


def _diff(repo: Repo, it: Iteration, budget: int) -> Markup:
    if not (it.base and it.end and it.end.after):
        return _remark("No diff was recorded." if it.end else "It is still running.")
    old, new = it.base.tree, it.end.after.tree
    if old == new:
        return _remark("No file changed.")
    cut = _remark(f"Cut for size. `git diff {old[:12]} {new[:12]}` shows it all.")
    if budget <= 0:
        return cut
    try:
        files = re.split(r"(?m)^diff --git ", patch(repo, old, new, moves=True))[1:]
    except RalphError:
        return _remark("The snapshots for this diff were pruned.")
    flagged = [alert.file for alert in it.alerts if alert.file]
    files.sort(key=lambda text: _name(text) not in flagged)
    parts: list[Markup] = []
    whole = True
    for text in files:
        if budget <= 0:
            return tag("div", *parts, cut)
        header, _, hunks = text.partition("\n@@")
        lines = (f"@@{hunks}" if hunks else header.partition("\n")[2]).rstrip("\n").split("\n")
        whole = whole and len(lines) <= FILE_LINES and max(map(len, lines)) <= LINE_CHARACTERS
        moved = _MOVE.search(header)
        parts.append(_file(" → ".join(moved.groups()) if moved else _name(text), lines))
        budget -= len(parts[-1])
    return tag("div", *parts, "" if whole else cut)


def _name(text: str) -> str:
    """From `a/NAME b/NAME`, where the two are the same unless the file was moved."""
    if moved := _MOVE.search(text.partition("\n@@")[0]):
        return moved[2]
    names = text.partition("\n")[0]
    return names[len(names) // 2 + 1 :].strip('"').removeprefix("b/")


def _file(name: str, lines: list[str]) -> Markup:
    rows = [
        tag(
            "span",
            line[:LINE_CHARACTERS] + "…" * (len(line) > LINE_CHARACTERS),
            class_=_CLASSES.get(line[:1], ""),
        )
        for line in lines[:FILE_LINES]
    ]
    if len(lines) > FILE_LINES:
        rows.append(tag("span", f"… {plural(len(lines) - FILE_LINES, 'more line')}", class_="hunk"))
    return tag("figure", tag("figcaption", name), tag("pre", *rows))


def _remark(text: str) -> Markup:
    return tag("p", text, class_="muted")
