"""Picks the work out of what an iteration changed, nested repositories included."""

from collections.abc import Mapping, Sequence

from ralph_tui.config.bookkeeping import is_declared_work
from ralph_tui.engine.worktree import Worktree
from ralph_tui.git.model import FileChange
from ralph_tui.git.nested import nested_changes, nested_files
from ralph_tui.rules.work import Request, is_unrequested_note


def files_in_nested_repos(worktree: Worktree) -> dict[str, str]:
    folders = (path for path in worktree.user_files.paths if path.endswith("/"))
    return nested_files(worktree.repo, folders)


def changes_in_nested_repos(
    worktree: Worktree, before: Mapping[str, str], known: Sequence[FileChange]
) -> list[FileChange]:
    """What changed since `files_in_nested_repos` gave `before`, unless `known` already shows it."""
    changes = nested_changes(before, files_in_nested_repos(worktree))
    shown = tuple(f"{change.path}/" for change in known)
    return [change for change in changes if not f"{change.path}/".startswith(shown)]


def work_among(
    worktree: Worktree, changes: Sequence[FileChange], request: Request
) -> list[FileChange]:
    """The changes that are neither bookkeeping nor notes that nobody asked for."""
    patterns = worktree.setup.options.bookkeeping
    return [
        change
        for change in changes
        if worktree.is_work(change.path)
        if is_declared_work(change.path, patterns) or not is_unrequested_note(change, request)
    ]
