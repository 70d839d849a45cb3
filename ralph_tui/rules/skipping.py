"""What `--on-stuck skip` sets aside."""

import re
from collections.abc import Sequence
from itertools import takewhile

from msgspec import Struct

from ralph_tui.agents.entries import LOCKED_OUT
from ralph_tui.journal.events import TaskRef
from ralph_tui.journal.state import Iteration, Run
from ralph_tui.plans.model import Plan, Task
from ralph_tui.rules.queries import not_skipped

MOST_SKIPS = 3


class Skip(Struct, frozen=True):
    task: TaskRef
    iterations: tuple[int, ...]


def what_to_skip(run: Run, plan: Plan, lane: int = 0) -> Skip | None:
    """None when no task is to blame, so that skipping one would only hide the fault."""
    builds = [
        it
        for it in run.iterations[run.count_from :]
        if it.start.lane == lane and it.start.role == "build"
    ]
    attempts = list(takewhile(lambda it: it.verdict != "done", reversed(builds)))[::-1]
    failure = attempts[-1].end.failure if attempts and attempts[-1].end else None
    if (
        not attempts
        or len(run.skipped) >= MOST_SKIPS
        or any(alert.kind in ("plan-changed", "empty-tick") for alert in run.stuck)
        or (failure and failure.kind in (*LOCKED_OUT, "overloaded"))
    ):
        return None
    task = _culprit(attempts, not_skipped(run, plan.open_tasks))
    return Skip(task, tuple(it.number for it in attempts if not it.undone)) if task else None


def _culprit(attempts: Sequence[Iteration], candidates: Sequence[Task]) -> TaskRef | None:
    """The agent picks its own task, so what it ticked or named outweighs what we expected."""
    ends = [it.end for it in attempts if it.end]
    if ticked := [task for end in ends for task in end.closed]:
        return ticked[0]
    said = "\n".join(
        text for end in ends for text in (end.final, *(commit.subject for commit in end.commits))
    ).lower()
    named = [task for task in candidates if _names(said, task)]
    expected = attempts[-1].start.task
    if named and not (expected and any(task.key == expected.key for task in named)):
        return TaskRef(named[0].key, named[0].title, named[0].id)
    return expected


def _names(said: str, task: Task) -> bool:
    names = (task.title.lower(), task.id.lower() if len(task.id) > 3 else "")
    return any(
        name and name in said and re.search(rf"(?<!\w){re.escape(name)}(?!\w)", said)
        for name in names
    )
