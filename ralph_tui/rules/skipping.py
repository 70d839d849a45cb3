"""Which task a run is stuck on, and whether `--on-stuck skip` may set it aside."""

import re
from collections.abc import Sequence
from itertools import takewhile

from msgspec import Struct

from ralph_tui.agents.entries import UNAVAILABLE
from ralph_tui.config.options import Options
from ralph_tui.journal.events import Alert, TaskProgress, TaskRef
from ralph_tui.journal.state import Iteration, Run
from ralph_tui.plans.model import Plan, Task
from ralph_tui.rules.queries import for_agents

MOST_SKIPS = 3
# These would strike the next task too, so that skipping one would only hide the fault.
_GENERAL_ALERTS = ("plan-changed", "empty-tick", "work-destroyed")
_SHORTEST_TELLING_ID = 4


class StuckTask(Struct, frozen=True):
    task: TaskRef
    attempts: tuple[Iteration, ...]  # oldest first
    held: TaskProgress | None = None  # its branch, under the gate or in a lane
    alert: Alert | None = None  # the one that says that it is held


def may_skip(run: Run, options: Options, stuck: StuckTask) -> bool:
    if options.on_stuck != "skip" or len(run.skipped) >= MOST_SKIPS:
        return False
    return task_is_to_blame(run, stuck)


def task_is_to_blame(run: Run, stuck: StuckTask) -> bool:
    if stuck.attempts and _has_general_fault(stuck.attempts[-1]):
        return False
    return not no_task_is_to_blame(run)


def no_task_is_to_blame(run: Run) -> bool:
    """True if the run is stuck on a login, an overload, a lost plan, empty ticks or lost work."""
    if not run.stuck:
        return False
    stuck = [old for old in run.iterations if any(alert in run.stuck for alert in old.alerts)]
    return any(_has_general_fault(iteration) for iteration in stuck)


def unraised_alerts(run: Run, stuck: Sequence[StuckTask]) -> list[Alert]:
    """A decision about one task clears every alert. These are for the tasks that are still held."""
    if run.stuck and not run.start.parallel:
        return []
    return [task.alert for task in stuck if task.alert and task.alert not in run.stuck]


def task_stuck_on(run: Run, plan: Plan) -> StuckTask | None:
    """In the plain loop: the task that the iterations since the last `done` were working on."""
    builds = [old for old in run.iterations[run.count_from :] if old.start.role == "build"]
    attempts = list(takewhile(lambda old: old.verdict != "done", reversed(builds)))[::-1]
    if not attempts or awaited_tasks(run):
        return None
    task = _attempted_task(attempts, for_agents(run, plan))
    return StuckTask(task, tuple(attempts)) if task else None


def tasks_stuck_on(run: Run, plan: Plan | None) -> list[TaskRef]:
    """The tasks that the user could skip or tick to get a stuck run going, held ones aside."""
    if not run.stuck or plan is None or no_task_is_to_blame(run):
        return []
    if run.start.hands_out_tasks or awaited_tasks(run):
        return awaited_tasks(run)
    stuck = task_stuck_on(run, plan)
    return [stuck.task] if stuck else []


def awaited_tasks(run: Run) -> list[TaskRef]:
    """A person's tasks, if the run is stuck because nothing else is left."""
    return [task for alert in run.stuck for task in alert.persons_tasks]


def _has_general_fault(iteration: Iteration) -> bool:
    failure = iteration.end.failure if iteration.end else None
    if failure and failure.kind in UNAVAILABLE:
        return True
    stuck_kinds = {alert.kind for alert in iteration.alerts if alert.level == "stuck"}
    return not stuck_kinds.isdisjoint(_GENERAL_ALERTS)


def _attempted_task(attempts: Sequence[Iteration], candidates: Sequence[Task]) -> TaskRef | None:
    """The agent picks its own task, so what it ticked or named outweighs what we expected."""
    said = []
    for attempt in attempts:
        if attempt.end and attempt.end.closed:
            return attempt.end.closed[0]
        if attempt.end:
            said += [attempt.end.final, *(commit.subject for commit in attempt.end.commits)]
    text = "\n".join(said).lower()
    named = [task for task in candidates if mentions(text, task)]
    expected = attempts[-1].start.task
    if not named or (expected and any(task.key == expected.key for task in named)):
        return expected
    return TaskRef.of(named[0])


def mentions(text: str, task: Task) -> bool:
    """Whether a text in lower case has the task's title or id."""
    names = [task.title.lower()]
    if len(task.id) >= _SHORTEST_TELLING_ID:
        names.append(task.id.lower())
    present = [name for name in names if name and name in text]  # Far quicker than the pattern.
    return any(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text) for name in present)
