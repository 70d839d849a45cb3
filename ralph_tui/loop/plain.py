"""The plain loop: one iteration after another in the user's own work tree."""

from ralph_tui.loop.context import Context
from ralph_tui.loop.iteration import run_iteration
from ralph_tui.loop.workspace import Workspace
from ralph_tui.rules.ending import Ending, ending


def drive(context: Context, workspace: Workspace) -> Ending:
    while not (end := decide(context, workspace)):
        run_iteration(context, workspace)
        rest(context, workspace)
    return end


def decide(context: Context, workspace: Workspace) -> Ending | None:
    controls = context.controls
    if controls.aborted:
        return Ending("aborted", controls.aborted)
    if end := ending(context.run, workspace.look().standing):
        return end
    return Ending("aborted", controls.finishing) if controls.finishing else None


def rest(context: Context, workspace: Workspace) -> None:
    """Between iterations: hold for a stuck alert or a pause, or wait out the delay."""
    run, controls, delay = context.run, context.controls, context.setup.options.delay
    if run.stuck and not run.start.headless:
        controls.hold("stuck")
    elif decide(context, workspace):
        return
    elif run.pause:
        controls.hold()
    elif delay:
        controls.wait(delay, "delay between iterations")
    else:
        return
    workspace.forget()
