"""JSON plans."""

import json
import re
from pathlib import Path

from ralph_tui.plans.entries import data_tasks
from ralph_tui.plans.limits import MAX_DEPTH, too_deep
from ralph_tui.plans.model import PlanError, Task

_STRING_OR_BRACKET = re.compile(r'"(?:[^"\\\n]++|\\.)*+"?|[\[\]{}\n]')


def json_tasks(path: Path, text: str) -> list[Task]:
    if not text.strip():
        return []
    starts = iter(_object_lines(path, text))
    lines: dict[int, int] = {}

    def note_line(mapping: dict[str, object]) -> dict[str, object]:
        lines[id(mapping)] = next(starts, 0)
        return mapping

    try:
        # Numbers stay as they are written: 1.10 is not the id 1.1.
        data = json.loads(text, object_hook=note_line, parse_int=str, parse_float=str, strict=False)
    except json.JSONDecodeError as error:
        raise PlanError(
            f"{path}, line {error.lineno}: not valid JSON ({error.msg.removesuffix(' at')}).",
            "Fix the file at or just before that line.",
        ) from None
    return data_tasks(data, lines)


def _object_lines(path: Path, text: str) -> list[int]:
    """The line where each object starts, in the order in which the objects end."""
    line = 1
    opened: list[int] = []
    starts = []
    for token in _STRING_OR_BRACKET.findall(text):
        if token == "\n":
            line += 1
        elif token in ("{", "["):
            opened.append(line)
            if len(opened) > MAX_DEPTH:
                raise too_deep(path, line)
        elif token in ("}", "]") and opened:
            start = opened.pop()
            if token == "}":
                starts.append(start)
    return starts
