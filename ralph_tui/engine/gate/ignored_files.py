"""Carries an ignored plan, prompt or notes file between branches and lanes, as git will not."""

import os
import shutil
from itertools import takewhile
from pathlib import Path

from ralph_tui.config.bookkeeping import notes_files
from ralph_tui.engine.worktree import Worktree
from ralph_tui.git.diff import read_files
from ralph_tui.git.status import is_ignored, is_tracked
from ralph_tui.git.text_merge import merge_edit
from ralph_tui.plans.read import read_plan_files


def copy_into_lane(home: Worktree, lane_root: Path) -> None:
    setup = home.setup
    for path in (*setup.own_files, *notes_files(setup.directory, setup.plan)):
        name = setup.relative(path)
        copy = lane_root / name
        if not path.exists() or os.path.lexists(copy) or not is_ignored(home.repo, name):
            continue
        copy.parent.mkdir(parents=True, exist_ok=True)
        if path.is_dir():
            shutil.copytree(path, copy)
        else:
            shutil.copyfile(path, copy)


def carry_ticks(worktree: Worktree, old_tree: str, new_tree: str) -> None:
    """Applies to an ignored plan on disk the changes between two snapshots of it.

    They win any conflict: a merged task that stayed open would be built again.
    """
    for name in worktree.plan_location.paths if old_tree else ():
        if not (os.path.isabs(name) or is_tracked(worktree.repo, name)):
            _carry_changes(worktree, name, old_tree, new_tree)


def _carry_changes(worktree: Worktree, name: str, old_tree: str, new_tree: str) -> None:
    plan = worktree.repo.root / name
    old, new = read_files(worktree.repo, old_tree, name), read_files(worktree.repo, new_tree, name)
    with worktree.changing():
        on_disk = read_plan_files(plan) if plan.exists() else {}
        for file in sorted(new.keys() | old.keys()):
            if file not in new:
                (plan / file).unlink(missing_ok=True)
            elif old.get(file) != new[file]:
                merged = merge_edit(old.get(file, b""), on_disk.get(file, b""), new[file])
                (plan / file).parent.mkdir(parents=True, exist_ok=True)
                (plan / file).write_bytes(merged)


def carry_notes(lane: Worktree, home: Worktree) -> None:
    """Appends to the user's ignored notes what a lane added to its copy."""
    for path in notes_files(lane.setup.directory, lane.setup.plan):
        name = lane.setup.relative(path)
        if not is_ignored(home.repo, name):
            continue
        lines = path.read_bytes().splitlines(keepends=True)
        with home.changing(), (home.setup.root / name).open("a+b") as file:
            file.seek(0)
            pairs = zip(file.readlines(), lines, strict=False)
            shared = list(takewhile(lambda pair: pair[0] == pair[1], pairs))
            file.writelines(lines[len(shared) :])
