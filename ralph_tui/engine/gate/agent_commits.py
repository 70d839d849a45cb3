"""Finds the commits that an agent made, wherever it went, and brings them to the task's branch.

HEAD's place says nothing about who made a commit. The work tree's reflog does, so only a commit
that it shows as made here is ever taken off the base or counted as the task's.
"""

from collections.abc import Collection
from contextlib import suppress

from msgspec import Struct

from ralph_tui.engine.gate.safe_git import SafeGit
from ralph_tui.git import branches, commits, status, worktrees
from ralph_tui.git.reflog import HeadMove
from ralph_tui.git.repo import GitError
from ralph_tui.journal.events import TaskProgress
from ralph_tui.text import one_line

SUBJECT_WIDTH = 72


class Gathered(Struct, frozen=True):
    """What the gate has to know once the commits are on the task's branch."""

    base_was_put_back: bool = False
    foreign_commits: frozenset[str] = frozenset()  # on the task's branch, and not the agent's
    why_unclear: str | None = None  # a reason to hold the task


class AgentCommits:
    """`progress` has the tips of the base and of the task's branch from before the agent ran."""

    def __init__(
        self, git: SafeGit, progress: TaskProgress, moves: list[HeadMove], made: Collection[str]
    ) -> None:
        self._git = git
        self._repo = git.repo
        self._progress = progress
        self._moves = moves
        self._made = frozenset(made)
        self._why_unclear: str | None = None

    def gather(self) -> Gathered:
        repo, name = self._repo, self._progress.branch
        if self._only_committed():
            return Gathered()
        taken_off_base = self._put_base_back()
        was_put_back = taken_off_base is not None
        if status.unfinished_operation(repo) or not repo.head():  # A fix iteration comes first.
            return Gathered(was_put_back, why_unclear=self._why_unclear)
        self._move_to_task_branch(self._tips(taken_off_base))
        self._undo_amend_of_base()
        tip = branches.tip(repo, name)
        self._git.keep_unless_in(self._progress.own_tip, tip)
        return Gathered(was_put_back, frozenset(self._foreign(tip)), self._why_unclear)

    def _only_committed(self) -> bool:
        """True in the usual case: the agent stayed on its branch, and at most added commits."""
        progress = self._progress
        tip = progress.own_tip
        for move in self._moves:
            if move.old != tip or not move.action.startswith("commit: "):
                return False
            tip = move.new
        is_base_unmoved = branches.tip(self._repo, progress.base) == progress.base_tip
        return is_base_unmoved and self._repo.position() == (tip, progress.branch)

    def _put_base_back(self) -> str | None:
        """Takes the task's commits off the base. Returns where the base was, if it was moved."""
        repo, base, before = self._repo, self._progress.base, self._progress.base_tip
        now = branches.tip(repo, base)
        target = self._base_without_the_task(now) if before and now != before else None
        if target is None:
            return None
        place = worktrees.checked_out(repo).get(base, repo.root)
        if place != repo.root:
            self._why_unclear = (
                f"Its commits have reached {base} unreviewed, and {base} is checked out in {place}."
            )
            return None
        if repo.branch() == base:
            self._git.detach_head()
        self._git.move_branch(base, target)
        return now

    def _base_without_the_task(self, now: str) -> str | None:
        """Where the base belongs. None if the agent did not move it, or it cannot be moved."""
        repo, before = self._repo, self._progress.base_tip
        if not now:
            return before
        gained = branches.commits_of(repo, now, but=[before])
        if not gained:
            was_reset_here = any(
                move.new == now and move.action.startswith("reset:") for move in self._moves
            )
            return before if was_reset_here else None
        own = self._made | branches.commits_of(repo, self._progress.own_tip, but=[before])
        if own.isdisjoint(gained):
            return None
        target, *others = branches.newest_of(repo, [before, *(gained - own)])
        if others or not own.isdisjoint(branches.commits_of(repo, target, but=[before])):
            self._why_unclear = (
                f"Its commits have reached {self._progress.base} unreviewed, among others' commits."
            )
            return None
        return target

    def _tips(self, taken_off_base: str | None) -> list[str]:
        """The newest commits of the task's work. One, unless the agent worked in two places."""
        repo, progress = self._repo, self._progress
        head, checked_out = repo.position()
        elsewhere = {}
        if checked_out != progress.branch:
            local = branches.local_tips(repo)
            base_tip = local.pop(progress.base, None)
            if head in self._made and head != base_tip:
                elsewhere[head] = checked_out or "a detached HEAD"
            else:
                elsewhere = {tip: name for name, tip in local.items() if tip in self._made}
        if taken_off_base and not branches.contains(repo, progress.base_tip, taken_off_base):
            elsewhere.setdefault(taken_off_base, progress.base)

        tips = [branches.tip(repo, progress.branch) or progress.own_tip]
        for tip, where in elsewhere.items():
            if tip != tips[0] and (self._foreign(tip) or self._rewrote_foreign_commits()):
                self._git.keep_unless_in(tip, branches.tip(repo, where) or tips[0])
                self._why_unclear = (
                    f"It committed on {where}, on top of commits that are not the task's. "
                    f"Its work is in {tip[:7]}."
                )
            else:
                tips.append(tip)
        return sorted(branches.newest_of(repo, tips), key=lambda tip: tip != head)

    def _move_to_task_branch(self, tips: list[str]) -> None:
        repo, git, name = self._repo, self._git, self._progress.branch
        first, *others = tips
        if repo.position() != (first, name):
            if repo.branch() == name:
                git.detach_head()
            git.move_branch(name, first)
            with suppress(GitError):  # Uncommitted changes are in the way: a fix iteration's job.
                git.switch(name)
        for other in others:
            if repo.branch() == name and git.merge_cleanly(other, f"Merge into {name}"):
                self._made |= {repo.head()}
            else:
                side = branches.free_name(f"{name}-part", branches.branch_names(repo))
                git.move_branch(side, other)
                self._why_unclear = f"It committed in two places that clash. The rest is on {side}."

    def _undo_amend_of_base(self) -> None:
        """If the agent amended a commit of the base, its files go in a new commit after it."""
        repo, progress = self._repo, self._progress
        amended = None
        for move in self._moves:
            if move.action.startswith("commit (amend)") and move.old not in self._made:
                amended = move.old
            elif move.action.startswith("reset:") and move.old != move.new:
                amended = None
        head, checked_out = repo.position()
        if amended is None or checked_out != progress.branch:
            return
        if branches.contains(repo, progress.base_tip, amended) and not branches.contains(
            repo, head, amended
        ):
            subject = one_line(progress.task.title, SUBJECT_WIDTH)
            commit = commits.recommit(repo, head, amended, subject)
            self._made |= {commit}
            self._git.move_branch(progress.branch, commit)

    def _rewrote_foreign_commits(self) -> bool:
        """A reset, amend or rebase of another branch puts its content in the agent's commits."""
        left = {move.old for move in self._moves if not move.action.startswith("checkout:")}
        return any(map(self._foreign, left))

    def _foreign(self, tip: str) -> set[str]:
        """The commits up to this one that are neither the task's nor the base's."""
        repo, progress = self._repo, self._progress
        if tip == progress.own_tip:
            return set()
        known = [progress.own_tip, progress.base_tip, branches.tip(repo, progress.base)]
        foreign = branches.commits_of(repo, tip, but=known) - self._made
        if foreign and (upstream := branches.upstream_tip(repo, progress.base)):
            foreign &= branches.commits_of(repo, tip, but=[upstream])
        return foreign
