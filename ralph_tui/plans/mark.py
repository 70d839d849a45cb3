"""Adds or removes one task's skip mark, and leaves every other byte of the plan as it is.

Edits are proposed from the text, and the first is taken that reads back as just that change.
"""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from ralph_tui.files import lossless_codec
from ralph_tui.plans.formats import FORMATS
from ralph_tui.plans.mark_edits import unskip_edits
from ralph_tui.plans.model import Plan, PlanError, Task
from ralph_tui.plans.read import parse_plan, read_plan_files

_BY_HAND = "Edit the plan by hand."


def marked(plan: Plan, task: Task, *, skipped: bool) -> tuple[Path, bytes]:
    """The file to write and its new bytes, made from what is on the disk now."""
    files = read_plan_files(plan.path)
    tasks = parse_plan(plan.path, files).tasks
    index = _index_now(plan, task, tasks)
    task = tasks[index]
    data = files[task.file]
    path = plan.path / task.file
    if path.is_symlink():  # so that replacing the file does not cut the link
        path = Path(os.path.realpath(path))
    if skipped and task.done:
        raise PlanError(f'"{task.title}" is done already.', "Only an open task can be skipped.")
    if (task.aside == "skipped") == skipped:
        return path, data

    codec = lossless_codec(data)
    try:
        text = data.decode(*codec)
    except UnicodeDecodeError:
        raise PlanError(f"{path} is not valid {codec[0]}.", "Save it again as UTF-8.") from None
    propose = FORMATS[plan.kind].skip_edits if skipped else unskip_edits
    for start, end, new in propose(text, task):
        edited = (text[:start] + new + text[end:]).encode(*codec)
        with suppress(PlanError):
            after = parse_plan(plan.path, {**files, task.file: edited}).tasks
            if _only_the_mark_differs(tasks, after, index, skipped):
                return path, edited
    if skipped:
        raise PlanError(f'Cannot mark "{task.title}" in {path} and nothing else.', _BY_HAND)
    raise PlanError(f'"{task.title}" is skipped by its wording or its heading in {path}.', _BY_HAND)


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


def _only_the_mark_differs(
    before: Sequence[Task], after: Sequence[Task], index: int, skipped: bool
) -> bool:
    if len(after) != len(before) or (after[index].aside == "skipped") != skipped:
        return False
    expected = list(before)
    expected[index] = replace(before[index], aside=after[index].aside)
    if before[index].file or not skipped:  # The mark can be part of the detail.
        expected[index] = replace(expected[index], detail=after[index].detail)
    return all(replace(old, line=new.line) == new for old, new in zip(expected, after, strict=True))
