"""Deletes old runs, and lets `git gc` have their snapshots."""

import shutil

from ralph_tui.git.repo import Repo
from ralph_tui.git.snapshot import release_runs
from ralph_tui.journal.journal import runs
from ralph_tui.journal.store import Store, locked
from ralph_tui.text import plural


def prune(repo: Repo, keep: int) -> str:
    """The latest run always stays, because iteration numbers count on from it."""
    store = Store(repo.state_dir)
    if not store.folders():
        return "Nothing to prune: no run is recorded."
    with locked(store):
        recorded = [run.folder for run in runs(store)]
        kept = recorded[: max(keep, 1)]
        # A folder in which no run started is not counted, and goes with the runs before it.
        old = [folder for folder in store.folders() if kept and folder.id < kept[-1].id]
        if len(kept) == len(recorded):
            return f"Nothing to prune: {plural(len(recorded), 'run')} recorded."
        release_runs(repo, [folder.id for folder in old])
        for folder in old:
            shutil.rmtree(folder.path)
    return f"Pruned {plural(len(recorded) - len(kept), 'run')} and kept {len(kept)}."
