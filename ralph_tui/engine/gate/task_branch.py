"""One task's branch in one work tree: its record in the journal, and its commits."""

from collections.abc import Collection
from typing import Any

from msgspec.structs import replace

from ralph_tui.engine.gate.ignored_files import carry_ticks
from ralph_tui.engine.iteration import IterationRunner, IterationSpec
from ralph_tui.git import branches, commits, status
from ralph_tui.git.diff import changed_paths
from ralph_tui.git.model import Snapshot
from ralph_tui.git.restore import put_back
from ralph_tui.journal import events as ev
from ralph_tui.journal.journal import Journal
from ralph_tui.journal.past_runs import PreviousRun
from ralph_tui.plans.model import Task
from ralph_tui.project.work_tree import is_merge_to_discard
from ralph_tui.rules.gate import held_alert
from ralph_tui.rules.queries import is_closed, task_of
from ralph_tui.text import one_line

_SUBJECT_WIDTH = 72


def record_hold(journal: Journal, progress: ev.TaskProgress, why: str) -> ev.TaskProgress:
    """Holds a task at its present stage, and raises the alert that says so."""
    held = replace(progress, stage="held", held_at=progress.working_stage, why_held=why)
    run = journal.run
    events: list[ev.Event] = [ev.TaskProgressed(progress=held)]
    if held.lane or not run.stuck:  # In the user's work tree, an alert that led to it says enough.
        last = run.last_in_lane(held.lane)
        events.append(
            ev.AlertRaised(number=last.number if last else 0, alert=held_alert(run, held))
        )
    journal.record(*events)
    return held


class TaskBranch:
    def __init__(self, runner: IterationRunner, progress: ev.TaskProgress) -> None:
        self.runner = runner
        self.journal = runner.journal
        self.worktree = runner.worktree
        self.repo = runner.worktree.repo
        self.options = runner.worktree.setup.options
        self.name = progress.branch
        self._progress = progress

    @property
    def progress(self) -> ev.TaskProgress:
        return self._progress

    @property
    def task(self) -> Task:
        return task_of(self._progress, self.worktree.state().last_good_plan)

    @property
    def task_is_closed(self) -> bool:
        return is_closed(self.worktree.state().plan, self._progress.task)

    def record(self, **changes: Any) -> None:
        """Journals these changes to its progress, and the work tree as it is now."""
        self._progress = self._updated(**changes)
        self.journal.record(ev.TaskProgressed(progress=self._progress))

    def hold(self, why: str, *, at: ev.Stage, **changes: Any) -> None:
        self._progress = record_hold(self.journal, self._updated(stage=at, **changes), why)

    def check_out(self) -> None:
        """Switches the user's work tree to this branch. One that was deleted starts over."""
        progress = self._progress
        if self.repo.branch() != self.name:
            exists = bool(branches.tip(self.repo, self.name))
            if not exists:
                self.record(stage="build", approved="")
            with self.worktree.changing():
                if not exists:
                    branches.create(self.repo, self.name, progress.base)
                branches.switch(self.repo, self.name)
                if exists and progress.last_snapshot:
                    carry_ticks(self.worktree, progress.origin, progress.last_snapshot.tree)
        self.record()

    def recover(self, previous: PreviousRun) -> None:
        """Finishes with the iteration or merge in which the previous run was stopped."""
        last_snapshot = self._progress.last_snapshot
        if last_snapshot is None:
            return
        if is_merge_to_discard(self.repo, self._progress):
            self.set_aside_since(last_snapshot)
        elif ended := previous.interrupted_iteration(self._progress, self.repo.root):
            self.move_commits_to_task_branch(ended)
            if self._progress.working_stage != "review":
                self.remember_uncommitted(ended)
            elif ended.after != last_snapshot:
                self.set_aside_since(last_snapshot)

    def build(self) -> ev.IterationEnded:
        self._note_base_tip()
        ended = self.runner.build(self._progress)
        self.move_commits_to_task_branch(ended)
        return ended

    def run_reviewer(self, spec: IterationSpec) -> ev.IterationEnded:
        self._note_base_tip()
        ended = self.runner.run(spec)
        self.move_commits_to_task_branch(ended)
        return ended

    def run_merger(self, spec: IterationSpec) -> ev.IterationEnded:
        """Nothing is recorded first: an open merge is no state to come back to."""
        ended = self.runner.run(spec)
        if self.repo.branch() != self.name:
            self.move_commits_to_task_branch(ended)
        return ended

    def move_commits_to_task_branch(self, ended: ev.IterationEnded) -> None:
        """Wherever the agent went, its commits end up on this branch, and off the base."""
        repo, progress = self.repo, self._progress
        now = self.worktree.state().snapshot
        base_now = branches.tip(repo, progress.base)
        base_moved = not progress.lane and progress.base_tip not in ("", base_now)
        agent_moved_base = base_moved and (
            not base_now or branches.head_has_been_at(repo, base_now)
        )
        if agent_moved_base:
            branches.set_aside(repo, base_now)
        head = self._on_top_of_base(now.head, ended.base.head if ended.base else "")
        if head and (head, now.branch) != (now.head, self.name):
            branches.set_aside(repo, branches.tip(repo, self.name))
            with self.worktree.changing():
                branches.point_head(repo, self.name, head)
        if agent_moved_base:
            branches.move(repo, progress.base, progress.base_tip)
            self.journal.notice(f"#{ended.number} moved {progress.base} itself. It was put back.")

    def commit(self, paths: Collection[str], subject: str) -> None:
        """Commits those paths, and any tracked file that a check has rewritten."""
        uncommitted = status.uncommitted_files(self.repo)
        ours = [path for path, untracked in uncommitted.items() if path in paths or not untracked]
        if ours:
            with self.worktree.changing():
                commits.commit_paths(self.repo, ours, one_line(subject, _SUBJECT_WIDTH))

    def changed_since_last_stage(self) -> set[str]:
        if self._progress.last_snapshot is None:
            return set()
        changed = self.worktree.changed_since(self._progress.last_snapshot)
        return changed - self.worktree.service_output

    def changed_by_agents(self, ended: ev.IterationEnded) -> set[str]:
        """What this iteration changed, and what earlier ones left uncommitted."""
        paths = set(self._progress.uncommitted)
        if ended.base and ended.after:
            paths |= changed_paths(self.repo, ended.base.tree, ended.after.tree)
        return paths - self.worktree.service_output

    def remember_uncommitted(self, ended: ev.IterationEnded) -> None:
        """What an agent that was cut short left uncommitted is the task's, not the user's."""
        paths = self.changed_by_agents(ended) & status.uncommitted_files(self.repo).keys()
        self.record(uncommitted=tuple(sorted(paths)))

    def set_aside_since(self, earlier: Snapshot) -> list[str]:
        """Puts the files and the branch back, and returns the paths that had changed.

        What was there stays under refs/ralph-tui.
        """
        now = self.worktree.state().snapshot
        if now == earlier and not status.is_merging(self.repo):
            return []
        self.runner.pins.pin_now(now)
        if now.head != earlier.head:
            branches.set_aside(self.repo, now.head)
        with self.worktree.changing():
            files = put_back(self.repo, now, earlier)
            branches.point_head(self.repo, self.name, earlier.head)
        if files and not self._progress.lane:  # In a lane, none is the user's.
            self.journal.notice(
                f"Changes to {one_line(', '.join(files), 120)} were set aside. If any was yours, "
                f"`git restore --source {now.tree[:12]} FILE` brings it back."
            )
        return files

    def _updated(self, **changes: Any) -> ev.TaskProgress:
        snapshot = self.worktree.state().snapshot
        self.runner.pins.pin(snapshot)
        origin = self._progress.origin or snapshot.tree
        return replace(self._progress, last_snapshot=snapshot, origin=origin, **changes)

    def _note_base_tip(self) -> None:
        self.record(base_tip=branches.tip(self.repo, self._progress.base))

    def _on_top_of_base(self, head: str, head_before: str) -> str:
        """`head`; or, if the agent amended a commit of the base, its files in a new commit."""
        repo = self.repo
        if not (head and head_before) or branches.contains(repo, head, head_before):
            return head
        fork = branches.merge_base(repo, self._progress.base_tip or head_before, head_before)
        if branches.contains(repo, head, fork):
            return head
        branches.set_aside(repo, head)
        return commits.recommit(
            repo, head, fork, one_line(self._progress.task.title, _SUBJECT_WIDTH)
        )
