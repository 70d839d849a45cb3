"""One task's branch in one work tree: its record in the journal, and its commits."""

from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Any

from msgspec.structs import replace

from ralph_tui.config.options import Options
from ralph_tui.engine.gate.agent_commits import SUBJECT_WIDTH, AgentCommits
from ralph_tui.engine.gate.ignored_files import carry_ticks
from ralph_tui.engine.gate.safe_git import SafeGit
from ralph_tui.engine.iteration import IterationRunner, IterationSpec
from ralph_tui.git import branches, commits, reflog, status
from ralph_tui.git.diff import changed_files, changed_paths, edit_tree, list_tree
from ralph_tui.git.model import Snapshot
from ralph_tui.git.repo import Repo
from ralph_tui.git.submodules import submodule_states
from ralph_tui.journal import events as ev
from ralph_tui.journal.journal import Journal
from ralph_tui.journal.past_runs import PreviousRun
from ralph_tui.plans.model import Task
from ralph_tui.project.work_tree import is_merge_to_discard, is_where_it_was_left
from ralph_tui.rules.gate import held_alert
from ralph_tui.rules.queries import find_task, is_closed, task_of
from ralph_tui.text import one_line

_FOREIGN_COMMITS_KEPT = 200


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
    def __init__(self, runner: IterationRunner, progress: ev.TaskProgress, home: Repo) -> None:
        self.runner = runner
        self.git = SafeGit(runner, home)
        self.why_unclear: str | None = None  # where its last agent left commits, if that is a doubt
        self.journal = runner.journal
        self.worktree = runner.worktree
        self.repo = runner.worktree.repo
        self.name = progress.branch
        self._progress = progress

    @property
    def progress(self) -> ev.TaskProgress:
        return self._progress

    @property
    def options(self) -> Options:
        return self.worktree.setup.options

    @property
    def task(self) -> Task:
        return task_of(self._progress, self.worktree.state().last_good_plan)

    @property
    def task_is_closed(self) -> bool:
        return is_closed(self.worktree.state().plan, self._progress.task)

    @property
    def task_is_withdrawn(self) -> bool:
        """True if it was deleted from a tracker, or has lost its label or the trust in it."""
        plan = self.worktree.state().plan if self.worktree.feed else None
        return bool(plan and not find_task(plan, self._progress.task) and not self.task_is_closed)

    def record_merge(self, **changes: Any) -> None:
        if self.worktree.feed and self.task_is_closed:
            self.worktree.feed.close_merged(self.task)
        self.record(stage="merged", **changes)

    def record(self, **changes: Any) -> None:
        """Journals these changes to its progress, and the work tree as it is now."""
        self._progress = self._updated(**changes)
        self.journal.record(ev.TaskProgressed(progress=self._progress))

    def hold(self, why: str, *, at: ev.Stage, **changes: Any) -> None:
        self._progress = record_hold(self.journal, self._updated(stage=at, **changes), why)

    def check_out(self) -> None:
        """Switches the user's work tree to this branch. One that was deleted starts over."""
        progress = self._progress
        if self.repo.branch() != self.name and not is_where_it_was_left(self.repo, progress):
            exists = bool(branches.tip(self.repo, self.name))
            if not exists:
                self.record(stage="build", approved="", uncommitted=())
                self.git.create_branch(self.name, progress.base)
            self._progress = replace(self._progress, base_snapshot=self.worktree.state().snapshot)
            self.git.switch(self.name)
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
            self._progress = replace(
                self._progress, own_tip=self._progress.own_tip or last_snapshot.head
            )
            self._gather_commits(submodules_before={}, interrupted=self._with_copies_noted(ended))
            if self._progress.working_stage != "review":
                self.remember_uncommitted(ended)
            elif ended.after != last_snapshot:
                self.set_aside_since(last_snapshot)
            if self.why_unclear:
                self.hold(self.why_unclear, at=self._progress.working_stage)

    def build(self) -> ev.IterationEnded:
        after_agent = self._before_agent()
        self.record()
        return self._with_copies_noted(self.runner.build(self._progress, after_agent))

    def run_reviewer(self, spec: IterationSpec) -> ev.IterationEnded:
        after_agent = self._before_agent()
        self.record()
        return self.runner.run(spec, after_agent)

    def run_merger(self, spec: IterationSpec) -> ev.IterationEnded:
        """Nothing is recorded first: an open merge is no state to come back to."""
        return self._with_copies_noted(self.runner.run(spec, self._before_agent()))

    def commit(self, paths: Collection[str], subject: str) -> bool:
        """Commits those paths, and any tracked file that a check has rewritten.

        False if there was nothing to commit. Raises CommitRefused.
        """
        return self.git.commit(self.name, paths, one_line(subject, SUBJECT_WIDTH))

    def take_out_of_commits(self, paths: Collection[str]) -> None:
        """Rewrites the branch's commits without these files, which stay on disk."""
        base = branches.tip(self.repo, self._progress.base)
        tip = branches.tip(self.repo, self.name)
        rewritten = commits.without_files(
            self.repo, tip, paths, but=[base, *self._progress.foreign_commits]
        )
        self.git.replace_head(self.name, rewritten)
        self.record(private_files=())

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
            paths |= self._untracked_by_mistake(ended.base, ended.after)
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
        if now == earlier and not status.unfinished_operation(self.repo):
            return []
        files = self.git.put_back(earlier)
        self.git.replace_head(self.name, earlier.head)
        if files and not self._progress.lane:  # In a lane, none is the user's.
            self.journal.notice(
                f"Changes to {one_line(', '.join(files), 120)} were set aside. If any was yours, "
                f"`git restore --source {now.tree[:12]} FILE` brings it back."
            )
        return files

    def set_aside_to_commit(self, commit: str) -> None:
        """Like `set_aside_since`, back to the files of a commit."""
        repo, now = self.repo, self.worktree.state().snapshot
        uncommitted = {*self._progress.uncommitted, *status.changed_tracked_files(repo)}
        paths = uncommitted | changed_paths(repo, now.head, commit)
        files = list_tree(repo, commit)
        edits = {path: files.get(path) for path in paths if not self.git.is_private(path)}
        target = Snapshot(edit_tree(repo, now.tree, edits), commit, self.name)
        rewritten = self.set_aside_since(target)
        if self._progress.base_snapshot:
            self.git.restore_exact_files(self._progress.base_snapshot, rewritten)

    def _updated(self, **changes: Any) -> ev.TaskProgress:
        snapshot = self.worktree.state().snapshot
        self.runner.pins.pin(snapshot)
        origin = self._progress.origin or snapshot.tree
        return replace(self._progress, last_snapshot=snapshot, origin=origin, **changes)

    def _before_agent(self) -> Callable[[], None]:
        """Notes how things stand, and returns what is to be done once the agent has exited.

        In the middle of a rebase, what was noted before the rebase began still holds.
        """
        repo = self.repo
        if repo.branch() == self.name:
            reflog.mark_start(repo, self.name)
            base_tip = branches.tip(repo, self._progress.base)
            self._progress = replace(self._progress, base_tip=base_tip, own_tip=repo.head())
        return partial(self._gather_commits, self.worktree.state().submodules)

    def _with_copies_noted(self, ended: ev.IterationEnded) -> ev.IterationEnded:
        """A file of the user's stays theirs when the agent renames or copies it."""
        if not self._progress.lane:
            self.worktree.add_user_files(set(ended.exposed), self.journal.folder)
        return ended

    def _gather_commits(
        self, submodules_before: Mapping[str, str], interrupted: ev.IterationEnded | None = None
    ) -> None:
        progress = self._progress
        self.git.repair_index()
        moves = reflog.moves_since_start(self.repo)
        made = {move.new for move in moves or () if move.made_a_commit}
        if interrupted:  # The user may have committed here since.
            recorded = {commit.sha for commit in interrupted.commits}
            later = {move.new for move in moves or () if move.time >= int(interrupted.at)}
            made = recorded if moves is None else made - (later - recorded)
        gathered = AgentCommits(self.git, progress, moves or [], made).gather()

        self.why_unclear = gathered.why_unclear
        if gathered.base_was_put_back:
            self.journal.notice(f"An agent moved {progress.base} itself. It was put back.")
        foreign = sorted(gathered.foreign_commits)[:_FOREIGN_COMMITS_KEPT]
        edited = dict(submodule_states(self.repo).items() - submodules_before.items())
        self._progress = replace(
            progress,
            foreign_commits=tuple(dict.fromkeys([*progress.foreign_commits, *foreign])),
            unsaved=tuple(sorted({*progress.unsaved, *edited})),
        )

    def _untracked_by_mistake(self, before: Snapshot, after: Snapshot) -> set[str]:
        """Files that its commits delete though they are still on disk, as after a lost index."""
        changes = changed_files(self.repo, before.head, after.head)
        deleted = {change.path for change in changes if change.status == "D"}
        return deleted & list_tree(self.repo, after.tree).keys() if deleted else deleted
