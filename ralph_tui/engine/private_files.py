"""Keeps the user's ignored and untracked files apart from an iteration's work."""

import os
from collections.abc import Sequence

from ralph_tui.engine.losses.inventory import Inventory
from ralph_tui.engine.worktree import Worktree
from ralph_tui.git.diff import find_renames, list_tree
from ralph_tui.git.model import FileChange
from ralph_tui.git.repo import Repo, os_name
from ralph_tui.journal.private_files import PrivateFiles
from ralph_tui.journal.state import Run
from ralph_tui.journal.user_files import UserFiles

_FEWEST_TELLING_BYTES = 8  # Two files may well both hold "{}".


def agents_changes(worktree: Worktree, changes: Sequence[FileChange]) -> list[FileChange]:
    """Without the files that only came into view or left it, as git began or ceased to ignore."""
    rules_changed = any(os.path.basename(change.path) == ".gitignore" for change in changes)

    def is_agents(change: FileChange) -> bool:
        if change.status == "A":
            return change.path not in worktree.user_files
        if change.status == "D" and (rules_changed or change.path in worktree.user_files):
            return not os.path.isfile(worktree.repo.root / os_name(change.path))
        return True

    return list(filter(is_agents, changes))


def exposed_paths(
    repo: Repo,
    user_files: UserFiles,
    run: Run,
    inventory: Inventory,
    trees: tuple[str, str],
    changes: Sequence[FileChange],
) -> tuple[str, ...]:
    """The new paths that have a user's file's content: it was un-ignored, moved or copied."""
    added = [change for change in changes if change.status == "A"]
    if not (added and user_files.paths):
        return ()
    private = PrivateFiles.of(run, user_files)
    blobs = {edit.new for path, edit in inventory.edits.items() if path in private}
    outside = inventory.outside_snapshots.values()
    blobs |= {file.blob for file in outside if file.stamp[1] >= _FEWEST_TELLING_BYTES}
    if any(change.blob in blobs for change in added):  # A committed template is no secret.
        blobs -= {entry.sha for entry in list_tree(repo, run.start.head).values()}
    exposed = {change.path for change in added if change.path in user_files}
    exposed |= {change.path for change in added if change.added and change.blob in blobs}
    if any(change.status == "D" and change.path in private for change in changes):
        renames = find_renames(repo, *trees).files
        exposed |= {new.path for old, new in renames.items() if old in private}
    return tuple(sorted(exposed))
