"""The planner's built-in prompts: to write a plan, to split a task, and to order tasks."""

from collections.abc import Sequence

from ralph_tui.config.setup import Planning, Setup
from ralph_tui.plans.formats import FORMATS
from ralph_tui.plans.model import Task

_PROMPT = """\
You are the planner for a loop in which a coding agent does one task at a time, each with a fresh
context. Write the plan, and build nothing.

{job}

The plan is {plan}. {shape}

Rules:
- Look at the code that exists first, and plan only what is missing.
- Each task can be done in one iteration, leaves the project working, and has acceptance criteria.
- End the title of a task that only a person can do, such as opening an account, with (human).
- Put the tasks in the order in which they should be done.
- Keep every task that is in the plan already, with its mark, and follow the format in use there.
- Tick nothing, change no other file, and ask no questions: decide.
- Commit the plan and nothing else. Never push.
"""


_DEPENDENCIES = """\
Several agents are about to work on these tasks at the same time, each on its own branch:

{tasks}

Read {plan} and the code, and decide which task needs another to be finished first. Two tasks that
would rewrite the same lines should not run together either. Change no file, and ask no questions.

End your final message with one line of JSON that maps each task's number to the numbers that it
needs, in the form {{"<number>": [<number>, ...], ...}}.
"""


def dependencies_prompt(setup: Setup, tasks: Sequence[Task]) -> str:
    numbered = "\n".join(f"{number}. {task.label}" for number, task in enumerate(tasks, 1))
    plan = "this list" if setup.tracker else setup.for_agent(setup.plan)
    return _DEPENDENCIES.format(tasks=numbered, plan=plan)


def planner_prompt(setup: Setup, job: str) -> str:
    shape = FORMATS[setup.plan_kind or "markdown"].how_to_write
    return _PROMPT.format(job=job, plan=setup.for_agent(setup.plan), shape=shape)


def planning_job(setup: Setup, planning: Planning) -> str:
    goal = f"The goal: {planning.goal}\n\n" if planning.goal else ""
    if planning.source:
        where = setup.for_agent(planning.source)
        if planning.source.is_dir():
            where = f"{where}/*.md and those in its folders"
        return f"{goal}Read {where}, and write the full backlog that it calls for."
    return f"{goal}Cut the first three to five small tickets toward that goal."


def splitting_job(task: str) -> str:
    return (
        f"Several iterations have failed to finish this task: {task}\n\n"
        "See how far it has got. Then replace it, where it stands in the plan, with two to five "
        "smaller tasks that together cover what is left of it. It is the one task you may remove."
    )
