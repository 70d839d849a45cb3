"""The tracker that a name stands for, and a recent reading of it."""

import time
from pathlib import Path

from ralph_tui.config.options import Options
from ralph_tui.config.setup import Setup
from ralph_tui.errors import RalphError
from ralph_tui.plans.model import Plan
from ralph_tui.plans.read import read_plan
from ralph_tui.plans.tracker_names import BEADS, COMMAND
from ralph_tui.trackers.base import Tracker

READ_INTERVAL_SECONDS = 60
_FAILURE_KEPT_SECONDS = 5  # The user may be logging in.

_readings: dict[tuple[object, ...], tuple[float, Plan | RalphError]] = {}


def tracker_for(name: str, directory: Path, options: Options) -> Tracker:
    """Each is imported only when it is used, to start other runs sooner."""
    if name == COMMAND:
        from ralph_tui.trackers.command import CommandTracker

        return CommandTracker(directory, options.plan_command, options.close_command)
    if name == BEADS:
        from ralph_tui.trackers.beads import Beads

        return Beads(directory, is_sandboxed=bool(options.sandbox))
    from ralph_tui.trackers.github import GitHubIssues

    return GitHubIssues(directory, name, trusts_all=options.trust_all_issues)


def recent_plan(name: str, directory: Path, options: Options) -> Plan:
    """For views outside a run, which look again whenever a file changes."""
    key = name, directory, options.plan_command, options.trust_all_issues
    good_until, reading = _readings.get(key, (0, None))
    if reading is None or time.monotonic() > good_until:
        try:
            reading, seconds = tracker_for(name, directory, options).read(), READ_INTERVAL_SECONDS
        except RalphError as error:
            reading, seconds = error, _FAILURE_KEPT_SECONDS
        _readings[key] = time.monotonic() + seconds, reading
    if isinstance(reading, RalphError):
        raise reading
    return reading


def forget_recent_plans() -> None:
    _readings.clear()


def plan_of(setup: Setup) -> Plan | None:
    """The plan with which a run would begin, from its file or its tracker."""
    if setup.tracker:
        return recent_plan(setup.tracker, setup.directory, setup.options)
    return read_plan(setup.plan) if setup.plan else None
