"""Takes one task at a time through the gate, in the user's own work tree."""

import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress

from ralph_tui.errors import RalphError
from ralph_tui.loop.checks import checks_pass, recheck
from ralph_tui.loop.context import Context
from ralph_tui.loop.gate.branch import TaskBranch, new_track
from ralph_tui.loop.gate.holding import carry_out, held_alert
from ralph_tui.loop.gate.ignored_plan import carry_ticks
from ralph_tui.loop.gate.recovery import (
    USERS_EDITS,
    base_branch,
    commit_users_edits,
    cut_short,
    recover_branch,
    unsettled_tracks,
)
from ralph_tui.loop.gate.stages import advance
from ralph_tui.loop.planner import split_task
from ralph_tui.loop.resting import hold_if_stuck, rest
from ralph_tui.loop.warming import warm_up
from ralph_tui.loop.workspace import Workspace
from ralph_tui.record.events import Alert, AlertRaised, Ruling, Track
from ralph_tui.repo import branches
from ralph_tui.repo.diff import changed_files
from ralph_tui.repo.git import GitError
from ralph_tui.repo.kept import exists, keep_for_run
from ralph_tui.repo.model import Snapshot
from ralph_tui.repo.restore import refuse_if_busy
from ralph_tui.rules.ending import Ending
from ralph_tui.rules.gate import next_untracked, stop_before, when_none_is_left
from ralph_tui.rules.skipping import MOST_SKIPS


def drive(context: Context, workspace: Workspace) -> Ending:
    base = _prepare(context, workspace)
    with _leaving_no_trace(context):
        warm_up(context, workspace)
    while True:
        if track := next(iter(unsettled_tracks(context, base)), None):
            branch = TaskBranch(context, workspace, track)
        else:
            with _leaving_no_trace(context):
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
                    _return_to_base(branch)
            return end
        if branch.context.run.split:
            _split(branch)
        elif not branch.track.settled:
            advance(branch)
    _return_to_base(branch)
    return None


def _await_turn(branch: TaskBranch) -> Ending | None:
    """Returns when the next stage may start, or else with the reason that none will."""
    context, workspace = branch.context, branch.workspace
    waited = _ask_if_stuck(branch)
    if branch.track.settled:
        return None
    if end := _must_stop(context, branch.track.stage):
        return end
    building = branch.track.stage in ("build", "fix")
    if waited or rest(context, workspace, branch.task, building=building):
        workspace.forget()
    while not (end := _must_stop(context, branch.track.stage)) and (why := _intrusion(branch)):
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
    logged_out = last and last.failure and last.failure.kind in ("auth", "billing")
    if context.setup.options.on_stuck != "skip" or len(run.skipped) >= MOST_SKIPS or logged_out:
        hold_if_stuck(context)
        ruling = context.run.ruled.ruling if context.run.ruled else "retry"
        branch.workspace.forget()
        if context.run.stuck:
            return True
    if ruling == "merge" and _intrusion(branch):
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


def _intrusion(branch: TaskBranch) -> str:
    """What the user has done meanwhile that the next agent would sweep into the task."""
    if (now := branch.workspace.look().snapshot.branch) != branch.track.branch:
        return f"The work tree is on {now or 'a detached HEAD'}, not on {branch.track.branch}."
    changed = branch.changed_since(branch.track.left) - branch.context.run.edited
    theirs = changed and changed & branches.loose_files(branch.repo).keys()
    return _uncommitted(theirs) if theirs else ""


def _split(branch: TaskBranch) -> None:
    """A task that was split is gone from the plan, so its branch goes on to the review."""
    split_task(branch.context, branch.workspace)
    branch.commit_loose(branch.changed_since(branch.track.left), "Split a task")
    branch.record()


def _return_to_base(branch: TaskBranch) -> None:
    track, workspace = branch.track, branch.workspace
    if track.loose or branch.repo.branch() != track.branch:
        return
    branches.switch(branch.repo, track.base)
    workspace.forget()
    if track.stage == "merged":
        branch.repo.run("branch", "--delete", "--force", track.branch)
        return
    if track.left:
        carry_ticks(workspace, track.left.tree, track.origin)
    if track.stage == "skipped":
        branches.copy_commits(branch.repo, track.branch, USERS_EDITS)
        workspace.forget()


@contextmanager
def _leaving_no_trace(context: Context) -> Iterator[None]:
    """A tracked file that a check rewrites on the base would stand in the way of every switch."""
    home, before = context.home, context.home.look().snapshot
    yield
    now = home.look().snapshot
    if now != before and all(track.branch != now.branch for track in context.run.tracks):
        changed = {change.path for change in changed_files(home.repo, before.tree, now.tree)}
        loose = branches.loose_files(home.repo)
        if rewritten := [p for p in changed - context.run.edited if loose.get(p) is False]:
            keep_for_run(home.repo, context.run.start.run, now)
            home.repo.run("checkout", "--quiet", "HEAD", "--", *rewritten)
            home.forget()
            home.checked_tree = home.look().snapshot.tree


def _track_in_hand(context: Context, now: Snapshot) -> Track | None:
    """By its branch, or else by having been cut short just where its agent had strayed to."""
    for track in context.run.tracks:
        ended = None if track.settled else cut_short(context, track, context.repo)
        after = ended and ended.verdict == "aborted" and ended.after
        if track.branch == now.branch or (
            after and (after.head, after.branch) == (now.head, now.branch)
        ):
            return track
    return None


def _prepare(context: Context, workspace: Workspace) -> str:
    """Refuses what the gate cannot work in, and clears up after a crash. Returns the base."""
    repo, now = workspace.repo, workspace.look().snapshot
    if here := _track_in_hand(context, now):
        branch = TaskBranch(context, workspace, here)
        if not (theirs := recover_branch(branch)) and here.settled:
            _return_to_base(branch)
    else:
        refuse_if_busy(repo)
        theirs = set(branches.loose_files(repo)) - context.earlier_edits
        if theirs and (left := context.earlier_left) and exists(repo, left.tree):
            # What is as the gate left it is the litter of its checks.
            theirs &= {change.path for change in changed_files(repo, left.tree, now.tree)}
    if theirs:
        raise RalphError(_uncommitted(theirs), "Commit it, move it away, or have git ignore it.")
    base = base_branch(context, here.base if here else "")
    commit_users_edits(context)
    return base


def _uncommitted(paths: Collection[str]) -> str:
    named = ", ".join(sorted(paths)[:10]) + (f" and {len(paths) - 10} more" * (len(paths) > 10))
    return f"Your uncommitted work would be swept into a task's commit: {named}."
