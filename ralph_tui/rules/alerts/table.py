"""Every alert that is judged when an iteration ends."""

from collections.abc import Mapping

from msgspec.structs import asdict

from ralph_tui.record.events import Alert, IterationEnded
from ralph_tui.record.state import Run
from ralph_tui.rules.alerts import claims, stalls
from ralph_tui.rules.alerts.facts import Facts, Rule
from ralph_tui.setup.thresholds import Threshold, threshold

RULES: dict[str, Rule] = {
    "agent-error": stalls.agent_error,
    "no-progress": stalls.no_progress,
    "false-completion": claims.false_completion,
}


def alerts_for(facts: Facts, configured: Mapping[str, Threshold]) -> list[Alert]:
    findings = ((kind, rule(facts, threshold(configured, kind))) for kind, rule in RULES.items())
    return [Alert(kind, **asdict(finding)) for kind, finding in findings if finding]


def lane_history(run: Run, lane: int) -> list[IterationEnded]:
    counted = run.iterations[run.count_from :]
    return [
        it.end for it in counted if it.end and it.start.lane == lane and it.start.role == "build"
    ]


def nudges(run: Run, lane: int) -> list[str]:
    """What the lane's last iteration gave reason to tell the next."""
    builds = (it for it in reversed(run.iterations) if it.end and it.start.role == "build")
    last = next((it for it in builds if it.start.lane == lane), None)
    return [alert.nudge for alert in last.alerts] if last else []
