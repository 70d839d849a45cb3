"""Builds HTML in which every plain string is escaped.

The report as one page that needs no network and no script.

The timeline and the burn-down chart, as inline SVG.

Each iteration's diff as HTML, within a budget that keeps the page small.
"""

from html import escape
from pathlib import Path

from ralph_tui.errors import RalphError
from ralph_tui.git.diff import PATCH_CUT, patch
from ralph_tui.git.patch import FilePatch, parse_patch
from ralph_tui.git.repo import Repo
from ralph_tui.journal.state import Iteration
from ralph_tui.report.concerns import Concern
from ralph_tui.report.digest import NOTHING_TO_READ, READ_FIRST, Digest, Row
from ralph_tui.report.reviews import Gated, findings, is_link, result_words
from ralph_tui.text import duration, one_line, plain, plural


class Markup(str):
    """HTML that is already safe."""


def tag(name: str, /, *children: str, **attributes: str | float) -> Markup:
    """`class_` and `aria_label` give `class` and `aria-label`."""
    written = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{_escaped(value)}"'
        for key, value in attributes.items()
    )
    inside = "".join(child if isinstance(child, Markup) else _escaped(child) for child in children)
    return Markup(f"<{name}{written}>{inside}</{name}>")


def _escaped(value: str | float) -> str:
    return escape(plain(value)) if isinstance(value, str) else str(round(value, 2))


_META = Markup(
    '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    '<meta http-equiv="Content-Security-Policy" content="'
    "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'\">"
)


def as_html(digest: Digest, repo: Repo) -> str:
    title = f"{repo.root.name} · run {digest.run.start.run}"
    style = Markup(Path(__file__).with_name("page.css").read_text(encoding="utf-8"))
    badge = tag("span", digest.outcome, class_=f"badge {digest.outcome}")
    body = [
        tag("h1", title, " ", badge),
        tag("p", digest.reason, " ", tag("span", digest.context, class_="muted context")),
        _section(digest.reviews_title, *map(_gated, digest.gated)) if digest.gated else "",
        _read_first(digest),
        tag("div", *(_figure(*figure) for figure in digest.figures), class_="cards"),
    ]
    if digest.rows:
        body.append(_section("Timeline", timeline(digest)))
        if digest.run.plan:
            body.append(_section("Open tasks after each iteration", burn_down(digest)))
    lists = [
        _section(name, tag("ul", *(tag("li", title) for title in titles)))
        for name, titles in digest.task_lists
    ]
    body.append(tag("div", *lists, class_="cards"))
    if digest.rows:
        drawn, flagged = diffs(digest, repo), {concern.iteration for concern in digest.concerns}
        numbered = ((row, row.iteration.number) for row in digest.rows)
        rows = (_iteration(row, drawn[n], is_open=n in flagged) for row, n in numbered)
        body.append(_section("Iterations", *rows))
    head = tag("head", _META, tag("title", title), tag("style", style))
    page = "<!doctype html>\n" + tag("html", head, tag("body", tag("main", *body)), lang="en")
    return page.encode("ascii", "xmlcharrefreplace").decode()  # right whatever stdout's encoding


def _section(title: str, *children: str) -> Markup:
    return tag("section", tag("h2", title), *children)


def _gated(task: Gated) -> Markup:
    tone = {"merged": "done", "merged anyway": "failed", "held": "stuck", "skipped": "idle"}
    summary = tag(
        "summary",
        tag("span", task.outcome, class_=f"badge {tone.get(task.outcome, 'progress')}"),
        tag("span", task.title, class_="title"),
        tag("span", task.figures, class_="muted"),
    )
    link = tag("a", task.url, href=task.url) if is_link(task.url) else task.url
    parts = [tag("p", link)] if link else []
    parts += [tag("p", "Branch kept: ", tag("code", task.kept))] if task.kept else []
    parts += [tag("blockquote", "\n".join(task.why_held))] if task.why_held else []
    for review in task.reviews:
        number = tag("a", f"#{review.number}", href=f"#i{review.number}")
        parts.append(tag("p", number, " ", result_words(review)))
        parts.append(tag("blockquote", "\n".join(findings(review))))
    return tag("details", summary, *parts, open="")


def _read_first(digest: Digest) -> Markup:
    if not digest.concerns:
        return _section(READ_FIRST, tag("p", NOTHING_TO_READ, class_="muted"))
    listed = tag("ul", *map(_concern, digest.concerns))
    return tag("section", tag("h2", READ_FIRST), listed, class_="flagged")


def _concern(concern: Concern) -> Markup:
    number = concern.iteration
    link = tag("a", f"#{number}", href=f"#i{number}") if number else ""
    return tag("li", tag("b", concern.label), " ", link, " ", concern.text)


def _figure(name: str, value: str, remark: str) -> Markup:
    return _section(name, tag("strong", value), tag("div", remark, class_="muted"))


def _iteration(row: Row, diff: Markup, *, is_open: bool) -> Markup:
    it, end = row.iteration, row.iteration.end
    facts = " · ".join(filter(None, (row.changes, duration(row.seconds), row.spend)))
    summary = tag(
        "summary",
        tag("b", f"#{it.number}"),
        tag("span", f"{GLYPHS.get(row.verdict, '●')} {row.verdict}", class_=f"badge {row.verdict}"),
        tag("span", row.title, class_="title"),
        tag("span", f"! {row.alerts}" if row.alerts else "", class_="alert"),
        tag("span", facts, class_="muted"),
    )
    parts = [tag("p", f"! {one_line(alert.evidence, 500)}", class_="alert") for alert in it.alerts]
    if end:
        parts.append(tag("p", one_line(end.why, 500)))
        parts += [tag("p", tag("code", c.sha[:7]), " ", one_line(c.subject)) for c in end.commits]
        for check in end.checks:
            result = "✓ passed " if check.passed else "✗ failed "
            parts.append(tag("p", result, tag("code", one_line(check.command))))
            parts += [tag("blockquote", check.excerpt)] if check.excerpt else []
        parts += [tag("blockquote", end.final.strip())] if end.final.strip() else []
    state = {"open": ""} if is_open else {}
    return tag("details", summary, *parts, diff, id=f"i{it.number}", **state)


_WIDTH, _LEFT, _RIGHT = 900, 36, 24
_SPAN = _WIDTH - _LEFT - _RIGHT
_LANE, _PLOT, _TOP = 38, 150, 12
_LABELS = 15
GLYPHS = {"done": "✓", "progress": "◐", "idle": "○", "failed": "✗", "aborted": "■", "undone": "↶"}


def timeline(digest: Digest) -> Markup:
    """By the clock, so that pauses and waits show as gaps."""
    spans = [
        (it.start.at, it.end.at if it.end else it.start.at + row.seconds, row)
        for row in digest.rows
        for it in [row.iteration]
    ]
    start = spans[0][0]
    total = max(max(end for _, end, _ in spans) - start, 0.001)
    lanes = sorted({row.iteration.start.lane for row in digest.rows})
    shapes = []
    for began, ended, row in spans:
        x = _LEFT + (began - start) / total * _SPAN
        width = max((ended - began) / total * _SPAN - 2, 1.5)
        y, number = lanes.index(row.iteration.start.lane) * _LANE, row.iteration.number
        hint = tag("title", f"#{number} {row.verdict}, {duration(row.seconds)}: {row.title}")
        bar = tag("rect", x=x, y=y, width=width, height=_LANE - 6, rx=4)
        words = f"{GLYPHS.get(row.verdict, '●')} {number}"
        label = _svg_label(words, x + width / 2, y + 21) if width > 9 * len(words) else ""
        shapes.append(tag("a", hint, bar, label, href=f"#i{number}", class_=row.verdict))
    bottom = len(lanes) * _LANE + 14
    shares = (0, 0.25, 0.5, 0.75, 1) if total >= 8 else (0, 1)
    ticks = [_svg_label(duration(total * share), _LEFT + _SPAN * share, bottom) for share in shares]
    return _svg("Iterations over time", bottom + 6, *shapes, *ticks)


def burn_down(digest: Digest) -> Markup:
    start = digest.run.start
    points = [("start", start.tasks_total - start.tasks_done)]
    ends = (end for end in digest.run.ended if end.after)
    points += [(f"#{end.number}", end.tasks_total - end.tasks_done) for end in ends]
    most = max(1, *(count for _, count in points))

    def height(count: int) -> float:
        return _TOP + _PLOT * (1 - count / most)

    shapes = []
    for count in sorted({0, most // 2, most}):
        y = height(count)
        shapes.append(tag("line", x1=_LEFT, x2=_LEFT + _SPAN, y1=y, y2=y, class_="grid"))
        shapes.append(_svg_label(str(count), _LEFT - 20, y + 4))
    xs = [_LEFT + _SPAN * index / max(1, len(points) - 1) for index in range(len(points))]
    line = " ".join(f"{x:.1f},{height(n):.1f}" for x, (_, n) in zip(xs, points, strict=True))
    area = f"{_LEFT},{height(0)} {line} {xs[-1]:.1f},{height(0)}"
    shapes += [tag("polygon", points=area), tag("polyline", points=line)]
    for x, (name, count) in list(zip(xs, points, strict=True))[:: len(points) // _LABELS + 1]:
        hint = tag("title", f"{name}: {count} open")
        shapes.append(tag("circle", hint, cx=x, cy=height(count), r=4))
        shapes.append(_svg_label(name, x, height(0) + 22))
    return _svg(f"Open tasks went from {points[0][1]} to {points[-1][1]}", height(0) + 28, *shapes)


def _svg_label(text: str, x: float, y: float) -> Markup:
    return tag("text", text, x=x, y=y)


def _svg(description: str, height: float, *shapes: str) -> Markup:
    return tag("svg", *shapes, viewBox=f"0 0 {_WIDTH} {height}", aria_label=description)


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
        parts.append(_file_figure(_caption(file), lines))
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


def _file_figure(name: str, lines: list[str]) -> Markup:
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
