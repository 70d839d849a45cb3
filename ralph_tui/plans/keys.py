"""Task keys, which are unique in a plan, and the ids by which tasks depend on each other."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from ralph_tui.plans.model import Task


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


def unblocked(candidates: Iterable[Task], open_tasks: Sequence[Task]) -> Iterator[Task]:
    """The candidates that depend on no open task.

    A dependency that is not in the plan does not block: it was most likely finished and pruned.
    """
    open_ids = {id for task in open_tasks if task.id or task.group_ids for id in ids_of(task)}
    return (task for task in candidates if open_ids.isdisjoint(needed_ids(task)))
