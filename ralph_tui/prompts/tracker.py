"""The part of a prompt that gives a tracker's tasks, and how to close one."""

import shlex

from ralph_tui.config.setup import Setup
from ralph_tui.plans.model import Plan, Task, unblocked
from ralph_tui.rules.tracker import closing_line
from ralph_tui.trackers.table import tracker_for

_MOST_LISTED = 100
_TASK_CHARACTERS = 60_000
_OTHERS_CHARACTERS = 40_000


def tracker_section(setup: Setup, plan: Plan, task: Task | None, others: list[Task]) -> str:
    """`task` is the next one, and `others` those that the agent may take in its place."""
    if task is None:
        return f"No open task in the tracker ({setup.tracker}) is ready to start."
    parts = [
        f"The tasks are kept in a tracker ({setup.tracker}). Take one only from this prompt, which "
        "has all of its text that you should go by. The next is:",
        _task_text(setup, task, task.detail[:_TASK_CHARACTERS]),
    ]
    ready = [it for it in unblocked(others, plan.open_tasks) if it.key != task.key and not it.aside]
    if ready:
        parts.append("These are ready too, should one matter more:")
    characters_left = _OTHERS_CHARACTERS
    for other in ready[:_MOST_LISTED]:
        characters_left -= len(other.detail)
        if characters_left >= 0:
            parts.append(_task_text(setup, other, other.detail))
    return "\n\n".join(parts)


def _task_text(setup: Setup, task: Task, detail: str) -> str:
    criteria = [f"- {criterion}" for criterion in task.criteria if criterion not in detail]
    lines = [f"## {task.label}", detail.strip(), *criteria, _how_to_close(setup, task)]
    return "\n".join(filter(None, lines))


def _how_to_close(setup: Setup, task: Task) -> str:
    if setup.options.closes_on_merge:
        return (
            f"When it is done, put the line `{closing_line(task)}` in your commit's message, with "
            "`--allow-empty` if need be. Do not close it in the tracker: the loop does, on merge."
        )
    tracker = tracker_for(setup.tracker, setup.directory, setup.options)
    if command := tracker.close_command(task):
        return f"When it is done and committed, close it: `{shlex.join(command)}`"
    return "When it is done and committed, close it in the tracker."
