"""Sets up a run of the planner, and words its prompts."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from ralph_tui.errors import RalphError, UsageError
from ralph_tui.plans.find import find_file
from ralph_tui.plans.model import PlanKind
from ralph_tui.plans.read import FORMATS, read_plan
from ralph_tui.repo.git import Repo
from ralph_tui.setup.config import read_config
from ralph_tui.setup.discover import find_sources
from ralph_tui.setup.model import Planning, Setup
from ralph_tui.setup.options import Options, merge
from ralph_tui.setup.places import in_any_case, specs_folder
from ralph_tui.setup.sandboxing import check_sandbox
from ralph_tui.setup.vetting import with_agent

_SHAPES: dict[PlanKind, str] = {
    "markdown": """\
A Markdown checklist. Each task is one box; its acceptance criteria are plain bullets, not boxes:

- [ ] Short title of the task
  - Something that can be checked once it is done""",
    "json": """\
Strict JSON, like this:

{"userStories": [{"id": "US-001", "title": "Short title", "description": "What and why",
  "acceptanceCriteria": ["Something that can be checked"], "priority": 1, "dependsOn": [],
  "passes": false, "notes": ""}]}""",
    "yaml": """\
YAML, like this:

tasks:
  - id: T1
    title: Short title
    acceptance_criteria: [Something that can be checked]
    dependencies: []
    completed: false""",
    "issues": """\
A folder with one Markdown file a task, named like 001-short-title.md. Each has a `# Title`, what
to build, an `## Acceptance criteria` list, and `Blocked by #1` where it needs another.""",
}

_PROMPT = """\
You are the planner for a loop in which a coding agent does one task at a time, each with a fresh
context. Write the plan, and build nothing.

{job}

The plan is {plan}. {shape}

Rules:
- Look at the code that exists first, and plan only what is missing.
- Each task fits one short sitting, leaves the project working, and has acceptance criteria.
- Put the tasks in the order in which they should be done.
- Keep every task that is in the plan already, with its mark, and follow the format in use there.
- Tick nothing, change no other file, and ask no questions: decide.
- Commit the plan and nothing else. Never push.
"""


def kind_for(path: Path) -> PlanKind:
    """The format that a plan's name asks for."""
    if path.is_dir() or not path.suffix:
        return "issues"
    kinds = (kind for kind, (endings, _) in FORMATS.items() if path.suffix.lower() in endings)
    return next(kinds, "markdown")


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
    # A broken plan is for the user to mend, not for the planner to replace.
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


def planner_prompt(setup: Setup, job: str) -> str:
    shape = _SHAPES[setup.plan_kind or "markdown"]
    return _PROMPT.format(job=job, plan=setup.relative(setup.plan), shape=shape)


def planning_job(setup: Setup, planning: Planning) -> str:
    goal = f"The goal: {planning.goal}\n\n" if planning.goal else ""
    if planning.source:
        where = setup.relative(planning.source)
        if planning.source.is_dir():
            where = f"{where}/*.md and those in its folders"
        return f"{goal}Read {where}, and write the full backlog that it calls for."
    return f"{goal}Cut the first three to five small tickets toward that goal."


def splitting_job(task: str) -> str:
    return (
        f"Several iterations have failed to finish this task: {task}\n\n"
        "See how far it has got. Then replace it, where it stands in the plan, with two to five "
        "smaller tasks that together cover what is left of it. It is the one task you may remove."
    )


def _plan_path(root: Path, options: Options, source: str) -> Path:
    if options.plan:
        return in_any_case(root, options.plan)
    found = find_sources(root, options).plan
    if found and found.tasks and not (source and found.path.samefile(source)):
        return found.path
    # A PRD.md with no tasks is a description, and stays one.
    return root / ("IMPLEMENTATION_PLAN.md" if find_file(root, "PRD.md") else "PRD.md")
