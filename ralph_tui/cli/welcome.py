"""What a bare `ralph-tui` does where there is nothing to run yet."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ralph_tui.config.load import read_config
from ralph_tui.config.options import merge
from ralph_tui.errors import RalphError
from ralph_tui.git.init import repo_around
from ralph_tui.journal.lock import is_locked
from ralph_tui.journal.store import Store
from ralph_tui.project.discover import find_sources
from ralph_tui.project.starters import is_starter


def needs_welcome(directory: Path, flags: Mapping[str, Any]) -> bool:
    repo = repo_around(directory)
    if repo is None:
        return True
    if is_locked(Store(repo.state_dir)):
        return False
    try:
        options = merge(read_config(repo.root), flags)
        sources = find_sources(repo.root, options)
    except RalphError:  # The dashboard says what is wrong.
        return False
    if options.prompt.strip() or (sources.plan and sources.plan.tasks):
        return False
    return sources.prompt_file is None or is_starter(sources.plan)


def welcome(directory: Path, flags: Mapping[str, Any]) -> int | dict[str, Any]:
    """An exit code, or the flags with which the dashboard is to open next."""
    from ralph_tui.cli.init import say
    from ralph_tui.project.init_plan import Offers
    from ralph_tui.project.scaffold import scaffold
    from ralph_tui.project.survey import survey
    from ralph_tui.ui.welcome.app import run_welcome

    answer = run_welcome(Offers(survey(directory, flags)))
    if not isinstance(answer, Offers):
        return dict(flags) if answer == "skip" else 0
    spends, chosen, commits = answer.spends, answer.saved, answer.commits_plan
    say(scaffold(answer))
    if not spends:
        return chosen
    from ralph_tui.cli.planning import run_planner

    return run_planner(answer.site.root, chosen, answer.goal, headless=False, commits=commits)
