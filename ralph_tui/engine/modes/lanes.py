"""Runs several tasks at once. This thread decides; each lane's stages run on other threads.

Before the first lane: what lanes cannot work with, and which tasks wait for which.
"""

import time
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue

from msgspec.structs import replace

from ralph_tui.agents.entries import LOCKED_OUT
from ralph_tui.engine.checks import checks_pass, recheck, run_checks
from ralph_tui.engine.context import Context
from ralph_tui.engine.gate.branch import TaskBranch, new_track
from ralph_tui.engine.gate.holding import carry_out, held_alert
from ralph_tui.engine.gate.recovery import base_branch, commit_users_edits, unsettled_tracks
from ralph_tui.engine.iteration import IterationSpec, run_iteration
from ralph_tui.engine.modes.lane import Lane, open_workspace
from ralph_tui.engine.resting import hold_if_stuck, reached_breakpoint
from ralph_tui.engine.warming import warm_up
from ralph_tui.engine.worktree import Worktree, WorktreeState
from ralph_tui.errors import RalphError
from ralph_tui.git import status, worktrees
from ralph_tui.git.status import refuse_if_busy
from ralph_tui.git.undo import within
from ralph_tui.journal.events import (
    BUILDING,
    AlertRaised,
    HoldDecision,
    PauseRequested,
    TaskProgress,
    TaskProgressed,
    TaskSkipped,
)
from ralph_tui.journal.state import Run
from ralph_tui.plans.model import Plan
from ralph_tui.rules import budget, dependencies
from ralph_tui.rules.dependencies import Needs
from ralph_tui.rules.ending import Ending
from ralph_tui.rules.gate import budget_stop, first_of, when_none_is_left
from ralph_tui.rules.queries import tasks_without_branch
from ralph_tui.rules.skipping import MOST_SKIPS
from ralph_tui.text import plural
from ralph_tui.threads import in_background

_LOOK_SECONDS = 0.25  # how soon a resume or a ruling is acted on while lanes are at work


def drive(context: Context, worktree: Worktree) -> Ending:
    refuse_the_unworkable(context)
    base = base_branch(context)
    warm_up(context, worktree)
    lanes = _Lanes(context, base)
    try:
        return lanes.drive()
    finally:
        lanes.close()


class _Lanes:
    def __init__(self, context: Context, base: str) -> None:
        self._context = context
        self._base = base
        self._lanes: dict[int, Lane] = {}
        self._finished: SimpleQueue[Lane] = SimpleQueue()
        self._queue: list[tuple[TaskProgress, HoldDecision | None]] = [
            (progress, "retry" if progress.stage == "held" else None)
            for progress in unsettled_tracks(context, base)
        ]
        # A crash can come between a merge and the clearing away.
        self._queue += [(it, None) for it in context.run.task_progress if it.stage == "merged"]
        self._proposed: dependencies.Needs = {}
        self._pause_reason = ""
        self._logged_out = False
        self._seen = _wishes(context.run)

    def drive(self) -> Ending:
        context, controls = self._context, self._context.controls
        self._learn_dependencies()
        stepping = True  # The first round starts even when a pause is already asked for.
        while True:
            self._seen = _wishes(context.run)
            self._take_ruling()
            self._start_what_may(stepping or not context.run.pause)
            stepping = False
            if any(lane.busy for lane in self._lanes.values()):
                self._await_change()
                continue
            if controls.aborted:
                return Ending("aborted", controls.aborted)
            if context.run.pause and not controls.finishing and self._has_work():
                controls.hold(self._pause_reason)
            elif not (self._raise_held() and hold_if_stuck(context) and not context.run.stuck):
                return self._ending()
            elif not context.run.decided:
                self._queue += [(progress, "retry") for progress in self._held()]
            self._pause_reason, self._logged_out, stepping = "", False, True
            context.home.forget()

    def close(self) -> None:
        if any(lane.busy for lane in self._lanes.values()):
            self._context.controls.abort("The engine failed.")
        while any(lane.busy for lane in self._lanes.values()):
            self._finished.get().busy = False
        for lane in self._lanes.values():
            lane.close()

    def _learn_dependencies(self) -> None:
        plan = self._context.home.look().standing.plan
        if (
            plan
            and not dependencies.states_dependencies(plan)
            and len(tasks_without_branch(self._context.run, plan)) > 1
        ):
            self._proposed = ask_for_needs(self._context, plan)

    def _start_what_may(self, unpaused: bool) -> None:
        context = self._context
        if context.controls.aborted:
            return
        may_spend = unpaused and not (
            context.controls.finishing or context.run.wait or self._logged_out
        )
        may_spend = may_spend and not budget.spent(context.run, time.time())
        for lane in self._lanes.values():
            stage = lane.progress.stage
            # With no review to read first, a merge is the end of its iteration.
            free = stage in ("merge", "ci") and (unpaused or context.setup.options.review is None)
            if not lane.busy and (
                free or (may_spend and (stage not in BUILDING or self._may_build()))
            ):
                self._start(lane)
        while may_spend and len(self._lanes) < context.setup.options.parallel:
            if self._queue:
                progress, decision = self._queue.pop(0)
            elif self._may_build() and (fresh := self._next_track()):
                progress, decision = fresh, None
            else:
                return
            if decision == "skip":  # Its worktree stays as it is, and may not even open.
                skipped = TaskSkipped(task=progress.task, why=progress.why_held)
                context.journal.record(
                    skipped, TaskProgressed(progress=replace(progress, stage="skipped"))
                )
                continue
            number = min(set(range(1, len(self._lanes) + 2)) - self._lanes.keys())
            stage = "merge" if progress.stage == "open" else progress.stage
            self._lanes[number] = lane = Lane(context, replace(progress, lane=number, stage=stage))
            if decision or stage not in BUILDING or self._may_build():
                self._start(lane, partial(carry_out, decision=decision) if decision else None)

    def _may_build(self) -> bool:
        """Builds that are about to begin count too."""
        run, options = self._context.run, self._context.setup.options
        ended = sum(it.start.role == "build" for it in run.iterations if it.end)
        builds = ended + sum(
            it.busy and it.progress.stage in BUILDING for it in self._lanes.values()
        )
        if 0 < options.pause_after <= builds and not self._context.paused_as_asked:
            self._context.paused_as_asked = True
            return self._pause(f"after {plural(builds, 'iteration')}, as you asked")
        if self._pause_reason or budget.agent_kept_it(run):
            return False
        return not run.max_iterations or builds < run.max_iterations

    def _next_track(self) -> TaskProgress | None:
        context = self._context
        commit_users_edits(self._context)
        if not (task := first_of(context.run, self._ready())):
            return None
        if reason := reached_breakpoint(context, context.home, task):
            self._pause(reason)
            return None
        return new_track(context, task, self._base)

    def _ready(self) -> Plan | None:
        # The plan on disk follows the base only while the base is checked out here.
        plan = self._context.home.plan_now()
        if not plan or self._context.repo.branch() != self._base:
            return None
        stated = dependencies.states_dependencies(plan)
        needs = dependencies.stated_needs(plan) if stated else self._proposed
        candidates = tasks_without_branch(self._context.run, plan)
        landing = {lane.progress.task.key for lane in self._lanes.values()}
        ready = dependencies.ready_tasks(candidates, plan, needs)
        return replace(plan, tasks=tuple(task for task in ready if task.key not in landing))

    def _pause(self, reason: str) -> bool:
        self._pause_reason = reason
        self._context.journal.record(PauseRequested())
        return False

    def _has_work(self) -> bool:
        run = self._context.run
        if budget_stop(run, "build", time.time()):
            return any(
                lane.progress.stage not in BUILDING for lane in self._lanes.values()
            ) and not budget.spent(run, time.time())
        return bool(self._lanes or self._queue or first_of(run, self._ready()))

    def _start(self, lane: Lane, first: Callable[[TaskBranch], None] | None = None) -> None:
        def work() -> None:
            lane.step(first)
            self._finished.put(lane)

        commit_users_edits(self._context)
        lane.busy = True
        in_background(work)

    def _await_change(self) -> None:
        while not self._collect() and _wishes(self._context.run) == self._seen:
            pass
        if not self._context.run.pause:
            self._pause_reason = ""

    def _collect(self) -> bool:
        with suppress(Empty):
            lane = self._finished.get(timeout=_LOOK_SECONDS)
            lane.busy = False
            if lane.crash:
                raise lane.crash
            if lane.progress.settled or lane.progress.stage == "held":
                lane.close()
                del self._lanes[lane.progress.lane]
                self._context.controls.free_lane(lane.progress.lane)
            if lane.progress.stage == "held":
                self._on_held(lane.progress)
            return True
        return False

    def _on_held(self, progress: TaskProgress) -> None:
        context, run = self._context, self._context.run
        number = context.last_number_in(progress.lane)
        last = it.end if (it := run.iteration(number)) else None
        self._logged_out |= bool(last and last.failure and last.failure.kind in LOCKED_OUT)
        skips = len(run.skipped) + sum(decision == "skip" for _, decision in self._queue)
        if context.setup.options.on_stuck == "skip" and skips < MOST_SKIPS and not self._logged_out:
            self._queue.append((progress, "skip"))
        else:
            context.journal.record(AlertRaised(number=number, alert=held_alert(run, progress)))

    def _held(self) -> list[TaskProgress]:
        in_hand = {it.progress.branch for it in self._lanes.values()} | {
            it.branch for it, _ in self._queue
        }
        return [
            it
            for it in self._context.run.task_progress
            if it.stage == "held" and it.base == self._base and it.branch not in in_hand
        ]

    def _raise_held(self) -> bool:
        """A resume or a ruling clears every alert, also of tasks that are still held."""
        run = self._context.run
        for alert in [held_alert(run, progress) for progress in self._held()]:
            if alert not in run.stuck:
                self._context.journal.record(AlertRaised(number=0, alert=alert))
        return bool(self._context.run.stuck)

    def _take_ruling(self) -> None:
        if decided := self._context.run.decided:
            self._queue += [
                (it, decided.decision) for it in self._held() if it.task == decided.task
            ]

    def _ending(self) -> Ending:
        context, home = self._context, self._context.home
        if context.run.stuck:
            return Ending("stuck", " · ".join(alert.evidence for alert in context.run.stuck[:3]))
        home.forget()
        if self._lanes or self._queue or first_of(context.run, self._ready()):
            stop = budget_stop(context.run, "build", time.time())
            return stop or Ending("aborted", context.controls.finishing)
        if home.look().snapshot.branch != self._base:
            return Ending(
                "stuck", f"The work tree has left {self._base}. Switch back, and run again."
            )
        passing = self._base_has_passed()
        return when_none_is_left(context.run, home.look().standing, passing)

    def _base_has_passed(self) -> bool:
        """The queue's results count first: the user's tree has had no setup, and may be dirty."""
        context, home = self._context, self._context.home
        landed = [it for it in context.run.task_progress if it.stage in ("merged", "open")]
        is_at_one = any(it.approved == home.look().snapshot.head for it in landed)
        prepared = landed and context.setup.options.setup
        if (is_at_one or prepared) and not any(it.forced for it in landed):
            return True
        if home.checked_tree:
            recheck(context, home)
        else:
            run_checks(context, home, 0)
        return checks_pass(home)


def _wishes(run: Run) -> tuple[object, ...]:
    """What can let more start while every lane is still at work."""
    return run.pause, run.wait, run.decided, run.max_iterations, run.edited


def refuse_the_unworkable(context: Context) -> None:
    home = context.home
    name, look = home.setup.relative(home.setup.plan), home.look()
    if Path(name).is_absolute():
        raise RalphError(
            "Lanes need the plan inside the repo.", "Move it there; it may be ignored."
        )
    refuse_if_busy(home.repo)
    if any(
        within(path, [name])
        for path in status.uncommitted_files(home.repo).keys() - context.earlier_edits
    ):
        raise RalphError(
            f"Lanes start from the last commit, which lacks {name} as it is now.", "Commit it."
        )
    if any(progress.branch == look.snapshot.branch for progress in context.run.task_progress):
        raise RalphError("The work tree is on a task's branch.", "Switch to its base first.")
    if look.standing.plan:
        dependencies.refuse_broken_dependencies(look.standing.plan)


def ask_for_needs(context: Context, plan: Plan) -> Needs:
    """One planner call, in a worktree that is thrown away. Empty means: in order."""
    tasks = plan.waiting
    needs: Needs = {}

    def objection(_: WorktreeState, final: str) -> str:
        nonlocal needs
        try:
            needs = dependencies.proposed_needs(final, tasks)
        except ValueError as error:
            return str(error)
        return ""

    home, place = context.repo, worktrees.lanes_folder(context.repo) / ".planner"
    if place.exists():
        worktrees.remove_worktree(home, place)
    worktree = open_workspace(context, worktrees.add_worktree(home, place, "--detach", "HEAD"), 1)
    try:
        with closing(worktree):
            prompt = dependencies.question(tasks, context.setup.relative(plan.path))
            ended = run_iteration(
                context, worktree, IterationSpec(role="plan", prompt=prompt, objection=objection)
            )
    finally:
        worktrees.remove_worktree(home, place)
    if ended.verdict == "progress":
        return needs
    if ended.verdict != "aborted":
        context.notice(
            f"The planner's dependencies are unusable, so tasks go in order. {ended.why}"
        )
    return {}
