"""Sets up a run of the planner."""

import os
from pathlib import Path

from msgspec.structs import replace

from ralph_tui.config.sandbox import check_sandbox, check_sandbox_image
from ralph_tui.config.setup import Planning, Setup, in_any_case, specs_folder
from ralph_tui.errors import RalphError, UsageError
from ralph_tui.plans.find import find_file
from ralph_tui.plans.formats import kind_of_suffix
from ralph_tui.plans.model import PlanKind
from ralph_tui.plans.read import read_plan
from ralph_tui.project.discover import with_agent
from ralph_tui.project.survey import ProjectSurvey, git_dirs


def kind_for(path: Path) -> PlanKind:
    """The format that a plan's name asks for."""
    if path.is_dir() or not path.suffix:
        return "issues"
    return kind_of_suffix(path) or "markdown"


def planning_setup(
    project: ProjectSurvey, goal: str, source: Path | None = None, *, commits: bool = False
) -> Setup:
    """The planner works from the `source` file, or else the goal, or else the specs."""
    repo, root, options = project.require_repo(), project.root, project.options
    directory = project.directory
    goal = goal.strip()
    if source and not os.access(source, os.R_OK):
        raise RalphError(f"Cannot read {source}.", "Give --from a file that describes the work.")
    if not (goal or source):
        source = specs_folder(directory)
    if not (goal or source):
        raise UsageError(
            "There is nothing to plan from.",
            'Give a goal, as in `ralph-tui plan "a blog"`, write specs/*.md, or use --from.',
        )
    plan = _plan_path(project, source)
    # Reading a broken plan raises: it is for the user to fix, not for the planner to replace.
    kind = read_plan(plan).kind if os.path.exists(plan) else kind_for(plan)
    check_sandbox_image(options)
    check_sandbox(options, root)
    planner_options = replace(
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
        git_dirs=git_dirs(repo),
        options=with_agent(planner_options, directory),
        plan=plan,
        plan_kind=kind,
        planning=Planning(goal, source, commits),
        folder=project.settings.folder,
    )


def _plan_path(project: ProjectSurvey, source: Path | None) -> Path:
    if project.sources.choice.tracker and (project.options.plan or project.options.plan_command):
        raise RalphError("The planner writes only to files.", "Name one with --plan.")
    if project.options.plan:
        return in_any_case(project.directory, project.options.plan)
    project.sources.require_readable()
    plan = project.sources.plan
    if plan and plan.tasks and not (source and plan.path.samefile(source)):
        return plan.path
    if find_file(project.directory, "PRD.md"):  # It describes the work, and stays as it is.
        return project.directory / "IMPLEMENTATION_PLAN.md"
    return project.directory / "PRD.md"
