"""Ticks, skips or unskips one task, and leaves every other byte of the plan as it is.

Edits are proposed from the text, and the first is taken that reads back as just that change.
"""

import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from ralph_tui.files import lossless_codec
from ralph_tui.plans.formats import FORMATS
from ralph_tui.plans.issues import DONE_FOLDER
from ralph_tui.plans.mark_edits import unskip_edits
from ralph_tui.plans.model import Plan, PlanError, Task
from ralph_tui.plans.read import parse_plan, read_plan_files
from ralph_tui.plans.text_edits import TextEdit

_BY_HAND = "Edit the plan by hand."


class TickedTask(Struct, frozen=True):
    """The file to write and its new bytes."""

    path: Path
    content: bytes
    moved_from: Path | None = None  # an issue's file, which is then to be removed


def marked(plan: Plan, task: Task, *, skipped: bool) -> tuple[Path, bytes]:
    """The file to write and its new bytes, made from what is on the disk now."""
    on_disk = _TaskOnDisk(plan, task)
    task, path = on_disk.task, on_disk.path
    if skipped and task.done:
        raise PlanError(f'"{task.title}" is done already.', "Only an open task can be skipped.")
    if (task.aside == "skipped") == skipped:
        return path, on_disk.data

    propose = FORMATS[plan.kind].skip_edits if skipped else unskip_edits
    for content, edited in on_disk.edits_of_it_alone(propose):
        expected = replace(task, aside=edited.aside, line=edited.line)
        if task.file or not skipped:  # The mark can be part of the detail.
            expected = replace(expected, detail=edited.detail)
        if edited == expected and (edited.aside == "skipped") == skipped:
            return path, content
    if skipped:
        raise PlanError(f'Cannot mark "{task.title}" in {path} and nothing else.', _BY_HAND)
    raise PlanError(f'"{task.title}" is skipped by its wording or its heading in {path}.', _BY_HAND)


def ticked(plan: Plan, task: Task) -> TickedTask:
    """What makes an open task done, in the way of its plan as it is on the disk now."""
    on_disk = _TaskOnDisk(plan, task)
    task, path = on_disk.task, on_disk.path
    if task.done:
        raise PlanError(f'"{task.title}" is done already.', "Only an open task can be ticked.")
    propose = FORMATS[plan.kind].tick_edits
    if propose is None:
        folders = (entry for entry in plan.path.iterdir() if entry.name.casefold() == DONE_FOLDER)
        done_folder = next(folders, plan.path / DONE_FOLDER)
        return TickedTask(done_folder / task.file, on_disk.data, moved_from=plan.path / task.file)
    for content, edited in on_disk.edits_of_it_alone(propose):
        if edited.done and edited.key == task.key:
            return TickedTask(path, content)
    raise PlanError(f'Cannot tick "{task.title}" in {path} and nothing else.', _BY_HAND)


class _TaskOnDisk:
    """A task and its file, read afresh."""

    def __init__(self, plan: Plan, task: Task) -> None:
        if FORMATS[plan.kind].is_tracker:
            raise PlanError("The tasks are kept in a tracker.", "Change the task there.")
        self._plan_path = plan.path
        self._files = read_plan_files(plan.path)
        self._tasks = parse_plan(plan.path, self._files).tasks
        self._index = _index_now(plan, task, self._tasks)
        self.task = self._tasks[self._index]
        self.data = self._files[self.task.file]
        self.path = plan.path / self.task.file
        if self.path.is_symlink():  # so that replacing the file does not cut the link
            self.path = Path(os.path.realpath(self.path))

    def edits_of_it_alone(
        self, propose: Callable[[str, Task], Iterator[TextEdit]]
    ) -> Iterator[tuple[bytes, Task]]:
        """The file and the task after each proposed edit that changes no other task."""
        codec = lossless_codec(self.data)
        try:
            text = self.data.decode(*codec)
        except UnicodeDecodeError:
            cause = f"{self.path} is not valid {codec[0]}."
            raise PlanError(cause, "Save it again as UTF-8.") from None
        others = self._other_tasks(self._tasks)
        for start, end, new in propose(text, self.task):
            content = (text[:start] + new + text[end:]).encode(*codec)
            try:
                after = parse_plan(self._plan_path, {**self._files, self.task.file: content}).tasks
            except PlanError:
                continue
            if len(after) == len(self._tasks) and self._other_tasks(after) == others:
                yield content, after[self._index]

    def _other_tasks(self, tasks: Sequence[Task]) -> list[Task]:
        """Without their line numbers, which an edit may shift."""
        return [replace(task, line=0) for index, task in enumerate(tasks) if index != self._index]


def _index_now(plan: Plan, task: Task, now: Sequence[Task]) -> int:
    """The task's index in a fresh reading. Its key is no help: it may date from an old title."""

    def name(task: Task) -> object:
        return task.title, task.id, task.headings, task.file

    twins = [other.key for other in plan.tasks if name(other) == name(task)]
    places = [index for index, other in enumerate(now) if name(other) == name(task)]
    if task.key not in twins or len(places) != len(twins):
        raise PlanError(
            f'"{task.title}" has changed in {plan.path} since it was read.', "Choose it again."
        )
    return places[twins.index(task.key)]
