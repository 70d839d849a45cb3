"""The report as one HTML page, with charts and diffs. It needs no network and no script."""

from collections.abc import Iterator
from html import escape
from pathlib import Path

from ralph_tui.errors import RalphError
from ralph_tui.git.diff import PATCH_CUT, patch
from ralph_tui.git.patch import FilePatch, parse_patch
from ralph_tui.git.repo import Repo
from ralph_tui.journal.events import IterationEnded
from ralph_tui.journal.state import Iteration, Run
from ralph_tui.marks import MARKS
from ralph_tui.report.digest import (
    NOTHING_TO_READ,
    READ_FIRST,
    Concern,
    Digest,
    IterationRow,
)
from ralph_tui.report.redact import private_files
from ralph_tui.report.reviews import GatedTask, findings, is_link, result_words
from ralph_tui.text import duration, one_line, plain, plural


class Markup(str):
    """HTML that is already safe."""


def _tag(name: str, /, *children: str, **attributes: str | float) -> Markup:
    """An element, with every plain string escaped. `class_` gives `class`, and `_` gives `-`."""
    written = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{_escaped(value)}"'
        for key, value in attributes.items()
    )
    inside = "".join(map(_as_markup, children))
    return Markup(f"<{name}{written}>{inside}</{name}>")


def _as_markup(child: str) -> str:
    if isinstance(child, Markup):
        return child
    return _escaped(child)


def _escaped(value: str | float) -> str:
    if isinstance(value, str):
        return escape(plain(value))
    return str(round(value, 2))


# --- The page ---

_META = Markup(
    '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    '<meta http-equiv="Content-Security-Policy" content="'
    "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'\">"
)


def as_html(digest: Digest, repo: Repo) -> str:
    title = f"{repo.root.name} · run {digest.run.start.run}"
    style = Markup(Path(__file__).with_name("page.css").read_text(encoding="utf-8"))
    badge = _tag("span", digest.outcome, class_=f"badge {digest.outcome}")
    body = [
        _tag("h1", title, " ", badge),
        _tag("p", digest.reason, " ", _tag("span", digest.context, class_="muted context")),
    ]
    reviews = [_section(digest.reviews_title, *map(_gated, digest.gated))] if digest.gated else []
    read_first = [_read_first(digest)]
    body += read_first + reviews if digest.has_destroyed_work else reviews + read_first
    body.append(_tag("div", *(_figure(*figure) for figure in digest.figures), class_="cards"))
    if digest.rows:
        body.append(_section("Timeline", _timeline(digest)))
        if digest.run.plan_name:
            body.append(_section("Open tasks after each iteration", _burn_down(digest)))
    lists = [
        _section(name, _tag("ul", *(_tag("li", title) for title in titles)))
        for name, titles in digest.lists
    ]
    body.append(_tag("div", *lists, class_="cards"))
    if digest.rows:
        drawn, flagged = _diffs(digest, repo), {concern.iteration for concern in digest.concerns}
        numbered = ((row, row.iteration.number) for row in digest.rows)
        rows = (
            _iteration(row, drawn[number], is_open=number in flagged) for row, number in numbered
        )
        body.append(_section("Iterations", *rows))
    head = _tag("head", _META, _tag("title", title), _tag("style", style))
    page = "<!doctype html>\n" + _tag("html", head, _tag("body", _tag("main", *body)), lang="en")
    return page.encode("ascii", "xmlcharrefreplace").decode()  # right whatever stdout's encoding


def _section(title: str, *children: str) -> Markup:
    return _tag("section", _tag("h2", title), *children)


def _gated(task: GatedTask) -> Markup:
    tone = {"merged": "done", "merged anyway": "failed", "held": "stuck", "skipped": "idle"}
    summary = _tag(
        "summary",
        _tag("span", task.outcome, class_=f"badge {tone.get(task.outcome, 'progress')}"),
        _tag("span", task.title, class_="title"),
        _tag("span", task.figures, class_="muted"),
    )
    link = _tag("a", task.url, href=task.url) if is_link(task.url) else task.url
    parts = []
    if link:
        parts.append(_tag("p", link))
    if task.kept:
        parts.append(_tag("p", "Branch kept: ", _tag("code", task.kept)))
    if task.why_held:
        parts.append(_tag("blockquote", "\n".join(task.why_held)))
    for review in task.reviews:
        number = _tag("a", f"#{review.number}", href=f"#i{review.number}")
        parts.append(_tag("p", number, " ", result_words(review)))
        parts.append(_tag("blockquote", "\n".join(findings(review))))
    return _tag("details", summary, *parts, open="")


def _read_first(digest: Digest) -> Markup:
    if not digest.concerns:
        return _section(READ_FIRST, _tag("p", NOTHING_TO_READ, class_="muted"))
    listed = _tag("ul", *map(_concern, digest.concerns))
    return _tag("section", _tag("h2", READ_FIRST), listed, class_="flagged")


def _concern(concern: Concern) -> Markup:
    number = concern.iteration
    link = _tag("a", f"#{number}", href=f"#i{number}") if number else ""
    return _tag("li", _tag("b", concern.label), " ", link, " ", concern.text)


def _figure(name: str, value: str, remark: str) -> Markup:
    return _section(name, _tag("strong", value), _tag("div", remark, class_="muted"))


def _iteration(row: IterationRow, diff: Markup, *, is_open: bool) -> Markup:
    iteration, end = row.iteration, row.iteration.end
    facts = " · ".join(filter(None, (row.changes, duration(row.seconds), row.spend)))
    summary = _tag(
        "summary",
        _tag("b", f"#{iteration.number}"),
        _tag("span", f"{MARKS[row.verdict].glyph} {row.verdict}", class_=f"badge {row.verdict}"),
        _tag("span", row.title, class_="title"),
        _tag("span", f"! {row.alerts}" if row.alerts else "", class_="alert"),
        _tag("span", facts, class_="muted"),
    )
    parts = [
        _tag("p", f"! {one_line(alert.evidence, 500)}", class_="alert")
        for alert in iteration.alerts
    ]
    if end:
        parts += _iteration_result(end)
    attributes = {"id": f"i{iteration.number}"}
    if is_open:
        attributes["open"] = ""
    return _tag("details", summary, *parts, diff, **attributes)


def _iteration_result(end: IterationEnded) -> Iterator[Markup]:
    """The reason for the verdict, the commits, the checks and the agent's final message."""
    yield _tag("p", one_line(end.why, 500))
    for commit in end.commits:
        yield _tag("p", _tag("code", commit.sha[:7]), " ", one_line(commit.subject))
    for check in end.checks:
        result = f"{MARKS['failing'].glyph} failed "
        if check.passed:
            result = f"{MARKS['passing'].glyph} passed "
        yield _tag("p", result, _tag("code", one_line(check.command)))
        if check.excerpt:
            yield _tag("blockquote", check.excerpt)
    if end.final.strip():
        yield _tag("blockquote", end.final.strip())


# --- Charts, as inline SVG ---

_WIDTH, _LEFT, _RIGHT = 900, 36, 24
_SPAN = _WIDTH - _LEFT - _RIGHT
_LANE, _PLOT, _TOP = 38, 150, 12
_LABELS = 15


def _timeline(digest: Digest) -> Markup:
    """A chart of the iterations by the clock, in which pauses and waits show as gaps."""
    spans = []
    for row in digest.rows:
        began, end = row.iteration.start.at, row.iteration.end
        spans.append((began, end.at if end else began + row.seconds, row))
    start = spans[0][0]
    total = max(max(end for _, end, _ in spans) - start, 0.001)
    lanes = sorted({row.iteration.start.lane for row in digest.rows})
    shapes = []
    for began, ended, row in spans:
        x = _LEFT + (began - start) / total * _SPAN
        width = max((ended - began) / total * _SPAN - 2, 1.5)
        y, number = lanes.index(row.iteration.start.lane) * _LANE, row.iteration.number
        tooltip = _tag("title", f"#{number} {row.verdict}, {duration(row.seconds)}: {row.title}")
        bar = _tag("rect", x=x, y=y, width=width, height=_LANE - 6, rx=4)
        words = f"{MARKS[row.verdict].glyph} {number}"
        parts = [tooltip, bar]
        if width > 9 * len(words):
            parts.append(_svg_label(words, x + width / 2, y + 21))
        shapes.append(_tag("a", *parts, href=f"#i{number}", class_=row.verdict))
    bottom = len(lanes) * _LANE + 14
    shares = (0, 0.25, 0.5, 0.75, 1) if total >= 8 else (0, 1)
    ticks = [_svg_label(duration(total * share), _LEFT + _SPAN * share, bottom) for share in shares]
    return _svg("Iterations over time", bottom + 6, *shapes, *ticks)


def _burn_down(digest: Digest) -> Markup:
    """A chart of the number of open tasks after each iteration."""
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
        shapes.append(_tag("line", x1=_LEFT, x2=_LEFT + _SPAN, y1=y, y2=y, class_="grid"))
        shapes.append(_svg_label(str(count), _LEFT - 20, y + 4))
    xs = [_LEFT + _SPAN * index / max(1, len(points) - 1) for index in range(len(points))]
    line = " ".join(f"{x:.1f},{height(n):.1f}" for x, (_, n) in zip(xs, points, strict=True))
    area = f"{_LEFT},{height(0)} {line} {xs[-1]:.1f},{height(0)}"
    shapes += [_tag("polygon", points=area), _tag("polyline", points=line)]
    for x, (name, count) in list(zip(xs, points, strict=True))[:: len(points) // _LABELS + 1]:
        tooltip = _tag("title", f"{name}: {count} open")
        shapes.append(_tag("circle", tooltip, cx=x, cy=height(count), r=4))
        shapes.append(_svg_label(name, x, height(0) + 22))
    return _svg(f"Open tasks went from {points[0][1]} to {points[-1][1]}", height(0) + 28, *shapes)


def _svg_label(text: str, x: float, y: float) -> Markup:
    return _tag("text", text, x=x, y=y)


def _svg(description: str, height: float, *shapes: str) -> Markup:
    return _tag("svg", *shapes, viewBox=f"0 0 {_WIDTH} {height}", aria_label=description)


# --- Diffs ---

_FILE_LINES = 400
_LINE_CHARACTERS = 400
_ITERATION_CHARACTERS = 200_000
_PAGE_CHARACTERS = 3_000_000
_PRIVATE = "Left out: this is from a file of yours that git did not track."
_DIFF_CLASSES = {"+": "add", "-": "del", "@": "hunk"}


def _diffs(digest: Digest, repo: Repo) -> dict[int, Markup]:
    """Each iteration's diff, within a budget of size. Flagged iterations get their share first."""
    flagged = {concern.iteration for concern in digest.concerns}
    drawn, budget = {}, _PAGE_CHARACTERS
    for iteration in sorted(
        digest.run.iterations,
        key=lambda iteration: (iteration.number not in flagged, iteration.undone),
    ):
        drawn[iteration.number] = _diff(
            repo, digest.run, iteration, min(budget, _ITERATION_CHARACTERS)
        )
        budget -= len(drawn[iteration.number])
    return drawn


def _diff(repo: Repo, run: Run, iteration: Iteration, budget: int) -> Markup:
    if not iteration.end:
        return _remark("It is still running.")
    if not (iteration.base and iteration.end.after):
        return _remark("No diff was recorded.")
    old, new = iteration.base.tree, iteration.end.after.tree
    if old == new:
        return _remark("No file changed.")
    cut = _remark(f"Cut for size. `git diff {old[:12]} {new[:12]}` shows it all.")
    if budget <= 0:
        return cut
    try:
        files = parse_patch(patch(repo, old, new, moves=True))
    except RalphError:
        return _remark("The snapshots for this diff were pruned.")
    paths = {path for file in files for path in (file.path, file.renamed_from) if path}
    private = private_files(repo, run, paths)
    flagged = [alert.file for alert in iteration.alerts if alert.file]
    files.sort(key=lambda file: file.path not in flagged)
    parts: list[Markup] = []
    whole = True
    for file in files:
        if budget <= 0:
            return _tag("div", *parts, cut)
        is_private = file.path in private or (file.renamed_from and file.renamed_from in private)
        lines = [_PRIVATE] if is_private else _diff_lines(file)
        if len(lines) > _FILE_LINES or any(len(line) > _LINE_CHARACTERS for line in lines):
            whole = False
        parts.append(_file_figure(_caption(file), lines))
        budget -= len(parts[-1])
    if not whole:
        parts.append(cut)
    return _tag("div", *parts)


def _caption(file: FilePatch) -> str:
    if file.renamed_from:
        return f"{file.renamed_from} → {file.path}"
    return file.path


def _diff_lines(file: FilePatch) -> list[str]:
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
    rows = []
    for line in lines[:_FILE_LINES]:
        if len(line) > _LINE_CHARACTERS:
            line = line[:_LINE_CHARACTERS] + "…"
        rows.append(_tag("span", line, class_=_DIFF_CLASSES.get(line[:1], "")))
    if len(lines) > _FILE_LINES:
        rows.append(
            _tag("span", f"… {plural(len(lines) - _FILE_LINES, 'more line')}", class_="hunk")
        )
    return _tag("figure", _tag("figcaption", name), _tag("pre", *rows))


def _remark(text: str) -> Markup:
    return _tag("p", text, class_="muted")
