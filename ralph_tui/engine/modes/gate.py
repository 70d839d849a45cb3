"""Takes one task at a time through the gate, in the user's own work tree."""

import time
from contextlib import suppress

from ralph_tui.agents.entries import LOCKED_OUT
from ralph_tui.engine.checks import checks_pass, recheck
from ralph_tui.engine.context import Context
from ralph_tui.engine.gate.branch import TaskBranch, new_track
from ralph_tui.engine.gate.holding import carry_out, held_alert
from ralph_tui.engine.gate.recovery import commit_users_edits, unsettled_tracks
from ralph_tui.engine.gate.stages import advance
from ralph_tui.engine.gate.work_tree import intrusion, leaving_no_trace, prepare, return_to_base
from ralph_tui.engine.modes.planner import split_task
from ralph_tui.engine.resting import hold_if_stuck, rest
from ralph_tui.engine.warming import warm_up
from ralph_tui.engine.worktree import Worktree
from ralph_tui.git.repo import GitError
from ralph_tui.journal.events import BUILDING, Alert, AlertRaised, HoldDecision
from ralph_tui.rules.ending import Ending
from ralph_tui.rules.gate import stop_before, when_none_is_left
from ralph_tui.rules.queries import next_task
from ralph_tui.rules.skipping import MOST_SKIPS


def drive(context: Context, worktree: Worktree) -> Ending:
    base = prepare(context, worktree)
    with leaving_no_trace(context):
        warm_up(context, worktree)
    while True:
        if progress := next(iter(unsettled_tracks(context, base)), None):
            branch = TaskBranch(context, worktree, progress)
        else:
            with leaving_no_trace(context):
                recheck(context, worktree)
            standing = worktree.look().standing
            if not (task := next_task(context.run, standing.plan)):
                return when_none_is_left(context.run, standing, checks_pass(worktree))
            if end := _must_stop(context, "build"):
                return end
            branch = TaskBranch(context, worktree, new_track(context, task, base))
        if end := _take(branch):
            return end


def _take(branch: TaskBranch) -> Ending | None:
    branch.check_out()
    if branch.progress.stage in ("held", "open"):  # What stopped an earlier run is tried again.
        branch.record(
            stage=branch.progress.held_at if branch.progress.stage == "held" else "merge", rounds=0
        )
    branch.record()
    while not branch.progress.settled:
        if end := _await_turn(branch):
            if end.outcome != "aborted":
                with suppress(GitError):
                    return_to_base(branch)
            return end
        if branch.context.run.split:
            _split(branch)
        elif not branch.progress.settled:
            advance(branch)
    return_to_base(branch)
    return None


def _await_turn(branch: TaskBranch) -> Ending | None:
    """Returns when the next stage may start, or else with the reason that none will."""
    context, worktree = branch.context, branch.worktree
    waited = _ask_if_stuck(branch)
    if branch.progress.settled:
        return None
    if end := _must_stop(context, branch.progress.stage):
        return end
    building = branch.progress.stage in BUILDING
    if waited or rest(context, worktree, branch.task, building=building):
        worktree.forget()
    while not (end := _must_stop(context, branch.progress.stage)) and (why := intrusion(branch)):
        alert = Alert("uncommitted", "stuck", why, "Put that right, then resume.")
        context.journal.record(AlertRaised(number=context.run.last_number, alert=alert))
        hold_if_stuck(context)
        worktree.forget()
    if not end:
        commit_users_edits(context)
    return end


def _ask_if_stuck(branch: TaskBranch) -> bool:
    context, run = branch.context, branch.context.run
    if branch.progress.stage != "held":
        return False
    if not run.stuck:
        context.journal.record(
            AlertRaised(number=run.last_number, alert=held_alert(run, branch.progress))
        )
    decision: HoldDecision = "skip"
    last = run.iterations[-1].end if run.iterations else None
    logged_out = last and last.failure and last.failure.kind in LOCKED_OUT
    if context.setup.options.on_stuck != "skip" or len(run.skipped) >= MOST_SKIPS or logged_out:
        hold_if_stuck(context)
        decision = context.run.decided.decision if context.run.decided else "retry"
        branch.worktree.forget()
        if context.run.stuck:
            return True
    if decision == "merge" and intrusion(branch):
        decision = "retry"
    carry_out(branch, decision)
    return True


def _must_stop(context: Context, stage: str) -> Ending | None:
    controls = context.controls
    if controls.aborted:
        return Ending("aborted", controls.aborted)
    if end := stop_before(context.run, stage, time.time()):
        return end
    return Ending("aborted", controls.finishing) if controls.finishing else None


def _split(branch: TaskBranch) -> None:
    """A task that was split is gone from the plan, so its branch goes on to the review."""
    split_task(branch.context, branch.worktree)
    branch.commit_loose(branch.changed_since(branch.progress.last_snapshot), "Split a task")
    branch.record()
