"""Each iteration's diff as HTML, within a budget that keeps the page small."""

from ralph_tui.errors import RalphError
from ralph_tui.git.diff import PATCH_CUT, patch
from ralph_tui.git.patch import FilePatch, parse_patch
from ralph_tui.git.repo import Repo
from ralph_tui.journal.state import Iteration
from ralph_tui.report.digest import Digest
from ralph_tui.report.markup import Markup, tag
from ralph_tui.text import plural

FILE_LINES = 400
LINE_CHARACTERS = 400
ITERATION_CHARACTERS = 200_000
PAGE_CHARACTERS = 3_000_000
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
        files = parse_patch(patch(repo, old, new, moves=True))
    except RalphError:
        return _remark("The snapshots for this diff were pruned.")
    flagged = [alert.file for alert in it.alerts if alert.file]
    files.sort(key=lambda file: file.path not in flagged)
    parts: list[Markup] = []
    whole = True
    for file in files:
        if budget <= 0:
            return tag("div", *parts, cut)
        lines = _lines(file)
        if len(lines) > FILE_LINES or any(len(line) > LINE_CHARACTERS for line in lines):
            whole = False
        parts.append(_file(_caption(file), lines))
        budget -= len(parts[-1])
    if not whole:
        parts.append(cut)
    return tag("div", *parts)


def _caption(file: FilePatch) -> str:
    if file.renamed_from:
        return f"{file.renamed_from} → {file.path}"
    return file.path


def _lines(file: FilePatch) -> list[str]:
    """The file's hunks as git prints them, or its header if it has none."""
    lines = []
    if not file.hunks:
        lines += file.header
    for hunk in file.hunks:
        lines.append(hunk.header)
        for line in hunk.lines:
            lines.append(line.sign + line.text)
            if line.no_newline:
                lines.append("\\ No newline at end of file")
    if file.cut:
        lines.append(PATCH_CUT.strip())
    return lines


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
