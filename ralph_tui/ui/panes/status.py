"""The top line: state, iteration, progress, spend and agent."""

import time

from textual.content import Content

from ralph_tui.text import duration, plural, spend
from ralph_tui.ui.lines import EMPTY, joined, spread, words
from ralph_tui.ui.marks import MARKS, MUTED, SUCCESS
from ralph_tui.ui.panes.base import Pane
from ralph_tui.ui.view import View

_GAP = Content("   ")


class StatusLine(Pane):
    def inputs(self, view: View) -> object:
        setup = view.found and view.found.setup
        return view.phase, view.run, id(view.plan), setup, view.branch, _spend(view)

    def render(self) -> Content:
        view, width = self.view, self.size.width
        glyph, colour = MARKS[view.phase]
        state = Content.styled(f"{glyph} {view.phase.upper()}", f"bold {colour}")
        position = joined([state, _position(view, time.time())], Content("  "))
        cost, agent = words(_spend(view), "bold"), words(_agent(view), MUTED, 40)
        where = joined([agent, words(view.branch, MUTED, 30)])
        tasks, estimate = _tasks(view), _estimate(view)
        # From the fullest to the barest: state and cost are the last to go.
        for bar, progress, right in (
            (20, [tasks, estimate], [cost, where]),
            (10, [tasks, estimate], [cost, where]),
            (10, [tasks], [cost, where]),
            (10, [tasks], [cost, agent]),
            (10, [tasks], [cost]),
            (0, [tasks], [cost]),
            (0, [], [cost]),
        ):
            middle = joined([_bar(view, bar), joined(progress)], Content(" "))
            left, end = joined([position, middle], _GAP), joined(right, _GAP)
            if left.cell_length + end.cell_length + 2 <= width:
                break
        return spread(left, end, width)


def _position(view: View, now: float) -> Content:
    run = view.run
    if view.ready or view.phase == "starting":
        return EMPTY
    if run.end:
        parts = [plural(len(run.iterations), "iteration"), duration(run.seconds(now))]
    else:
        limit = f"{run.builds} of {run.max_iterations}" if run.max_iterations else "no limit"
        parts = [f"#{run.last_number}" if run.iterations else "", limit]
        if run.wait:
            parts.append(f"next in {duration(run.wait.until - now)}")
        elif running := run.open_iterations:
            parts.append(duration(run.seconds(now, running[-1])))
    return joined(map(Content, parts))


def _bar(view: View, cells: int) -> Content:
    plan = view.plan
    if not plan or not plan.tasks:
        return EMPTY
    filled = cells * plan.done_count // len(plan.tasks)
    return Content.assemble(("━" * filled, SUCCESS), ("─" * (cells - filled), "$foreground 30%"))


def _tasks(view: View) -> Content:
    plan = view.plan
    return (
        Content(f"{plan.done_count:,}/{len(plan.tasks):,} tasks") if plan and plan.tasks else EMPTY
    )


def _estimate(view: View) -> Content:
    estimate = view.run.estimate(view.open_tasks) if view.live else None
    if estimate is None:
        return EMPTY
    seconds = estimate[0]
    rough = f"{round(seconds / 60)}m" if 90 <= seconds < 3570 else duration(seconds)
    return Content.styled(f"about {rough} left", MUTED)


def _spend(view: View) -> str:
    if view.ready:
        return ""
    run = view.run
    unbilled = {it.number for it in run.open_iterations}
    usages = [it.usage for it in view.activities if it.number in unbilled]
    cost = (run.cost_usd or 0) + sum(usage.cost_usd or 0 for usage in usages)
    return spend(cost, run.tokens + sum(usage.tokens for usage in usages))


def _agent(view: View) -> str:
    if not view.ready:
        return f"{view.run.start.agent} {view.run.start.model}"
    return f"{view.found.setup.agent.name} {view.found.setup.options.model}" if view.found else ""
