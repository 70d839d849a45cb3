"""Follows a running agent's tool calls, and raises the alerts that end its iteration."""

import re
from collections import defaultdict, deque
from collections.abc import Sequence
from operator import attrgetter

from ralph_tui.agents.entries import Tool
from ralph_tui.config.thresholds import Threshold
from ralph_tui.rules.alerts.facts import Finding, level_at
from ralph_tui.rules.alerts.own_checks import OwnChecks
from ralph_tui.rules.excerpt import fingerprint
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


_LONGEST_CYCLE = 8
_MOST_REMEMBERED = 50
_request = attrgetter("summary", "name", "input", "diff", "status")
_POLLING_TOOL = re.compile(r"(?i)output|wait|sleep|poll|monitor|status|stdin|background")
_POLLING_COMMAND = re.compile(
    r"(?:^|[;&(]|\b(?:do|then))\s*(?:sleep|wait|watch|tail|ps|pgrep|jobs|lsof|pg_isready|nc -z"
    r"|gh (?:run|pr checks)|glab ci|kubectl (?:get|logs|rollout|wait)"
    r"|docker(?:[ -]compose)? (?:ps|logs|inspect))\b"
    r"|\b(?:curl|wget)\b.*\b(?:health|ready|status|ping)|\bcat \S+\.(?:log|output)\b|\.sleep\("
)


class Calls:
    """What one agent process's tool calls have shown so far."""

    def __init__(self) -> None:
        self.denied: list[Tool] = []
        self.open_question: Tool | None = None  # it got no answer, and no edit has followed
        self.own_checks = OwnChecks()
        self._cycles: dict[str, _CycleDetector] = defaultdict(
            _CycleDetector
        )  # a subagent has its own

    def add(self, call: Tool) -> tuple[int, list[Tool]]:
        """Notes a call that has ended. Returns a cycle's repeats in a row, and its calls."""
        if call.status == "denied" and len(self.denied) < _MOST_REMEMBERED:
            self.denied.append(call)
        if call.kind == "question":
            self.open_question = None if call.status == "ok" else call
        elif call.kind == "edit" and call.status == "ok":
            self.open_question = None
        if call.kind == "shell":
            self.own_checks.add(call)
        return self._cycles[call.parent].add(call)


class _CycleDetector:
    """Finds that the latest calls repeat, in a cycle of up to `_LONGEST_CYCLE` calls."""

    def __init__(self) -> None:
        self._recent: deque[Tool] = deque(maxlen=_LONGEST_CYCLE)
        self._matched: dict[int, int] = {}  # by distance: calls in a row that matched that far back

    def add(self, call: Tool) -> tuple[int, list[Tool]]:
        self._matched = {
            length: self._matched.get(length, 0) + 1
            for length, earlier in enumerate(reversed(self._recent), 1)
            if earlier.summary == call.summary and _same(earlier, call)
        }
        self._recent.append(call)
        if not self._matched:
            return 1, []
        length = max(self._matched, key=lambda length: self._matched[length] // length)
        cycle = list(self._recent)[-length:]
        if any(map(_is_polling, cycle)):
            return 1, []
        return self._matched[length] // length + 1, cycle


def _same(first: Tool, second: Tool) -> bool:
    """Whether two calls asked for the same thing and got the same answer."""
    if _request(first) != _request(second):
        return False
    if first.kind == "edit" and first.status == "ok" and not first.diff:
        return False  # This agent does not report what it changed.
    return first.output == second.output or fingerprint(first.output) == fingerprint(second.output)


def _is_polling(call: Tool) -> bool:
    """Whether a call waits for something, in which case repeating it is no fault."""
    if call.kind == "shell":
        return bool(_POLLING_COMMAND.search(call.summary))
    if call.kind == "read":
        return call.summary.endswith((".log", ".output"))
    return call.kind == "other" and bool(_POLLING_TOOL.search(call.name))
