"""What an alert rule is given and what it returns, and the phrases that the rules share."""

from collections.abc import Callable, Sequence
from itertools import takewhile

from msgspec import Struct

from ralph_tui.agents.entries import Tool
from ralph_tui.config.thresholds import Threshold
from ralph_tui.git.model import FileChange
from ralph_tui.git.patch import Hunk
from ralph_tui.journal.events import IterationEnded, Level, TaskRef
from ralph_tui.journal.private_files import PrivateFiles
from ralph_tui.plans.model import PlanChange, Task
from ralph_tui.rules.ending import PlanStatus, completion
from ralph_tui.text import and_more, one_line


class Facts(Struct, frozen=True, kw_only=True):
    """What is known about the iteration that has just ended, and about those before it."""

    history: Sequence[IterationEnded]  # this lane's builds since its counts were reset, in order
    standing: PlanStatus
    earlier_tasks: Sequence[IterationEnded] = ()  # the builds on other tasks' branches
    had_tasks: bool = False  # the plan has been read with tasks in it
    plan_was_broken: bool = False  # when it began, so that its prompt had the error
    takes_over: bool = False  # it follows an aborted iteration, which is not in the history
    closed_in_run: int = 0  # how many tasks the whole run has closed, with this iteration
    wrote_notes: bool = False  # it wrote something down, besides marking tasks
    open_before: int = 0  # how many tasks were open when it began
    plan_change: PlanChange = PlanChange()
    born_done: int = 0  # tasks that are new and already ticked
    changes: Sequence[FileChange] = ()
    hunks: Sequence[Hunk] = ()  # of the work, as far as a rule needs them
    read_file: Callable[[str], str] = lambda path: ""  # as the iteration left it
    tasks: Sequence[Task] = ()  # those that it worked on
    uncommitted: Sequence[str] = ()  # paths of the work
    private: PrivateFiles = PrivateFiles()  # paths whose content no alert may quote
    ignored_committed: Sequence[str] = ()  # files of the user's that git used to ignore
    denied: Sequence[Tool] = ()
    open_question: Tool | None = None  # asked through a tool, with no answer and no edit since
    permissions: str = "edits"
    login_hint: str = ""
    now: float = 0

    @property
    def latest(self) -> IterationEnded:
        return self.history[-1]

    @property
    def finished(self) -> bool:
        """Whether the run is complete, unless an alert objects."""
        passing = all(check.passed for check in self.latest.checks)
        return passing and bool(completion(self.standing, self.latest.claimed))

    def gained(self, iteration: IterationEnded) -> bool:
        """Whether an iteration closed a new task: not one that was closed before and reopened."""
        if not iteration.closed:
            return False
        earlier = [other for other in self.history if other.number < iteration.number]
        reopened = {task.key for other in earlier for task in other.reopened}
        if not reopened:
            return True
        closed_before = {task.key for other in earlier for task in other.closed}
        repeats = reopened & closed_before
        return any(task.key not in repeats for task in iteration.closed)

    def since_gain(self) -> list[IterationEnded]:
        """The iterations since the last one that closed a new task."""
        return self.streak(lambda iteration: not self.gained(iteration))

    def streak(self, holds: Callable[[IterationEnded], object]) -> list[IterationEnded]:
        """The iterations in a row, up to the latest, for which a condition holds."""
        return list(takewhile(holds, reversed(self.history)))[::-1]


class Finding(Struct, frozen=True):
    """What a rule found. The table adds its kind, which makes it an `Alert`."""

    level: Level
    evidence: str
    next_move: str
    nudge: str = ""
    file: str = ""
    line: int = 0


Rule = Callable[[Facts, Threshold], Finding | None]


def level_at(count: float, limits: Threshold) -> Level | None:
    """The level that a count has reached. A threshold of 0 is never reached."""
    if 0 < limits.stuck <= count:
        return "stuck"
    if 0 < limits.warning <= count:
        return "warning"
    return None


def numbers(iterations: Sequence[IterationEnded]) -> str:
    """Names iterations, as in "#1, #2 and #3" or "#1 to #4"."""
    *earlier, last = (f"#{iteration.number}" for iteration in iterations)
    if len(iterations) > 3:
        return f"{earlier[0]} to {last}"
    if earlier:
        return f"{', '.join(earlier)} and {last}"
    return last


def titles(tasks: Sequence[Task | TaskRef]) -> str:
    """Names the first task, and counts the others."""
    return f"“{one_line(tasks[0].title, 80)}”{and_more(len(tasks) - 1)}"


def paths(names: Sequence[str]) -> str:
    """Names the first three files."""
    text = one_line(", ".join(names[:3]))
    if len(names) > 3:
        text += " and more"
    return text
