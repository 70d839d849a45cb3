"""What the agent is doing now: its open calls, its processes, and the run's pace."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import suppress

import psutil

from ralph_tui.control.client import Activity
from ralph_tui.journal.state import Run
from ralph_tui.text import compact, duration, spend
from ralph_tui.ui.details.page import Line, Page, badge, facts, heading, prose, section, span
from ralph_tui.ui.lanes import iterations_of
from ralph_tui.ui.lines import sparkline
from ralph_tui.ui.marks import ACCENT, MUTED
from ralph_tui.ui.view import View

_MOST_BARS = 24
_SHORTEST_SAMPLE = 0.5  # seconds; a CPU share over less is mostly rounding


class ProcessTree:
    def __init__(self) -> None:
        self._samples: dict[psutil.Process, tuple[float, float, float | None]] = {}

    def lines(self, agent: int) -> list[Line]:
        """The agent and all it started. Orphans hang from its keeper, and so stand beside it."""
        with suppress(psutil.Error):
            keeper = psutil.Process(agent).parent()
            if keeper and keeper.pid != 1:
                children: dict[int, list[psutil.Process]] = {}
                for process in sorted(keeper.children(recursive=True), key=lambda it: it.pid):
                    with suppress(psutil.Error):
                        if process.status() != psutil.STATUS_ZOMBIE:
                            children.setdefault(process.ppid(), []).append(process)
                self._samples = {it: was for it, was in self._samples.items() if it.is_running()}
                return [*self._branch(children, keeper.pid, None)]
        return []

    def _branch(
        self, children: dict[int, list[psutil.Process]], parent: int, stem: str | None
    ) -> Iterator[Line]:
        family = children.pop(parent, [])
        for process in family:
            twig, below = ("└ ", "  ") if process is family[-1] else ("├ ", "│ ")
            with suppress(psutil.Error):
                yield self._line(process, "" if stem is None else stem + twig)
            yield from self._branch(children, process.pid, "" if stem is None else stem + below)

    def _line(self, process: psutil.Process, twig: str) -> Line:
        with process.oneshot():
            program, *words = process.cmdline() or [process.name()]
            cpu, megabytes = self._cpu(process), process.memory_info().rss / 2**20
        figures = f"{process.pid} {'' if cpu is None else f'{cpu:.0f}%':>4} {megabytes:>4.0f} MB"
        row = (span(os.path.basename(program)), (" ", ""), span(" ".join(words), MUTED))
        return Line(((twig, MUTED), *row), right=((figures, MUTED),), pid=process.pid)

    def _cpu(self, process: psutil.Process) -> float | None:
        times, now = process.cpu_times(), time.monotonic()
        used = times.user + times.system
        then, before, share = self._samples.setdefault(process, (now, used, None))
        if now - then >= _SHORTEST_SAMPLE:
            share = 100 * (used - before) / (now - then)
            self._samples[process] = (now, used, share)
        return share


def now_page(tree: ProcessTree, view: View) -> Page:
    activities = () if view.replay else view.activities
    if view.followed:  # Number 0 is a setup command, in whichever lane.
        own = [it.number for it in iterations_of(view.run, view.followed.task.key)] or [0]
        activities = tuple(it for it in activities if it.number in own)
    lines: list[Line] = []
    for activity in activities:
        lines += [Line()] * bool(lines) + _activity(view.run, activity)
        if processes := tree.lines(activity.pid) if activity.pid else []:
            lines += [Line(), heading("Processes", (("pid  CPU  memory", MUTED),)), *processes]
    if not lines:
        advice = f"Press space to {'go on' if view.live else 'start'}, or s for one iteration."
        if view.replay:
            advice = "This is a past run: its processes were not recorded."
        elif view.live and view.run.state != "paused":
            advice = "Its calls and processes show here when the next one starts."
        lines = [*prose("No agent is running.", "bold"), *prose(advice, MUTED)]
    lines += section("By iteration", _pace(view.run))
    return Page(lines, stale_after=1 if activities else 0)


def _activity(run: Run, activity: Activity) -> list[Line]:
    now, it, usage = time.time(), run.iteration(activity.number), activity.usage
    title = (
        f"#{it.number} {it.title}" if it else "Checks and setup" if run.start.parallel else "Checks"
    )
    age = duration(run.seconds(now, it)) if it else ""
    lines = [Line((span(title, "bold"),), right=((age, MUTED),))]
    context = f"context {compact(usage.context)} tokens" if usage.context else ""
    lines += prose(facts([context, spend(usage.cost_usd, usage.tokens)]), MUTED)
    for call in activity.open_calls:
        row = (span(call.name, "bold"), (" ", ""), span(call.summary))
        age = duration(now - call.started) if call.started else ""
        lines.append(Line(row, badge("current"), ((age, ACCENT),)))
    if activity.retry:
        lines += prose(f"Retrying: {activity.retry.reason}", "", badge("waiting"))
    elif not activity.open_calls:
        lines += prose("No tool call is reported open.", MUTED)
    return lines


def _pace(run: Run) -> list[Line]:
    ends = run.ended[-_MOST_BARS:]
    series: list[tuple[str, list[float], Callable[[float], str]]] = [
        ("time", [end.seconds for end in ends], duration),
        ("cost", [end.usage.cost_usd or 0 for end in ends], lambda cost: spend(cost, 0)),
        ("tokens", [end.usage.tokens for end in ends], lambda count: compact(int(count))),
    ]
    return [
        Line(
            ((sparkline(values), "$text-primary"),),
            ((f"{name:<7}", MUTED),),
            ((f"max {word(max(values))}", MUTED),),
        )
        for name, values, word in series
        if any(values)
    ]
