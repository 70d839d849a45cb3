"""Before the first lane: what lanes cannot work with, and which tasks wait for which."""

from contextlib import closing
from pathlib import Path

from ralph_tui.errors import RalphError
from ralph_tui.loop.context import Context
from ralph_tui.loop.iteration import Brief, run_iteration
from ralph_tui.loop.lanes.lane import open_workspace
from ralph_tui.loop.workspace import Look
from ralph_tui.plans.model import Plan
from ralph_tui.repo import branches, worktrees
from ralph_tui.repo.busy import refuse_if_busy
from ralph_tui.repo.undo import within
from ralph_tui.rules import dependencies
from ralph_tui.rules.dependencies import Needs


def refuse_the_unworkable(context: Context) -> None:
    home = context.home
    name, look = home.setup.relative(home.setup.plan), home.look()
    if Path(name).is_absolute():
        raise RalphError(
            "Lanes need the plan inside the repo.", "Move it there; it may be ignored."
        )
    refuse_if_busy(home.repo)
    if any(
        within(path, [name])
        for path in branches.loose_files(home.repo).keys() - context.earlier_edits
    ):
        raise RalphError(
            f"Lanes start from the last commit, which lacks {name} as it is now.", "Commit it."
        )
    if any(track.branch == look.snapshot.branch for track in context.run.tracks):
        raise RalphError("The work tree is on a task's branch.", "Switch to its base first.")
    if look.standing.plan:
        dependencies.refuse_broken_dependencies(look.standing.plan)


def ask_for_needs(context: Context, plan: Plan) -> Needs:
    """One planner call, in a worktree that is thrown away. Empty means: in order."""
    tasks = plan.waiting
    needs: Needs = {}

    def objection(_: Look, final: str) -> str:
        nonlocal needs
        try:
            needs = dependencies.proposed_needs(final, tasks)
        except ValueError as error:
            return str(error)
        return ""

    home, place = context.repo, worktrees.lanes_folder(context.repo) / ".planner"
    if place.exists():
        worktrees.remove_worktree(home, place)
    workspace = open_workspace(context, worktrees.add_worktree(home, place, "--detach", "HEAD"), 1)
    try:
        with closing(workspace):
            prompt = dependencies.question(tasks, context.setup.relative(plan.path))
            ended = run_iteration(
                context, workspace, Brief(role="plan", prompt=prompt, objection=objection)
            )
    finally:
        worktrees.remove_worktree(home, place)
    if ended.verdict == "progress":
        return needs
    if ended.verdict != "aborted":
        context.notice(
            f"The planner's dependencies are unusable, so tasks go in order. {ended.why}"
        )
    return {}
