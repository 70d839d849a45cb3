"""Takes up what earlier runs and the user left: the base, tasks under way, and edits."""

from collections.abc import Set

from ralph_tui.engine.context import Context
from ralph_tui.engine.gate.branch import TaskBranch
from ralph_tui.engine.github.pulls import Pulls
from ralph_tui.errors import RalphError
from ralph_tui.git import branches, status
from ralph_tui.git.repo import Repo
from ralph_tui.journal.events import IterationEnded, TaskProgress

USERS_EDITS = "Keep the user's edits to the plan and notes"
_ROLE_AT = {"build": "build", "fix": "build", "review": "review", "merge": "merge", "ci": "merge"}


def base_branch(context: Context, known: str = "") -> str:
    """The branch that is checked out, brought up to date when pull requests go to it."""
    now = context.home.look().snapshot
    if not (now.head and now.branch):
        raise RalphError(
            "Tasks branch from a base, and there is no branch with a commit here.",
            "Commit the plan, or switch to a branch.",
        )
    base = known or now.branch
    if context.setup.options.pr:
        pulls = Pulls(context, context.home)
        pulls.prepare(base)
        context.move_base(base, pulls.fetch_base(base))
    return base


def unsettled_tracks(context: Context, base: str) -> list[TaskProgress]:
    merging = not context.setup.options.no_merge
    return [
        progress
        for progress in context.run.task_progress
        if progress.base == base
        and (not progress.settled or (progress.stage == "open" and merging))
    ]


def commit_users_edits(context: Context, but: Set[str] = frozenset()) -> None:
    """Signs, skips and `e` edits get a commit of their own, so that no task's commit takes them."""
    if edited := (context.run.edited | context.earlier_edits) - but:
        with context.home.editing:
            if paths := sorted(edited & status.uncommitted_files(context.repo).keys()):
                branches.commit_only(context.repo, paths, USERS_EDITS)
                context.home.forget()


def cut_short(context: Context, progress: TaskProgress, repo: Repo) -> IterationEnded | None:
    """The earlier run's last iteration here, if the gate never got to act on it."""
    last = context.earlier_iterations.get(str(repo.root))
    stage = progress.held_at if progress.stage == "held" else progress.stage
    if not last or _ROLE_AT.get(stage) != last.start.role:  # The gate has moved on since.
        return None
    return (
        last.end
        if last.start.before == progress.last_snapshot and last.end and last.end.after
        else None
    )


def recover_branch(branch: TaskBranch) -> set[str]:
    """In the work tree of an earlier run. Returns the loose files that are not the task's."""
    progress, repo = branch.progress, branch.repo
    if progress.last_snapshot and progress.stage in ("merge", "ci") and status.is_merging(repo):
        branch.set_aside_since(progress.last_snapshot)
        return set()
    ended = cut_short(branch.context, progress, repo)
    changed = branch.changed_since(ended.after if ended else progress.last_snapshot)
    if theirs := (changed & status.uncommitted_files(repo).keys()) - branch.context.earlier_edits:
        return theirs
    if ended and progress.last_snapshot:
        branch.herd(ended)
        if progress.stage != "review":
            branch.remember_loose(ended)
        elif ended.after != progress.last_snapshot:
            branch.set_aside_since(progress.last_snapshot)
    return set()
