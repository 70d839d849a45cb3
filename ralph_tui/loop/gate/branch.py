"""One task's branch in one work tree. It keeps the track's record, and the agents on the branch."""

from collections.abc import Collection
from typing import Any

from msgspec.structs import replace

from ralph_tui.loop.context import Context
from ralph_tui.loop.iteration import Brief, run_iteration, task_ref
from ralph_tui.loop.workspace import Workspace
from ralph_tui.plans.model import Task
from ralph_tui.record.events import IterationEnded, Stage, Track, TrackChanged
from ralph_tui.repo import branches
from ralph_tui.repo.diff import changed_files
from ralph_tui.repo.kept import keep_for_run
from ralph_tui.repo.model import Snapshot
from ralph_tui.rules.briefing import label
from ralph_tui.rules.gate import is_closed, task_in
from ralph_tui.text import one_line


def new_track(context: Context, task: Task, base: str, lane: int = 0) -> Track:
    taken = branches.branch_names(context.repo) | {track.branch for track in context.run.tracks}
    name = branches.branch_name(label(task), taken)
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
            if not branches.tip(self.repo, track.branch):
                self.record(stage="build", approved="")
                self.repo.run("branch", "--no-track", track.branch, f"refs/heads/{track.base}")
            branches.switch(self.repo, track.branch)
            self.workspace.forget()

    def iterate(self, brief: Brief) -> IterationEnded:
        """Whatever branch the agent moved to, its commits end up on this one and off the base."""
        track = self.track
        base_before = branches.tip(self.repo, track.base)
        ended = run_iteration(self.context, self.workspace, brief)
        now = self.workspace.look().snapshot
        if now.branch != track.branch and now.head:
            self.keep_commits(branches.tip(self.repo, track.branch))
            branches.point_head(self.repo, track.branch, now.head)
            if now.branch == track.base:
                self.repo.run("update-ref", f"refs/heads/{track.base}", base_before)
            self.workspace.forget()
        return ended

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

    def set_aside_since(self, earlier: Snapshot) -> list[str]:
        """Puts the files and the branch back. What was there stays under refs/ralph-tui."""
        now = self.workspace.look().snapshot
        if now == earlier and not branches.is_merging(self.repo):
            return []
        keep_for_run(self.context.repo, self.context.run.start.run, now)
        if now.head != earlier.head:
            self.keep_commits(now.head)
        files = branches.put_back(self.repo, now, earlier)
        branches.point_head(self.repo, self.track.branch, earlier.head)
        self.workspace.forget()
        return files

    def keep_commits(self, commit: str) -> None:
        if commit:
            self.repo.run("update-ref", f"refs/ralph-tui/set-aside/{commit[:12]}", commit)
