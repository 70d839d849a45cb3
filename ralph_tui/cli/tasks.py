"""`tasks`: lists the plan as it is read. It needs no git."""

import json
import os
from pathlib import Path

from ralph_tui.errors import RalphError
from ralph_tui.plans.model import Plan, Task
from ralph_tui.plans.read import read_plan
from ralph_tui.plans.tracker_names import is_tracker_name
from ralph_tui.project.survey import survey
from ralph_tui.text import one_line


def print_tasks(directory: Path, path: str | None, *, as_json: bool) -> None:
    if path and (os.path.lexists(directory / path) or not is_tracker_name(path)):
        plan = read_plan(directory / path)
    else:
        plan = _find_plan(directory, {"plan": path} if path else {})
    if as_json:
        tasks = [{"title": task.title, "done": task.done} for task in plan.tasks]
        print(json.dumps({"total": len(tasks), "done": plan.done_count, "tasks": tasks}))
        return
    previous_headings: tuple[str, ...] = ()
    for task in plan.tasks:
        if task.headings and task.headings != previous_headings:
            print(one_line(" › ".join(task.headings)))
        previous_headings = task.headings
        print(_task_line(task))
    print(f"{one_line(plan.path.name)}: {plan.done_count} of {len(plan.tasks)} done")


def _find_plan(directory: Path, flags: dict[str, str]) -> Plan:
    project = survey(directory, flags)
    if (plan := project.readable_plan()) is None:
        raise RalphError(
            f"No plan was found in {project.directory}.", "Name it: `ralph-tui tasks PATH`."
        )
    return plan


def _task_line(task: Task) -> str:
    if task.done:
        return f"  [x] {one_line(task.label)}"
    line = f"  [ ] {one_line(task.label)}"
    if task.aside and f" ({task.aside})" not in task.title.casefold():
        line += f" ({task.aside})"
    return line
