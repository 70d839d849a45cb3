"""Watches one agent process, and says when it has to be stopped."""

import math
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec.structs import replace

from ralph_tui.agents.entries import Entry, Failure, Retry, Tool
from ralph_tui.agents.failures import classify
from ralph_tui.agents.spend import limit_warning_text
from ralph_tui.agents.stream import Stream
from ralph_tui.config.thresholds import threshold
from ralph_tui.control.client import Activity
from ralph_tui.engine.jobs import JobRunner
from ralph_tui.journal.events import Alert, AlertRaised, SessionNamed
from ralph_tui.rules import budget, waiting
from ralph_tui.rules.alerts import live
from ralph_tui.rules.alerts.facts import Finding
from ralph_tui.rules.alerts.live import Calls

if TYPE_CHECKING:
    from ralph_tui.process.lookup import CpuSample

_EXIT_SECONDS = 10  # An agent that is still there this long after its final result has hung.
_GRACE_SECONDS = 0.9  # An agent that has just reported its last figures is about to exit.
_SAMPLES_BEFORE_AN_ALERT = 10
_MOST_OVERFLOWS = 3  # with no tool call between them: OpenCode would compact and retry for ever


class AgentMonitor:
    """An agent may repeat itself, hang, overspend or sleep on a limit."""

    def __init__(self, jobs: JobRunner, number: int, stream: Stream, calls: Calls) -> None:
        self.calls = calls
        self.hung_after_result = False
        self._stream = stream
        self._jobs = jobs
        self._number = number
        alerts = jobs.worktree.setup.options.alerts
        self._repeating = threshold(alerts, "repeating")
        self._silent = threshold(alerts, "silent")
        soonest = min(filter(None, (self._silent.warning, self._silent.stuck)), default=math.inf)
        self._sample_every = soonest / _SAMPLES_BEFORE_AN_ALERT
        self._alive_at = self._sampled_at = jobs.controls.clock()
        self._cpu: CpuSample | None = None
        self._activity: Activity | None = None
        self._warned: set[str] = set()
        self._stuck: Failure | None = None
        self._over_budget_since: float | None = None
        self._retry: Retry | None = None  # the latest of those that hold the agent up
        self._first_retry_at = self._latest_retry_at = 0.0
        self._overflows = 0
        self._limits_told: set[tuple[str, bool]] = set()
        self._result_at: float | None = None
        self._session_told = ""
        self._settings_at_start = jobs.journal.run.settings

    def reason_to_stop(self, entries: Sequence[Entry], activity: Activity) -> Failure | None:
        now = self._jobs.controls.clock()
        self._tell_of_limit()
        self.tell_of_session()
        if self._stream.has_result and not self._stuck:
            self._result_at = self._result_at or now
            if now - self._result_at >= _EXIT_SECONDS:
                return self._stop_after_result()
        else:
            self._result_at = None
        if not self._stuck:
            self._watch(entries, activity, now)
        return self._stuck or self._over_budget(now) or self._asleep_on_limit(activity.retry, now)

    def tell_of_session(self) -> None:
        """At once, so that the conversation can be opened even after a crash."""
        if (session := self._stream.session_id) != self._session_told:
            self._session_told = session
            self._jobs.journal.record(SessionNamed(number=self._number, session=session))

    def _tell_of_limit(self) -> None:
        """Once for each limit, not for each further percent of it."""
        warning = self._stream.limit_warning
        if warning and (warning.limit, warning.overage) not in self._limits_told:
            self._limits_told.add((warning.limit, warning.overage))
            self._jobs.journal.notice(limit_warning_text(warning))

    def _stop_after_result(self) -> Failure:
        if not self.hung_after_result:
            self.hung_after_result = True
            self._stream.keep_result()
        return Failure("other", "It did not exit after its result.")

    def _watch(self, entries: Sequence[Entry], activity: Activity, now: float) -> None:
        if entries or activity != self._activity:
            self._activity, self._cpu = activity, None
            self._alive_at = self._sampled_at = now
            for entry in entries:
                if type(entry) is Tool and entry.status != "running":
                    finding = live.repeating(*self.calls.add(entry), self._repeating)
                    self._raise("repeating", finding)
                    self._overflows = 0
                elif type(entry) is Retry and entry.kind == "context":
                    self._count_overflow(entry)
        elif self._silence_is_explained(activity.retry):
            self._alive_at = self._sampled_at = now
        elif now - self._sampled_at >= self._sample_every:
            self._sample_cpu(activity.pid, now)
            announced_wait = activity.retry.delay if activity.retry else 0
            quiet = self._sampled_at - self._alive_at - announced_wait
            self._raise("silent", live.silent(quiet, activity.open_calls, self._silent))

    def _silence_is_explained(self, retry: Retry | None) -> bool:
        """An agent that has finished, or sleeps on a limit with no known end, is soon stopped."""
        is_asleep = retry is not None and waiting.is_held_up(retry) and not retry.delay
        return is_asleep or self._stream.has_result

    def _count_overflow(self, retry: Retry) -> None:
        self._overflows += 1
        if self._overflows >= _MOST_OVERFLOWS:
            self._stuck = self._stuck or classify(retry.reason, time.time())

    def _sample_cpu(self, pid: int, now: float) -> None:
        """An agent that prints nothing is alive as long as its processes compute."""
        from ralph_tui.process.lookup import CpuSample

        earlier, self._cpu = self._cpu, CpuSample(pid)
        elapsed, self._sampled_at = now - self._sampled_at, now
        if earlier and self._cpu.shows_work_since(earlier, elapsed):
            self._alive_at = now

    def _raise(self, kind: str, finding: Finding | None) -> None:
        """At the level `stuck` the iteration is ended. The run itself only gets a warning."""
        if not finding or self._stuck:
            return
        next_move = finding.next_move
        if finding.level == "stuck":
            self._stuck = Failure("other", finding.evidence)
            next_move = "The iteration was ended. Leave a note (n) that names another way."
        elif kind in self._warned:
            return
        self._warned.add(kind)
        alert = Alert(kind, "warning", finding.evidence, next_move, finding.nudge)
        self._jobs.journal.record(AlertRaised(number=self._number, alert=alert))

    def _over_budget(self, now: float) -> Failure | None:
        journal = self._jobs.journal
        live = {activity.number: activity.usage for activity in self._jobs.notifier.activities()}
        wall_time = journal.sync_clock()
        run = journal.run
        in_all_lanes = [each.usage_with(live.get(each.number)) for each in run.open_iterations]
        limit = budget.spent(run, wall_time, in_all_lanes)
        # A budget that was lowered just now applies from the next iteration on.
        as_it_began = replace(run, settings=self._settings_at_start)
        if not (limit and budget.spent(as_it_began, wall_time, in_all_lanes)):
            return None
        self._over_budget_since = self._over_budget_since or now
        if now - self._over_budget_since < _GRACE_SECONDS:
            return None
        return Failure("budget", limit.reason)

    def _asleep_on_limit(self, retry: Retry | None, now: float) -> Failure | None:
        if retry is None or not waiting.is_held_up(retry):
            self._retry = None
            return None
        if self._retry is None:
            self._first_retry_at = now
        if retry is not self._retry:
            self._retry, self._latest_retry_at = retry, now
        if not waiting.should_take_over(retry, self._first_retry_at, self._latest_retry_at, now):
            return None
        resets_at = time.time() + retry.delay if retry.delay else None
        return Failure(retry.kind, retry.reason, resets_at)
