"""Finds what in a plan would waste iterations. Pure, and linear in the size of the plan."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec import Struct, field

from ralph_tui.plans.model import Task, comparable_id, holds_id, ids_of, needed_ids
from ralph_tui.text import one_line, plural

FindingKind = Literal["cycle", "unknown-dependency", "duplicate", "too-big", "vague", "over-limit"]

_MOST_CRITERIA = 15
_MOST_TITLE_PARTS = 10
_NAMES_LISTED = 8
_SWEEPING = re.compile(
    r"(?:build|implement|create|write|rewrite|refactor|redesign|port|migrate|finish) "
    r"(?:everything|(?:the |an? )?(?:entire|whole) (?:\w+ )?"
    r"(?:app|application|backend|frontend|codebase|project|product|system|site|ui|api|thing))\b"
)
# Words that name nothing in particular. A title made of these alone could mean anything.
_VAGUE = re.compile(
    r"(?:(?:fix|improve|polish|clean|cleanup|tidy|refactor|optimi[sz]e|enhance|make|do|finish|up"
    r"|the|it|all|any|some|other|more|various|general|remaining|and|misc|miscellaneous|etc|tbd|todo"
    r"|bugs?|issues|stuff|things|everything|code|app|quality|performance|ux|ui|fixes|improvements"
    r"|better|faster|nicer|nice|good|work|rest) )+"
)


class Finding(Struct, frozen=True):
    """One fault in a plan, with a hint on how to fix it."""

    kind: FindingKind
    message: str
    hint: str = field(name="mend")


def lint(tasks: Sequence[Task], max_iterations: int = 0) -> list[Finding]:
    """The faults of the open tasks, the gravest first."""
    waiting = [task for task in tasks if not (task.done or task.aside or task.needs_person)]
    return [
        *map(_cycle, find_cycles(tasks)),
        *(
            Finding(
                "unknown-dependency",
                f"{_name(task)} depends on {one_line(missing, 40)}, which is not in the plan.",
                "Correct the id, or remove the dependency.",
            )
            for task, missing in unknown_dependencies(tasks)
        ),
        *_duplicates(waiting),
        *filter(None, map(_too_big, waiting)),
        *filter(None, map(_vague, waiting)),
        *_over_limit(len(waiting), max_iterations),
    ]


def unknown_dependencies(tasks: Sequence[Task]) -> list[tuple[Task, str]]:
    """Each open task with an id that it waits for and that no task has."""
    known = {id for task in tasks for id in ids_of(task)}
    return [
        (task, needed)
        for task in tasks
        if not task.done
        for needed in dict.fromkeys(task.depends_on)
        if needed and comparable_id(needed) not in known
    ]


def find_cycles(tasks: Sequence[Task]) -> list[tuple[Task, ...]]:
    """Cycles of open tasks, where each waits for the next and the last for the first.

    To depend on a group is to depend on each task in it.

    No task is in two cycles, so fixing these can uncover more. A task that names itself is no
    cycle: the loop ignores that dependency. (graphlib finds only one cycle a search, so it would
    take quadratic time to find them all.)
    """
    open_tasks = [task for task in tasks if not task.done and (task.id or task.group_ids)]
    # A task is its index. It leads to the ids that it needs, and an id to the tasks that have it.
    edges: dict[int | str, list[int | str]] = defaultdict(list)
    for index, task in enumerate(open_tasks):
        edges[index] += sorted(needed_ids(task))
        for task_id in ids_of(task):
            edges[task_id].append(index)
    unexplored = {node: iter(targets) for node, targets in edges.items()}
    cycles: list[tuple[Task, ...]] = []
    visited: set[int | str] = set()
    for start in range(len(open_tasks)):
        if start in visited:
            continue
        path: list[int | str] = [start]
        depth: dict[int | str, int] = {start: 0}
        while path:
            node = next(unexplored[path[-1]], None)
            if node is None:
                visited.add(path.pop())
            elif node in visited or node not in unexplored:
                continue
            elif node in depth:
                cycle = path[depth[node] :]
                cycles.append(tuple(open_tasks[step] for step in cycle if isinstance(step, int)))
                visited.update(cycle)
                del path[depth[node] :]
            else:
                depth[node] = len(path)
                path.append(node)
    return cycles


def _cycle(cycle: Sequence[Task]) -> Finding:
    names = [_name(task) for task in cycle[:_NAMES_LISTED]]
    if len(cycle) > len(names):
        names.append(f"{len(cycle) - len(names):,} more")
    chain = " -> ".join([*names, one_line(cycle[0].id or cycle[0].title, 40)])
    return Finding("cycle", f"A dependency cycle: {chain}.", "Remove one of these dependencies.")


def _duplicates(tasks: Sequence[Task]) -> Iterator[Finding]:
    """Tasks with the same title, headings and criteria. A title alone may well come twice."""
    groups: defaultdict[object, list[Task]] = defaultdict(list)
    for task in tasks:
        title = " ".join(task.title.casefold().split()).rstrip(".")
        groups[task.headings, title, task.criteria].append(task)
    for first, *repeats in groups.values():
        if repeats:
            message = f"{_name(first)} has a duplicate: it is listed {len(repeats) + 1} times."
            yield Finding("duplicate", message, "Keep one, or say how they differ.")


def _too_big(task: Task) -> Finding | None:
    parts = len(re.split(r"[,;] ", re.sub(r"`[^`]*`|\([^()]*\)", "", task.title)))
    if len(task.criteria) > _MOST_CRITERIA:
        why = f"it has {len(task.criteria)} acceptance criteria"
    elif parts > _MOST_TITLE_PARTS:
        why = f"it lists {parts} things"
    elif sweeping := _SWEEPING.match(task.title.casefold()):
        why = f'it says "{sweeping[0]}"'
    else:
        return None
    message = f"{_name(task)} looks too big for one iteration: {why}."
    return Finding("too-big", message, "Split it into tasks of one commit each.")


def _vague(task: Task) -> Finding | None:
    words = "".join(f"{word} " for word in re.findall(r"\w+", task.title.casefold()))
    if task.criteria or task.detail.strip() or not _VAGUE.fullmatch(words):
        return None
    return Finding("vague", f"{_name(task)} is vague.", "Say what must be true when it is done.")


def _over_limit(count: int, limit: int) -> Iterator[Finding]:
    if 0 < limit < count:
        yield Finding(
            "over-limit",
            f"{count:,} tasks are open, and the limit is {plural(limit, 'iteration')}.",
            f"Pass -n {count} or more to finish in one run, or -n 0 for no limit.",
        )


def _name(task: Task) -> str:
    title = f'"{one_line(task.title, 50)}"'
    if holds_id(title, task.id):
        return title
    return f"{one_line(task.id, 40)} {title}"
