"""What a tracker's list means for a run. Unlike a file, it is the same on every branch."""

import re
from collections.abc import Mapping, Sequence, Set
from typing import NamedTuple

from msgspec.structs import replace

from ralph_tui.journal.events import TaskProgress
from ralph_tui.journal.state import Run
from ralph_tui.plans.model import Plan, Task
from ralph_tui.rules.ending import End
from ralph_tui.rules.schedule import Backlog


class Outage(NamedTuple):
    """Every reading has failed since that many builds had begun."""

    since_build: int
    cause: str


def closing_line(task: Task) -> str:
    """The line of a commit message with which an agent says that its task is done."""
    return f"Closes {task.id or task.title}"


def says_closed(messages: str, task: Task) -> bool:
    """In any of the words that GitHub takes for it, but not as in "does not fix #3 yet"."""
    verb = r"(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?)"
    name = re.escape(task.id or task.title)
    return bool(re.search(rf"(?im)(?:^|[(\[.,:;-] ?)\W*{verb}:? {name}(?![\w-]|\.\w)", messages))


def with_states(plan: Plan, done: Mapping[str, bool]) -> Plan:
    """The plan, with the tasks of these keys done or open."""
    tasks = (
        replace(task, done=done[task.key], only_left=False) if task.key in done else task
        for task in plan.tasks
    )
    return replace(plan, tasks=tuple(tasks))


def on_the_base(plan: Plan, task_progress: Sequence[TaskProgress], settled: Set[str]) -> Plan:
    """A task that an agent has closed stays open here until it is merged.

    `settled` are the keys that the loop or the user has closed.
    """
    stages = {progress.task.key: progress.stage for progress in task_progress}
    unmerged = {key for key, stage in stages.items() if stage != "merged"}
    return with_states(plan, dict.fromkeys(unmerged - settled, False))


def on_a_branch(at_start: Plan, now: Plan, key: str, messages: str) -> Plan:
    """Only the branch's own task changes, so that another lane's is not taken for its work."""
    own = next((task for task in now.tasks if task.key == key), None)
    if own and says_closed(messages, own):
        own = replace(own, done=True, only_left=False)
    tasks = (own if task.key == key else task for task in at_start.tasks)
    return replace(at_start, tasks=tuple(filter(None, tasks)))


def is_suspiciously_empty(old: Plan, new: Plan, with_branch: Set[str]) -> bool:
    """Several tasks left together and none remains, as when a login has quietly expired."""
    was_open = {task.key for task in old.open_tasks} - with_branch
    left = [task for task in new.tasks if task.only_left and task.key in was_open]
    return len(left) > 1 and not new.open_tasks


def during_outage(run: Run, backlog: Backlog, outage: Outage) -> Backlog:
    """One build may go by the last good list. More would be given tasks that they have closed."""
    others = tuple(work for work in backlog.ready if work.kind != "build")
    if run.builds <= outage.since_build or others == backlog.ready:
        return backlog
    reason = f"The tracker cannot be read, so no task can be seen to close. {outage.cause}"
    return replace(backlog, ready=others, ending=None if others else End("stuck", reason))
