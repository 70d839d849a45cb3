"""The plain loop: one iteration after another in the user's own work tree."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from ralph_tui.engine.iteration import IterationRunner
from ralph_tui.engine.modes.planner import split_task
from ralph_tui.engine.scheduler import Mode
from ralph_tui.engine.undo import undo
from ralph_tui.errors import RalphError
from ralph_tui.git.status import unfinished_operation
from ralph_tui.journal.events import PlanFound, TaskRef, TaskSkipped
from ralph_tui.plans.find import find_plans, names_plan
from ralph_tui.prompts.compose import base_prompt
from ralph_tui.rules.ending import has_work_left, when_no_work_is_left
from ralph_tui.rules.queries import next_task
from ralph_tui.rules.schedule import Backlog, Work
from ralph_tui.rules.skipping import StuckTask, task_stuck_on


class PlainMode(Mode):
    def __init__(self, runner: IterationRunner) -> None:
        super().__init__(runner)
        self._unskippable: StuckTask | None = None

    def prepare(self) -> None:
        self.runner.start_services()
        self.runner.checks.take_baseline()

    def backlog(self, busy: Sequence[Work]) -> Backlog:
        if self.journal.run.stuck:
            return self._stuck_backlog()
        self.runner.checks.run_if_stale()
        self.worktree.reread_tracker()
        run, state, checks_pass = self.journal.run, self.worktree.state(), self.worktree.checks_pass
        if not has_work_left(run, state.plan_status, checks_pass):
            return Backlog(ending=when_no_work_is_left(run, state.plan_status, checks_pass))
        if run.split:
            return Backlog(ready=(Work("plan", run.split),), plan=state.plan)
        task = next_task(run, state.plan)
        return Backlog(ready=(Work("build", TaskRef.of(task) if task else None),), plan=state.plan)

    def start(self, work: Work) -> Callable[[], object]:
        return partial(split_task, self.runner) if work.kind == "plan" else self._build

    def skip(self, stuck: StuckTask) -> None:
        """Undoes the attempts at the task, so that the next one starts from a clean state."""
        why = self.journal.run.stuck[0].evidence
        numbers = [old.number for old in stuck.attempts if old.changed_files and not old.undone]
        try:
            if numbers:
                with self.worktree.changing():
                    undo(self.worktree.repo, self.journal, numbers)
        except RalphError as error:
            self._unskippable = stuck
            self.journal.notice(f"“{stuck.task.title}” could not be skipped. {error.cause}")
        else:
            self.journal.record(TaskSkipped(task=stuck.task, why=why, iterations=tuple(numbers)))

    def _stuck_backlog(self) -> Backlog:
        plan = self.worktree.state().plan
        stuck = task_stuck_on(self.journal.run, plan) if plan else None
        if stuck is None or stuck == self._unskippable:
            return Backlog(plan=plan)
        return Backlog(stuck=(stuck,), plan=plan)

    def _build(self) -> None:
        self.runner.build()
        if operation := unfinished_operation(self.worktree.repo):
            self.journal.notice(
                f"A {operation} is in progress. Aborting it drops the commits made in it."
            )
        if not self.worktree.setup.plan_name:
            with suppress(RalphError):
                self._adopt_new_plan()

    def _adopt_new_plan(self) -> None:
        """Many prompts have the first iteration write the plan that they name."""
        setup = self.worktree.setup
        prompt = base_prompt(setup)
        for plan in find_plans(setup.directory, prompt):
            if plan.open_tasks and names_plan(prompt, plan.path, setup.directory):
                self.worktree.adopt_plan(plan)
                self.journal.record(PlanFound(plan=setup.relative(plan.path)))
                return
