"""Deletes old runs, and lets `git gc` have their snapshots."""

import shutil
from collections.abc import Collection, Iterator
from contextlib import closing

from msgspec.structs import replace

from ralph_tui.git.diff import list_tree
from ralph_tui.git.dropped import dropped_commits, stashes
from ralph_tui.git.repo import Repo
from ralph_tui.git.snapshot import TempSnapshot, exists, release_runs
from ralph_tui.journal.events import Loss
from ralph_tui.journal.journal import runs
from ralph_tui.journal.past_runs import undone_numbers
from ralph_tui.journal.state import Iteration, Run
from ralph_tui.journal.store import Store, locked
from ralph_tui.rules.alerts.destroyed import describe, still_lost
from ralph_tui.text import plural


def prune(repo: Repo, keep: int, *, force: bool = False) -> str:
    """The latest run always stays, because iteration numbers count on from it.

    So does one with the only copy of work that an agent destroyed, unless `force` is set.
    """
    store = Store(repo.state_dir)
    if not store.folders():
        return "Nothing to prune: no run is recorded."
    with locked(store):
        recorded = list(runs(store))
        kept = [follower.folder for follower in recorded[: max(keep, 1)]]
        # A folder in which no run started is not counted, and goes with the runs before it.
        old = [folder for folder in store.folders() if kept and folder.id < kept[-1].id]
        if len(kept) == len(recorded):
            return f"Nothing to prune: {plural(len(recorded), 'run')} recorded."
        undone, lines = undone_numbers(store), []
        for follower in reversed(recorded[len(kept) :]):
            if not (losses := list(_only_copies(repo, follower.run, undone))):
                continue
            holds = f"the only copy of your {'; '.join(losses)}"
            if force:
                lines.append(f"Run {follower.folder.id} held {holds}.")
            else:
                lines.append(f"Kept run {follower.folder.id}: it holds {holds}.")
                kept.append(follower.folder)
                old.remove(follower.folder)
        if lines and not force:
            lines.append(
                "`ralph-tui report RUN` says how to get it back; --force prunes it anyway."
            )
        release_runs(repo, [folder.id for folder in old])
        for folder in old:
            shutil.rmtree(folder.path)
    pruned = f"Pruned {plural(len(recorded) - len(kept), 'run')} and kept {len(kept)}."
    return "\n".join([pruned, *lines])


def _only_copies(repo: Repo, run: Run, undone: Collection[int]) -> Iterator[str]:
    """For each iteration, what it destroyed that has not been brought back since."""
    for iteration in run.iterations:
        losses = still_lost(replace(iteration, undone=iteration.number in undone))
        # What is in the stash, or nowhere, does not go with the run.
        ours = [loss for loss in losses if loss.kept_in in ("snapshot", "ref")]
        if not ours:
            continue
        restored = _files_as_before(repo, iteration)
        if missing := [loss for loss in ours if not _is_back(repo, loss, restored)]:
            yield f"{describe(missing)} (iteration {iteration.number})"


def _files_as_before(repo: Repo, iteration: Iteration) -> set[str]:
    if not (iteration.base and exists(repo, iteration.base.tree)):
        return set()
    before = list_tree(repo, iteration.base.tree)
    with closing(TempSnapshot(repo)) as snapshots:
        now = list_tree(snapshots.repo, snapshots.take().tree)
    return {path for path, entry in before.items() if now.get(path) == entry}


def _is_back(repo: Repo, loss: Loss, restored_files: Collection[str]) -> bool:
    if loss.kind == "commit":
        return not dropped_commits(repo, loss.sha, repo.head())
    if loss.kind == "stash":
        return loss.sha in stashes(repo)
    return loss.kind != "staged" and loss.name in restored_files
