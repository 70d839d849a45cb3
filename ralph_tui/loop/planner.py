"""The planner: an iteration that writes the plan, which is then read back and verified."""

import time
from contextlib import suppress

from ralph_tui.agents.entries import LOCKED_OUT
from ralph_tui.errors import RalphError
from ralph_tui.loop.context import Context
from ralph_tui.loop.iteration import Brief, run_iteration
from ralph_tui.loop.undo import undo
from ralph_tui.loop.workspace import Workspace
from ralph_tui.plans.model import Task
from ralph_tui.record.events import SplitRequested
from ralph_tui.repo.beginning import commit_new
from ralph_tui.repo.git import GitError
from ralph_tui.rules import budget
from ralph_tui.rules.ending import Ending
from ralph_tui.rules.planning import damage, objection
from ralph_tui.setup.planning import planner_prompt, planning_job, splitting_job
from ralph_tui.text import plural

_TRIES = 2


def drive(context: Context, workspace: Workspace) -> Ending:
    setup = context.setup
    assert setup.planning
    why_not = _plan(context, workspace, planning_job(setup, setup.planning))
    if context.controls.aborted:
        return Ending("aborted", context.controls.aborted)
    if why_not or not (plan := workspace.look().standing.plan):
        return Ending("error", f"The planner gave no usable plan. {why_not}")
    if setup.planning.commits:
        try:
            commit_new(workspace.repo, [setup.relative(plan.path)], "Add the plan")
        except GitError as error:
            context.notice(f"The plan is not committed: {error.cause}")
        workspace.forget()
    tasks = plural(len(plan.open_tasks), "open task")
    return Ending("complete", f"{setup.relative(plan.path)} now has {tasks}.")


def split_task(context: Context, workspace: Workspace) -> None:
    wanted, plan = context.run.split, workspace.look().standing.plan
    tasks = plan.open_tasks if plan and wanted else []
    task = next((task for task in tasks if wanted and wanted.names(task.key, task.title)), None)
    if task is None:
        context.journal.record(SplitRequested(task=None))
    elif why_not := _plan(context, workspace, splitting_job(task.label), task):
        context.notice(f"The planner did not split “{task.title}”. {why_not}")


def _plan(context: Context, workspace: Workspace, job: str, splitting: Task | None = None) -> str:
    """Tries twice, the second time with the reason. Returns why it failed, if it did."""
    old, key, why_not = workspace.look().standing.plan, splitting.key if splitting else "", ""
    for _ in range(_TRIES):
        again = f"An earlier try did not give a usable plan. {why_not}" if why_not else ""
        brief = Brief(
            role="plan",
            task=splitting,
            prompt=planner_prompt(workspace.setup, job),
            sections=(again,),
            objection=lambda look, _: objection(old, look.standing, key),
        )
        ended = run_iteration(context, workspace, brief)
        if ended.verdict == "progress":
            return ""
        why_not = ended.why
        if ended.verdict != "aborted" and damage(old, workspace.look().standing, key):
            with suppress(RalphError), workspace.editing:
                undo(workspace.repo, context.journal, [ended.number])
            workspace.forget()
        if ended.failure and ended.failure.kind in LOCKED_OUT:
            return f"{why_not} {workspace.setup.agent.login_hint}"
        if context.controls.ending or budget.spent(context.run, time.time()):
            break
    return why_not
