"""What holds a run between iterations: a stuck alert, a pause, a breakpoint or the delay."""

from ralph_tui.engine.context import Context
from ralph_tui.engine.notify import notify
from ralph_tui.engine.worktree import Worktree
from ralph_tui.journal.events import BreakpointSet
from ralph_tui.plans.model import Task
from ralph_tui.rules.queries import next_task
from ralph_tui.text import one_line, plural


def hold_if_stuck(context: Context) -> bool:
    """A headless run has nobody to ask, and ends instead."""
    run = context.run
    if not run.stuck or run.start.headless or context.controls.ending:
        return False
    context.announced_stuck = run.stuck

    def call_back() -> None:
        folder, reason = context.journal.folder, run.stuck[0].evidence
        context.notice(notify(context.setup, folder, run, "stuck", reason))

    context.run_errand(call_back)
    context.controls.hold("stuck")
    return True


def rest(
    context: Context, worktree: Worktree, task: Task | None = None, *, building: bool = True
) -> bool:
    """Before a build iteration, or another stage of the gate. Returns whether time has passed."""
    run, controls, options = context.run, context.controls, context.setup.options
    if building and (reason := reached_breakpoint(context, worktree, task)):
        controls.hold(reason)
    elif not run.iterations:
        return False
    elif run.pause:
        controls.hold()
    elif 0 < options.pause_after <= run.builds and not context.paused_as_asked:
        context.paused_as_asked = True
        controls.hold(f"after {plural(run.builds, 'iteration')}, as you asked")
    elif building and options.delay:
        controls.wait(options.delay, "delay between iterations")
    else:
        return False
    return True


def reached_breakpoint(context: Context, worktree: Worktree, task: Task | None) -> str:
    """A breakpoint fires once."""
    run = context.run
    if run.breakpoints and not task:
        plan = worktree.look().standing.plan
        task = next_task(run, plan)
    for marked in run.breakpoints:
        if task and marked.names(task.key, task.title):
            context.journal.record(BreakpointSet(task=marked, on=False))
            return f"breakpoint before “{one_line(task.title, 80)}”"
    return ""
