"""What a keeper becomes when its engine has died.

It records how the agent left the work tree, so that what the user does afterwards is never taken
for the iteration's. It still holds the keepers' lock, which every other writer waits for.
"""

import sys
import time
from contextlib import closing, suppress
from pathlib import Path

from ralph_tui.engine.iteration import task_ref
from ralph_tui.engine.sandbox.protection import settle_all
from ralph_tui.errors import RalphError
from ralph_tui.git.diff import read_files
from ralph_tui.git.log import new_commits
from ralph_tui.git.model import Snapshot
from ralph_tui.git.repo import GitError, Repo
from ralph_tui.git.snapshot import Snapshotter
from ralph_tui.git.snapshot_refs import keep_for_run
from ralph_tui.git.stale_locks import clear_stale_locks
from ralph_tui.git.text_merge import apply_edit
from ralph_tui.journal.events import IterationEnded
from ralph_tui.journal.fold import CRASHED
from ralph_tui.journal.journal import Journal, read_run
from ralph_tui.journal.state import Iteration, Run
from ralph_tui.journal.store import Store
from ralph_tui.plans.compare import compare, follow_keys
from ralph_tui.plans.model import PlanChange
from ralph_tui.plans.read import parse_plan
from ralph_tui.rules.verdict import closed_tasks


def main(directory: str, state: str) -> None:
    with suppress(RalphError, OSError):
        settle_all(Repo.open(Path(directory)))
    for folder in Store(Path(state)).folders()[-1:]:
        run = read_run(folder)
        for it in run.open_iterations:
            if it.start.directory == directory:
                repo, home = Repo.open(Path(directory)), Repo.open(Path(run.start.root))
                with closing(Journal(folder)) as journal:
                    journal.record(ended_as_found(run, it, repo, home, CRASHED))


def ended_as_found(run: Run, it: Iteration, repo: Repo, home: Repo, why: str) -> IterationEnded:
    """`repo` is where the iteration ran, and `home` where the run was started."""
    clear_stale_locks(repo, it.start.at)
    after = Snapshotter(
        repo, [Path(path) for path in (run.plan, run.start.prompt_file) if path]
    ).take()
    base = it.start.before or after
    for edit in it.edits:
        tree = apply_edit(repo, base.tree, edit.path, edit.old_blob, edit.new_blob)
        base = Snapshot(tree, base.head, base.branch)
    for snapshot in (base, after):
        with suppress(GitError):  # The engine may be keeping the same one.
            keep_for_run(home, run.start.run, snapshot)
    change, total, done = PlanChange(), run.start.tasks_total, run.start.tasks_done
    with suppress(RalphError):
        if run.plan:
            files = (read_files(repo, shot.tree, run.plan) for shot in (base, after))
            old, new = (parse_plan(repo.root / run.plan, content) for content in files)
            change, total, done = (
                compare(old, follow_keys(old, new)),
                len(new.tasks),
                new.done_count,
            )
    return IterationEnded(
        number=it.number,
        verdict="aborted",
        why=why,
        seconds=run.seconds(time.time(), it),
        base=base,
        after=after,
        closed=tuple(map(task_ref, closed_tasks(change))),
        commits=tuple(new_commits(repo, base, after)),
        tasks_total=total,
        tasks_done=done,
    )


if __name__ == "__main__":
    with suppress(RalphError, OSError):  # The next run then closes the iteration, with less detail.
        main(*sys.argv[1:])
