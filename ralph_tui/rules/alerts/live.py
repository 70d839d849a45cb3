"""Alerts that are judged while the agent runs. At `stuck` its iteration is ended, not the run."""

from collections.abc import Sequence

from ralph_tui.agents.entries import Tool
from ralph_tui.config.thresholds import Threshold
from ralph_tui.rules.alerts.facts import Finding, level_at
from ralph_tui.text import duration, one_line

_PATIENCE_WITH_A_CALL_OPEN = 3


def repeating(times: int, cycle: Sequence[Tool], limits: Threshold) -> Finding | None:
    """The agent makes the same calls again and again, with the same results."""
    level = level_at(times, limits)
    if not (cycle and level):
        return None
    calls = ", ".join(map(call_name, cycle[:3]))
    if len(cycle) > 3:
        calls += " and more"
    return Finding(
        level,
        evidence=f"The agent repeated {calls} {times} times with the same result.",
        next_move="Abort it (x), or leave a note (n) that names another way.",
        nudge=f"The last iteration kept repeating {calls} with the same result. Try another way.",
    )


def silent(seconds: float, open_calls: Sequence[Tool], limits: Threshold) -> Finding | None:
    """The agent has printed nothing and used no CPU. A tool call is given longer."""
    where = ""
    if open_calls:
        limits = Threshold(limits.warning, limits.stuck * _PATIENCE_WITH_A_CALL_OPEN)
        where = f", in {call_name(open_calls[-1])}"
    level = level_at(seconds, limits)
    if not level:
        return None
    nudge = ""
    if open_calls and level == "stuck":
        nudge = f"The last iteration hung{where}. Run nothing that waits for input or never exits."
    return Finding(
        level,
        evidence=f"No output and no CPU for {duration(seconds)}{where}.",
        next_move="Abort it (x) if it hangs, or set --timeout.",
        nudge=nudge,
    )


def call_name(call: Tool) -> str:
    if not call.summary:
        return call.name
    return f"{call.name} `{one_line(call.summary, 80)}`"
