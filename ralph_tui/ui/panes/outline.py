"""A plan's tasks under their headings, as rows that fold."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import takewhile

from msgspec import Struct

from ralph_tui.plans.model import Task


class Group(Struct):
    key: tuple[tuple[str, ...], int]  # its headings, and how many before it had the same
    title: str
    depth: int
    parent: "Group | None" = None
    children: list["Group | Leaf"] = []
    done: int = 0
    total: int = 0


class Leaf(Struct, frozen=True):
    task: Task
    depth: int
    parent: Group

    @property
    def key(self) -> str:
        return self.task.key


class Outline:
    def __init__(self, tasks: Sequence[Task]) -> None:
        self._root = Group(((), 0), "", -1)
        self.leaves: dict[str, Leaf] = {}
        shared = _shared_headings(tasks)
        met: Counter[tuple[str, ...]] = Counter()
        trail = [self._root]
        for task in tasks:
            headings = task.headings[shared:]
            while trail[-1].key[0] != headings[: len(trail) - 1]:
                trail.pop()
            for depth in range(len(trail) - 1, len(headings)):
                path = headings[: depth + 1]
                group = Group((path, met[path]), path[-1], depth, trail[-1])
                met[path] += 1
                trail[-1].children.append(group)
                trail.append(group)
            leaf = self.leaves[task.key] = Leaf(task, len(headings), trail[-1])
            trail[-1].children.append(leaf)
            for group in trail:
                group.total += 1
                group.done += task.done

    def rows(self, is_open: Callable[[Group], bool]) -> list[Group | Leaf]:
        def under(group: Group) -> Iterator[Group | Leaf]:
            for child in group.children:
                yield child
                if isinstance(child, Group) and is_open(child):
                    yield from under(child)

        return list(under(self._root))


def ancestors(row: Group | Leaf) -> Iterator[Group]:
    """Innermost first."""
    group = row.parent
    while group and group.parent:
        yield group
        group = group.parent


def _shared_headings(tasks: Sequence[Task]) -> int:
    """A heading over every task, such as the document's title, is not worth a row."""
    levels = zip(*{task.headings for task in tasks}, strict=False)
    return len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
