"""`plan`: the agent, once, as a planner."""

import os
from argparse import Namespace
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ralph_tui.cli.running import exit_code, launch, refuse_if_live
from ralph_tui.git.repo import Repo
from ralph_tui.project.planning import planning_setup


def plan(arguments: Namespace) -> int:
    named = getattr(arguments, "from")
    source = os.path.normpath(arguments.directory / os.path.expanduser(named)) if named else ""
    return run_planner(
        arguments.directory,
        arguments.flags,
        " ".join(arguments.goal),
        source,
        headless=arguments.headless,
        as_json=arguments.json,
    )


def run_planner(
    directory: Path,
    flags: Mapping[str, Any],
    goal: str = "",
    source: str = "",
    *,
    headless: bool,
    as_json: bool = False,
    commits: bool = False,
) -> int:
    repo = Repo.open(directory)
    refuse_if_live(repo)
    setup = planning_setup(repo, flags, goal, source, commits=commits)
    flags = {**flags, "plan": str(setup.plan)}
    return exit_code(launch(repo, flags, setup, headless=headless, as_json=as_json))
