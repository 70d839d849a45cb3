"""Markdown plans: boxes if there are any, else a list in a fence, else written states."""

import re
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from ralph_tui.plans.aside import SKIP_MARK
from ralph_tui.plans.boxes import box_tasks
from ralph_tui.plans.json_list import json_tasks
from ralph_tui.plans.model import PlanError, Task
from ralph_tui.plans.outline import Node, Outline, read_outline
from ralph_tui.plans.states import state_tasks
from ralph_tui.plans.yaml_list import yaml_tasks

_EXAMPLE = re.compile(
    r"(?i)\b(?:examples?|samples?|format|template|schema|output|response|api|model|e\.g)\b"
)
_TASK_LIST = re.compile(r"(?i)\b(?:tasks|task list|to-?do|checklist|stories|features|backlog)\b")
_STATE_KEY = re.compile(r"""\b(?:passes|passed|completed?|done|status)["']?\s*:""")
_SKETCH = re.compile(r"\.\.\.|\s//|: (?:bool(?:ean)?|string)\b")  # data never meant to parse
_FENCE_LINE = re.compile(r"(?m)^ {0,3}(?:```|~~~)")


def markdown_tasks(path: Path, text: str) -> list[Task]:
    if SKIP_MARK not in text:
        return _tasks(path, text)
    lines = dict(enumerate(text.split("\n"), 1))
    bare = {at: line.replace(SKIP_MARK, "") for at, line in lines.items() if SKIP_MARK in line}
    tasks = _tasks(path, "\n".join((lines | bare).values()))
    own = {task.line: bare[task.line] for task in tasks if task.line in bare}
    if len(own) < len(bare):  # Elsewhere, as on a group, it is read like any other words.
        tasks = _tasks(path, "\n".join((lines | own).values()))
    return [replace(task, aside="skipped") if task.line in own else task for task in tasks]


def _tasks(path: Path, text: str) -> list[Task]:
    outline = _without_stray_fence(path, read_outline(path, text))
    tasks = box_tasks(outline) or list(_fenced_tasks(path, outline)) or state_tasks(outline)
    if all(task.aside == "optional" for task in tasks):
        # Where success criteria are all that a plan has, they are the work.
        return [replace(task, aside="") if _is_criterion(task) else task for task in tasks]
    return tasks


def _is_criterion(task: Task) -> bool:
    return any("success criteria" in heading.casefold() for heading in task.headings)


def _without_stray_fence(path: Path, outline: Outline) -> Outline:
    """A fence that is never closed must not hide the tasks after it."""
    last = outline.root
    while last.kind == "heading" and last.children:
        last = last.children[-1]
    if last.kind != "fence" or last.end - last.line - 1 > len(last.text.splitlines()):
        return outline
    lines = outline.lines.copy()
    lines[last.line] = ""
    return read_outline(path, "\n".join(lines))


def _fenced_tasks(path: Path, outline: Outline) -> Iterator[Task]:
    for section in (outline.root, *outline.root.walk()):
        lead_in = ""
        for node in section.children:
            if node.kind == "fence" and _holds_the_plan(outline, node, section.text, lead_in):
                for task in _tasks_in_fence(path, node):
                    yield replace(task, line=task.line + node.line + 1)
            lead_in = node.text if node.kind == "text" else ""


def _holds_the_plan(outline: Outline, fence: Node, heading: str, lead_in: str) -> bool:
    if _EXAMPLE.search(f"{heading} {lead_in}"):
        return False
    is_most_of_the_file = (fence.end - fence.line) * 2 > len(outline.lines)
    swallowed_others = _FENCE_LINE.search(fence.text)
    return bool(is_most_of_the_file or swallowed_others or _TASK_LIST.search(heading))


def data_language(fence: Node) -> str:
    """`json` or `yaml`, if that is what a fence holds."""
    language = fence.cells[0].casefold()
    if language == "json" or (not language and re.match(r"\s*(\{|\[\s*\{)", fence.text)):
        return "json"
    return "yaml" if language in ("yaml", "yml") else ""


def _tasks_in_fence(path: Path, fence: Node) -> list[Task]:
    if not (language := data_language(fence)):
        return box_tasks(read_outline(path, fence.text))
    if not _STATE_KEY.search(fence.text):
        return []
    parse = json_tasks if language == "json" else yaml_tasks
    try:
        return parse(path, fence.text)
    except PlanError:
        if _SKETCH.search(fence.text) and "passes" not in fence.text:
            return []
        # Fail again with the lines in their places, so that the message names the right one.
        return parse(path, "\n" * (fence.line + 1) + fence.text)
