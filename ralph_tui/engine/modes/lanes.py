"""Lanes: several tasks at once, each on its own branch in its own worktree."""

from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial

from msgspec.structs import asdict

from ralph_tui.config.sandbox import login_hint
from ralph_tui.config.thresholds import threshold
from ralph_tui.engine.checks import BEFORE_ANY_ITERATION
from ralph_tui.engine.gate.lane import Lane, LaneWorktrees
from ralph_tui.engine.gate.merge_queue import MergeQueue
from ralph_tui.engine.iteration import IterationRunner, IterationSpec
from ralph_tui.engine.scheduler import Mode
from ralph_tui.git.status import changed_tracked_files
from ralph_tui.journal.events import Alert, AlertRaised, TaskProgress, TaskRef
from ralph_tui.journal.past_runs import PreviousRun
from ralph_tui.plans.model import Plan, Task
from ralph_tui.prompts.planner import dependencies_prompt
from ralph_tui.rules import dependencies
from ralph_tui.rules.alerts.agent_errors import unavailable
from ralph_tui.rules.ending import End, when_no_work_is_left
from ralph_tui.rules.gate import stuck_task
from ralph_tui.rules.queries import first_of
from ralph_tui.rules.schedule import Backlog, Work
from ralph_tui.rules.skipping import StuckTask


class LanesMode(Mode):
    def __init__(self, runner: IterationRunner, previous: PreviousRun, keepers_lock: int) -> None:
        super().__init__(runner)
        self._options = runner.worktree.setup.options
        self._previous = previous
        self._queue = MergeQueue(runner, previous)
        self._worktrees = LaneWorktrees(runner, keepers_lock)
        self._lanes: dict[int, Lane] = {}
        self._to_ask_about: list[Task] = []
        self._proposed: dependencies.Dependencies = {}
        # A crash can come between a merge and the removal of its worktree.
        self._to_remove = [old for old in previous.unfinished if old.stage == "merged"]

    def prepare(self) -> None:
        self._queue.prepare()
        self.runner.start_services()
        if not self._options.setup:  # Otherwise it is taken in a lane, where the setup has run.
            self.runner.checks.take_baseline()
        if plan := self.worktree.state().plan:
            self._to_ask_about = dependencies.tasks_to_ask_about(self.journal.run, plan)

    def backlog(self, busy: Sequence[Work]) -> Backlog:
        plan = self.worktree.plan_on_disk()
        if self._to_ask_about:
            question = Work("plan", lane=1, preparatory=True)
            return Backlog(ready=() if busy else (question,), plan=plan)
        self._queue.commit_users_edits()
        busy_lanes = {work.lane for work in busy}
        self._release_finished_lanes(busy_lanes)

        ready = [
            Work.next_stage(lane.progress, number)
            for number, lane in self._lanes.items()
            if number not in busy_lanes
        ]
        taken = {work.task.key for work in (*busy, *ready) if work.task}
        waiting = [old for old in self._waiting_for_a_lane() if old.task.key not in taken]
        held = [old for old in waiting if old.stage == "held"]
        if free_lane := self._free_lane(busy_lanes):
            ready += [Work.next_stage(old, free_lane) for old in waiting if old.stage != "held"]
            if task := self._next_task(plan, busy):
                ready.append(Work("build", TaskRef.of(task), free_lane))
        if not (ready or held or busy):
            return Backlog(ending=self._ending())
        stuck = tuple(stuck_task(self.journal.run, progress) for progress in held)
        return Backlog(ready=tuple(ready), stuck=stuck, plan=plan)

    def start(self, work: Work) -> Callable[[], object]:
        if work.kind == "plan":
            return partial(self._ask_for_dependencies, work.lane)
        if work.lane not in self._lanes:
            progress = self._queue.claim(work)
            self._to_remove = [old for old in self._to_remove if old.branch != progress.branch]
            previous = self._previous.followed_by(self.journal.run)
            self._lanes[work.lane] = Lane(progress, self._worktrees, self._queue, previous)
        return self._lanes[work.lane].take_stage

    def skip(self, stuck: StuckTask) -> None:
        """Its branch and worktree stay as they are."""
        if stuck.held:
            self._queue.skip(stuck.held)

    def take_up_again(self, stuck: StuckTask) -> None:
        self._queue.retry(stuck.task)

    def retry_stuck(self) -> None:
        self._queue.retry_held()

    def hold_lane(self, lane: int, why: str) -> None:
        if lane in self._lanes:
            self._lanes[lane].hold(why)

    def close(self, end: End | None) -> None:
        for lane in self._lanes.values():
            lane.close()

    def _release_finished_lanes(self, busy_lanes: set[int]) -> None:
        for number in self._lanes.keys() - busy_lanes:
            progress = self._lanes[number].progress
            was_taken_over = progress not in self.journal.run.task_progress
            if progress.settled or progress.stage == "held" or was_taken_over:
                self._lanes.pop(number).close()
                self.runner.jobs.controls.release_lane(number)

    def _waiting_for_a_lane(self) -> list[TaskProgress]:
        waiting = []
        for progress in self._queue.unfinished():
            if progress.stage == "skipped":
                self._queue.skip(progress)
            else:
                waiting.append(progress)
        return [*waiting, *self._to_remove]

    def _free_lane(self, busy_lanes: set[int]) -> int | None:
        taken = busy_lanes | self._lanes.keys()
        numbers = range(1, self._options.parallel + 1)
        return next((number for number in numbers if number not in taken), None)

    def _next_task(self, plan: Plan | None, busy: Sequence[Work]) -> Task | None:
        # The plan on disk follows the base only while the base is checked out here.
        if plan is None or self.worktree.repo.branch() != self._queue.base:
            return None
        taken = {work.task.key for work in busy if work.task}
        merging = {work.task.key for work in busy if work.task and work.kind == "merge"}
        if any(task.done and task.key in merging for task in plan.tasks):
            return None  # It has just been merged. In a moment its lane is free for the next.
        run = self.journal.run
        ready = dependencies.ready_tasks(run, plan, self._proposed)
        return first_of(run, plan, [task for task in ready if task.key not in taken])

    def _ask_for_dependencies(self, lane: int) -> None:
        """One planner call, in a worktree that is thrown away. If it fails, tasks go in order."""
        tasks = self._to_ask_about
        proposed: dict[str, frozenset[str]] = {}

        def validate(answer: str) -> str | None:
            try:
                proposed.update(dependencies.proposed_dependencies(answer, tasks))
            except ValueError as error:
                return str(error)
            return None

        prompt = dependencies_prompt(self.worktree.setup, tasks)
        with self._worktrees.temporary() as repo:
            runner = self._worktrees.open_runner(repo, lane)
            with closing(runner.jobs):
                ended = runner.run(IterationSpec(role="plan", prompt=prompt, validate=validate))
        limits = threshold(self._options.alerts, "agent-error")
        if finding := unavailable([ended], limits, login_hint(self._options)):
            alert = Alert("agent-error", **asdict(finding))
            self.journal.record(AlertRaised(number=ended.number, alert=alert))
            return  # It is asked again after a resume.
        if ended.verdict == "progress":
            self._proposed = proposed
        elif ended.verdict != "aborted":
            self.journal.notice(
                f"The planner's dependencies are unusable, so tasks go in order. {ended.why}"
            )
        self._to_ask_about = []

    def _ending(self) -> End:
        state, base = self.worktree.fresh_state(), self._queue.base
        if state.snapshot.branch != base:
            return End("stuck", f"The work tree has left {base}. Switch back, and run again.")
        checks_pass = self._base_passes(state.snapshot.head)
        return when_no_work_is_left(self.journal.run, state.plan_status, checks_pass)

    def _base_passes(self, head: str) -> bool:
        """A lane's checks may have passed thanks to an ignored file, which is gone with it.

        So they run here too, unless the user's tree would mislead: it has had no setup, or has
        uncommitted changes. Then the queue's results count.
        """
        landed = [old for old in self.journal.run.task_progress if old.stage in ("merged", "open")]
        checked_in_a_lane = any(old.approved == head or self._options.setup for old in landed)
        would_mislead = self._options.setup or changed_tracked_files(self.worktree.repo)
        if would_mislead and checked_in_a_lane and not any(old.forced for old in landed):
            return True
        if self.worktree.was_checked:
            self.runner.checks.run_if_stale()
        else:
            self.runner.checks.run(BEFORE_ANY_ITERATION)
        return self.worktree.checks_pass
