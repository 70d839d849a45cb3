"""Follows tasks from one reading of a plan to the next."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence

from msgspec.structs import replace

from ralph_tui.plans.keys import KeyMaker, unblocked
from ralph_tui.plans.likeness import likely_pairs, without_notes, wording
from ralph_tui.plans.model import Plan, PlanChange, Task

_MIDDLE_PRIORITY = 2


def follow_keys(before: Plan, after: Plan) -> Plan:
    """`after`, with each task that was already in `before` under the key that it had there."""
    if before.tasks == after.tasks:
        return after
    if len(before.tasks) == len(after.tasks) and all(map(_stays, before.tasks, after.tasks)):
        pairs = zip(before.tasks, after.tasks, strict=True)
        kept = (new if new.key == old.key else replace(new, key=old.key) for old, new in pairs)
        return replace(after, tasks=tuple(kept))
    matcher = _Matcher(before.tasks, after.tasks)
    matcher.pair_by(lambda task: (task.headings, task.id, task.title))
    matcher.pair_by(lambda task: task.id and (task.id, wording(task)))
    matcher.pair_by(lambda task: (task.headings, wording(task)))
    matcher.pair_by(wording, may_reopen=False)
    matcher.pair_by(without_notes, may_reopen=False)
    # A checklist's plain numbers are only positions, which pass to other tasks.
    positional = after.kind == "markdown"
    matcher.pair_by(lambda task: "" if positional and re.match(r"\d", task.id) else task.id)
    matcher.pair_by_likeness()
    maker = KeyMaker(task.key for task in before.tasks)
    tasks = (
        replace(task, key=matcher.keys.get(index) or maker.unique(task.key))
        for index, task in enumerate(after.tasks)
    )
    return replace(after, tasks=tuple(tasks))


def _stays(old: Task, new: Task) -> bool:
    return old is new or (
        (old.headings, old.id, old.title) == (new.headings, new.id, new.title)
        and old.done <= new.done
    )


def compare(before: Plan, after: Plan) -> PlanChange:
    """What changed. `after` must have come through `follow_keys`."""
    was_done = {task.key: task.done for task in before.tasks}
    remaining = {task.key for task in after.tasks}
    return PlanChange(
        ticked=tuple(task for task in after.tasks if task.done and not was_done.get(task.key)),
        vanished=tuple(task for task in before.open_tasks if task.key not in remaining),
        added=tuple(task for task in after.open_tasks if task.key not in was_done),
        reopened=tuple(task for task in after.open_tasks if was_done.get(task.key)),
    )


def next_task(plan: Plan) -> Task | None:
    """The first open task that is not set aside and waits on no other, by priority then order."""
    ready = unblocked(plan.waiting, plan.open_tasks)
    # In prose only the exceptions get a priority; in data, a task without one is an afterthought.
    unranked = math.inf if plan.kind in ("json", "yaml") else _MIDDLE_PRIORITY
    return min(ready, key=lambda t: unranked if t.priority is None else t.priority, default=None)


class _Matcher:
    """Pairs old tasks with new ones, the surest evidence first."""

    def __init__(self, before: Sequence[Task], after: Sequence[Task]) -> None:
        self.old = dict(enumerate(before))
        self.new = dict(enumerate(after))
        self.keys: dict[int, str] = {}

    def pair_by(self, trait: Callable[[Task], Hashable], *, may_reopen: bool = True) -> None:
        if not (self.old and self.new):
            return
        groups: dict[Hashable, tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
        for side, tasks in enumerate((self.old, self.new)):
            for index, task in tasks.items():
                if shared := trait(task):
                    groups[shared][side].append(index)
        for olds, news in groups.values():
            if olds and news:
                self._pair_repeats(olds, news, may_reopen)

    def pair_by_likeness(self) -> None:
        for old, new in likely_pairs(self.old, self.new):
            if old in self.old and new in self.new and not self._reopens(old, new):
                self._pair(old, new)

    def _pair_repeats(self, olds: list[int], news: list[int], may_reopen: bool) -> None:
        if len(olds) != len(news) or any(map(self._reopens, olds, news)):
            # Some were pruned, added or moved, so their states say more than their order.
            for done in (True, False):
                same_olds = [old for old in olds if old in self.old and self.old[old].done == done]
                same_news = [new for new in news if new in self.new and self.new[new].done == done]
                for old, new in zip(same_olds, same_news, strict=False):
                    self._pair(old, new)
            olds = [old for old in olds if old in self.old]
            news = [new for new in news if new in self.new]
        for old, new in zip(olds, news, strict=False):
            if may_reopen or not self._reopens(old, new):
                self._pair(old, new)

    def _reopens(self, old: int, new: int) -> bool:
        return self.old[old].done and not self.new[new].done

    def _pair(self, old: int, new: int) -> None:
        self.keys[new] = self.old.pop(old).key
        del self.new[new]
