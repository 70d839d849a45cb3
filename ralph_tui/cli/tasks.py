"""`tasks`: the plan as it is read."""

import json
from argparse import Namespace
from contextlib import suppress
from pathlib import Path

from ralph_tui.config.load import read_config
from ralph_tui.config.options import merge
from ralph_tui.errors import RalphError
from ralph_tui.git.repo import Repo
from ralph_tui.plans.model import Plan, Task
from ralph_tui.plans.read import read_plan
from ralph_tui.project.discover import find_sources
from ralph_tui.text import one_line


def tasks(arguments: Namespace) -> int:
    directory = arguments.directory
    plan = read_plan(directory / arguments.path) if arguments.path else _found(directory)
    if arguments.json:
        listed = [{"title": task.title, "done": task.done} for task in plan.tasks]
        print(json.dumps({"total": len(listed), "done": plan.done_count, "tasks": listed}))
        return 0
    headings: tuple[str, ...] = ()
    for task in plan.tasks:
        if task.headings != headings and (headings := task.headings):
            print(one_line(" › ".join(headings)))
        print(_line(task))
    print(f"{one_line(plan.path.name)}: {plan.done_count} of {len(plan.tasks)} done")
    return 0


def _found(directory: Path) -> Plan:
    with suppress(RalphError):  # This command needs no git.
        directory = Repo.open(directory).root
    if plan := find_sources(directory, merge(read_config(directory), {})).plan:
        return plan
    raise RalphError(f"No plan was found in {directory}.", "Name it: `ralph-tui tasks PATH`.")


def _line(task: Task) -> str:
    aside = f" ({task.aside})" if task.aside and not task.done else ""
    if aside in task.title.casefold():
        aside = ""
    return f"  [{'x' if task.done else ' '}] {one_line(task.label)}{aside}"
