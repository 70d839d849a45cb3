"""The plain loop: one iteration after another in the user's own work tree."""

import time
from contextlib import suppress

from msgspec.structs import replace

from ralph_tui.engine.checks import checks_pass, recheck
from ralph_tui.engine.context import Context
from ralph_tui.engine.iteration import run_iteration
from ralph_tui.engine.modes.planner import split_task
from ralph_tui.engine.resting import hold_if_stuck, rest
from ralph_tui.engine.skip import skip_stuck_task
from ralph_tui.engine.warming import warm_up
from ralph_tui.engine.worktree import Worktree
from ralph_tui.errors import RalphError
from ralph_tui.git.status import refuse_if_busy, unfinished_operation
from ralph_tui.journal.events import PlanFound
from ralph_tui.plans.find import find_plans, names_plan
from ralph_tui.prompts.compose import base_prompt
from ralph_tui.rules.ending import Ending, ending


def drive(context: Context, worktree: Worktree) -> Ending:
    # The task's commits would land in the middle of it. A prompt of -p may be about just that.
    if unfinished_operation(worktree.repo) and not context.setup.options.prompt:
        refuse_if_busy(worktree.repo)
    warm_up(context, worktree)
    while not (end := await_turn(context, worktree)):
        if context.run.split:
            split_task(context, worktree)
            continue
        run_iteration(context, worktree)
        if operation := unfinished_operation(worktree.repo):
            context.notice(
                f"A {operation} is in progress. Aborting it drops the commits made in it."
            )
        if worktree.setup.plan is None:
            _adopt_new_plan(context, worktree)
        if context.run.stuck and context.setup.options.on_stuck == "skip":
            skip_stuck_task(context, worktree)
    return end


def await_turn(context: Context, worktree: Worktree) -> Ending | None:
    """Returns when the next iteration may start, or else with the reason that none will."""
    held = hold_if_stuck(context)
    if not held and ((end := decide(context, worktree)) or not rest(context, worktree)):
        return end
    worktree.forget()
    return decide(context, worktree)


def decide(context: Context, worktree: Worktree) -> Ending | None:
    controls = context.controls
    if not controls.ending and not context.run.stuck:
        recheck(context, worktree)
    if controls.aborted:
        return Ending("aborted", controls.aborted)
    standing = worktree.look().standing
    if end := ending(context.run, standing, checks_pass(worktree), time.time()):
        return end
    return Ending("aborted", controls.finishing) if controls.finishing else None


def _adopt_new_plan(context: Context, worktree: Worktree) -> None:
    """Many prompts have the first iteration write the plan that they name."""
    setup = worktree.setup
    with suppress(RalphError):
        prompt = base_prompt(setup)
        for plan in find_plans(setup.root, prompt):
            if plan.open_tasks and names_plan(prompt, plan.path, setup.root):
                worktree.use(replace(setup, plan=plan.path, plan_kind=plan.kind))
                context.journal.record(PlanFound(plan=setup.relative(plan.path)))
                return
