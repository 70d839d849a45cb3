"""Whether a sub-folder of a repo has a loop of its own, as a package of a monorepo may."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ralph_tui.config.load import read_config
from ralph_tui.config.options import NO_SCRIPT, PROMPT_KEYS, with_paths
from ralph_tui.config.setup import from_root
from ralph_tui.errors import RalphError
from ralph_tui.plans.find import candidates, find_plans
from ralph_tui.plans.tracker_names import is_tracker_name
from ralph_tui.project.prompt_choice import find_prompt_file
from ralph_tui.scripts.choose import find_own_loop

_SOURCE_KEYS = ("plan", "plan_command", "script", *PROMPT_KEYS)
# They name the root's own work, or commands that are written to run there.
_NOT_INHERITED = (*_SOURCE_KEYS, "sentinel", "check", "smoke", "service", "setup", "close_command")
_MANIFESTS = ("package.json", "pyproject.toml", "Cargo.toml", "go.mod", "pom.xml", "Gemfile")


def own_sources(root: Path, folder: Path) -> list[Path]:
    """The plans, prompt and loop script that a run would find if this folder were the root."""
    try:
        found = [plan.path for plan in find_plans(folder)]
    except RalphError:  # A broken plan is still its own, and is reported as such.
        found = list(candidates(folder))
    if prompt := find_prompt_file(folder, agent=""):
        found.append(prompt)
    if not found and (loop := find_own_loop(root, folder)) and loop.prompt:
        found.append(root / loop.script)
    return found


def has_own_loop(
    root: Path, folder: Path, flags: Mapping[str, Any], of_root: Iterable[Path]
) -> bool:
    """`of_root` gives the files that a run in the root would use. It is read only if needed."""
    named = [
        flags[key]
        for key in ("plan", "script")
        if flags.get(key) not in (None, "", NO_SCRIPT) and not is_tracker_name(flags[key])
    ]
    if not all(Path(os.path.realpath(path)).is_relative_to(folder) for path in named):
        return False
    if read_config(folder).keys() & _SOURCE_KEYS:
        return True
    own = own_sources(root, folder)
    if not own:
        return False
    if any(os.path.exists(folder / name) for name in _MANIFESTS):
        return True
    # Such as ralph/, plans/ and specs/001/, which hold the files of the root's loop.
    return set(own).isdisjoint([*candidates(root), *of_root])


def inherited_config(root: Path, config: Mapping[str, Any]) -> dict[str, Any]:
    """What of the root's config also holds in a sub-folder: the agent, budgets and confinement."""
    kept = {key: value for key, value in config.items() if key not in _NOT_INHERITED}
    return with_paths(kept, lambda path: str(from_root(root, path)))
