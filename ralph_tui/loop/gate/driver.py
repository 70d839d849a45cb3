"""Takes one task at a time through the gate, in the user's own work tree."""

import time
from contextlib import suppress

from ralph_tui.agents.entries import LOCKED_OUT
from ralph_tui.loop.checks import checks_pass, recheck
from ralph_tui.loop.context import Context
from ralph_tui.loop.gate.branch import TaskBranch, new_track
from ralph_tui.loop.gate.holding import carry_out, held_alert
from ralph_tui.loop.gate.recovery import (
    commit_users_edits,
    unsettled_tracks,
)
from ralph_tui.loop.gate.stages import advance
from ralph_tui.loop.gate.work_tree import intrusion, leaving_no_trace, prepare, return_to_base
from ralph_tui.loop.planner import split_task
from ralph_tui.loop.resting import hold_if_stuck, rest
from ralph_tui.loop.warming import warm_up
from ralph_tui.loop.workspace import Workspace
from ralph_tui.record.events import BUILDING, Alert, AlertRaised, Ruling
from ralph_tui.repo.git import GitError
from ralph_tui.rules.ending import Ending
from ralph_tui.rules.gate import next_untracked, stop_before, when_none_is_left
from ralph_tui.rules.skipping import MOST_SKIPS


def drive(context: Context, workspace: Workspace) -> Ending:
    base = prepare(context, workspace)
    with leaving_no_trace(context):
        warm_up(context, workspace)
    while True:
        if track := next(iter(unsettled_tracks(context, base)), None):
            branch = TaskBranch(context, workspace, track)
        else:
            with leaving_no_trace(context):
                recheck(context, workspace)
            standing = workspace.look().standing
            if not (task := next_untracked(context.run, standing.plan)):
                return when_none_is_left(context.run, standing, checks_pass(workspace))
            if end := _must_stop(context, "build"):
                return end
            branch = TaskBranch(context, workspace, new_track(context, task, base))
        if end := _take(branch):
            return end


def _take(branch: TaskBranch) -> Ending | None:
    branch.check_out()
    if branch.track.stage in ("held", "open"):  # What stopped an earlier run is tried again.
        branch.record(
            stage=branch.track.held_at if branch.track.stage == "held" else "merge", rounds=0
        )
    branch.record()
    while not branch.track.settled:
        if end := _await_turn(branch):
            if end.outcome != "aborted":
                with suppress(GitError):
                    return_to_base(branch)
            return end
        if branch.context.run.split:
            _split(branch)
        elif not branch.track.settled:
            advance(branch)
    return_to_base(branch)
    return None


def _await_turn(branch: TaskBranch) -> Ending | None:
    """Returns when the next stage may start, or else with the reason that none will."""
    context, workspace = branch.context, branch.workspace
    waited = _ask_if_stuck(branch)
    if branch.track.settled:
        return None
    if end := _must_stop(context, branch.track.stage):
        return end
    building = branch.track.stage in BUILDING
    if waited or rest(context, workspace, branch.task, building=building):
        workspace.forget()
    while not (end := _must_stop(context, branch.track.stage)) and (why := intrusion(branch)):
        alert = Alert("uncommitted", "stuck", why, "Put that right, then resume.")
        context.journal.record(AlertRaised(number=context.run.last_number, alert=alert))
        hold_if_stuck(context)
        workspace.forget()
    if not end:
        commit_users_edits(context)
    return end


def _ask_if_stuck(branch: TaskBranch) -> bool:
    context, run = branch.context, branch.context.run
    if branch.track.stage != "held":
        return False
    if not run.stuck:
        context.journal.record(
            AlertRaised(number=run.last_number, alert=held_alert(run, branch.track))
        )
    ruling: Ruling = "skip"
    last = run.iterations[-1].end if run.iterations else None
    logged_out = last and last.failure and last.failure.kind in LOCKED_OUT
    if context.setup.options.on_stuck != "skip" or len(run.skipped) >= MOST_SKIPS or logged_out:
        hold_if_stuck(context)
        ruling = context.run.ruled.ruling if context.run.ruled else "retry"
        branch.workspace.forget()
        if context.run.stuck:
            return True
    if ruling == "merge" and intrusion(branch):
        ruling = "retry"
    carry_out(branch, ruling)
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
    split_task(branch.context, branch.workspace)
    branch.commit_loose(branch.changed_since(branch.track.left), "Split a task")
    branch.record()
