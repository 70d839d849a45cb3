"""The Now page: the agent's open calls, its processes, and the time and cost of each iteration."""

import os
import time
from collections.abc import Callable, Iterator

from textual.content import Content

from ralph_tui.agents.spend import spend
from ralph_tui.control.client import Activity
from ralph_tui.journal.state import Run
from ralph_tui.process.usage import ProcessUsage, TreeMeter
from ralph_tui.text import compact, dollars, duration
from ralph_tui.ui.labels import iterations_of
from ralph_tui.ui.pages.page import BLANK, Line, Page, heading, placeholder, prose, section
from ralph_tui.ui.rows import EMPTY, badge, dotted, inline, muted, spaced, sparkline
from ralph_tui.ui.state import View
from ralph_tui.ui.theme import ACCENT, MUTED, PRIMARY

_ITERATIONS_CHARTED = 24


def now_page(meter: TreeMeter, view: View) -> Page:
    lines: list[Line] = []
    for activity in _shown_activities(view):
        lines += [BLANK, *_activity_lines(view.run, activity)]
        if activity.pid and (roots := meter.measure(activity.pid)):
            lines += [BLANK, heading("Processes", Content.styled("pid  CPU  memory", MUTED))]
            for root in roots:
                lines += _process_lines(root)
    lines = lines[1:] or placeholder("No agent is running.", _advice(view))
    lines += section("By iteration", list(_charts(view.run)))
    return Page(lines, reread_seconds=1 if view.live and not view.replay else None)


def _shown_activities(view: View) -> list[Activity]:
    if view.followed is None:
        return list(view.activities)
    numbers = [iteration.number for iteration in iterations_of(view.run, view.followed.task.key)]
    # Number 0 is a setup command, in whichever lane.
    return [activity for activity in view.activities if activity.number in (numbers or [0])]


def _advice(view: View) -> str:
    if view.replay:
        return "This is a past run: its processes were not recorded."
    if not view.live:
        return "Press space to start, or s for one iteration."
    if view.run.state == "paused":
        return "Press space to go on, or s for one iteration."
    return "Its calls and processes show here when the next one starts."


def _activity_lines(run: Run, activity: Activity) -> Iterator[Line]:
    now, usage = time.time(), activity.usage
    if iteration := run.iteration(activity.number):
        title = inline(f"#{iteration.number} {iteration.title}", "bold")
        yield Line(title, right=muted(duration(run.seconds(now, iteration))))
    else:
        yield Line(inline("Checks and setup" if run.start.parallel else "Checks", "bold"))
    context = f"context {compact(usage.context)} tokens" if usage.context else None
    yield from prose(dotted(context, spend(usage)), MUTED)
    for call in activity.open_calls:
        age = inline(duration(now - call.started), ACCENT) if call.started else EMPTY
        yield Line(spaced(inline(call.name, "bold"), inline(call.summary)), badge("current"), age)
    if activity.retry:
        yield from prose(f"Retrying: {activity.retry.reason}", gutter=badge("waiting"))
    elif not activity.open_calls:
        yield from prose("No tool call is reported open.", MUTED)


def _process_lines(process: ProcessUsage, branch: str = "", indent: str = "") -> Iterator[Line]:
    """A process and those below it, drawn as a tree."""
    program, *arguments = process.command
    command = spaced(inline(os.path.basename(program)), muted(" ".join(arguments)))
    cpu = "" if process.cpu_percent is None else f"{process.cpu_percent:.0f}%"
    figures = Content.styled(f"{process.pid} {cpu:>4} {process.rss_bytes / 2**20:>4.0f} MB", MUTED)
    yield Line(command, Content.styled(branch, MUTED), figures, pid=process.pid)
    for child in process.children:
        if child is process.children[-1]:
            yield from _process_lines(child, indent + "└ ", indent + "  ")
        else:
            yield from _process_lines(child, indent + "├ ", indent + "│ ")


def _charts(run: Run) -> Iterator[Line]:
    ends = run.ended[-_ITERATIONS_CHARTED:]
    series: list[tuple[str, list[float], Callable[[float], str]]] = [
        ("time", [end.seconds for end in ends], duration),
        ("cost", [end.usage.dollars for end in ends], dollars),
        ("tokens", [end.usage.tokens for end in ends], lambda count: compact(int(count))),
    ]
    for name, values, as_text in series:
        if any(values):
            bars = Content.styled(sparkline(values), PRIMARY)
            gutter = Content.styled(f"{name:<7}", MUTED)
            yield Line(bars, gutter, muted(f"max {as_text(max(values))}"))
