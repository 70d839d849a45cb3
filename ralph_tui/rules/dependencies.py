"""Which tasks may run side by side in lanes."""

import json
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from graphlib import CycleError, TopologicalSorter

from ralph_tui.journal.state import Run
from ralph_tui.plans.lint import find_cycles, unknown_dependencies
from ralph_tui.plans.model import Plan, PlanError, Task, ids_of, needed_ids
from ralph_tui.rules.queries import tasks_without_branch

Dependencies = Mapping[str, frozenset[str]]  # from a task's key to the keys that it waits for

# Even an empty list, or "Blocked by: none", says that the author has thought about it.
_STATED = re.compile(
    r"""(?im)^\W*blocked[ _-]?by\b|(^|[{,])[\s-]*["']?(depends_?on|dependencies)["']?\s*:"""
)
_MOST_ASKED_ABOUT = 300


def refuse_broken_dependencies(plan: Plan) -> None:
    lists_only_open_tasks = plan.kind == "command"
    if not lists_only_open_tasks and (unknown := unknown_dependencies(plan.tasks)):
        named = "; ".join(f"{task.label} needs {needed}" for task, needed in unknown[:5])
        raise PlanError(f"The plan depends on ids that no task has: {named}.", "Fix those ids.")
    if cycles := find_cycles(plan.tasks):
        ring = " → ".join(task.label for task in (*cycles[0][:10], cycles[0][0]))
        raise PlanError(f"The plan has a dependency cycle: {ring}.", "Remove one of those links.")


def states_dependencies(plan: Plan) -> bool:
    if plan.kind == "tracker":  # It has a place for them, and new tasks come during a run.
        return True
    if any(
        task.depends_on or task.parallel or task.parallel_group is not None for task in plan.tasks
    ):
        return True
    texts = (plan.text, *(task.detail for task in plan.tasks))
    return any(_STATED.search(text) for text in texts)


def stated_dependencies(plan: Plan) -> Dependencies:
    """By id; and where there are [P] marks, only neighbours that both have one run together."""
    keys_by_id: dict[str, set[str]] = defaultdict(set)
    for task in plan.tasks:
        for task_id in ids_of(task):
            keys_by_id[task_id].add(task.key)
    has_marks = any(task.parallel for task in plan.tasks)

    dependencies: dict[str, frozenset[str]] = {}
    group_before: frozenset[str] = frozenset()
    group: list[Task] = []
    for task in plan.waiting:
        if has_marks and not (group and _run_together(group[-1], task)):
            group_before = frozenset(member.key for member in group)
            group = []
        group.append(task)
        dependencies[task.key] = group_before  # A whole group shares one set, to save memory.
        if named := {key for task_id in needed_ids(task) for key in keys_by_id[task_id]}:
            dependencies[task.key] = group_before | named
    return dependencies


def ready_tasks(run: Run, plan: Plan, proposed: Dependencies) -> list[Task]:
    """The tasks that a lane could begin. One of which nothing is known waits for all before it."""
    dependencies = stated_dependencies(plan) if states_dependencies(plan) else proposed
    unmerged = [task.key for task in plan.waiting]
    unmerged_keys = set(unmerged)

    def is_ready(task: Task) -> bool:
        if task.key in dependencies:
            return unmerged_keys.isdisjoint(dependencies[task.key])
        return task.key in unmerged[:1]

    return list(filter(is_ready, tasks_without_branch(run, plan)))


def tasks_to_ask_about(run: Run, plan: Plan) -> list[Task]:
    """The tasks whose order the planner is to propose; none if there is no need to ask."""
    if states_dependencies(plan) or len(tasks_without_branch(run, plan)) < 2:
        return []
    return plan.waiting[:_MOST_ASKED_ABOUT]


def proposed_dependencies(answer: str, tasks: Sequence[Task]) -> Dependencies:
    """Reads the planner's answer. Raises ValueError with the reason when it is unusable."""
    try:
        table = json.loads(re.findall(r"\{[^{}]*\}", answer)[-1])
    except (IndexError, ValueError, RecursionError):
        raise ValueError("It holds no JSON object.") from None
    keys = {str(number): task.key for number, task in enumerate(tasks, 1)}
    dependencies = dict.fromkeys(keys.values(), frozenset[str]())
    for number, wanted in table.items():
        if not isinstance(wanted, list) or not {number, *map(str, wanted)} <= keys.keys():
            raise ValueError(f"Its entry {number!r} does not name tasks by their numbers.")
        others = set(map(str, wanted)) - {number}
        dependencies[keys[number]] = frozenset(keys[other] for other in others)
    try:
        TopologicalSorter(dependencies).prepare()
    except CycleError as error:
        titles = [task.title for task in tasks if task.key in error.args[1]]
        raise ValueError(f"It has a cycle among {', '.join(titles[:5])}.") from None
    return dependencies


def _run_together(first: Task, second: Task) -> bool:
    return first.parallel and second.parallel and first.headings == second.headings
