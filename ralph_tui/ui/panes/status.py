"""The top line: state, iteration, progress, spend and agent."""

import time

from textual.content import Content

from ralph_tui.journal.state import Run
from ralph_tui.text import compact, duration, plural, spend
from ralph_tui.ui import gate, lanes
from ralph_tui.ui.checks import check_badge
from ralph_tui.ui.lines import EMPTY, joined, spread, words
from ralph_tui.ui.marks import MARKS, MUTED, PRIMARY, SUCCESS, WARNING
from ralph_tui.ui.painted import Spans, spans_of
from ralph_tui.ui.panes.base import Pane
from ralph_tui.ui.view import View

_GAP = Content("   ")


class StatusLine(Pane):
    def inputs(self, view: View) -> object:
        setup = view.found and view.found.setup
        state = view.phase, view.replay, view.run
        return state, id(view.plan), setup, view.branch, _spend(view), _retry(view)

    def rows(self) -> list[Spans]:
        view, width = self.view, self.size.width
        glyph, colour = MARKS[view.phase]
        state = Content.styled(f"{glyph} {view.phase.upper()}", f"bold {colour}")
        position = joined(
            [state, _stage(view), _position(view, time.time()), _retry(view)], Content("  ")
        )
        if view.replay:
            position = joined([words(view.replay, f"bold {PRIMARY}"), _stage(view)], Content("  "))
        cost, agent = words(_spend(view), "bold"), words(_agent(view), MUTED, 40)
        where = joined([agent, words(view.branch, MUTED, 30)])
        tasks, estimate = _tasks(view), _estimate(view)
        run = Run() if view.ready else view.run
        checks, short_checks = (check_badge(run, short=short) for short in (False, True))
        full = joined([words(_spend(view, both=True), "bold"), _time_budget(run)])
        cost = joined([cost, _time_budget(run)])
        # From the fullest to the barest: state and cost are the last to go.
        for bar, progress, right in (
            (20, [tasks, estimate], [checks, full, where]),
            (10, [tasks, estimate], [checks, full, where]),
            (10, [tasks, estimate], [checks, cost, where]),
            (10, [tasks], [checks, cost, where]),
            (10, [tasks], [checks, cost, agent]),
            (10, [tasks], [short_checks, cost]),
            (0, [tasks], [short_checks, cost]),
            (0, [], [short_checks, cost]),
            (0, [], [cost]),
        ):
            middle = joined([_bar(view, bar), joined(progress)], Content(" "))
            left, end = joined([position, middle], _GAP), joined(right, _GAP)
            if left.cell_length + end.cell_length + 2 <= width:
                break
        return [spans_of(spread(left, end, width))]


def _stage(view: View) -> Content:
    if view.in_lanes and not view.run.end:
        count = f"{len(lanes.at_work(view.run))}/{plural(view.run.start.parallel, 'lane')}"
        held = len(gate.held(view.run))
        return joined([words(count, "bold"), words(f"{held} held" if held else "", WARNING)])
    task_progress = [] if view.ready else gate.in_hand(view.run)
    if len(task_progress) != 1:
        return EMPTY
    _, stage, colour = gate.standing(view.run, task_progress[0])
    return words(stage, f"bold {colour}")


def _position(view: View, now: float) -> Content:
    run = view.run
    if view.ready or view.phase == "starting":
        return EMPTY
    if run.end:
        parts = [plural(len(run.iterations), "iteration"), duration(run.seconds(now))]
    else:
        limit = f"{run.builds} of {run.max_iterations}" if run.max_iterations else "no limit"
        parts = [f"#{run.last_number}" if run.iterations and not view.in_lanes else "", limit]
        if run.wait:
            parts.append(f"next in {duration(run.wait.until - now)}")
        elif view.in_lanes:
            parts.append(duration(run.seconds(now)))
        elif running := run.open_iterations:
            parts.append(duration(run.seconds(now, running[-1])))
    return joined(map(Content, parts))


def _bar(view: View, cells: int) -> Content:
    plan = view.plan
    if not plan or not plan.tasks:
        return EMPTY
    filled = cells * view.done_tasks // len(plan.tasks)
    return Content.assemble(("━" * filled, SUCCESS), ("─" * (cells - filled), "$foreground 30%"))


def _tasks(view: View) -> Content:
    plan = view.plan
    return (
        Content(f"{view.done_tasks:,}/{len(plan.tasks):,} tasks") if plan and plan.tasks else EMPTY
    )


def _estimate(view: View) -> Content:
    estimate = view.run.estimate(view.open_tasks) if view.live and not view.replay else None
    if estimate is None:
        return EMPTY
    seconds, cost = estimate
    seconds = max(1, seconds / max(1, min(view.run.start.parallel, view.open_tasks)))
    rough = f"{round(seconds / 60)}m" if 90 <= seconds < 3570 else duration(seconds)
    both = f"{rough}, {spend(cost, 0)}" if cost else rough
    return Content.styled(f"about {both} left", MUTED)


def _retry(view: View) -> Content:
    retrying = view.live and any(it.retry for it in view.activities)
    return Content.styled("↻ retrying", WARNING) if retrying else EMPTY


def _time_budget(run: Run) -> Content:
    if not run.start.max_time:
        return EMPTY
    return Content(f"{duration(run.seconds(time.time()))} of {duration(run.start.max_time)}")


def _spend(view: View, *, both: bool = False) -> str:
    if view.ready:
        return ""
    run = view.run
    unbilled = {it.number for it in run.open_iterations}
    usages = [it.usage for it in view.activities if it.number in unbilled]
    cost = (run.cost_usd or 0) + sum(usage.cost_usd or 0 for usage in usages)
    tokens = run.tokens + sum(usage.tokens for usage in usages)
    dollars, counted = spend(cost, 0), spend(None, tokens) if both or not cost else ""
    if run.start.max_cost:
        cap = spend(run.start.max_cost, 0)
        dollars = f"{dollars} of {cap}" if dollars else f"up to {cap}"
    if run.start.max_tokens:
        counted = f"{compact(tokens)} of {compact(run.start.max_tokens)} tokens"
    return " · ".join(filter(None, (dollars, counted)))


def _agent(view: View) -> str:
    if not view.ready:
        return f"{view.run.start.agent} {view.run.start.model}"
    return f"{view.found.setup.agent.name} {view.found.setup.options.model}" if view.found else ""
