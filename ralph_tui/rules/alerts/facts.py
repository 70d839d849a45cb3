"""What an alert rule is given: plain values about the iteration that has just ended."""

from collections.abc import Callable, Sequence
from itertools import takewhile

from msgspec import Struct

from ralph_tui.agents.entries import Tool
from ralph_tui.config.thresholds import Threshold
from ralph_tui.git.model import FileChange
from ralph_tui.git.patch import Hunk
from ralph_tui.journal.events import IterationEnded, Level, TaskRef
from ralph_tui.plans.model import PlanChange, Task
from ralph_tui.rules.ending import PlanStatus, completion
from ralph_tui.text import one_line


class Facts(Struct, frozen=True, kw_only=True):
    history: Sequence[IterationEnded]  # this lane's builds since counts began afresh, latest last
    standing: PlanStatus
    had_tasks: bool = False  # the plan has been read with tasks in it
    takes_over: bool = False  # from an aborted iteration, which the history leaves out
    open_before: int = 0
    plan_change: PlanChange = PlanChange()
    born_done: int = 0  # tasks that are new and already ticked
    changes: Sequence[FileChange] = ()
    hunks: Sequence[Hunk] = ()  # of the work, as far as a rule needs them
    uncommitted: Sequence[str] = ()
    denied: Sequence[Tool] = ()
    permissions: str = "edits"
    login_hint: str = ""

    @property
    def latest(self) -> IterationEnded:
        return self.history[-1]

    @property
    def finished(self) -> bool:
        """The run is complete unless an alert objects."""
        passing = all(check.passed for check in self.latest.checks)
        return passing and bool(completion(self.standing, self.latest.claimed))

    def gained(self, iteration: IterationEnded) -> bool:
        """It closed a task, and not only one that was closed before and reopened."""
        if not iteration.closed:
            return False
        earlier = [it for it in self.history if it.number < iteration.number]
        again = {task.key for it in earlier for task in it.reopened}
        again = again and again & {task.key for it in earlier for task in it.closed}
        return any(task.key not in again for task in iteration.closed)

    def since_gain(self) -> list[IterationEnded]:
        return self.streak(lambda it: not self.gained(it))

    def streak(self, holds: Callable[[IterationEnded], object]) -> list[IterationEnded]:
        """The unbroken run of iterations, up to the latest, of which something holds."""
        return list(takewhile(holds, reversed(self.history)))[::-1]


class Finding(Struct, frozen=True):
    """An alert, less its kind."""

    level: Level
    evidence: str
    next_move: str
    nudge: str = ""
    file: str = ""
    line: int = 0


Rule = Callable[[Facts, Threshold], Finding | None]


def level_at(count: float, limits: Threshold) -> Level | None:
    if 0 < limits.stuck <= count:
        return "stuck"
    return "warning" if 0 < limits.warning <= count else None


def numbers(iterations: Sequence[IterationEnded]) -> str:
    if len(iterations) > 3:
        return f"#{iterations[0].number} to #{iterations[-1].number}"
    *earlier, last = (f"#{it.number}" for it in iterations)
    return f"{', '.join(earlier)} and {last}" if earlier else last


def titles(tasks: Sequence[Task | TaskRef]) -> str:
    more = f" and {len(tasks) - 1:,} more" if len(tasks) > 1 else ""
    return f"“{one_line(tasks[0].title, 80)}”{more}"


def paths(names: Sequence[str]) -> str:
    return one_line(", ".join(names[:3])) + (" and more" if len(names) > 3 else "")
