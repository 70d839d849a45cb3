"""Sets up a run of the planner."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from ralph_tui.config.load import read_config
from ralph_tui.config.options import Options, merge
from ralph_tui.config.paths import in_any_case, specs_folder
from ralph_tui.config.sandbox import check_sandbox
from ralph_tui.config.setup import Planning, Setup
from ralph_tui.errors import RalphError, UsageError
from ralph_tui.git.repo import Repo
from ralph_tui.plans.find import find_file
from ralph_tui.plans.formats import kind_of_suffix
from ralph_tui.plans.model import PlanKind
from ralph_tui.plans.read import read_plan
from ralph_tui.project.discover import find_sources, with_agent


def kind_for(path: Path) -> PlanKind:
    """The format that a plan's name asks for."""
    if path.is_dir() or not path.suffix:
        return "issues"
    return kind_of_suffix(path) or "markdown"


def planning_setup(
    repo: Repo, flags: Mapping[str, Any], goal: str, source: str, *, commits: bool = False
) -> Setup:
    root, options = repo.root, merge(read_config(repo.root), flags)
    if source and not os.access(source, os.R_OK):
        raise RalphError(f"Cannot read {source}.", "Give --from a file that describes the work.")
    specs = specs_folder(root)
    if not (goal.strip() or source or specs):
        raise UsageError(
            "There is nothing to plan from.",
            'Give a goal, as in `ralph-tui plan "a blog"`, write specs/*.md, or use --from.',
        )
    plan = _plan_path(root, options, source)
    # A broken plan is for the user to fix, not for the planner to replace.
    kind = read_plan(plan).kind if os.path.exists(plan) else kind_for(plan)
    check_sandbox(options, root)
    quiet = replace(
        options,
        check=(),
        review=None,
        parallel=0,
        service=(),
        max_iterations=0,
        notify="",
        desktop_notify=False,
    )
    return Setup(
        root=root,
        git_dirs=tuple(dict.fromkeys((repo.git_dir, repo.common_dir))),
        options=with_agent(quiet, root),
        plan=plan,
        plan_kind=kind,
        planning=Planning(
            goal.strip(), Path(source) if source else None if goal.strip() else specs, commits
        ),
    )


def _plan_path(root: Path, options: Options, source: str) -> Path:
    if options.plan:
        return in_any_case(root, options.plan)
    found = find_sources(root, options).plan
    if found and found.tasks and not (source and found.path.samefile(source)):
        return found.path
    # A PRD.md with no tasks is a description, and stays one.
    return root / ("IMPLEMENTATION_PLAN.md" if find_file(root, "PRD.md") else "PRD.md")
