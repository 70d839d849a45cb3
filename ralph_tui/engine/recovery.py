"""Closes a run whose engine died. Whoever takes the engine's lock does this first."""

import shutil
from contextlib import closing

from ralph_tui.git.repo import Repo
from ralph_tui.journal.fold import crash_events
from ralph_tui.journal.journal import Journal, latest_run, read_run
from ralph_tui.journal.store import RunFolder, Store


def recover(repo: Repo) -> RunFolder:
    """Close a run that crashed. Returns the latest run's folder; before any run, number 0."""
    repo.await_leftover_git()
    store = Store(repo.state_dir)
    for leftover in store.path.glob("scratch-*"):  # of an undo that was killed
        shutil.rmtree(leftover, ignore_errors=True)
    if not (latest := latest_run(store)):
        return store.folder(0)
    if closing_events := crash_events(read_run(latest.folder)):
        with closing(Journal(latest.folder)) as journal:
            journal.record(*closing_events)
    return latest.folder
