"""The table of the alerts that are judged when an iteration ends. `live.py` has the others."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import chain

from msgspec.structs import asdict

from ralph_tui.config.thresholds import Threshold, threshold
from ralph_tui.journal.events import Alert, IterationEnded, TaskRef
from ralph_tui.journal.state import Iteration, Run
from ralph_tui.rules.alerts import (
    agent_errors,
    circling,
    claims,
    empty_ticks,
    failing_checks,
    needs_you,
    placeholders,
    plan_changes,
    stalls,
    unanswered,
    weakened_tests,
)
from ralph_tui.rules.alerts.facts import Facts, Rule

# These say that the loop is getting nowhere, so they do not apply to a run that has finished.
_STALLS: dict[str, Rule] = {
    "agent-error": agent_errors.agent_error,
    "same-failure": failing_checks.same_failure,
    "no-progress": stalls.no_progress,
    "circling": circling.circling,
    "task-overrun": stalls.task_overrun,
    "question": unanswered.question,
}
# These put the work in doubt.
_DOUBTS: dict[str, Rule] = {
    "needs-you": needs_you.needs_you,
    "plan-changed": plan_changes.plan_changed,
    "false-completion": claims.false_completion,
    "empty-tick": empty_ticks.empty_tick,
    "placeholder": placeholders.placeholder,
    "tests-weakened": weakened_tests.tests_weakened,
    "uncommitted": claims.uncommitted,
    "ignored-committed": claims.ignored_committed,
    "denied": unanswered.denied,
}


def alerts_for(facts: Facts, configured: Mapping[str, Threshold]) -> list[Alert]:
    """The alerts of every rule that is turned on, those at the level "stuck" first."""
    rules = _DOUBTS if facts.finished else _STALLS | _DOUBTS
    alerts = []
    for kind, rule in rules.items():
        limits = threshold(configured, kind)
        if limits != Threshold() and (finding := rule(facts, limits)):
            alerts.append(Alert(kind, **asdict(finding)))
    return sorted(alerts, key=lambda alert: alert.level != "stuck")


def lane_history(run: Run, lane: int) -> list[IterationEnded]:
    """A lane's builds since its counts were reset, without those that were undone or aborted."""
    since = run.iterations[max(run.count_from, run.fresh_from.get(lane, 0)) :]
    return _counted_builds(iteration for iteration in since if iteration.start.lane == lane)


def earlier_tasks_history(run: Run, history: Iterable[IterationEnded]) -> list[IterationEnded]:
    """Under the gate and in lanes: the builds that a lane's `history` leaves out, task by task."""
    if not run.start.hands_out_tasks:
        return []
    own = {ended.number for ended in history}
    by_task: dict[TaskRef | None, list[Iteration]] = defaultdict(list)
    for iteration in run.iterations[run.count_from :]:
        if iteration.number not in own:
            by_task[iteration.start.task].append(iteration)
    return _counted_builds(chain.from_iterable(by_task.values()))


def _counted_builds(iterations: Iterable[Iteration]) -> list[IterationEnded]:
    return [
        iteration.end
        for iteration in iterations
        if iteration.end and iteration.start.role == "build"
        if not iteration.undone and iteration.verdict != "aborted"
    ]


def nudges(run: Run, lane: int) -> list[str]:
    """What the lane's last alerts tell its next iteration. Nothing after an undo or a skip."""
    since = run.iterations[run.fresh_from.get(lane, 0) :]
    builds = (
        iteration
        for iteration in reversed(since)
        if iteration.end and iteration.start.role == "build"
    )
    last = next((iteration for iteration in builds if iteration.start.lane == lane), None)
    if not last or last.undone or (run.skipped and run.count_from == len(run.iterations)):
        return []
    return [alert.nudge for alert in last.alerts]
