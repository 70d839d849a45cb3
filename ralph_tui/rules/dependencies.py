"""Which tasks may run side by side."""

import json
import re
from collections.abc import Mapping, Sequence

from ralph_tui.errors import RalphError
from ralph_tui.plans.keys import ids_of, needed_ids
from ralph_tui.plans.lint import find_cycles, unknown_dependencies
from ralph_tui.plans.model import Plan, Task

Needs = Mapping[str, frozenset[str]]  # from a task's key to the keys that it waits for

# Even an empty list, or "Blocked by: none", says that the author has thought about it.
_STATED = re.compile(
    r"""(?im)^\W*blocked[ _-]?by\b|(^|[{,])[\s-]*["']?(depends_?on|dependencies)["']?\s*:"""
)
_MOST_ASKED_ABOUT = 300

_QUESTION = """\
Several agents are about to work on these tasks at the same time, each on its own branch:

{tasks}

Read {plan} and the code, and decide which task needs another to be finished first. Two tasks that
would rewrite the same lines should not run together either. Change no file, and ask no questions.

End your final message with one line of JSON that maps each task's number to the numbers that it
needs, in the form {{"<number>": [<number>, ...], ...}}.
"""


def refuse_broken_dependencies(plan: Plan) -> None:
    if unknown := unknown_dependencies(plan.tasks):
        named = "; ".join(f"{task.label} needs {needed}" for task, needed in unknown[:5])
        raise RalphError(f"The plan depends on ids that no task has: {named}.", "Fix those ids.")
    if cycles := find_cycles(plan.tasks):
        ring = " → ".join(task.label for task in (*cycles[0][:10], cycles[0][0]))
        raise RalphError(f"The plan has a dependency cycle: {ring}.", "Remove one of those links.")


def states_dependencies(plan: Plan) -> bool:
    texts = (plan.text, *(task.detail for task in plan.tasks))
    return any(task.depends_on or task.parallel for task in plan.tasks) or any(
        map(_STATED.search, texts)
    )


def stated_needs(plan: Plan) -> Needs:
    """By id; and where there are [P] marks, only neighbours that both have one run together."""
    keys: dict[str, set[str]] = {}
    for task in plan.tasks:
        for id in ids_of(task):
            keys.setdefault(id, set()).add(task.key)
    has_marks = any(task.parallel for task in plan.tasks)
    needs: dict[str, frozenset[str]] = {}
    earlier: frozenset[str] = frozenset()
    group: list[Task] = []
    for task in plan.waiting:
        together = (
            group and task.parallel and group[-1].parallel and task.headings == group[-1].headings
        )
        if has_marks and not together:
            earlier, group = frozenset(member.key for member in group), []
        group.append(task)
        named = {key for id in needed_ids(task) for key in keys.get(id, ())}
        # A whole group shares one set, unless a task names more.
        needs[task.key] = earlier | named if named else earlier
    return needs


def ready_tasks(candidates: Sequence[Task], plan: Plan, needs: Needs) -> list[Task]:
    """A task of which nothing is known waits for all before it."""
    unmerged = [task.key for task in plan.waiting]
    first, waiting = unmerged[:1], set(unmerged)
    return [
        task
        for task in candidates
        if (waiting.isdisjoint(needs[task.key]) if task.key in needs else task.key in first)
    ]


def question(tasks: Sequence[Task], plan: str) -> str:
    listed = (f"{number}. {task.label}" for number, task in enumerate(tasks[:_MOST_ASKED_ABOUT], 1))
    return _QUESTION.format(tasks="\n".join(listed), plan=plan)


def proposed_needs(answer: str, tasks: Sequence[Task]) -> Needs:
    """Raises ValueError with the reason when the answer is unusable."""
    tasks = tasks[:_MOST_ASKED_ABOUT]
    found = re.findall(r"\{[^{}]*\}", answer)
    try:
        table = json.loads(found[-1])
    except (IndexError, ValueError, RecursionError):
        raise ValueError("It holds no JSON object.") from None
    keys = {str(number): task.key for number, task in enumerate(tasks, 1)}
    needs = dict.fromkeys(keys.values(), frozenset[str]())
    for number, wanted in table.items():
        if not isinstance(wanted, list) or not {number, *map(str, wanted)} <= keys.keys():
            raise ValueError(f"Its entry {number!r} does not name tasks by their numbers.")
        needs[keys[number]] = frozenset(
            keys[str(other)] for other in wanted if str(other) != number
        )
    settled: set[str] = set()
    while free := {key for key, wanted in needs.items() if wanted <= settled} - settled:
        settled |= free
    if circle := [task.title for task in tasks if task.key not in settled]:
        raise ValueError(f"It has a cycle among {', '.join(circle[:5])}.")
    return needs
