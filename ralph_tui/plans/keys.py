"""Gives each task a key that is unique in its plan."""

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
    uses = Counter(task.id for task in tasks)
    maker = KeyMaker()

    def wanted(task: Task) -> str:
        if task.id and uses[task.id] == 1:
            return task.id
        return " > ".join((*task.headings, task.title))

    return tuple(replace(task, key=maker.unique(wanted(task))) for task in tasks)


def comparable_id(task_id: str) -> str:
    """The same for `#3`, `3` and `003`, and for `us-1` and `US-1`."""
    return task_id.casefold().lstrip("#0") or task_id


def ids_of(task: Task) -> set[str]:
    """By any of these, another task can wait for it."""
    return {comparable_id(id) for id in (task.id, *task.group_ids) if id}


def needed_ids(task: Task) -> set[str]:
    """A task never waits for itself, or for a group that it is in."""
    return set(map(comparable_id, task.depends_on)) - ids_of(task) if task.depends_on else set()


def unblocked(candidates: Iterable[Task], open_tasks: Sequence[Task]) -> Iterator[Task]:
    """A dependency that is not in the plan was most likely finished and pruned."""
    open_ids = {id for task in open_tasks if task.id or task.group_ids for id in ids_of(task)}
    return (task for task in candidates if open_ids.isdisjoint(needed_ids(task)))
