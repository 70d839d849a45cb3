"""A plan as it is read, whatever its format.

How large a plan may be. Each limit is far beyond any plan written in earnest.
"""

from pathlib import Path
from typing import Literal

from msgspec import Struct

from ralph_tui.errors import RalphError

PlanKind = str  # a key of `formats.FORMATS`
Aside = Literal["", "optional", "skipped", "blocked"]


class PlanError(RalphError):
    """The plan is missing or cannot be read."""


def holds_id(title: str, task_id: str) -> bool:
    """As a word of its own: "Add 10 rows" does not hold 1. Every title holds an empty id."""
    if not task_id:
        return True
    before, found, after = title.partition(task_id)
    return bool(found) and not (before[-1:].isalnum() or after[:1].isalnum())


class Task(Struct, frozen=True):
    key: str  # unique in its plan: the id, else the headings and title
    title: str
    done: bool
    id: str = ""
    headings: tuple[str, ...] = ()  # outermost first; groups of boxes count as headings
    detail: str = ""
    criteria: tuple[str, ...] = ()
    aside: Aside = ""  # an explicit mark that lets the task stay open
    priority: float | None = None  # lower comes first
    depends_on: tuple[str, ...] = ()  # ids
    parallel: bool = False  # marked [P]
    line: int = 0  # where it starts, counted from 1
    file: str = ""  # in an issue folder: its path, relative to the folder
    group_ids: tuple[str, ...] = ()  # of the boxes above it: to wait for one is to wait for this

    @property
    def label(self) -> str:
        """The title, after the id unless it holds that already."""
        return self.title if holds_id(self.title, self.id) else f"{self.id} {self.title}"


class Plan(Struct, frozen=True):
    path: Path
    kind: PlanKind
    tasks: tuple[Task, ...]
    text: str = ""  # shown as it is when there are no tasks

    @property
    def open_tasks(self) -> list[Task]:
        return [task for task in self.tasks if not task.done]

    @property
    def waiting(self) -> list[Task]:
        """The open tasks that are not set aside."""
        return [task for task in self.tasks if not task.done and not task.aside]

    @property
    def done_count(self) -> int:
        return sum(task.done for task in self.tasks)


class PlanChange(Struct, frozen=True):
    """What happened to the tasks between two readings of a plan."""

    ticked: tuple[Task, ...] = ()  # open before and done now, or new and already done
    vanished: tuple[Task, ...] = ()  # open before and gone now
    added: tuple[Task, ...] = ()  # new and open
    reopened: tuple[Task, ...] = ()


MAX_BYTES = 16 * 2**20
MAX_LINES = 250_000  # of Markdown
MAX_VALUES = 2_000_000  # in YAML, with aliases expanded
MAX_DEPTH = 64


def too_large(path: Path, limit: str = f"{MAX_BYTES // 2**20} MB") -> PlanError:
    return PlanError(
        f"{path} is too large for a plan (over {limit}).",
        "Move finished tasks out of it, or name another plan with --plan.",
    )


def too_deep(path: Path, line: int) -> PlanError:
    return PlanError(
        f"{path}, line {line}: nested more than {MAX_DEPTH} levels deep.", "Flatten the plan."
    )
