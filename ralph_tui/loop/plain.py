"""The plain loop: one iteration after another in the user's own work tree."""

import time
from contextlib import suppress

from msgspec.structs import replace

from ralph_tui.errors import RalphError
from ralph_tui.loop.checks import checks_pass, recheck
from ralph_tui.loop.context import Context
from ralph_tui.loop.iteration import run_iteration
from ralph_tui.loop.skip import skip_stuck_task
from ralph_tui.loop.workspace import Workspace
from ralph_tui.plans.find import find_plans, names_plan
from ralph_tui.record.events import PlanFound
from ralph_tui.rules.ending import Ending, ending
from ralph_tui.setup.prompt import base_prompt


def drive(context: Context, workspace: Workspace) -> Ending:
    while not (end := decide(context, workspace)):
        run_iteration(context, workspace)
        if workspace.setup.plan is None:
            _adopt_new_plan(context, workspace)
        if context.run.stuck and context.setup.options.on_stuck == "skip":
            skip_stuck_task(context, workspace)
        rest(context, workspace)
    return end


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


def rest(context: Context, workspace: Workspace) -> None:
    """Between iterations: hold for a stuck alert or a pause, or wait out the delay."""
    controls, delay = context.controls, context.setup.options.delay
    if context.run.stuck and not context.run.start.headless:
        controls.hold("stuck")
    elif decide(context, workspace):
        return
    elif context.run.pause:
        controls.hold()
    elif delay:
        controls.wait(delay, "delay between iterations")
    else:
        return
    workspace.forget()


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
