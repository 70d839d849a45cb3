"""Every alert that is judged when an iteration ends."""

from collections.abc import Mapping

from msgspec.structs import asdict

from ralph_tui.config.thresholds import Threshold, threshold
from ralph_tui.journal.events import Alert, IterationEnded
from ralph_tui.journal.state import Run
from ralph_tui.rules.alerts import circling, claims, code_changes, stalls
from ralph_tui.rules.alerts.facts import Facts, Rule

# These say that the loop is getting nowhere, which is moot once it has arrived.
_STALLS: dict[str, Rule] = {
    "agent-error": stalls.agent_error,
    "same-failure": stalls.same_failure,
    "no-progress": stalls.no_progress,
    "circling": circling.circling,
    "task-overrun": stalls.task_overrun,
    "question": stalls.question,
}
_DOUBTS: dict[str, Rule] = {
    "plan-changed": claims.plan_changed,
    "false-completion": claims.false_completion,
    "empty-tick": claims.empty_tick,
    "placeholder": code_changes.placeholder,
    "tests-weakened": code_changes.tests_weakened,
    "uncommitted": claims.uncommitted,
    "denied": stalls.denied,
}


def alerts_for(facts: Facts, configured: Mapping[str, Threshold]) -> list[Alert]:
    """Stuck ones first."""
    rules = _DOUBTS if facts.finished else _STALLS | _DOUBTS
    alerts = [
        Alert(kind, **asdict(finding))
        for kind, rule in rules.items()
        if (limits := threshold(configured, kind)) != Threshold()
        and (finding := rule(facts, limits))
    ]
    return sorted(alerts, key=lambda alert: alert.level != "stuck")


def lane_history(run: Run, lane: int) -> list[IterationEnded]:
    """What was undone is as if it had never happened."""
    return [
        it.end
        for it in run.iterations[max(run.count_from, run.fresh_from.get(lane, 0)) :]
        if it.end and it.start.lane == lane and it.start.role == "build"
        if not it.undone and it.verdict != "aborted"
    ]


def nudges(run: Run, lane: int) -> list[str]:
    """What the lane's last iteration gave reason to tell the next, unless its task is behind us."""
    since = run.iterations[run.fresh_from.get(lane, 0) :]
    builds = (it for it in reversed(since) if it.end and it.start.role == "build")
    last = next((it for it in builds if it.start.lane == lane), None)
    if not last or last.undone or (run.skipped and run.count_from == len(run.iterations)):
        return []
    return [alert.nudge for alert in last.alerts]
