"""An iteration's pages: the review, its prompt, and its checks."""

import time
from collections.abc import Iterator, Sequence

from ralph_tui.errors import RalphError
from ralph_tui.git.model import Commit
from ralph_tui.journal.events import Alert, CheckResult, IterationEnded
from ralph_tui.journal.state import Iteration, Run
from ralph_tui.journal.store import RunFolder
from ralph_tui.text import compact, duration, one_line, plain, plural, spend
from ralph_tui.ui.details.diffs import Diff, counts, read_diff
from ralph_tui.ui.details.page import BLANK, Line, Page, badge, facts, hint, prose, section, span
from ralph_tui.ui.details.sources import Sources, read_end
from ralph_tui.ui.details.subjects import CommitSubject
from ralph_tui.ui.details.track import finding_lines
from ralph_tui.ui.gate import review_in, score_of
from ralph_tui.ui.marks import ACCENT, MARKS, MUTED
from ralph_tui.ui.output.rows import coloured, lines_of
from ralph_tui.ui.view import View

_INDENT = (("  ", ""),)
_EXCERPT_LINES = 3
_GIST_CHARACTERS = 200
_LAST_LINES = 20
_CUT = "Only the end is shown. The whole of it is in"


def iteration_pages(sources: Sources, view: View, number: int, tab: str) -> Iterator[Page]:
    for folder, run in sources.runs(view):
        if it := run.iteration(number):
            if tab == "Prompt":
                yield _prompt(folder, it)
            elif tab == "Transcript":
                yield Page(earlier=(folder, run))
            elif tab == "Checks":
                yield _checks(folder, run, it)
            else:
                yield from _review(sources, view, run, it)
            return
    yield Page(hint(f"There is no iteration #{number}.", "Choose one in the list of iterations."))


def state_of(it: Iteration) -> str:
    return "undone" if it.undone else it.verdict or "running"


def commit_line(commit: Commit) -> Line:
    return Line(
        (span(commit.subject),),
        ((f"{commit.sha[:7]} ", ACCENT),),
        counts(commit.added, commit.removed),
        link=CommitSubject(commit.sha),
    )


def _review(sources: Sources, view: View, run: Run, it: Iteration) -> Iterator[Page]:
    summary = _summary(view, run, it)
    live = it.end is None and not view.replay
    yield Page(summary, partial=True)
    after, diff = it.end and it.end.after, Diff((), "")
    absent = "It has changed no file yet." if live else "It changed no file."
    try:
        if it.base and after:
            diff = read_diff(sources.repo, it.base.tree, after.tree, run.plan)
        elif it.base and live:
            own = tuple(filter(None, (run.plan, run.start.prompt_file)))
            directory = it.start.directory if it.start.lane else ""
            diff, _ = sources.live_diff(it.base.tree, run.plan, directory, own)
        elif it.end:
            absent = "No diff: its end was never recorded. See the commits and uncommitted changes."
        else:
            absent = "Its diff appears when it has ended."
    except RalphError as error:
        gone = "its snapshots are no longer kept. Its commits still have theirs."
        absent = f"No diff: {error if live else gone}"
    yield Page(
        [*summary, BLANK, *(diff.lines or prose(absent, MUTED))],
        copy=(diff.patch, "the diff") if diff.patch else None,
        stale_after=1 if live else 0,
    )


def _summary(view: View, run: Run, it: Iteration) -> list[Line]:
    end = it.end
    state: str = it.verdict or ("checking" if it.number in run.checking else "running")
    live = (each.usage for each in view.activities if each.number == it.number)
    usage = end.usage if end else next(live, None)
    now = run.last_event_at if view.replay else time.time()
    figures = [duration(run.seconds(now, it))]
    if usage:
        figures += [spend(usage.cost_usd, 0), f"{compact(usage.tokens)} tok" * bool(usage.tokens)]
    role = f" {it.start.role}" * (it.start.role != "build")
    verdict = ((state, f"bold {MARKS[state][1]}"), (role, MUTED))
    if review := review_in(run, it):
        state = "passing" if review.passed else "failing"
        score, ink = score_of(run, review.score)
        verdict = ((f"review {score}", f"bold {ink}"), (" passed" * review.passed, MUTED))
    lines = prose(it.title, "bold")
    lines.append(Line(verdict, badge(state), ((facts(figures), MUTED),)))
    if end and not (review and review.score is not None):
        lines += prose(end.why, MUTED, _INDENT)
        if end.failure and end.failure.message not in end.why:
            lines += prose(end.failure.message, MUTED, _INDENT)
    if it.undone:
        lines += prose("Undone: these changes were taken back.", "bold", badge("undone"))
    for check in _results(it):
        lines.append(_check_line(check))
        last = check.excerpt.splitlines()[-_EXCERPT_LINES:]
        lines += [Line(((plain(text), MUTED),), _INDENT) for text in last]
    for alert in it.alerts:
        lines.append(_alert(alert))
        if alert.level == "stuck" and not view.replay:
            lines += prose(alert.next_move, MUTED, _INDENT)
    for task in end.reopened if end else ():
        lines += prose(f"Reopened: {task.title}", "", badge("notice"))
    for note in it.start.notes:
        lines += prose(f"Your note: {note}", MUTED, badge("notice"))
    if review:
        lines += section("Findings", finding_lines(review))
    elif end:
        lines += [*map(commit_line, end.commits), *_last_words(end, it.alerts)]
    return lines


def _last_words(end: IterationEnded, alerts: Sequence[Alert]) -> list[Line]:
    """In full when the iteration got nowhere; else their gist, to leave room for the diff."""
    said = [line for line in lines_of(end.final) if line.strip()]
    if not said or any(f"“{one_line(end.final, len(end.final))}”" in it.evidence for it in alerts):
        return []
    if end.verdict in ("done", "progress") and all(it.level != "stuck" for it in alerts):
        return prose(one_line(" ".join(said), _GIST_CHARACTERS), "", (("It said: ", MUTED),))
    shown = ["…"] * (len(said) > _LAST_LINES) + said[-_LAST_LINES:]
    return section("The agent's last words", [Line(((it, ""),), wraps=True) for it in shown])


def _results(it: Iteration) -> tuple[CheckResult, ...]:
    if it.end is None:
        return ()
    return it.end.checks or ((it.end.own_check,) if it.end.own_check else ())


def _check_line(check: CheckResult, background: str = "") -> Line:
    ending = "timed out" if check.exit_code is None else f"exit {check.exit_code}"
    result = "passed" if check.passed else "broken" if check.broken else ending
    return Line(
        (span(check.command),),
        badge("passing" if check.passed else "failing"),
        ((facts([result, duration(check.seconds)]), MUTED),),
        background=background,
    )


def _alert(alert: Alert) -> Line:
    place = f"{alert.file}:{alert.line}" if alert.line else alert.file
    name = span(alert.kind, f"bold {MARKS[alert.level][1]}")
    where = span("" if place in alert.evidence else place, "underline")
    row = (name, (" ", ""), where, (" " * bool(where[0]), ""), span(alert.evidence))
    return Line(row, badge(alert.level), wraps=True, link=alert.file)


def _prompt(folder: RunFolder, it: Iteration) -> Page:
    path = folder.prompt(it.number)
    if (found := read_end(path)) is None:
        return Page(hint("Its prompt is no longer kept.", "The Review tab has what it did."))
    text, cut = found
    lines = prose(f"{_CUT} {path}", MUTED) if cut else []
    lines += [Line(((plain(line), ""),), wraps=True) for line in text.splitlines()]
    return Page(lines, note="as sent", copy=(text, "the prompt"))


def _checks(folder: RunFolder, run: Run, it: Iteration) -> Page:
    lines: list[Line] = []
    for index, check in enumerate(_results(it), 1):
        path = folder.check_output(it.number, index)
        text, cut = read_end(path) or (check.excerpt, False)
        lines += [BLANK] * bool(lines) + [_check_line(check, "on $foreground 8%")]
        lines += prose(f"{_CUT} {path}", MUTED) if cut else []
        output = [Line(row, wraps=None) for row in coloured(text)] if text else []
        lines += output or prose("No output.", MUTED)
    if it.end and it.end.checks:
        for command in run.start.checks[len(it.end.checks) :]:
            lines += [BLANK, Line((span(command),), badge("open"), (("not run", MUTED),))]
    if lines:
        return Page(lines)
    if not run.start.checks:
        return Page(hint("No checks are set.", 'Start a run with --check "make test" to add one.'))
    if it.end:
        why = "They run after an iteration that changed something and was not aborted."
        return Page(hint("No checks ran.", why))
    waiting = f"Waiting for {plural(len(run.start.checks), 'check')}."
    return Page(hint(waiting, "They run when the agent ends. The Transcript tab shows them live."))
