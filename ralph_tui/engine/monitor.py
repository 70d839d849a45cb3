"""Watches one running agent for going round in circles or falling silent."""

import math
from collections.abc import Sequence
from contextlib import suppress

from ralph_tui.agents.entries import Entry, Failure, Retry, Tool
from ralph_tui.config.thresholds import threshold
from ralph_tui.control.client import Activity
from ralph_tui.engine.context import Context
from ralph_tui.journal.events import Alert, AlertRaised
from ralph_tui.rules.alerts import live
from ralph_tui.rules.alerts.calls import Calls
from ralph_tui.rules.alerts.facts import Finding

_SAMPLES_BEFORE_AN_ALERT = 10
_BUSY_SHARE = 0.03  # of one core; an idle runtime's timers use less


class AgentMonitor:
    def __init__(self, context: Context, number: int) -> None:
        self.calls = Calls()
        self._context = context
        self._number = number
        self._repeating = threshold(context.setup.options.alerts, "repeating")
        self._silent = silent = threshold(context.setup.options.alerts, "silent")
        soonest = min(filter(None, (silent.warning, silent.stuck)), default=math.inf)
        self._sample_every = soonest / _SAMPLES_BEFORE_AN_ALERT
        self._alive_at = self._sampled_at = context.controls.clock()
        self._cpu: dict[int, float] | None = None
        self._activity: Activity | None = None
        self._warned: set[str] = set()
        self._failure: Failure | None = None

    def see(self, entries: Sequence[Entry], activity: Activity) -> Failure | None:
        """A Failure asks for the iteration to be ended."""
        if self._failure:
            return self._failure
        now = self._context.controls.clock()
        if entries or activity != self._activity:
            self._activity, self._cpu = activity, None
            self._alive_at = self._sampled_at = now
            for entry in entries:
                if type(entry) is Tool and entry.status != "running":
                    self._raise(
                        "repeating", live.repeating(*self.calls.add(entry), self._repeating)
                    )
        elif now - self._sampled_at >= self._sample_every:
            self._listen(now, activity)
        return self._failure

    def _listen(self, now: float, activity: Activity) -> None:
        earlier, self._cpu = self._cpu, _cpu_seconds(activity.pid)
        elapsed, self._sampled_at = now - self._sampled_at, now
        if earlier is None:
            return
        used = sum(max(0, total - earlier.get(pid, 0)) for pid, total in self._cpu.items())
        if used > elapsed * _BUSY_SHARE:
            self._alive_at = now
        quiet = now - self._alive_at - _announced_wait(activity.retry)
        self._raise("silent", live.silent(quiet, activity.open_calls, self._silent))

    def _raise(self, kind: str, finding: Finding | None) -> None:
        if not finding or self._failure:
            return
        evidence, next_move = finding.evidence, finding.next_move
        if finding.level == "stuck":
            self._failure = Failure("other", evidence)
            next_move = "The iteration was ended. Leave a note (n) that names another way."
        elif kind in self._warned:
            return
        self._warned.add(kind)
        alert = Alert(kind, "warning", evidence, next_move, finding.nudge)
        self._context.journal.record(AlertRaised(number=self._number, alert=alert))


def _announced_wait(retry: Retry | None) -> float:
    return retry.delay if retry else 0


def _cpu_seconds(pid: int) -> dict[int, float]:
    """For the agent and all that it started. Orphans hang from its parent, the keeper."""
    import psutil

    used = {}
    with suppress(psutil.Error):
        agent = psutil.Process(pid)
        keeper = agent.parent()
        family = keeper if keeper and keeper.pid != 1 else agent
        for process in {agent, *family.children(recursive=True)}:
            with suppress(psutil.Error):
                used[process.pid] = sum(process.cpu_times()[:4])
    return used
