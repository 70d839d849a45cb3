"""Compares the user's work before an iteration with what is left of it afterwards."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from ralph_tui.config.bookkeeping import NOTES_FILES
from ralph_tui.engine.losses.inventory import Fingerprint, Inventory, git_trace_file
from ralph_tui.engine.losses.remains import Remains
from ralph_tui.git import dropped
from ralph_tui.git.diff import list_index
from ralph_tui.git.dropped import Edit, LoggedCommit
from ralph_tui.git.model import FileChange
from ralph_tui.git.repo import GitError, Repo, os_name
from ralph_tui.git.snapshot import MAX_UNTRACKED_BYTES, exists
from ralph_tui.git.status import untracked_paths
from ralph_tui.git.submodules import submodule_states
from ralph_tui.git.undo import within
from ralph_tui.journal.events import IterationEnded, KeptIn, Loss, LossKind
from ralph_tui.journal.past_runs import plan_path_now, read_events
from ralph_tui.journal.state import Run
from ralph_tui.journal.store import RunFolder, Store
from ralph_tui.rules.alerts import survival


class LossFinder:
    """For one iteration. Unless it touched something of the user's, this runs no git."""

    def __init__(
        self,
        repo: Repo,
        folder: RunFolder,
        run: Run,
        inventory: Inventory,
        ended: IterationEnded,
        changes: Sequence[FileChange],
    ) -> None:
        self.edits = dict(inventory.edits)  # the user's, as far as they are still to be watched
        self._repo = repo
        self._folder = folder
        self._run = run
        self._lane = inventory.lane
        self._ended = ended
        self._inventory = inventory
        assert ended.base and ended.after
        self._before, self._after = ended.base, ended.after
        self._changes = changes
        self._remains = Remains(repo, inventory, ended.base, ended.after)
        self._branches = self._remains.branches
        self._stashes = dropped.stashes(repo)
        self._rewritten: set[str] = set()

    def find(self) -> IterationEnded:
        """The iteration's end, with its losses and what later iterations need to know of it."""
        losses: list[Loss] = []
        for search in (
            self._lost_commits,
            self._lost_edits,
            self._lost_staged_edits,
            self._lost_stashes,
            self._lost_outside_snapshots,
            self._lost_in_submodules,
        ):
            with suppress(GitError):  # A damaged index or a pruned object hides no other loss.
                losses += (loss for loss in search() if not self._is_moved_plan(loss))
        if shas := [loss.sha for loss in losses if loss.sha]:
            with suppress(GitError):  # They then last as long as any unreachable object.
                dropped.keep_objects(self._home, self._run.start.run, shas)
        if self._lane:
            git_trace_file(self._folder, self._ended.number).unlink(missing_ok=True)
        return replace(
            self._ended,
            losses=tuple(losses),
            made_aside=tuple(self._made_aside()),
            rewritten=tuple(sorted(self._rewritten)),
        )

    def _is_moved_plan(self, loss: Loss) -> bool:
        """A plan that is ticked as it is archived has too few of its old lines to be recognised."""
        if loss.sha or not within(loss.name.rstrip("/"), self._run.plan_paths):
            return False
        now = plan_path_now(self._repo.root, self._run)
        return now is not None and not (self._repo.root / loss.name).is_relative_to(now)

    # Commits and stashes

    def _lost_commits(self) -> Iterator[Loss]:
        seen: set[str] = set()
        for branch, old_tip in self._moved_tips():
            commits = dropped.dropped_commits(self._repo, old_tip, self._after.head)
            theirs = [commit for commit in commits if commit.sha not in self._made_by_agents]
            if not theirs or not self._agent_could_move(branch):
                continue
            wiped = self._remains.wiped_commits(commits)
            is_here = branch == self._before.branch == self._after.branch
            for commit in theirs:
                if commit.sha not in wiped:
                    self._follow_content(commit)
                elif commit.sha not in seen:
                    seen.add(commit.sha)
                    kept_in: KeptIn = "snapshot" if is_here else "ref"
                    yield Loss("commit", commit.subject, kept_in, commit.sha, branch)

    def _moved_tips(self) -> Iterator[tuple[str, str]]:
        """Each branch that may have lost commits, and where it was. A detached HEAD has no name."""
        task_branches = {progress.branch for progress in self._run.task_progress}
        for branch, old_tip in self._inventory.branches.items():
            new_tip = self._branches.get(branch, "")
            if new_tip == old_tip or branch in task_branches:
                continue
            if not dropped.only_gained_commits(self._repo, branch, old_tip, new_tip):
                yield branch, old_tip
        was_detached = self._before.head and not self._before.branch
        if was_detached and self._before.head != self._after.head and not self._lane:
            yield "", self._before.head

    def _follow_content(self, commit: LoggedCommit) -> None:
        """The content of a commit that was rewritten or reset stays the user's."""
        successors = [new for new in self._remains.new_commits if new.authored == commit.authored]
        self._rewritten.update(new.sha for new in successors)
        if not successors:
            self._watch(commit.edits)

    def _watch(self, edits: Iterable[Edit]) -> None:
        if not self._lane:
            self.edits = {edit.path: edit for edit in edits if edit.new} | self.edits

    def _lost_stashes(self) -> Iterator[Loss]:
        for sha, message in self._inventory.stashes.items():
            if sha in self._stashes or sha in self._made_by_agents:
                continue
            if self._lane and not self._agent_ran(r"stash +(drop|clear|pop|branch)"):
                continue
            edits = [edit for edit in dropped.stashed_edits(self._repo, sha) if edit.new]
            wiped = self._remains.wiped({edit: edit.new for edit in edits})
            # On a task's branch, a stash that was applied is merged as the agent's work.
            if wiped or not edits or self._run.start.hands_out_tasks:
                yield Loss("stash", message, "ref", sha if exists(self._repo, sha) else "")
            else:  # It was applied.
                self._watch(edits)

    def _agent_could_move(self, branch: str) -> bool:
        """The user may be at work in another work tree, on the same branches."""
        if not self._lane:
            return branch not in dropped.checked_out_elsewhere(self._repo)
        verbs = "branch|update-ref|checkout|switch|push|fetch"
        return self._agent_ran(rf"({verbs}) (.*[ /:'\"])?{re.escape(branch)}(?![\w./-])")

    def _agent_ran(self, arguments: str) -> bool:
        """In a sandbox git cannot write its trace, but the agent's output names its commands."""
        number = self._ended.number
        for file in (git_trace_file(self._folder, number), self._folder.stdout(number)):
            with suppress(OSError):
                if re.search(
                    rf"\bgit (\S+ ){{0,6}}{arguments}", file.read_text("utf-8", "replace")
                ):
                    return True
        return False

    def _made_aside(self) -> list[str]:
        """The iteration's stashes, and its commits on other branches than the one it ended on."""
        if self._lane:  # There they may as well be the user's.
            return []
        made = list(self._new_stashes)
        old = self._inventory.branches
        tips = {tip for branch, tip in self._branches.items() if old.get(branch) != tip}
        if tips - {self._after.head, *old.values()}:
            made += [commit.sha for commit in self._remains.new_commits]
        return made

    @cached_property
    def _home(self) -> Repo:
        """Where the run was started."""
        return Repo.open(Path(self._run.start.root)) if self._lane else self._repo

    @cached_property
    def _made_by_agents(self) -> set[str]:
        """The commits and stashes of every recorded iteration that hold no work of the user's."""
        made: set[str] = set()
        for folder in Store(self._home.state_dir).folders():
            for event in read_events(folder):
                if isinstance(event, IterationEnded):
                    made.update(commit.sha for commit in event.commits)
                    if not any(loss.kept_in == "stash" for loss in event.losses):
                        made.update(event.made_aside)
                    made.difference_update(event.rewritten)
        return made

    # Files

    def _lost_edits(self) -> Iterator[Loss]:
        edits, at_risk = self._inventory.edits, []
        for change in self._changes:
            if not (edit := edits.get(change.path)) or change.status == "A":
                continue
            if change.status == "D" and os.path.isfile(self._repo.root / os_name(change.path)):
                del self.edits[change.path]  # Git now ignores it.
            elif not self._is_agents_to_change(change) and _may_undo(change, edit):
                at_risk.append(edit)
        if not at_risk:
            return
        held = {edit.path: edit.old for edit in self._remains.changes}
        wiped = self._remains.wiped(
            {edit: held[edit.path] for edit in at_risk if edit.path in held}
        )
        for edit in wiped:
            del self.edits[edit.path]
            kind: LossKind = "edit" if edit.old else "untracked"
            yield Loss(kind, edit.path, "stash" if edit.path in self._stashed else "snapshot")
        moved_to = {edit.new: edit.path for edit in self._remains.changes if not edit.old}
        for edit in at_risk:
            if path := moved_to.get(held.get(edit.path, "")):
                self.edits[path] = replace(edit, path=path)

    def _is_agents_to_change(self, change: FileChange) -> bool:
        """It may rewrite the plan and its notes, and delete an issue that it has finished."""
        plan, path = self._run.plan, change.path
        if path.startswith(f"{plan}/"):
            return os.path.isdir(self._repo.root / plan)
        is_notes = os.path.basename(path) in NOTES_FILES or path.startswith(".ralph/")
        return (path == plan or is_notes) and change.status != "D"

    def _lost_staged_edits(self) -> Iterator[Loss]:
        if not self._inventory.staged:
            return
        index = {path: entry.sha for path, entry in list_index(self._repo).items()}
        gone = [
            edit for path, edit in self._inventory.staged.items() if index.get(path) != edit.new
        ]
        for edit in self._remains.wiped({edit: edit.new for edit in gone}):
            yield Loss("staged", edit.path, "stash" if edit.path in self._stashed else "snapshot")

    def _lost_outside_snapshots(self) -> Iterator[Loss]:
        gone = {
            path: old
            for path, old in self._inventory.outside_snapshots.items()
            if _is_gone(old, Fingerprint.of(self._repo, path, old, read=bool(old.blob)))
        }
        if not gone:
            return
        paths = untracked_paths(self._repo) | {change.path for change in self._changes}
        there = [Fingerprint.of(self._repo, path, read=False) for path in paths]
        stamps = {found.stamp for found in there if found}
        blobs = {edit.new for edit in (*self._remains.changes, *self._remains.newly_committed)} - {
            ""
        }
        snapshotted = {edit.path for edit in self._remains.changes if edit.old}
        for path, old in gone.items():
            if old.stamp in stamps or old.blob in blobs:
                continue  # It was moved or committed.
            kind: LossKind = "ignored"
            if old.is_repository:
                kind = "repository"
            elif old.stamp[1] > MAX_UNTRACKED_BYTES:
                kind = "large"
            if path in self._stashed:
                yield Loss(kind, path, "stash")
            else:
                yield Loss(kind, path, "snapshot" if path in snapshotted else "nothing")

    def _lost_in_submodules(self) -> Iterator[Loss]:
        if edited := self._inventory.edited_submodules:
            committed = {change.path for change in self._changes if change.status != "D"}
            for path in sorted(edited - submodule_states(self._repo).keys() - committed):
                yield Loss("submodule", path, "nothing")

    @property
    def _new_stashes(self) -> list[str]:
        return [sha for sha in self._stashes if sha not in self._inventory.stashes]

    @cached_property
    def _stashed(self) -> set[str]:
        stashed = (dropped.stashed_edits(self._repo, sha) for sha in self._new_stashes)
        return {edit.path for edits in stashed for edit in edits}


def _may_undo(change: FileChange, edit: Edit) -> bool:
    """A change that only adds lines keeps an edit, unless they are those that the edit removed."""
    return bool(change.removed) or not change.added or change.blob == edit.old


def _is_gone(old: Fingerprint, new: Fingerprint | None) -> bool:
    if new is None or new.is_repository < old.is_repository:
        return True
    if old.lines and new.blob:
        return not survival.enough_is_left(old.lines, new.lines)
    return not old.is_repository and new.stamp[1] < survival.SMALLEST_SHARE_LEFT * old.stamp[1]
