"""`--on-stuck skip`: sets a task and its changes aside, so that the run can go on."""

from ralph_tui.errors import RalphError
from ralph_tui.loop.context import Context
from ralph_tui.loop.undo import undo
from ralph_tui.loop.workspace import Workspace
from ralph_tui.record.events import TaskSkipped
from ralph_tui.record.state import Iteration
from ralph_tui.rules.skipping import what_to_skip


def skip_stuck_task(context: Context, workspace: Workspace) -> None:
    run, plan = context.run, workspace.look().standing.plan
    if context.controls.ending or not plan or not (skip := what_to_skip(run, plan)):
        return
    changed = tuple(number for number in skip.iterations if _changed_files(run.iteration(number)))
    try:
        with workspace.editing:
            if changed:
                undo(workspace.repo, context.journal, changed)
    except RalphError as error:
        context.notice(f"“{skip.task.title}” could not be skipped. {error.cause}")
    else:
        why = run.stuck[0].evidence
        context.journal.record(TaskSkipped(task=skip.task, why=why, iterations=changed))
    workspace.forget()


def _changed_files(it: Iteration | None) -> bool:
    return bool(it and it.base and it.end and it.end.after and it.end.after.tree != it.base.tree)
