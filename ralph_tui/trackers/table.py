"""The tracker that a name stands for, and a recent reading of it."""

import time
from pathlib import Path

from ralph_tui.config.options import Options
from ralph_tui.config.setup import Setup
from ralph_tui.plans.model import Plan
from ralph_tui.plans.read import read_plan
from ralph_tui.plans.tracker_names import BEADS, COMMAND
from ralph_tui.trackers.base import Tracker

READ_INTERVAL_SECONDS = 60

_readings: dict[tuple[object, ...], tuple[float, Plan]] = {}


def tracker_for(name: str, directory: Path, options: Options) -> Tracker:
    """Each is imported only when it is used, to start other runs sooner."""
    if name == COMMAND:
        from ralph_tui.trackers.command import CommandTracker

        return CommandTracker(directory, options.plan_command, options.close_command)
    if name == BEADS:
        from ralph_tui.trackers.beads import Beads

        return Beads(directory)
    from ralph_tui.trackers.github import GitHubIssues

    return GitHubIssues(directory, name, trusts_all=options.trust_all_issues)


def recent_plan(name: str, directory: Path, options: Options) -> Plan:
    """For views outside a run, which look again whenever a file changes."""
    key = name, directory, options.plan_command, options.trust_all_issues
    read_at, plan = _readings.get(key, (0, None))
    if plan is None or time.monotonic() > read_at + READ_INTERVAL_SECONDS:
        plan = tracker_for(name, directory, options).read()
        _readings[key] = time.monotonic(), plan
    return plan


def forget_recent_plans() -> None:
    _readings.clear()


def plan_of(setup: Setup) -> Plan | None:
    """The plan with which a run would begin, from its file or its tracker."""
    if setup.tracker:
        return recent_plan(setup.tracker, setup.directory, setup.options)
    return read_plan(setup.plan) if setup.plan else None
