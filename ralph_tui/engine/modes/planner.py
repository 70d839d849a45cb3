"""The planner: an iteration that writes the plan, which is then read back and verified."""

import time
from contextlib import suppress

from ralph_tui.agents.entries import LOCKED_OUT
from ralph_tui.engine.context import Context
from ralph_tui.engine.iteration import IterationSpec, run_iteration
from ralph_tui.engine.undo import undo
from ralph_tui.engine.worktree import Worktree
from ralph_tui.errors import RalphError
from ralph_tui.git.init import commit_new
from ralph_tui.git.repo import GitError
from ralph_tui.journal.events import SplitRequested
from ralph_tui.plans.model import Task
from ralph_tui.prompts.planner import planner_prompt, planning_job, splitting_job
from ralph_tui.rules import budget
from ralph_tui.rules.ending import Ending
from ralph_tui.rules.planning import damage, objection
from ralph_tui.text import plural

_TRIES = 2


def drive(context: Context, worktree: Worktree) -> Ending:
    setup = context.setup
    assert setup.planning
    why_not = _plan(context, worktree, planning_job(setup, setup.planning))
    if context.controls.aborted:
        return Ending("aborted", context.controls.aborted)
    if why_not or not (plan := worktree.look().standing.plan):
        return Ending("error", f"The planner gave no usable plan. {why_not}")
    if setup.planning.commits:
        try:
            commit_new(worktree.repo, [setup.relative(plan.path)], "Add the plan")
        except GitError as error:
            context.notice(f"The plan is not committed: {error.cause}")
        worktree.forget()
    tasks = plural(len(plan.open_tasks), "open task")
    return Ending("complete", f"{setup.relative(plan.path)} now has {tasks}.")


def split_task(context: Context, worktree: Worktree) -> None:
    wanted, plan = context.run.split, worktree.look().standing.plan
    tasks = plan.open_tasks if plan and wanted else []
    task = next((task for task in tasks if wanted and wanted.names(task.key, task.title)), None)
    if task is None:
        context.journal.record(SplitRequested(task=None))
    elif why_not := _plan(context, worktree, splitting_job(task.label), task):
        context.notice(f"The planner did not split “{task.title}”. {why_not}")


def _plan(context: Context, worktree: Worktree, job: str, splitting: Task | None = None) -> str:
    """Tries twice, the second time with the reason. Returns why it failed, if it did."""
    old, key, why_not = worktree.look().standing.plan, splitting.key if splitting else "", ""
    for _ in range(_TRIES):
        again = f"An earlier try did not give a usable plan. {why_not}" if why_not else ""
        spec = IterationSpec(
            role="plan",
            task=splitting,
            prompt=planner_prompt(worktree.setup, job),
            sections=(again,),
            objection=lambda look, _: objection(old, look.standing, key),
        )
        ended = run_iteration(context, worktree, spec)
        if ended.verdict == "progress":
            return ""
        why_not = ended.why
        if ended.verdict != "aborted" and damage(old, worktree.look().standing, key):
            with suppress(RalphError), worktree.editing:
                undo(worktree.repo, context.journal, [ended.number])
            worktree.forget()
        if ended.failure and ended.failure.kind in LOCKED_OUT:
            return f"{why_not} {worktree.setup.agent.login_hint}"
        if context.controls.ending or budget.spent(context.run, time.time()):
            break
    return why_not
