"""The tasks that are on their way to the base branch, and the base itself."""

import threading
from collections.abc import Set

from msgspec.structs import replace

from ralph_tui.engine.github.pull_request import Pulls
from ralph_tui.engine.iteration import IterationRunner
from ralph_tui.git import branches, commits, status
from ralph_tui.journal.events import TaskProgress, TaskProgressed, TaskRef, TaskSkipped
from ralph_tui.journal.previous_run import PreviousRun
from ralph_tui.project.next_launch import base_branch
from ralph_tui.rules.gate import unfinished_tasks
from ralph_tui.rules.schedule import Work

USERS_EDITS = "Keep the user's edits to the plan and notes"


class MergeQueue:
    """Shared by the gate and all lanes. Only this moves the base."""

    def __init__(self, home: IterationRunner, previous: PreviousRun) -> None:
        self.repo = home.worktree.repo
        self.base = base_branch(self.repo, previous)
        self.turn = threading.RLock()  # one branch lands at a time
        self._home = home
        self._journal = home.journal
        self._options = home.worktree.setup.options
        self._edited_earlier = previous.run.edited
        self._retried: set[TaskRef] = set()

    def prepare(self) -> None:
        """Brings the base up to date, and gives what stopped an earlier run another try."""
        if self._options.pr:
            pulls = Pulls(self._home.jobs)
            pulls.prepare(self.base)
            self.move_base(pulls.fetch_base(self.base))
        self.commit_users_edits()
        self.retry_held()

    def unfinished(self) -> list[TaskProgress]:
        merging = not self._options.no_merge
        return unfinished_tasks(
            self._journal.run, self.base, merging=merging, retried=self._retried
        )

    def retry_held(self) -> None:
        self._retried |= {old.task for old in self.unfinished() if old.stage == "held"}

    def claim(self, work: Work) -> TaskProgress:
        """Records a task before its branch is made, so that a crash leaves no unknown branch."""
        run = self._journal.run
        if work.progress:
            progress = replace(work.progress, lane=work.lane)
        else:
            assert work.task
            taken = branches.branch_names(self.repo) | {old.branch for old in run.task_progress}
            name = branches.branch_name(work.task.label, taken)
            progress = TaskProgress(task=work.task, branch=name, base=self.base, lane=work.lane)
        self._retried.discard(progress.task)
        if progress not in run.task_progress:
            self._journal.record(TaskProgressed(progress=progress))
        return progress

    def skip(self, held: TaskProgress) -> TaskProgress:
        skipped = replace(held, stage="skipped")
        self._journal.record(
            TaskSkipped(task=held.task, why=held.why_held), TaskProgressed(progress=skipped)
        )
        return skipped

    def move_base(self, commit: str) -> None:
        with self.turn, self._home.worktree.changing():
            branches.fast_forward(self.repo, self.base, commit)

    def commit_users_edits(self, but: Set[str] = frozenset()) -> None:
        """Signs, skips and `e` edits get a commit of their own, so that no task's takes them."""
        edited = (self._journal.run.edited | self._edited_earlier) - but
        if not edited:
            return
        worktree = self._home.worktree
        with worktree.unchanging():
            if paths := sorted(edited & status.uncommitted_files(self.repo).keys()):
                with worktree.changing():
                    commits.commit_only(self.repo, paths, USERS_EDITS)
