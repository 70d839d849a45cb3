"""The top line: state, iteration, progress, spend and agent."""

import os
import time

from textual.content import Content

from ralph_tui.agents.spend import cost_text, limit_use_text, spend, token_count, tokens_text, total
from ralph_tui.journal.state import Run
from ralph_tui.rules.queries import TaskCounts, tasks_under_way
from ralph_tui.text import compact, dollars, duration, plural
from ralph_tui.ui import labels
from ralph_tui.ui.panes.base import Pane
from ralph_tui.ui.rows import EMPTY, GAP, badge, dotted, inline, joined, muted, spaced, spread
from ralph_tui.ui.state import View
from ralph_tui.ui.theme import MUTED, PRIMARY, SUCCESS, WARNING, colour_of

_NAME_CELLS = 20
_HIGH_USE = 0.8
_WIDE_GAP = Content("   ")


class StatusLine(Pane):
    def __init__(self, repo_name: str) -> None:
        super().__init__()
        self._repo_name = repo_name

    def rows(self) -> list[Content]:
        view, width, now = self.view, self.size.width, time.time()
        run, counts = view.active_run, view.task_counts
        state, tasks, estimate = _state(view, now), _tasks(counts), _estimate(view)
        checks, short_checks = _checks(run, short=False), _checks(run, short=True)
        cost, full_cost = _spend(view, now, with_tokens=False), _spend(view, now, with_tokens=True)
        agent = inline(_agent(view), MUTED, 40)
        name = inline(self._repo_name, "bold", _NAME_CELLS)
        if view.sub_folder:
            name += inline(f"/{os.path.basename(view.sub_folder)}", "bold", _NAME_CELLS)
        with_agent = joined([agent, name])
        with_branch = joined([with_agent, inline(view.branch, MUTED, 30)])
        limit = _limit_use(view)
        # From the fullest to the barest: the state and the cost are the last to go.
        for bar_cells, progress, right_parts in (
            (20, [tasks, estimate], [checks, full_cost, limit, with_branch]),
            (10, [tasks, estimate], [checks, full_cost, limit, with_branch]),
            (10, [tasks, estimate], [checks, full_cost, limit, with_agent]),
            (10, [tasks], [checks, full_cost, limit, with_agent]),
            (10, [tasks], [checks, cost, limit, with_agent]),
            (10, [tasks], [short_checks, cost, limit, name]),
            (0, [tasks], [short_checks, cost, limit, name]),
            (0, [], [short_checks, cost, limit, name]),
            (0, [], [short_checks, cost, limit]),
            (0, [], [cost]),
        ):
            left = joined([state, spaced(_bar(counts, bar_cells), joined(progress))], _WIDE_GAP)
            right = joined(right_parts, _WIDE_GAP)
            if left.cell_length + right.cell_length + 2 <= width:
                break
        return [spread(left, right, width)]


def _status_text(status: str, text: str) -> Content:
    return badge(status) + inline(text, colour_of(status))


def _state(view: View, now: float) -> Content:
    if view.replay:
        step = f"REPLAY {view.replay.step} of {view.replay.last_step}"
        return joined([inline(step, f"bold {PRIMARY}"), _stage(view)], GAP)
    phase = _status_text(view.phase, view.phase.upper()).stylize("bold")
    parts = [phase, _stage(view), joined(map(Content, _position(view, now)))]
    if view.live and any(activity.retry for activity in view.activities):
        parts.append(_status_text("retrying", "retrying"))
    return joined(parts, GAP)


def _stage(view: View) -> Content:
    """How many lanes are busy or, in the gate, the stage of the task."""
    run = view.active_run
    if view.in_lanes and not run.end:
        busy = f"{len(labels.working_lanes(run))}/{plural(run.start.parallel, 'lane')}"
        parts = [inline(busy, "bold")]
        if held := labels.held_tasks(run):
            parts.append(inline(f"{len(held)} held", WARNING))
        return joined(parts)
    under_way = tasks_under_way(run)
    if len(under_way) != 1:
        return EMPTY
    stage = labels.stage_label(run, under_way[0])
    return inline(stage.text, f"bold {stage.colour}")


def _position(view: View, now: float) -> list[str]:
    """The iteration, the limit and the time."""
    run = view.run
    if view.ready or view.phase == "starting":
        return []
    if run.end:
        return [plural(len(run.iterations), "iteration"), duration(run.seconds(now))]
    parts = []
    if run.iterations and not view.in_lanes:
        parts.append(f"#{run.last_number}")
    parts.append(f"{run.builds} of {run.max_iterations}" if run.max_iterations else "no limit")
    if run.wait:
        parts.append(f"next in {duration(run.wait.until - now)}")
    elif view.in_lanes:
        parts.append(duration(run.seconds(now)))
    elif running := run.open_iterations:
        parts.append(duration(run.seconds(now, running[-1])))
    return parts


def _bar(counts: TaskCounts, cells: int) -> Content:
    if not counts.total:
        return EMPTY
    filled = cells * counts.done // counts.total
    return Content.assemble(("━" * filled, SUCCESS), ("─" * (cells - filled), "$foreground 30%"))


def _tasks(counts: TaskCounts) -> Content:
    if not counts.total:
        return EMPTY
    return Content(f"{counts.done:,}/{counts.total:,} tasks")


def _estimate(view: View) -> Content:
    if view.replay or not view.live:
        return EMPTY
    waiting = view.waiting_tasks
    estimate = view.run.estimate(waiting)
    if estimate is None:
        return EMPTY
    seconds, cost = estimate
    tasks_at_once = max(1, min(view.run.start.parallel, waiting))
    seconds = max(1, seconds / tasks_at_once)
    text = duration(seconds)
    if 90 <= seconds < 3570:
        text = f"{round(seconds / 60)}m"
    if cost:
        text += f", {dollars(cost)}"
    return muted(f"about {text} left")


def _checks(run: Run, *, short: bool) -> Content:
    if run.checking:
        return _status_text("checking", "checking")
    status = labels.checks_status(run.checks)
    if status is None:
        return EMPTY
    return _status_text(status, "checks" if short else f"checks {status}")


def _spend(view: View, now: float, *, with_tokens: bool) -> Content:
    """The cost, tokens and time, against their budgets. With no cost, the tokens always show."""
    run = view.active_run
    usage = total([run.usage, *map(view.usage_of, run.open_iterations)])
    cost = cost_text(usage)
    if run.settings.max_cost:
        budget = dollars(run.settings.max_cost)
        cost = f"{cost} of {budget}" if cost else f"up to {budget}"
    tokens = None
    if run.settings.max_tokens:
        tokens = f"{token_count(usage)} of {compact(run.settings.max_tokens)} tokens"
    elif with_tokens or not usage.dollars:
        tokens = tokens_text(usage)
    parts = [inline(dotted(cost, tokens), "bold")]
    if view.earlier and not view.ready:
        in_all = total([*(iteration.spent for iteration in view.earlier), usage])
        parts.append(inline(f"{spend(in_all)} in all" if in_all.tokens or in_all.dollars else None))
    if run.settings.max_time:
        parts.append(Content(f"{duration(run.seconds(now))} of {duration(run.settings.max_time)}"))
    return joined(parts)


def _limit_use(view: View) -> Content:
    """How much of a subscription's limit is used, until that figure is reset."""
    live = (activity.limit_use for activity in view.activities if activity.limit_use)
    use = next(live, view.active_run.limit_use)
    if use is None or (use.resets_at and use.resets_at < time.time()):
        return EMPTY
    is_high = use.overage or use.used is None or use.used >= _HIGH_USE
    return inline(limit_use_text(use), WARNING if is_high else MUTED)


def _agent(view: View) -> str | None:
    if not view.ready:
        running = view.run.open_iterations
        current = running[-1] if len(running) == 1 else view.run.settings
        return f"{current.agent} {current.model}"
    if view.setup:
        return f"{view.setup.agent.name} {view.setup.options.model}"
    return None
