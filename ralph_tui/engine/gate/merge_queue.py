"""The tasks on their way to the base branch, and their conflicts with a base that has moved."""

import re
import threading
from collections.abc import Iterable, Sequence, Set

from msgspec.structs import replace

from ralph_tui.engine.gate.safe_git import SafeGit
from ralph_tui.engine.gate.task_branch import TaskBranch
from ralph_tui.engine.github.pull_request import Pulls
from ralph_tui.engine.iteration import IterationRunner, IterationSpec
from ralph_tui.git import branches, commits, status
from ralph_tui.git.repo import Repo, os_name
from ralph_tui.git.text_merge import merge3
from ralph_tui.journal.events import TaskProgress, TaskProgressed, TaskRef, TaskSkipped
from ralph_tui.journal.past_runs import PreviousRun
from ralph_tui.project.next_launch import base_branch
from ralph_tui.prompts.review import merge_prompt
from ralph_tui.rules.gate import unfinished_tasks
from ralph_tui.rules.schedule import Work
from ralph_tui.text import listed


class MergeQueue:
    """Shared by the gate and all lanes. Only this moves the base."""

    def __init__(self, home: IterationRunner, previous: PreviousRun) -> None:
        self.repo = home.worktree.repo
        self.base = base_branch(self.repo, previous)
        self.turn = threading.RLock()  # one branch lands at a time
        self.git = SafeGit(home, self.repo)  # for the user's own work tree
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

    def retry(self, task: TaskRef) -> None:
        self._retried.add(task)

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
        with self.turn, self._home.worktree.unchanging():
            self.git.fast_forward(self.base, commit)

    def commit_users_edits(self, but: Set[str] = frozenset()) -> None:
        """Signs, skips and `e` edits get a commit of their own, so that no task's takes them."""
        edited = (self._journal.run.edited | self._edited_earlier) - but
        if edited:
            with self._home.worktree.unchanging():
                self.git.commit_users_edits(edited)


_MARKER = re.compile(rb"^(<{7}|>{7}) ", re.MULTILINE)


def merge_base_in(branch: TaskBranch, base_tip: str) -> list[str]:
    """Ticks and notes merge by themselves. Real conflicts are returned, with the merge open."""
    conflicts = []
    for path in branch.git.start_merge(base_tip):
        if branch.worktree.is_work(path) or not _merge_notes(branch, path):
            conflicts.append(path)
    if not conflicts:
        _commit_merge(branch, set())
    return conflicts


def resolve_conflicts(branch: TaskBranch, base_tip: str, conflicts: Sequence[str]) -> str | None:
    """Has a merger agent finish the open merge. Returns why it failed, if it did."""
    repo, own_tip = branch.repo, branch.repo.head()
    marked_before = _with_markers(repo, conflicts)

    def validate(_: str) -> str | None:
        if marked := _with_markers(repo, conflicts):
            return f"Conflict markers are left in {listed(marked, 5)}."
        # A conflict with no markers, as over a deleted file, is resolved only by saying so.
        if unmerged := sorted(set(status.unmerged(repo)).difference(marked_before)):
            return f"It left {listed(unmerged, 5)} unmerged."
        has_base = status.is_merging(repo) or branches.contains(repo, repo.head(), base_tip)
        if not (has_base and branches.contains(repo, repo.head(), own_tip)):
            return "It dropped a side."
        return None

    setup = branch.worktree.setup
    names = [setup.for_agent(setup.root / path) for path in conflicts]
    prompt = merge_prompt(branch.progress.base, branch.progress.task.title, names)
    spec = IterationSpec(role="merge", task=branch.task, prompt=prompt, validate=validate)
    ended = branch.run_merger(spec)
    if ended.verdict != "progress" or branch.why_unclear:
        return branch.why_unclear or ended.why
    _commit_merge(branch, {*conflicts, *branch.changed_by_agents(ended)})
    return None


def _with_markers(repo: Repo, paths: Iterable[str]) -> list[str]:
    files = {path: repo.root / os_name(path) for path in paths}
    return [
        path for path, file in files.items() if file.is_file() and _MARKER.search(file.read_bytes())
    ]


def _commit_merge(branch: TaskBranch, paths: set[str]) -> None:
    branch.git.commit_merge(paths, f"Merge {branch.progress.base} into {branch.name}")


def _merge_notes(branch: TaskBranch, path: str) -> bool:
    """Merges a plan or notes file word by word. False if even that conflicts."""
    conflict = commits.read_conflict(branch.repo, path)
    if conflict is None or (branch.repo.root / os_name(path)).is_symlink():
        return False
    # The base's side goes first, so that notes stay in the order in which they landed.
    merged = merge3(conflict.base, conflict.theirs, conflict.ours, lenient=True)
    if merged is None:
        return False
    branch.git.resolve(path, merged)
    return True
