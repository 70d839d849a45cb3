"""The tasks that the user's own command prints as JSON."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from ralph_tui.agents.custom import split_command
from ralph_tui.config.setup import is_runnable
from ralph_tui.errors import UsageError
from ralph_tui.plans.compare import follow_keys
from ralph_tui.plans.json_yaml import json_tasks
from ralph_tui.plans.model import Plan, Task, with_keys
from ralph_tui.plans.tracker_names import COMMAND
from ralph_tui.text import one_line
from ralph_tui.trackers.base import Tracker, TrackerError

_LABEL = "--plan-command"
_SHELL_OPERATORS = {"&&", "||", "|", ";", ">", "<"}
_ERROR_KEYS = ("error", "errors", "errorMessages")
_MORE_PAGES = (("hasNextPage", True), ("has_more", True), ("isLast", False))


class CommandTracker(Tracker):
    name = COMMAND
    failure_hint = "Run it by hand: it must print every open task as JSON."

    def __init__(self, directory: Path, command: str, close_command: str) -> None:
        super().__init__(directory)
        self._command = command
        self._close_words = _close_words(close_command, directory) if close_command else ()

    def read(self, known: Sequence[Task] = ()) -> Plan:
        """It cannot be asked what became of a task, so one that has left the list has closed."""
        text = self._output(("/bin/sh", "-c", self._command), _LABEL)
        path = Path(self.name)
        if fault := _fault(text):
            raise TrackerError(f"{_LABEL} printed {fault}.", self.failure_hint)
        listed = Plan(path, "json", with_keys(json_tasks(path, text)))
        if not (listed.tasks or any(value == [] for _, value in _entries(json.loads(text)))):
            cause = f"{_LABEL} printed no list of tasks: {one_line(text, 120)}"
            raise TrackerError(cause, self.failure_hint)
        if not all(task.id for task in listed.tasks):
            if self._close_words:
                raise TrackerError(
                    f"{_LABEL} printed a task with no id, which --close-command needs."
                )
            listed = follow_keys(replace(listed, tasks=tuple(known)), listed)
        keys = {task.key for task in listed.tasks}
        left = [
            task if task.done else replace(task, done=True, only_left=True)
            for task in known
            if task.key not in keys
        ]
        return Plan(path, "command", (*left, *(replace(task, line=0) for task in listed.tasks)))

    def close_command(self, task: Task) -> list[str] | None:
        if not (self._close_words and task.id) or task.id.startswith("-"):
            return None
        return [word.replace("{id}", task.id) for word in self._close_words]


def _close_words(command: str, directory: Path) -> tuple[str, ...]:
    words = split_command(command, "--close-command")
    if "{id}" not in command:
        raise UsageError("--close-command does not say which task.", "Put {id} in it.")
    if operators := _SHELL_OPERATORS.intersection(words):
        cause = f"--close-command is run with no shell, so it cannot use {min(operators)}."
        raise UsageError(cause, "Put the steps in a script, and pass it {id}.")
    if not is_runnable(directory, words[0]):
        raise TrackerError(f"--close-command needs {words[0]}, which is not on PATH.")
    return words


def _fault(text: str) -> str | None:
    """Why the output is not the whole list, in which case missing tasks have not closed."""
    if not text.strip():
        return "nothing"
    try:
        data = json.loads(text, strict=False)
    except (ValueError, RecursionError) as error:
        return f"no complete JSON ({error}), beginning “{one_line(text, 60)}”"
    if isinstance(data, dict) and (errors := [data[key] for key in _ERROR_KEYS if data.get(key)]):
        return f"an error: {one_line(json.dumps(errors[0]), 200)}"
    if any(entry in _MORE_PAGES for entry in _entries(data)):
        return "only one page of a longer list"
    return None


def _entries(data: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    """The data and each value in it with its key, without going into lists or errors."""
    yield key, data
    if isinstance(data, dict):
        for name, value in data.items():
            if name not in _ERROR_KEYS:
                yield from _entries(value, name)
