"""What a folder has already, before `init` adds to it."""

import os
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from ralph_tui.agents.table import installed_agents
from ralph_tui.config.load import read_config
from ralph_tui.config.options import merge
from ralph_tui.config.paths import from_root, is_runnable, relative_to_root, specs_folder
from ralph_tui.errors import RalphError, UsageError
from ralph_tui.git.identity import identity
from ralph_tui.git.init import repo_around
from ralph_tui.git.repo import Repo
from ralph_tui.plans.model import Plan
from ralph_tui.project.discover import find_sources
from ralph_tui.project.starters import is_starter
from ralph_tui.project.test_commands import suggest_checks

_PLAN_NAMES = ("PRD.md", "IMPLEMENTATION_PLAN.md", "fix_plan.md")


class Site(Struct, frozen=True, kw_only=True):
    root: Path
    repo: Repo | None
    identity: str
    config: dict[str, Any]
    flags: dict[str, Any]  # with paths from the root, as the config has them
    agents: tuple[str, ...]  # the installed ones
    suggested_checks: tuple[str, ...]
    prompt: str  # where it comes from; empty when there is none
    plan: Plan | None
    plan_name: str  # where the plan is, or will be
    has_specs: bool

    @property
    def has_tasks(self) -> bool:
        return bool(self.plan and self.plan.tasks)


def survey(directory: Path, flags: Mapping[str, Any]) -> Site:
    repo = repo_around(directory)
    root = repo.root if repo else directory.resolve()
    if repo is None and root in (Path(os.path.expanduser("~")).resolve(), Path(root.anchor)):
        raise RalphError(
            f"{root} is not in a git repository, and is no place to start one.",
            "Make a folder for the project, and run `ralph-tui` there.",
        )
    paths = {key: _relative(root, flags[key]) for key in ("plan", "prompt_file") if flags.get(key)}
    config, flags = read_config(root), {**flags, **paths}
    options = merge(config, flags)
    named = _relative(root, options.plan) if options.plan else ""
    is_new = bool(named) and occupant(root, named) is None
    if is_new and (os.path.isabs(named) or ".git" in named.casefold().split("/")):
        raise UsageError(f"The plan {named} would be outside the work tree.", "Name one inside it.")
    sources = find_sources(root, replace(options, plan="") if is_new else options)
    plan = None if is_new else sources.plan
    if plan and not (named or plan.tasks or is_starter(plan)):
        plan = None  # It is the user's prose, and the tasks get a file of their own.
    free = (name for name in _PLAN_NAMES if occupant(root, name) is None)
    prompt_file = _relative(root, str(sources.prompt_file)) if sources.prompt_file else ""
    return Site(
        root=root,
        repo=repo,
        identity=identity(root),
        config=config,
        flags=flags,
        agents=tuple(installed_agents()),
        suggested_checks=_suggested_checks(root),
        prompt="given with --prompt" if options.prompt.strip() else prompt_file,
        plan=plan,
        plan_name=_relative(root, str(plan.path)) if plan else named or next(free, _PLAN_NAMES[0]),
        has_specs=specs_folder(root) is not None,
    )


def occupant(root: Path, name: str) -> Path | None:
    """Whatever has this name, in any letter case. A link that leads nowhere counts."""
    path = root
    for part in Path(name).parts:
        if not os.path.lexists(path / part):
            entries = sorted(os.listdir(path)) if path.is_dir() else []
            part = next((it for it in entries if it.casefold() == part.casefold()), "")
        if not part:
            return None
        path /= part
    return path


def can_run(root: Path, check: str) -> bool:
    return is_runnable(root, shlex.split(check)[0])


def _suggested_checks(root: Path) -> tuple[str, ...]:
    checks = suggest_checks(root)
    wraps_the_rest = checks and checks[0].startswith("make ") and can_run(root, checks[0])
    return tuple(checks[:1] if wraps_the_rest else checks)


def _relative(root: Path, name: str) -> str:
    given = from_root(root, name)
    path = Path(os.path.realpath(given.parent), given.name)
    return relative_to_root(root, path)
