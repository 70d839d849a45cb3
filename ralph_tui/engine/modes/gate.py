"""The serial gate: one task at a time on a branch of its own, in the user's own work tree."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial

from ralph_tui.engine.gate.ignored_files import carry_ticks
from ralph_tui.engine.gate.merge_queue import MergeQueue
from ralph_tui.engine.gate.safe_git import CommitRefused
from ralph_tui.engine.gate.stages import advance
from ralph_tui.engine.gate.task_branch import TaskBranch
from ralph_tui.engine.iteration import IterationRunner
from ralph_tui.engine.modes.planner import split_task
from ralph_tui.engine.scheduler import Mode
from ralph_tui.git import branches, status
from ralph_tui.git.diff import changed_paths
from ralph_tui.git.model import Snapshot
from ralph_tui.git.repo import GitError
from ralph_tui.git.restore import ignored_in
from ralph_tui.journal.events import Alert, AlertRaised, TaskProgress, TaskRef
from ralph_tui.journal.past_runs import PreviousRun
from ralph_tui.journal.user_files import is_system_file
from ralph_tui.project.work_tree import checked_out_task, is_where_it_was_left, swept_in
from ralph_tui.rules.ending import End, when_no_work_is_left
from ralph_tui.rules.gate import stuck_task
from ralph_tui.rules.queries import next_task
from ralph_tui.rules.schedule import Backlog, Work
from ralph_tui.rules.skipping import StuckTask


class GateMode(Mode):
    def __init__(self, runner: IterationRunner, previous: PreviousRun) -> None:
        super().__init__(runner)
        self._previous = previous
        self._queue = MergeQueue(runner, previous)
        self._taken_up: str | None = None  # the branch of the task that is being worked on

    def prepare(self) -> None:
        if progress := checked_out_task(self.worktree.repo, self._previous):
            branch = self._branch(progress)
            branch.recover(self._previous)
            if progress.settled:
                self._return_to_base(branch.progress)
        self._queue.prepare()
        with self._leaving_no_trace():
            self.runner.start_services()
            self.runner.checks.take_baseline()

    def backlog(self, busy: Sequence[Work]) -> Backlog:
        for progress in self._queue.unfinished():
            if progress.stage == "skipped":
                self._skip(progress)
                continue
            plan = self.worktree.state().plan
            if progress.stage == "held":
                return Backlog(stuck=(stuck_task(self.journal.run, progress),), plan=plan)
            if self.journal.run.split:
                return Backlog(ready=(Work("plan", progress.task, progress=progress),), plan=plan)
            return Backlog(ready=(Work.next_stage(progress, lane=0),), plan=plan)

        with self._leaving_no_trace():
            self.runner.checks.run_if_stale()
        run, state = self.journal.run, self.worktree.state()
        if task := next_task(run, state.plan):
            return Backlog(ready=(Work("build", TaskRef.of(task)),), plan=state.plan)
        return Backlog(
            ending=when_no_work_is_left(run, state.plan_status, self.worktree.checks_pass)
        )

    def start(self, work: Work) -> Callable[[], object]:
        return partial(self._take_stage, work, self._branch(self._queue.claim(work)))

    def skip(self, stuck: StuckTask) -> None:
        if stuck.held:
            self._skip(stuck.held)

    def take_up_again(self, stuck: StuckTask) -> None:
        self._queue.retry(stuck.task)

    def retry_stuck(self) -> None:
        self._queue.retry_held()

    def close(self, end: End | None) -> None:
        """An aborted run stays on the task's branch, with the files as they were."""
        if end and end.outcome != "aborted":
            with suppress(GitError):
                for progress in self._queue.unfinished():
                    self._return_to_base(progress)

    def _branch(self, progress: TaskProgress) -> TaskBranch:
        return TaskBranch(self.runner, progress, self.worktree.repo)

    def _take_stage(self, work: Work, branch: TaskBranch) -> None:
        if self._taken_up != branch.name:
            branch.check_out()
            self._taken_up = branch.name
        if why := self._users_changes(branch):
            alert = Alert("uncommitted", "stuck", why, "Put that right, then resume.")
            self.journal.record(AlertRaised(number=self.journal.run.last_number, alert=alert))
            return
        if branch.repo.branch() == branch.name:
            self._queue.commit_users_edits()
        if work.kind == "plan":
            # A task that was split is gone from the plan, so its branch goes on to the review.
            split_task(self.runner)
            changed = branch.changed_since_last_stage()
            try:
                branch.commit(changed, "Split a task")
            except CommitRefused as refusal:
                uncommitted = tuple(sorted(changed))
                branch.hold(refusal.cause, at="fix", feedback=str(refusal), uncommitted=uncommitted)
            else:
                branch.record()
        else:
            advance(branch, self._queue)
        if branch.progress.settled:
            self._return_to_base(branch.progress)

    def _users_changes(self, branch: TaskBranch) -> str | None:
        """What the user has done between two stages that would be swept into the task."""
        checked_out = self.worktree.state().snapshot.branch
        if checked_out != branch.name and not is_where_it_was_left(branch.repo, branch.progress):
            return f"The work tree is on {checked_out or 'a detached HEAD'}, not on {branch.name}."
        changed = branch.changed_since_last_stage() - self.journal.run.edited
        changed = {path for path in changed if not is_system_file(path)}
        if changed and (theirs := changed & status.uncommitted_files(branch.repo).keys()):
            return swept_in(theirs)
        return None

    def _skip(self, progress: TaskProgress) -> None:
        """What could not be committed is put back, so that the next task does not inherit it."""
        self._queue.git.refuse_if_checked_out_elsewhere(progress.base)  # The task then stays held.
        repo = self.worktree.repo
        is_here = repo.branch() == progress.branch or is_where_it_was_left(repo, progress)
        if is_here and self._has_unfinished_work(progress):
            branch = self._branch(progress)
            tip = branches.tip(repo, progress.branch)
            branch.set_aside_to_commit(tip)
            branch.record(uncommitted=())
            progress = branch.progress
        self._return_to_base(self._queue.skip(progress))

    def _has_unfinished_work(self, progress: TaskProgress) -> bool:
        """True if the task has left something that a switch of branch would lose or take along."""
        repo = self.worktree.repo
        strayed = repo.branch() != progress.branch
        return bool(progress.uncommitted or strayed or status.unfinished_operation(repo))

    def _return_to_base(self, progress: TaskProgress) -> None:
        git = self._queue.git
        if self._has_unfinished_work(progress):
            return
        self._taken_up = None
        on_branch = self.worktree.state().snapshot
        git.switch(progress.base)
        if progress.settled:
            self._disown_leftovers(progress, on_branch)
        if progress.stage == "merged":
            git.delete_branch(progress.branch, progress.merged_commit)
            return
        if progress.last_snapshot:
            carry_ticks(self.worktree, progress.last_snapshot.tree, progress.origin)
        if progress.base_snapshot:
            repo = self.worktree.repo
            rewritten = changed_paths(repo, on_branch.head, repo.head())
            git.restore_exact_files(progress.base_snapshot, rewritten)
        if progress.stage == "skipped":
            git.copy_users_edits(progress.branch)

    def _disown_leftovers(self, progress: TaskProgress, on_branch: Snapshot) -> None:
        """What stays on disk of a task that has left the gate is no part of the next one."""
        leftovers = set(progress.unsaved)
        if progress.stage != "merged":
            repo = self.worktree.repo
            untracked = [path for path, new in status.uncommitted_files(repo).items() if new]
            leftovers |= ignored_in(repo, on_branch.tree, untracked)
        self.worktree.add_user_files(leftovers, self.journal.folder)

    @contextmanager
    def _leaving_no_trace(self) -> Iterator[None]:
        """A tracked file that a check rewrites on the base would stand in the way of a switch."""
        worktree = self.worktree
        before = worktree.state().snapshot
        yield
        run, now = self.journal.run, worktree.state().snapshot
        on_a_task = any(progress.branch == now.branch for progress in run.task_progress)
        if now == before or on_a_task:
            return
        changed = worktree.changed_since(before) - run.edited
        rewritten = changed & status.changed_tracked_files(worktree.repo)
        if rewritten:
            self._queue.git.put_back(before, rewritten)
            worktree.record_checks(worktree.check_results)
