"""The line pinned under the output: what the agent is doing now, and how full its context is."""

from textual.content import Content

from ralph_tui.agents.call_text import summary_to_fit
from ralph_tui.agents.entries import Tool
from ralph_tui.agents.table import AGENTS
from ralph_tui.control.client import Activity
from ralph_tui.text import compact, one_line, plural
from ralph_tui.ui.labels import iterations_of
from ralph_tui.ui.rows import EMPTY, GAP, clip, concat, inline, joined, muted, spaced, spread
from ralph_tui.ui.state import View
from ralph_tui.ui.theme import ACCENT, BANNER, MUTED, WARNING
from ralph_tui.ui.viewer.entry_rows import running_marks

_NEARLY_FULL = 0.8
_LEAST_CALL_CELLS = 16


def now_line(view: View, width: int, now: float) -> Content:
    activity = _followed_activity(view)
    if activity is None:
        return spread(muted(" Between steps"), EMPTY, width).stylize_before(BANNER)
    context = _context(activity)
    room = width - context.cell_length - 3
    call = _open_call(view, activity)
    facts = [_subagents(activity, call), _todo(activity)]
    # An open call gets an equal share, and also what the others leave.
    count = sum(map(bool, facts))
    share = room // (count + 1) if call else (room - _waiting(activity).cell_length) // (count or 1)
    others = joined((clip(fact, share - 2) for fact in facts if fact), GAP)
    call_room = max(_LEAST_CALL_CELLS, room - others.cell_length - 2)
    doing = _call_text(call, view.run.start.root, call_room, now) if call else _waiting(activity)
    left = concat(" ", joined([doing, others], GAP))
    return concat(spread(left, context, width - 1), " ").stylize_before(BANNER)


def _followed_activity(view: View) -> Activity | None:
    activities = view.activities
    if view.followed:
        numbers = [each.number for each in iterations_of(view.run, view.followed.task.key)]
        activities = tuple(each for each in activities if each.number in (numbers or [0]))
    return activities[-1] if activities else None


def _open_call(view: View, activity: Activity) -> Tool | None:
    """The latest. For an agent that does not report it, the command that it is running."""
    if calls := [call for call in activity.open_calls if call.kind != "agent"]:
        return calls[-1]
    iteration = view.run.iteration(activity.number)
    agent = AGENTS.get(iteration.agent) if iteration else None
    if agent and not agent.reports_open_calls and view.process_usage:
        for command in view.process_usage.commands:
            if command.agent_pid == activity.pid:
                return Tool("", "Bash", command.text, "running", "shell", started=command.started)
    return None


def _call_text(call: Tool, root: str, width: int, now: float) -> Content:
    spinner, age = running_marks(call.started, now)
    start = concat(spinner, (one_line(call.name, width // 2), "bold"))
    room = width - start.cell_length - age.cell_length - 2
    return spaced(start, clip(inline(summary_to_fit(call, root, room)), room), age)


def _waiting(activity: Activity) -> Content:
    return inline("↻ retrying", WARNING) if activity.retry else muted("… thinking")


def _subagents(activity: Activity, call: Tool | None) -> Content:
    running = [each for each in activity.open_calls if each.kind == "agent"]
    if not running:
        return EMPTY
    name = next((each for each in running if call and each.id == call.parent), running[0]).summary
    if len(running) > 1:
        name = f"{plural(len(running), 'subagent')}: {name}"
    return concat(("▸ ", ACCENT), inline(name))


def _todo(activity: Activity) -> Content:
    return concat(("≡ ", ACCENT), inline(activity.todo)) if activity.todo else EMPTY


def _context(activity: Activity) -> Content:
    used, window = activity.usage.context, activity.context_window
    if not used:
        return EMPTY
    if used > window:  # The window is not known, or this account has a larger one.
        return muted(f"ctx {compact(used)}")
    return inline(f"ctx {used / window:.0%}", WARNING if used >= window * _NEARLY_FULL else MUTED)
