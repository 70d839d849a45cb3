"""An iteration's pages: its review, its prompt and its checks."""

import time
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace
from textual.content import Content

from ralph_tui.agents.entries import Final
from ralph_tui.agents.spend import cost_text, tokens_text
from ralph_tui.errors import RalphError
from ralph_tui.journal.events import Alert, CheckResult, IterationEnded, Reviewed
from ralph_tui.journal.state import Iteration, Run
from ralph_tui.journal.store import RunFolder
from ralph_tui.rules.excerpt import error_lines
from ralph_tui.text import duration, plain, plural
from ralph_tui.ui import labels
from ralph_tui.ui.pages.commit import commit_line
from ralph_tui.ui.pages.diff import Diff, read_diff
from ralph_tui.ui.pages.page import (
    BLANK,
    Copyable,
    Line,
    Page,
    heading,
    markdown,
    placeholder,
    prose,
    section,
)
from ralph_tui.ui.pages.sources import PageSources, Tail, read_tail
from ralph_tui.ui.pages.stuck import stuck_lines
from ralph_tui.ui.rows import (
    GAP,
    badge,
    coloured_lines,
    dotted,
    inline,
    muted,
    spaced,
)
from ralph_tui.ui.state import View
from ralph_tui.ui.theme import BANNER, MUTED, colour_of
from ralph_tui.ui.viewer.transcript import last_entries

_EXCERPT_LINES = 3
_ENTRIES_AFTER_FINAL = 50


def iteration_pages(
    sources: PageSources, view: View, number: int, tab: str | None
) -> Iterator[Page]:
    for folder, run in sources.runs(view):
        if iteration := run.iteration(number):
            if tab == "Prompt":
                yield _prompt_page(folder, iteration)
            elif tab == "Transcript":
                yield Page(earlier_run=(folder, run))
            elif tab == "Checks":
                yield _checks_page(folder, run, iteration)
            else:
                yield from _review_pages(sources, view, folder, run, iteration)
            return
    advice = "Choose one in the list of iterations."
    yield Page(placeholder(f"There is no iteration #{number}.", advice))


def finding_lines(review: Reviewed) -> list[Line]:
    lines = markdown(review.findings.strip()) or prose("It gave no findings.", MUTED)
    if review.set_aside:
        changed = f"Set aside, never merged: its changes to {', '.join(review.set_aside)}"
        lines += prose(changed, gutter=badge("warning"))
    return lines


def _review_pages(
    sources: PageSources, view: View, folder: RunFolder, run: Run, iteration: Iteration
) -> Iterator[Page]:
    """The page without its diff, then with it."""
    stuck = stuck_lines(view) if iteration.number == view.run.last_number else []
    summary = list(_summary(view, folder, run, iteration, shows_stuck=not stuck))
    if stuck:
        summary = [*stuck, BLANK, *summary]
    yield Page(summary, partial=True)
    is_live = iteration.end is None and not view.replay
    diff, if_empty = _diff_of(sources, run, iteration, is_live)
    yield Page(
        [*summary, BLANK, *(diff.lines or prose(if_empty, MUTED))],
        copyable=diff.copyable,
        reread_seconds=1 if is_live else None,
    )


def _diff_of(
    sources: PageSources, run: Run, iteration: Iteration, is_live: bool
) -> tuple[Diff, str]:
    """What the iteration changed, and what to say in its place if that is empty."""
    base, end = iteration.base, iteration.end
    if base and end and end.after:
        try:
            diff = read_diff(sources.repo, base.tree, end.after.tree, run.plan)
        except RalphError:
            return Diff(), "No diff: its snapshots are no longer kept. Its commits have their own."
        return diff, "It changed no file."
    if end:
        advice = "See the commits and uncommitted changes."
        return Diff(), f"No diff: its end was never recorded. {advice}"
    if base is None or not is_live:
        return Diff(), "Its diff appears when it has ended."
    plan_and_prompt = tuple(filter(None, (run.plan, run.settings.prompt_file)))
    directory = iteration.start.directory if iteration.start.lane else ""
    try:
        diff, _ = sources.live_diff(base.tree, run.plan, directory, plan_and_prompt)
    except RalphError as error:
        return Diff(), f"No diff: {error}"
    return diff, "It has changed no file yet."


def _summary(
    view: View, folder: RunFolder, run: Run, iteration: Iteration, *, shows_stuck: bool
) -> Iterator[Line]:
    end, review = iteration.end, labels.review_in(run, iteration)
    yield from prose(iteration.title, "bold")
    yield _verdict_line(view, run, iteration, review)
    if end and (review is None or review.score is None):
        yield from prose(end.why, MUTED, GAP)
        if end.failure and end.failure.message not in end.why:
            yield from prose(end.failure.message, MUTED, GAP)
    if iteration.agent and (iteration.agent, iteration.model) != (run.start.agent, run.start.model):
        yield from prose(f"By {iteration.agent_label}", MUTED, GAP)
    if iteration.undone:
        yield from prose("Undone: these changes were taken back.", "bold", badge("undone"))
    for check in _check_results(iteration):
        yield _check_line(iteration, check)
        for text in error_lines(check.excerpt, _EXCERPT_LINES):
            yield Line(Content.styled(plain(text), MUTED), GAP)
    for alert in iteration.alerts:
        if alert in run.stuck and not shows_stuck:
            continue
        yield _alert_line(alert)
        if alert.level == "stuck" and not view.replay:
            yield from prose(alert.next_move, MUTED, GAP)
    if end:
        for task in end.reopened:
            yield from prose(f"Reopened: {task.title}", gutter=badge("notice"))
    for note in iteration.start.notes:
        yield from prose(f"Your note: {note}", MUTED, badge("notice"))
    if review:
        yield from section("Findings", finding_lines(review))
    elif end:
        yield from map(commit_line, end.commits)
        yield from _final_message(folder, end)


def _verdict_line(view: View, run: Run, iteration: Iteration, review: Reviewed | None) -> Line:
    if review:
        status = labels.review_status(review)
        outcome = f"review {labels.score_label(run, review.score).plain}"
        remark = "passed" if review.passed else None
    else:
        status = outcome = labels.iteration_status(run, iteration)
        remark = labels.role_label(iteration)
    now = run.last_event_at if view.replay else time.time()
    usage = view.usage_of(iteration)
    figures = dotted(
        duration(run.seconds(now, iteration)),
        cost_text(usage),
        tokens_text(usage, "tok"),
    )
    text = spaced(inline(outcome, f"bold {colour_of(status)}"), muted(remark))
    return Line(text, badge(status), muted(figures))


def _final_message(folder: RunFolder, end: IterationEnded) -> list[Line]:
    """All of it, since the agent's caveats come last. Folded, only its start is left."""
    said = _whole_final(folder.transcript(end.number)) or end.final
    if not said.strip():
        return []
    title = heading("▾ It said", muted("enter folds"))
    folded_title = heading("▸ It said", muted("enter unfolds"))
    (text,) = markdown(said)
    start = Line(muted(said.strip().partition("\n")[0].lstrip("# ").replace("**", "")))
    return [BLANK, replace(title, folded=folded_title), replace(text, folded=start)]


def _whole_final(transcript: Path) -> str | None:
    """The journal keeps only its end. It is among the last entries, before those of the checks."""
    for entry in last_entries(transcript, _ENTRIES_AFTER_FINAL):
        if isinstance(entry, Final):
            return entry.text
    return None


def _check_results(iteration: Iteration) -> tuple[CheckResult, ...]:
    """The run's checks or, if there are none, the agent's own last test run."""
    end = iteration.end
    if end is None:
        return ()
    if end.own_check and not end.checks:
        return (end.own_check,)
    return end.checks


def _check_line(iteration: Iteration, check: CheckResult, background: str = "") -> Line:
    if iteration.end and check is iteration.end.own_check:  # It has no exit code or time.
        counts = check.counts.label if check.counts else ""
        right = muted(dotted(counts or "failed", "run by the agent"))
        return Line(inline(check.command), badge("failing"), right, background=background)
    status = "failing"
    if check.passed:
        status, result = "passing", "passed"
    elif check.broken:
        result = "broken"
    elif check.exit_code is None:
        result = "timed out"
    else:
        result = f"exit {check.exit_code}"
    right = muted(dotted(result, duration(check.seconds)))
    return Line(inline(check.command), badge(status), right, background=background)


def _alert_line(alert: Alert) -> Line:
    text = spaced(
        inline(alert.kind, f"bold {colour_of(alert.level)}"),
        inline(labels.alert_place(alert), "underline"),
        inline(alert.evidence, limit=2000),
    )
    return Line(text, badge(alert.level), overflow="wrap", link=alert.file)


def _cut_notice(tail: Tail, path: Path) -> list[Line]:
    if not tail.is_cut:
        return []
    return prose(f"Only the end is shown. The whole of it is in {path}", MUTED)


def _prompt_page(folder: RunFolder, iteration: Iteration) -> Page:
    path = folder.prompt(iteration.number)
    prompt = read_tail(path)
    if prompt is None:
        return Page(placeholder("Its prompt is no longer kept.", "The Review tab has what it did."))
    lines = _cut_notice(prompt, path)
    lines += [Line(Content(plain(line)), overflow="wrap") for line in prompt.text.splitlines()]
    return Page(lines, subtitle="as sent", copyable=Copyable(prompt.text, "the prompt"))


def _checks_page(folder: RunFolder, run: Run, iteration: Iteration) -> Page:
    lines: list[Line] = []
    for number, check in enumerate(_check_results(iteration), 1):
        path = folder.check_output(iteration.number, number)
        output = read_tail(path) or Tail(check.excerpt, is_cut=False)
        lines += [BLANK, _check_line(iteration, check, BANNER), *_cut_notice(output, path)]
        if output.text:
            lines += [Line(text, overflow="code") for text in coloured_lines(output.text)]
        else:
            lines += prose("No output.", MUTED)
    if iteration.end and iteration.end.checks:
        for command in run.settings.checks[len(iteration.end.checks) :]:
            lines += [BLANK, Line(inline(command), badge("open"), muted("not run"))]
    return Page(lines[1:] or _why_no_checks(run, iteration))


def _why_no_checks(run: Run, iteration: Iteration) -> list[Line]:
    if not run.settings.checks:
        return placeholder("No checks are set.", 'Start a run with --check "make test" to add one.')
    if iteration.end:
        advice = "They run after an iteration that changed something and was not aborted."
        return placeholder("No checks ran.", advice)
    advice = "They run when the agent ends. The Transcript tab shows them live."
    return placeholder(f"Waiting for {plural(len(run.settings.checks), 'check')}.", advice)
