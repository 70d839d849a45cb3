"""Whether the work is complete, and with which outcome and reason a run ends."""

from collections.abc import Iterable, Sequence

from msgspec import Struct

from ralph_tui.journal.events import Outcome, TaskRef
from ralph_tui.journal.state import Run
from ralph_tui.plans.model import Plan, Task, with_dependents
from ralph_tui.rules.queries import not_skipped, tasks_with_branch
from ralph_tui.rules.skipping import StuckTask, unraised_alerts
from ralph_tui.text import listed, plural

_ALERTS_QUOTED = 3


class End(Struct, frozen=True):
    outcome: Outcome
    reason: str
    persons_tasks: tuple[TaskRef, ...] = ()  # the run could go on once a person has done these


class PlanStatus(Struct, frozen=True):
    """The plan as it is now, or why it cannot be read."""

    expected: bool  # the run has a plan, even if it cannot be read now
    plan: Plan | None
    may_stay_open: frozenset[str] = frozenset()  # keys set aside at the start, or by the user
    error: str = ""
    broken: bool = False  # the file is there but cannot be read, which an agent can repair

    @property
    def required(self) -> list[Task]:
        """The open tasks that even a sentinel cannot leave open."""
        open_tasks = self.plan.open_tasks if self.plan else []
        return [task for task in open_tasks if not (task.aside and task.key in self.may_stay_open)]

    @property
    def required_of_agents(self) -> list[Task]:
        """Those of them that do not wait for a person."""
        held_up = self.plan.held_up_by_person if self.plan else set()
        return [task for task in self.required if task.key not in held_up]


def completion(status: PlanStatus, claimed: bool) -> str | None:
    """Why the plan counts as finished, if it does. `claimed`: the agent gave the sentinel."""
    plan = status.plan
    if not status.expected:
        return "The agent gave the sentinel." if claimed else None
    if plan is None or not plan.tasks:
        return None
    if not plan.open_tasks:
        return f"No task is open ({len(plan.tasks):,} done)."
    no_agent_to_ask = len(plan.held_up_by_person) == len(plan.open_tasks)
    if (claimed or no_agent_to_ask) and not status.required:
        return f"Only {plural(len(plan.open_tasks), 'task')} set aside in the plan stayed open."
    return None


def has_work_left(run: Run, status: PlanStatus, checks_pass: bool) -> bool:
    """For a loop in which the agent picks its own task: whether another iteration has a point."""
    if run.retries:
        return True
    last = run.iterations[-1].end if run.iterations else None
    if checks_pass and completion(status, claimed=bool(last and last.claimed)):
        return False
    for_agents = status.required_of_agents
    waits_for_person = len(for_agents) < len(status.required)
    if waits_for_person or _still_skipped(run, status.plan):
        return bool(not_skipped(run, for_agents))
    return True


def when_no_work_is_left(run: Run, status: PlanStatus, checks_pass: bool) -> End:
    """How a run ends in which no further task can be started."""
    if status.expected and status.plan is None:
        return End("stuck", status.error)
    branches = tasks_with_branch(run, status.plan) if status.plan else []
    delivered = {
        task.key for progress, task in branches if progress.stage == "open" and not task.done
    }
    forced = {
        task.key for progress, task in branches if progress.forced and progress.stage == "merged"
    }
    unfinished = [task for task in status.required if task.key not in delivered]

    if unticked := [task for task in unfinished if task.key in forced]:
        hint = "Tick it in the plan, or run again to have it finished."
        return End("stuck", f"Merged anyway, but not ticked: {_titles(unticked)}. {hint}")
    if status.plan and (end := _waiting_for_person(status.plan, unfinished)):
        return end
    if unfinished:
        return _stuck(run, status.plan, f"No open task can be started: {_titles(unfinished)}.")
    if delivered:
        return End("complete", f"Every task has passed. Left to merge: {len(delivered)}.")
    if not checks_pass:
        return End("stuck", "No task is open, but a check fails. Add a task that fixes it.")
    if reason := completion(status, claimed=True):
        return End("complete", reason)
    return End("stuck", "The plan has no tasks.")


def when_stuck(run: Run, plan: Plan | None, stuck: Sequence[StuckTask]) -> End:
    alerts = [*run.stuck, *unraised_alerts(run, stuck)]
    return _stuck(run, plan, " · ".join(alert.evidence for alert in alerts[:_ALERTS_QUOTED]))


def at_limit(run: Run, plan: Plan | None, reason: str) -> End:
    """A run that had to skip a task was stuck, whatever ended it."""
    if _still_skipped(run, plan):
        return _stuck(run, plan, reason)
    return End("limit", reason)


def limit_notice(max_iterations: int, open_tasks: int, headless: bool = True) -> str:
    """A warning if the iteration limit is too low for the plan; empty otherwise."""
    if not 0 < max_iterations < open_tasks:
        return ""
    hint = "Raise it with -n, or lift it with -n 0." if headless else "Raise it with +."
    limit = plural(max_iterations, "iteration")
    return f"The limit of {limit} is below the {open_tasks:,} open tasks. {hint}"


def _waiting_for_person(plan: Plan, unfinished: Sequence[Task]) -> End | None:
    """Names a person's unfinished tasks, or else those set aside that hold up unfinished ones."""
    keys = {task.key for task in unfinished}
    held_up = plan.held_up_by_person & keys
    if not held_up:
        return None
    own = [task for task in plan.persons_tasks if task.key in keys] or [
        task for task in plan.persons_tasks if with_dependents({task.key}, plan.tasks) & keys
    ]
    reason = f"Left for a person: {_titles(own)}."
    if others := len(held_up - {task.key for task in own}):
        reason += f" That holds up {plural(others, 'more task')}."
    return End("stuck", reason, tuple(map(TaskRef.of, own)))


def _stuck(run: Run, plan: Plan | None, reason: str) -> End:
    if skipped := _still_skipped(run, plan):
        reason += f" Skipped: {_titles(skipped)}."
    return End("stuck", reason)


def _still_skipped(run: Run, plan: Plan | None) -> list[TaskRef]:
    """The skipped tasks that did not get done after all."""
    if plan is None or not run.skipped:
        return []
    open_keys = {task.key for task in plan.open_tasks}
    return [skip.task for skip in run.skipped if skip.task.key in open_keys]


def _titles(tasks: Iterable[Task | TaskRef]) -> str:
    return listed([f"“{task.title}”" for task in tasks], 5)
