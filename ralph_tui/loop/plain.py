"""The plain loop: one iteration after another in the user's own work tree."""

import time
from contextlib import suppress

from msgspec.structs import replace

from ralph_tui.errors import RalphError
from ralph_tui.loop.checks import checks_pass, recheck
from ralph_tui.loop.context import Context
from ralph_tui.loop.iteration import run_iteration
from ralph_tui.loop.planner import split_task
from ralph_tui.loop.resting import hold_if_stuck, rest
from ralph_tui.loop.skip import skip_stuck_task
from ralph_tui.loop.warming import warm_up
from ralph_tui.loop.workspace import Workspace
from ralph_tui.plans.find import find_plans, names_plan
from ralph_tui.record.events import PlanFound
from ralph_tui.repo.busy import refuse_if_busy, unfinished_operation
from ralph_tui.rules.ending import Ending, ending
from ralph_tui.setup.prompt import base_prompt


def drive(context: Context, workspace: Workspace) -> Ending:
    # The task's commits would land in the middle of it. A prompt of -p may be about just that.
    if unfinished_operation(workspace.repo) and not context.setup.options.prompt:
        refuse_if_busy(workspace.repo)
    warm_up(context, workspace)
    while not (end := await_turn(context, workspace)):
        if context.run.split:
            split_task(context, workspace)
            continue
        run_iteration(context, workspace)
        if operation := unfinished_operation(workspace.repo):
            context.notice(
                f"A {operation} is in progress. Aborting it drops the commits made in it."
            )
        if workspace.setup.plan is None:
            _adopt_new_plan(context, workspace)
        if context.run.stuck and context.setup.options.on_stuck == "skip":
            skip_stuck_task(context, workspace)
    return end


def await_turn(context: Context, workspace: Workspace) -> Ending | None:
    """Returns when the next iteration may start, or else with the reason that none will."""
    held = hold_if_stuck(context)
    if not held and ((end := decide(context, workspace)) or not rest(context, workspace)):
        return end
    workspace.forget()
    return decide(context, workspace)


def decide(context: Context, workspace: Workspace) -> Ending | None:
    controls = context.controls
    if not controls.ending and not context.run.stuck:
        recheck(context, workspace)
    if controls.aborted:
        return Ending("aborted", controls.aborted)
    standing = workspace.look().standing
    if end := ending(context.run, standing, checks_pass(workspace), time.time()):
        return end
    return Ending("aborted", controls.finishing) if controls.finishing else None


def _adopt_new_plan(context: Context, workspace: Workspace) -> None:
    """Many prompts have the first iteration write the plan that they name."""
    setup = workspace.setup
    with suppress(RalphError):
        prompt = base_prompt(setup)
        for plan in find_plans(setup.root, prompt):
            if plan.open_tasks and names_plan(prompt, plan.path, setup.root):
                workspace.use(replace(setup, plan=plan.path, plan_kind=plan.kind))
                context.journal.record(PlanFound(plan=setup.relative(plan.path)))
                return
