"""Closes a run whose engine died, and records how its agent left the files.

Without that record, what the user does afterwards would be taken for the iteration's work. A
keeper whose engine has died runs this module, and still holds the lock that other writers wait for.
"""

import shutil
import sys
import time
from collections.abc import Iterable
from contextlib import closing, suppress
from pathlib import Path

from msgspec.structs import replace

from ralph_tui.agents.entries import Usage
from ralph_tui.engine.losses.finder import LossFinder
from ralph_tui.engine.losses.inventory import Inventory
from ralph_tui.engine.private_files import exposed_paths
from ralph_tui.errors import RalphError
from ralph_tui.git.diff import changed_files
from ralph_tui.git.log import new_commits
from ralph_tui.git.model import Snapshot
from ralph_tui.git.repo import GitError, Repo
from ralph_tui.git.snapshot import Snapshotter, keep_for_run
from ralph_tui.git.stale_locks import clear_stale_locks
from ralph_tui.git.text_merge import apply_edit_to_snapshot
from ralph_tui.journal.events import AlertRaised, IterationEnded, TaskRef
from ralph_tui.journal.fold import CRASHED, crash_events
from ralph_tui.journal.journal import Journal, latest_run, read_run
from ralph_tui.journal.past_runs import plan_at
from ralph_tui.journal.state import Iteration, Run
from ralph_tui.journal.store import RunFolder, Store
from ralph_tui.journal.user_files import UserFiles
from ralph_tui.plans.compare import follow_keys
from ralph_tui.plans.model import Plan
from ralph_tui.rules.alerts.destroyed import WORK_DESTROYED, work_destroyed
from ralph_tui.rules.work import tasks_closed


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


def main(directory: str, state_dir: str) -> None:
    from ralph_tui.engine.sandbox.guarded import settle_all

    with suppress(RalphError, OSError):
        settle_all(Repo.open(Path(directory)))
    for folder in Store(Path(state_dir)).folders()[-1:]:
        run = read_run(folder)
        for iteration in run.open_iterations:
            if iteration.start.directory == directory:
                repo, home = Repo.open(Path(directory)), Repo.open(Path(run.start.root))
                with closing(Journal(folder)) as journal:
                    ended = ended_as_found(run, iteration, repo, home, CRASHED)
                    journal.record(ended, *loss_alerts(folder, run, [ended]))


def loss_alerts(folder: RunFolder, run: Run, ends: Iterable[IterationEnded]) -> list[AlertRaised]:
    """For iterations that were cut short, unless the engine got as far as raising theirs."""
    alerts = []
    for ended in ends:
        iteration = run.iteration(ended.number)
        if iteration and all(alert.kind != WORK_DESTROYED for alert in iteration.alerts):
            limits = Inventory.read(folder, iteration.start.lane).limits
            alerts += work_destroyed(run, ended, limits)
    return alerts


def ended_as_found(
    run: Run, iteration: Iteration, repo: Repo, home: Repo, why: str
) -> IterationEnded:
    """`repo` is where the iteration ran, and `home` where the run was started."""
    clear_stale_locks(repo, iteration.start.at)
    after = Snapshotter(repo, list(map(Path, run.own_files))).take()
    base = iteration.start.before or after
    for edit in iteration.edits:
        base = apply_edit_to_snapshot(
            repo, base, edit.path, edit.old_blob, edit.new_blob, run.own_files
        )
    for snapshot in (base, after):
        with suppress(GitError):  # The engine may be pinning the same one.
            keep_for_run(home, run.start.run, snapshot)

    old, new = _plan_in(repo, base, run), _plan_in(repo, after, run)
    if old and new:
        new = follow_keys(old, new)
    ended = IterationEnded(
        number=iteration.number,
        verdict="aborted",
        why=why,
        seconds=run.seconds(time.time(), iteration),
        usage=Usage(incomplete=True),
        base=base,
        after=after,
        closed=tuple(map(TaskRef.of, tasks_closed(old, new))),
        commits=tuple(new_commits(repo, base, after)),
        tasks_total=len(new.tasks) if new else run.start.tasks_total,
        tasks_done=new.done_count if new else run.start.tasks_done,
    )
    folder = Store(home.state_dir).folder(run.start.run)
    inventory = Inventory.read(folder, iteration.start.lane)
    with suppress(RalphError, OSError):
        changes = changed_files(repo, base.tree, after.tree)
        user_files, trees = UserFiles.read(home, folder), (base.tree, after.tree)
        exposed = exposed_paths(repo, user_files, run, inventory, trees, changes)
        ended = replace(ended, exposed=exposed)
        return LossFinder(repo, folder, run, inventory, ended, changes).find()
    return ended


def _plan_in(repo: Repo, snapshot: Snapshot, run: Run) -> Plan | None:
    with suppress(RalphError):
        if run.plan:
            return plan_at(repo, snapshot, run.plan_paths)
    return None


if __name__ == "__main__":
    with suppress(RalphError, OSError):  # The next run then closes the iteration, with less detail.
        main(*sys.argv[1:])
