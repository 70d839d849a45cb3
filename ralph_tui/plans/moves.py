"""Recognises a plan that has been renamed or archived."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from ralph_tui.plans.compare import compare, follow_keys, shared_tasks
from ralph_tui.plans.formats import kind_of_suffix
from ralph_tui.plans.issues import DONE_FOLDER, is_issue
from ralph_tui.plans.model import Plan, PlanError
from ralph_tui.plans.read import read_plan

_MOST_READ = 50


def possible_paths(plan: Plan, new_files: Iterable[Path]) -> list[Path]:
    """Where among these files the plan could be, those with its name first."""
    if plan.kind == "issues":
        folders = {_issue_folder(file) for file in new_files if is_issue(file.name)}
        paths = {folder for folder in folders if not folder.is_relative_to(plan.path)}
    else:
        paths = {file for file in new_files if _may_be_renamed(plan.path, file)}
    ranked = sorted(paths, key=lambda path: (plan.path.stem not in path.name, path))
    return [path for path in ranked if not path.is_symlink()][:_MOST_READ]


def copies_of(plan: Plan, paths: Iterable[Path]) -> list[Plan]:
    """The plans at these paths that have most of this plan's tasks, the closest first."""
    shared = [(len(shared_tasks(plan, found)), found) for found in _readable(paths)]
    shared.sort(key=lambda pair: -pair[0])
    return [found for count, found in shared if count * 2 > len(plan.tasks)]


def is_outdated(copy: Plan, plan: Plan) -> bool:
    """True for a copy that lacks one of the plan's ticks, such as an old backup."""
    return bool(compare(plan, follow_keys(plan, copy)).reopened)


def _issue_folder(issue: Path) -> Path:
    if issue.parent.name.casefold() == DONE_FOLDER:
        return issue.parent.parent
    return issue.parent


def _may_be_renamed(old: Path, new: Path) -> bool:
    """To any file of a plan's type, or to a name such as PRD.md.done."""
    return new.suffix == old.suffix or new.name.startswith(old.name) or bool(kind_of_suffix(new))


def _readable(paths: Iterable[Path]) -> Iterator[Plan]:
    for path in paths:
        with suppress(PlanError):
            yield read_plan(path)
