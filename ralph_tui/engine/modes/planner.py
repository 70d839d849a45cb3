"""The planner: an iteration that writes the plan or splits a task. Its result is verified."""

from collections.abc import Callable, Sequence
from contextlib import suppress

from ralph_tui.agents.entries import LOCKED_OUT, TEMPORARY
from ralph_tui.config.sandbox import login_hint
from ralph_tui.config.setup import Planning
from ralph_tui.engine.iteration import IterationRunner, IterationSpec
from ralph_tui.engine.scheduler import Mode
from ralph_tui.engine.undo import undo
from ralph_tui.errors import RalphError
from ralph_tui.git.commits import commit_new
from ralph_tui.git.repo import GitError
from ralph_tui.journal.events import SplitRequested
from ralph_tui.plans.model import Task
from ralph_tui.prompts.compose import with_sections
from ralph_tui.prompts.planner import planner_prompt, planning_job, splitting_job
from ralph_tui.rules import budget
from ralph_tui.rules.ending import End
from ralph_tui.rules.queries import find_task
from ralph_tui.rules.schedule import Backlog, Work
from ralph_tui.rules.verdict import plan_damage, planner_problem
from ralph_tui.text import plural

_TRIES = 2


class PlannerMode(Mode):
    """A run that only writes the plan."""

    def __init__(self, runner: IterationRunner, planning: Planning) -> None:
        super().__init__(runner)
        self._planning = planning
        self._ending: End | None = None

    def backlog(self, busy: Sequence[Work]) -> Backlog:
        return Backlog(ending=self._ending) if self._ending else Backlog(ready=(Work("plan"),))

    def start(self, work: Work) -> Callable[[], object]:
        return self._write_plan

    def _write_plan(self) -> None:
        setup = self.worktree.setup
        problem = _run_planner(self.runner, planning_job(setup, self._planning))
        plan = self.worktree.state().plan
        if problem or plan is None:
            self._ending = End("error", f"The planner gave no usable plan. {problem}")
            return
        name = setup.relative(plan.path)
        if self._planning.commits:
            try:
                with self.worktree.changing():
                    commit_new(self.worktree.repo, [name], "Add the plan")
            except GitError as error:
                self.journal.notice(f"The plan is not committed: {error.cause}")
        self._ending = End(
            "complete", f"{name} now has {plural(len(plan.open_tasks), 'open task')}."
        )


def split_task(runner: IterationRunner) -> None:
    """Has the planner replace the task that the user named by smaller ones."""
    wanted = runner.journal.run.split
    task = find_task(runner.worktree.state().plan, wanted) if wanted else None
    if task is None or task.done:
        runner.journal.record(SplitRequested(task=None))
    elif problem := _run_planner(runner, splitting_job(task.label), task):
        runner.journal.notice(f"The planner did not split “{task.title}”. {problem}")


def _run_planner(runner: IterationRunner, job: str, split: Task | None = None) -> str | None:
    """Tries twice, the second time with the reason. Returns why it failed, if it did."""
    worktree, journal = runner.worktree, runner.journal
    old = worktree.state().plan
    problem = None
    for _ in range(_TRIES):
        prompt = planner_prompt(worktree.setup, job)
        if problem:
            prompt = with_sections(
                prompt, [f"An earlier try did not give a usable plan. {problem}"]
            )
        spec = IterationSpec(
            role="plan",
            task=split,
            prompt=prompt,
            validate=lambda _: planner_problem(old, worktree.state().plan_status, split),
        )
        ended = runner.run(spec)
        if ended.verdict == "progress":
            return None
        problem = ended.why
        if ended.verdict != "aborted" and plan_damage(old, worktree.state().plan_status, split):
            with suppress(RalphError), worktree.changing():
                undo(worktree.repo, journal, [ended.number])
        if ended.failure and ended.failure.kind in LOCKED_OUT:
            return f"{problem} {login_hint(worktree.setup.options)}"
        if ended.failure and ended.failure.kind in TEMPORARY:  # It has been waited on already.
            break
        now = journal.sync_clock()
        if runner.cancel.ending or budget.spent(journal.run, now):
            break
    return problem
