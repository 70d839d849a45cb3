"""A plan and its tasks, whatever the format: their keys, their ids and the limits on size."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from ralph_tui.errors import RalphError

PlanKind = str  # a key of `formats.FORMATS`
Aside = Literal["", "optional", "skipped", "blocked"]  # why a task may stay open

# Each limit is far beyond any real plan.
MAX_BYTES = 16 * 2**20
MAX_LINES = 250_000  # of Markdown
MAX_VALUES = 2_000_000  # in YAML, with aliases expanded
MAX_DEPTH = 64


class PlanError(RalphError):
    """The plan is missing or cannot be read."""


class PlanMissing(PlanError):
    """Nothing is at the plan's path."""


def holds_id(title: str, task_id: str) -> bool:
    """Whether a title has the id as a word of its own: "Add 10 rows" does not hold 1.

    Every title holds the empty id.
    """
    if not task_id:
        return True
    before, found, after = title.partition(task_id)
    return bool(found) and not (before[-1:].isalnum() or after[:1].isalnum())


class Task(Struct, frozen=True):
    """One task, as the plan states it."""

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
    parallel_group: float | None = None  # lower ones run first; none counts as 0
    line: int = 0  # where it starts, counted from 1
    file: str = ""  # in an issue folder: its path, relative to the folder
    group_ids: tuple[str, ...] = ()  # ids of the boxes above it, which also stand for it
    needs_person: bool = False  # marked (human), HITL or the like: no agent is given it
    only_left: bool = False  # done only in that it has left a tracker's list

    @property
    def label(self) -> str:
        """The title, after the id unless it holds that already."""
        if holds_id(self.title, self.id):
            return self.title
        return f"{self.id} {self.title}"


class Plan(Struct, frozen=True):
    """One reading of a plan's file or folder."""

    path: Path
    kind: PlanKind
    tasks: tuple[Task, ...]
    text: str = ""  # shown as it is when there are no tasks
    warning: str = ""  # about a fault that did not keep it from being read

    @property
    def open_tasks(self) -> list[Task]:
        return [task for task in self.tasks if not task.done]

    @property
    def waiting(self) -> list[Task]:
        """The open tasks that are not set aside, and do not wait for a person."""
        waiting = [task for task in self.tasks if not task.done and not task.aside]
        if held_up := self.held_up_by_person:
            return [task for task in waiting if task.key not in held_up]
        return waiting

    @property
    def persons_tasks(self) -> list[Task]:
        """The open tasks that are marked for a person."""
        return [task for task in self.tasks if task.needs_person and not task.done]

    @property
    def held_up_by_person(self) -> set[str]:
        """The keys of a person's open tasks, and of all that depend on one."""
        return with_dependents({task.key for task in self.persons_tasks}, self.tasks)

    @property
    def done_count(self) -> int:
        return sum(task.done for task in self.tasks)


class PlanChange(Struct, frozen=True):
    """What happened to the tasks between two readings of a plan."""

    ticked: tuple[Task, ...] = ()  # open before and done now, or new and already done
    vanished: tuple[Task, ...] = ()  # open before and gone now
    added: tuple[Task, ...] = ()  # new and open
    reopened: tuple[Task, ...] = ()


def too_large(path: Path, limit: str = f"{MAX_BYTES // 2**20} MB") -> PlanError:
    return PlanError(
        f"{path} is too large for a plan (over {limit}).",
        "Move finished tasks out of it, or name another plan with --plan.",
    )


def too_deep(path: Path, line: int) -> PlanError:
    return PlanError(
        f"{path}, line {line}: nested more than {MAX_DEPTH} levels deep.", "Flatten the plan."
    )


class KeyMaker:
    """Hands out keys, numbering the repeats."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = set(taken)
        self._repeats: Counter[str] = Counter()

    def unique(self, wanted: str) -> str:
        key = wanted
        while key in self._taken:
            self._repeats[wanted] += 1
            key = f"{wanted} ({self._repeats[wanted] + 1})"
        self._taken.add(key)
        return key


def with_keys(tasks: Sequence[Task]) -> tuple[Task, ...]:
    """The tasks, each keyed by its id if that is unique, or else by its headings and title."""
    uses = Counter(task.id for task in tasks)
    maker = KeyMaker()

    def wanted(task: Task) -> str:
        if task.id and uses[task.id] == 1:
            return task.id
        return " > ".join((*task.headings, task.title))

    return tuple(replace(task, key=maker.unique(wanted(task))) for task in tasks)


def comparable_id(task_id: str) -> str:
    """An id in the form that is the same for `#3`, `3` and `003`, and for `us-1` and `US-1`."""
    return task_id.casefold().lstrip("#0") or task_id


def ids_of(task: Task) -> set[str]:
    """The comparable ids by which another task can depend on this one."""
    return {comparable_id(id) for id in (task.id, *task.group_ids) if id}


def needed_ids(task: Task) -> set[str]:
    """The comparable ids that a task depends on, apart from its own and those of its groups."""
    if not task.depends_on:
        return set()
    return set(map(comparable_id, task.depends_on)) - ids_of(task)


def with_dependents(keys: set[str], tasks: Sequence[Task]) -> set[str]:
    """These keys, and those of the open tasks that wait on them, directly or through others."""
    if not keys:
        return set()
    open_tasks = [task for task in tasks if not task.done]
    dependents: dict[str, list[Task]] = defaultdict(list)
    for task in open_tasks:
        for needed in needed_ids(task):
            dependents[needed].append(task)
    found = set(keys)
    to_visit = [task for task in open_tasks if task.key in keys]
    while to_visit:
        task = to_visit.pop()
        found.add(task.key)
        for task_id in ids_of(task):
            to_visit += dependents.pop(task_id, ())
    return found


def in_first_group(candidates: Iterable[Task], open_tasks: Sequence[Task]) -> list[Task]:
    """The candidates for which no task of a lower `parallel_group` is still to be done.

    A task that is set aside or a person's holds up no group, nor does one that depends on a later
    task.
    """
    if not any(task.parallel_group for task in open_tasks):
        return list(candidates)
    for_agents = (task for task in open_tasks if not (task.aside or task.needs_person))
    waiting = unblocked(for_agents, open_tasks)
    first = min((task.parallel_group or 0 for task in waiting), default=0)
    return [task for task in candidates if (task.parallel_group or 0) <= first]


def unblocked(candidates: Iterable[Task], open_tasks: Sequence[Task]) -> Iterator[Task]:
    """The candidates that depend on no open task.

    A dependency that is not in the plan does not block: it was most likely finished and pruned.
    """
    open_ids = {id for task in open_tasks if task.id or task.group_ids for id in ids_of(task)}
    return (task for task in candidates if open_ids.isdisjoint(needed_ids(task)))
