"""Follows a run's plan when it is renamed or archived, and tells the user what became of it."""

import os
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from ralph_tui.config.bookkeeping import NOTES_FILES
from ralph_tui.git.diff import changed_files
from ralph_tui.git.model import Snapshot
from ralph_tui.git.repo import GitError, Repo, os_name
from ralph_tui.git.status import untracked_paths
from ralph_tui.journal.events import PlanMoved
from ralph_tui.journal.journal import Journal
from ralph_tui.plans.model import Plan
from ralph_tui.plans.moves import copies_of, is_outdated, possible_paths


class PlanLocation:
    """Shared by the user's work tree and the lanes, in each of which the plan may be elsewhere."""

    def __init__(self, paths: Sequence[str]) -> None:
        self.paths = tuple(paths)  # every path that the plan has had, relative to the root
        self._journal: Journal | None = None
        self._first_plan: Plan | None = None
        self._first_tree = ""
        self._started_at = time.time()

    def report_to(self, journal: Journal) -> None:
        """The plan is first read before the run has a journal."""
        self._journal = journal
        if self._first_plan:
            self.warn_about(self._first_plan)

    def warn_about(self, plan: Plan) -> None:
        if self._journal:
            self._journal.notice(plan.warning)

    def remember_first(self, plan: Plan, snapshot: Snapshot) -> None:
        if self._first_plan is None:
            self._first_plan, self._first_tree = plan, snapshot.tree

    def find(
        self, repo: Repo, last_read: Plan | None, take_snapshot: Callable[[], Snapshot]
    ) -> Plan | None:
        """The plan at a path that it has had before, or else in a file that is new in this run."""
        plan = last_read or self._first_plan
        if plan is None or any(map(os.path.isabs, self.paths)):
            return None
        # An undo or a switch of branch takes it back, along with its ticks.
        if known := copies_of(plan, (repo.root / path for path in self.paths)):
            return known[0]
        copies = copies_of(plan, possible_paths(plan, self._new_files(repo, take_snapshot())))
        return next((copy for copy in copies if not is_outdated(copy, plan)), None)

    def record_move(self, old: str, new: str, lane: int) -> None:
        if new not in self.paths:
            self.paths += (new,)
        if self._journal:
            self._journal.record(PlanMoved(plan=new, lane=lane))
            if not lane:
                self._journal.notice(f"The plan has moved from {old} to {new}.")

    def _new_files(self, repo: Repo, now: Snapshot) -> list[Path]:
        changes = changed_files(repo, self._first_tree, now.tree)
        files = {repo.root / os_name(change.path) for change in changes if change.status == "A"}
        with suppress(GitError, OSError):  # Snapshots lack ignored files. A rename sets the ctime.
            for path in untracked_paths(repo):
                file = repo.root / os_name(path)
                if os.path.isfile(file) and os.path.getctime(file) > self._started_at:
                    files.add(file)
        return [file for file in files if file.name.casefold() not in NOTES_FILES]
