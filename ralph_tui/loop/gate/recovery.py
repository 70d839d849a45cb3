"""Takes up what earlier runs and the user left: the base, tasks under way, and edits."""

from ralph_tui.errors import RalphError
from ralph_tui.loop.context import Context
from ralph_tui.loop.forge.pulls import Pulls
from ralph_tui.loop.gate.branch import TaskBranch
from ralph_tui.record.events import Track
from ralph_tui.repo import branches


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


def unsettled_tracks(context: Context, base: str) -> list[Track]:
    merging = not context.setup.options.no_merge
    return [
        track
        for track in context.run.tracks
        if track.base == base and (not track.settled or (track.stage == "open" and merging))
    ]


def commit_users_edits(context: Context) -> None:
    """Signs, skips and `e` edits get a commit of their own, so that no task's commit takes them."""
    if edited := context.run.edited | context.earlier_edits:
        with context.home.editing:
            if paths := sorted(edited & branches.loose_files(context.repo).keys()):
                branches.commit_only(
                    context.repo, paths, "Keep the user's edits to the plan and notes"
                )
                context.home.forget()


def recover_branch(branch: TaskBranch) -> set[str]:
    """On the branch of an earlier run. Returns the loose files that are not the task's."""
    track, last = branch.track, branch.context.earlier_iterations.get(str(branch.repo.root))
    known, mid_stage = track.left, False
    if last and last.start.before == track.left and last.end and last.end.after:
        known, mid_stage = last.end.after, True
    loose = branches.loose_files(branch.repo).keys()
    merging = branches.is_merging(branch.repo) and track.stage in ("merge", "ci")
    if theirs := set() if merging else branch.changed_since(known) & loose:
        return theirs - branch.context.earlier_edits
    if track.left and (merging or (track.stage == "review" and mid_stage and known != track.left)):
        branch.set_aside_since(track.left)
    elif mid_stage and last and last.end:
        branch.record(loose=(*track.loose, *sorted(branch.changed_by(last.end))))
    return set()
