"""`--on-stuck skip`: sets a task and its changes aside, so that the run can go on."""

from ralph_tui.engine.context import Context
from ralph_tui.engine.undo import undo
from ralph_tui.engine.worktree import Worktree
from ralph_tui.errors import RalphError
from ralph_tui.journal.events import TaskSkipped
from ralph_tui.journal.state import Iteration
from ralph_tui.rules.skipping import what_to_skip


def skip_stuck_task(context: Context, worktree: Worktree) -> None:
    run, plan = context.run, worktree.look().standing.plan
    if context.controls.ending or not plan or not (skip := what_to_skip(run, plan)):
        return
    changed = tuple(number for number in skip.iterations if _changed_files(run.iteration(number)))
    try:
        with worktree.editing:
            if changed:
                undo(worktree.repo, context.journal, changed)
    except RalphError as error:
        context.notice(f"“{skip.task.title}” could not be skipped. {error.cause}")
    else:
        why = run.stuck[0].evidence
        context.journal.record(TaskSkipped(task=skip.task, why=why, iterations=changed))
    worktree.forget()


def _changed_files(it: Iteration | None) -> bool:
    return bool(it and it.base and it.end and it.end.after and it.end.after.tree != it.base.tree)
