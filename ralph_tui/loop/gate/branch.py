"""One task's branch in one work tree. It keeps the track's record, and the agents on the branch."""

from collections.abc import Collection
from typing import Any

from msgspec.structs import replace

from ralph_tui.loop.context import Context
from ralph_tui.loop.gate.ignored_plan import carry_ticks
from ralph_tui.loop.iteration import Brief, run_iteration, task_ref
from ralph_tui.loop.workspace import Workspace
from ralph_tui.plans.model import Task
from ralph_tui.record.events import IterationEnded, Stage, Track, TrackChanged
from ralph_tui.repo import branches
from ralph_tui.repo.diff import changed_files
from ralph_tui.repo.kept import keep_for_run
from ralph_tui.repo.model import Snapshot
from ralph_tui.rules.gate import is_closed, task_in
from ralph_tui.text import one_line


def new_track(context: Context, task: Task, base: str, lane: int = 0) -> Track:
    taken = branches.branch_names(context.repo) | {track.branch for track in context.run.tracks}
    name = branches.branch_name(task.label, taken)
    return Track(task=task_ref(task), branch=name, base=base, lane=lane)


class TaskBranch:
    def __init__(self, context: Context, workspace: Workspace, track: Track) -> None:
        self.context = context
        self.workspace = workspace
        self.repo = workspace.repo
        self.track = track

    @property
    def task(self) -> Task:
        known = self.track.task
        found = task_in(self.workspace.look().last_good_plan, known)
        return found or Task(known.key, known.title, True, known.id)

    @property
    def closed(self) -> bool:
        return is_closed(self.workspace.look().standing.plan, self.track.task)

    def record(self, **changes: Any) -> None:
        left = self.workspace.look().snapshot
        self.context.secure(left)
        self.track = replace(
            self.track, left=left, origin=self.track.origin or left.tree, **changes
        )
        self.context.journal.record(TrackChanged(track=self.track))

    def hold(self, why: str, *, at: Stage, **changes: Any) -> None:
        self.record(stage="held", why_held=why, held_at=at, **changes)

    def check_out(self) -> None:
        """Recorded first, so that a crash cannot leave a branch that no track knows."""
        track = self.track
        if self.repo.branch() != track.branch:
            if not (resumed := branches.tip(self.repo, track.branch)):
                self.record(stage="build", approved="")
                self.repo.run("branch", "--no-track", track.branch, f"refs/heads/{track.base}")
            branches.switch(self.repo, track.branch)
            if resumed and track.left:
                carry_ticks(self.workspace, track.origin, track.left.tree)
            self.workspace.forget()

    def iterate(self, brief: Brief) -> IterationEnded:
        if brief.role != "merge":  # An open merge is no state to come back to.
            self.record(base_tip=branches.tip(self.repo, self.track.base))
        ended = run_iteration(self.context, self.workspace, brief)
        if brief.role != "merge" or self.repo.branch() != self.track.branch:
            self.herd(ended)
        return ended

    def herd(self, ended: IterationEnded) -> None:
        """Wherever the agent went, its commits end up on this branch, and off the base."""
        repo, track, now = self.repo, self.track, self.workspace.look().snapshot
        base_now, head = branches.tip(repo, track.base), now.head
        moved = not track.lane and track.base_tip not in ("", base_now)
        if took_base := moved and (not base_now or branches.head_has_been_at(repo, base_now)):
            self.keep_commits(base_now)
        before = ended.base.head if ended.base else ""
        if before and head and not branches.contains(repo, head, before):
            fork = repo.run("merge-base", track.base_tip or before, before)
            if not branches.contains(repo, head, fork):  # It amended a commit of the base.
                self.keep_commits(head)
                head = branches.recommit(repo, head, fork, one_line(track.task.title, 72))
        if head and (head, now.branch) != (now.head, track.branch):
            self.keep_commits(branches.tip(repo, track.branch))
            branches.point_head(repo, track.branch, head)
            self.workspace.forget()
        if took_base:
            repo.run("update-ref", f"refs/heads/{track.base}", track.base_tip)
            self.context.notice(f"#{ended.number} moved {track.base} itself. It was put back.")

    def commit_loose(self, paths: Collection[str], subject: str) -> None:
        """Those paths, and any tracked file that a check has rewritten. New litter stays out."""
        loose = branches.loose_files(self.repo)
        if ours := [path for path, untracked in loose.items() if path in paths or not untracked]:
            branches.commit_paths(self.repo, ours, one_line(subject, 72))
            self.workspace.forget()

    def changed_since(self, earlier: Snapshot | None) -> set[str]:
        now = self.workspace.look().snapshot
        return {c.path for c in changed_files(self.repo, (earlier or now).tree, now.tree)}

    def changed_by(self, ended: IterationEnded) -> set[str]:
        if not (ended.base and ended.after):
            return set()
        return {c.path for c in changed_files(self.repo, ended.base.tree, ended.after.tree)}

    def remember_loose(self, ended: IterationEnded) -> None:
        """What an agent that was cut short left uncommitted is the task's, not the user's."""
        paths = {*self.track.loose, *self.changed_by(ended)}
        self.record(loose=tuple(sorted(paths & branches.loose_files(self.repo).keys())))

    def set_aside_since(self, earlier: Snapshot) -> list[str]:
        """Puts the files and the branch back. What was there stays under refs/ralph-tui."""
        now = self.workspace.look().snapshot
        if now == earlier and not branches.is_merging(self.repo):
            return []
        keep_for_run(self.context.repo, self.context.run.start.run, now)
        if now.head != earlier.head:
            self.keep_commits(now.head)
        files = branches.put_back(self.repo, now, earlier)
        if files and not self.track.lane:  # In a lane, none is the user's.
            self.context.notice(
                f"Changes to {one_line(', '.join(files), 120)} were set aside. If any was yours, "
                f"`git restore --source {now.tree[:12]} FILE` brings it back."
            )
        branches.point_head(self.repo, self.track.branch, earlier.head)
        self.workspace.forget()
        return files

    def keep_commits(self, commit: str) -> None:
        if commit:
            self.repo.run("update-ref", f"refs/ralph-tui/set-aside/{commit[:12]}", commit)
