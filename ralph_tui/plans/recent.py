"""Spares a large plan a second parse when it is unchanged, or only has boxes ticked."""

import re
from collections import deque
from collections.abc import Callable
from pathlib import Path

from msgspec.structs import replace

from ralph_tui.plans.boxes import may_be_legend
from ralph_tui.plans.model import Plan, PlanKind
from ralph_tui.plans.wording import readable

_WORTH_KEEPING = 10_000  # characters; a smaller plan parses in a few milliseconds
_PLAIN_ITEM = re.compile(r"( *(?:[-*+]|\d+[.)]) )\[([ xX])\] ([^|]+)")

_recent: deque[Plan] = deque(maxlen=3)


def recall_or_parse(path: Path, kind: PlanKind, text: str, parse: Callable[[], Plan]) -> Plan:
    if len(text) < _WORTH_KEEPING:
        return parse()
    alike = [plan for plan in _recent.copy() if (plan.kind, len(plan.text)) == (kind, len(text))]
    if same := next((plan for plan in alike if plan.text == text), None):
        return replace(same, path=path)
    plan = (with_ticks(alike[-1], text) if alike else None) or parse()
    _recent.append(plan)
    return replace(plan, path=path)


def with_ticks(known: Plan, text: str) -> Plan | None:
    """What a parse of `text` would give, if it differs only in the boxes of plain list items."""
    old_lines, new_lines = known.text.split("\n"), text.split("\n")
    if known.kind != "markdown" or len(old_lines) != len(new_lines):
        return None
    tasks = list(known.tasks)
    on_line = {task.line: index for index, task in enumerate(tasks)}
    for line, (old_line, new_line) in enumerate(zip(old_lines, new_lines, strict=True), 1):
        if old_line == new_line:
            continue
        old, new = _PLAIN_ITEM.fullmatch(old_line), _PLAIN_ITEM.fullmatch(new_line)
        if not (old and new and line in on_line and old.group(1, 3) == new.group(1, 3)):
            return None
        task, words = tasks[on_line[line]], readable(new[3])
        is_its_box = words and task.title.startswith(words) and task.done == (old[2] != " ")
        if not is_its_box or may_be_legend(new[3]) or may_be_legend(task.title):
            return None
        tasks[on_line[line]] = replace(task, done=new[2] != " ")
    return replace(known, tasks=tuple(tasks), text=text)
