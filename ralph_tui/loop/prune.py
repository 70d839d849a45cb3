"""Deletes old runs, and lets `git gc` have their snapshots."""

import shutil

from ralph_tui.record.journal import latest_run
from ralph_tui.record.lock import locked
from ralph_tui.record.store import Store
from ralph_tui.repo.git import Repo
from ralph_tui.repo.kept import release_runs
from ralph_tui.text import plural


def prune(repo: Repo, keep: int) -> str:
    """The latest run always stays, because iteration numbers count on from it."""
    store = Store(repo.state_dir)
    if not store.folders():
        return "Nothing to prune: no run is recorded."
    with locked(store):
        folders, latest = store.folders(), latest_run(store)
        old = [f for f in folders[: -max(keep, 1)] if not latest or f.id < latest.folder.id]
        release_runs(repo, [folder.id for folder in old])
        for folder in old:
            shutil.rmtree(folder.path)
    if not old:
        return f"Nothing to prune: {plural(len(folders), 'run')} recorded."
    return f"Pruned {plural(len(old), 'run')} and kept {len(folders) - len(old)}."
