"""One task's branch in one work tree. It keeps the track's record, and the agents on the branch."""

from collections.abc import Collection
from typing import Any

from msgspec.structs import replace

from ralph_tui.engine.context import Context
from ralph_tui.engine.gate.ignored_plan import carry_ticks
from ralph_tui.engine.iteration import IterationSpec, run_iteration, task_ref
from ralph_tui.engine.worktree import Worktree
from ralph_tui.git import branches, status
from ralph_tui.git.diff import changed_files
from ralph_tui.git.model import Snapshot
from ralph_tui.git.snapshot_refs import keep_for_run
from ralph_tui.journal.events import IterationEnded, Stage, TaskProgress, TaskProgressed
from ralph_tui.plans.model import Task
from ralph_tui.rules.queries import find_task, is_closed
from ralph_tui.text import one_line


def new_track(context: Context, task: Task, base: str, lane: int = 0) -> TaskProgress:
    taken = branches.branch_names(context.repo) | {
        progress.branch for progress in context.run.task_progress
    }
    name = branches.branch_name(task.label, taken)
    return TaskProgress(task=task_ref(task), branch=name, base=base, lane=lane)


class TaskBranch:
    def __init__(self, context: Context, worktree: Worktree, progress: TaskProgress) -> None:
        self.context = context
        self.worktree = worktree
        self.repo = worktree.repo
        self.progress = progress

    @property
    def task(self) -> Task:
        known = self.progress.task
        found = find_task(self.worktree.look().last_good_plan, known)
        return found or Task(known.key, known.title, True, known.id)

    @property
    def closed(self) -> bool:
        return is_closed(self.worktree.look().standing.plan, self.progress.task)

    def record(self, **changes: Any) -> None:
        left = self.worktree.look().snapshot
        self.context.secure(left)
        self.progress = replace(
            self.progress, last_snapshot=left, origin=self.progress.origin or left.tree, **changes
        )
        self.context.journal.record(TaskProgressed(progress=self.progress))

    def hold(self, why: str, *, at: Stage, **changes: Any) -> None:
        self.record(stage="held", why_held=why, held_at=at, **changes)

    def check_out(self) -> None:
        """Recorded first, so that a crash cannot leave a branch that no track knows."""
        progress = self.progress
        if self.repo.branch() != progress.branch:
            if not (resumed := branches.tip(self.repo, progress.branch)):
                self.record(stage="build", approved="")
                self.repo.run(
                    "branch", "--no-track", progress.branch, f"refs/heads/{progress.base}"
                )
            branches.switch(self.repo, progress.branch)
            if resumed and progress.last_snapshot:
                carry_ticks(self.worktree, progress.origin, progress.last_snapshot.tree)
            self.worktree.forget()

    def iterate(self, spec: IterationSpec) -> IterationEnded:
        if spec.role != "merge":  # An open merge is no state to come back to.
            self.record(base_tip=branches.tip(self.repo, self.progress.base))
        ended = run_iteration(self.context, self.worktree, spec)
        if spec.role != "merge" or self.repo.branch() != self.progress.branch:
            self.herd(ended)
        return ended

    def herd(self, ended: IterationEnded) -> None:
        """Wherever the agent went, its commits end up on this branch, and off the base."""
        repo, progress, now = self.repo, self.progress, self.worktree.look().snapshot
        base_now, head = branches.tip(repo, progress.base), now.head
        moved = not progress.lane and progress.base_tip not in ("", base_now)
        if took_base := moved and (not base_now or branches.head_has_been_at(repo, base_now)):
            self.keep_commits(base_now)
        before = ended.base.head if ended.base else ""
        if before and head and not branches.contains(repo, head, before):
            fork = repo.run("merge-base", progress.base_tip or before, before)
            if not branches.contains(repo, head, fork):  # It amended a commit of the base.
                self.keep_commits(head)
                head = branches.recommit(repo, head, fork, one_line(progress.task.title, 72))
        if head and (head, now.branch) != (now.head, progress.branch):
            self.keep_commits(branches.tip(repo, progress.branch))
            branches.point_head(repo, progress.branch, head)
            self.worktree.forget()
        if took_base:
            repo.run("update-ref", f"refs/heads/{progress.base}", progress.base_tip)
            self.context.notice(f"#{ended.number} moved {progress.base} itself. It was put back.")

    def commit_loose(self, paths: Collection[str], subject: str) -> None:
        """Those paths, and any tracked file that a check has rewritten. New litter stays out."""
        loose = status.uncommitted_files(self.repo)
        if ours := [path for path, untracked in loose.items() if path in paths or not untracked]:
            branches.commit_paths(self.repo, ours, one_line(subject, 72))
            self.worktree.forget()

    def changed_since(self, earlier: Snapshot | None) -> set[str]:
        now = self.worktree.look().snapshot
        return {c.path for c in changed_files(self.repo, (earlier or now).tree, now.tree)}

    def changed_by(self, ended: IterationEnded) -> set[str]:
        if not (ended.base and ended.after):
            return set()
        return {c.path for c in changed_files(self.repo, ended.base.tree, ended.after.tree)}

    def remember_loose(self, ended: IterationEnded) -> None:
        """What an agent that was cut short left uncommitted is the task's, not the user's."""
        paths = {*self.progress.uncommitted, *self.changed_by(ended)}
        self.record(uncommitted=tuple(sorted(paths & status.uncommitted_files(self.repo).keys())))

    def set_aside_since(self, earlier: Snapshot) -> list[str]:
        """Puts the files and the branch back. What was there stays under refs/ralph-tui."""
        now = self.worktree.look().snapshot
        if now == earlier and not status.is_merging(self.repo):
            return []
        keep_for_run(self.context.repo, self.context.run.start.run, now)
        if now.head != earlier.head:
            self.keep_commits(now.head)
        files = branches.put_back(self.repo, now, earlier)
        if files and not self.progress.lane:  # In a lane, none is the user's.
            self.context.notice(
                f"Changes to {one_line(', '.join(files), 120)} were set aside. If any was yours, "
                f"`git restore --source {now.tree[:12]} FILE` brings it back."
            )
        branches.point_head(self.repo, self.progress.branch, earlier.head)
        self.worktree.forget()
        return files

    def keep_commits(self, commit: str) -> None:
        if commit:
            self.repo.run("update-ref", f"refs/ralph-tui/set-aside/{commit[:12]}", commit)
