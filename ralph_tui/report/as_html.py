"""The report as one page that needs no network and no script."""

from pathlib import Path

from ralph_tui.git.repo import Repo
from ralph_tui.report.charts import GLYPHS, burn_down, timeline
from ralph_tui.report.concerns import Concern
from ralph_tui.report.diffs import diffs
from ralph_tui.report.digest import NOTHING_TO_READ, READ_FIRST, Digest, Row
from ralph_tui.report.markup import Markup, tag
from ralph_tui.report.reviews import Gated, findings, is_link, result_words
from ralph_tui.text import duration, one_line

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
