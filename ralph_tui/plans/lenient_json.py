"""Parses JSON that may have comments or trailing commas, and keeps track of its lines."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from ralph_tui.plans.model import MAX_DEPTH, PlanError, too_deep

_STRING = r'"(?:[^"\\\n]++|\\.)*+"?'
_COMMENT = r"//[^\n]*|/\*(?s:.*?)(?:\*/|\Z)"
_BRACKETS = re.compile(rf"{_STRING}|{_COMMENT}|[\[\]{{}}\n]")
_ALL_BUT_COMMAS = re.compile(rf"{_STRING}|{_COMMENT}|[^, \t\r]")
# Numbers stay as they are written: 1.10 is not the id 1.1. A string may span lines.
_OPTIONS: dict[str, Any] = {"parse_int": str, "parse_float": str, "strict": False}


def load_json(path: Path, text: str) -> tuple[object, dict[int, int]]:
    """The data, and the line of each object in it by its id()."""
    import jsonc

    starts = iter(_object_lines(path, text))
    lines: dict[int, int] = {}

    def note_line(mapping: dict[str, object]) -> dict[str, object]:
        lines[id(mapping)] = next(starts, 0)
        return mapping

    try:
        return jsonc.loads(text, object_hook=note_line, **_OPTIONS), lines
    except json.JSONDecodeError as error:
        problem = error.msg.removesuffix(" at")
        raise PlanError(
            f"{path}, line {_line_of_error(text, error)}: not valid JSON ({problem}).",
            "Fix the file at or just before that line.",
        ) from None


def leniency_warning(path: Path, text: str) -> str:
    """For text that `load_json` accepts: a warning if other programs would not."""
    if path.suffix.casefold() == ".jsonc" or not text.strip():
        return ""
    try:
        json.loads(text, **_OPTIONS)
    except json.JSONDecodeError:
        return (
            f"{path.name} has a comment or a trailing comma. "
            "It is still read, but tools such as jq will reject it."
        )
    return ""


def _tokens(pattern: re.Pattern[str], text: str) -> Iterator[tuple[int, str]]:
    """Each match that is no comment or line break, after its line."""
    line = 1
    for token in pattern.findall(text):
        if token.startswith(("\n", "//", "/*")):
            line += token.count("\n")
        else:
            yield line, token


def _object_lines(path: Path, text: str) -> list[int]:
    """The line where each object starts, in the order in which the objects end."""
    opened: list[int] = []
    starts = []
    for line, token in _tokens(_BRACKETS, text):
        if token in ("{", "["):
            opened.append(line)
            if len(opened) > MAX_DEPTH:
                raise too_deep(path, line)
        elif token in ("}", "]") and opened:
            start = opened.pop()
            if token == "}":
                starts.append(start)
    return starts


def _line_of_error(text: str, error: json.JSONDecodeError) -> int:
    """The parser saw the text without comments and trailing commas, so its own count is off."""
    parsed = sum(1 for _ in _tokens(_ALL_BUT_COMMAS, error.doc[: error.pos]))
    up_to_the_error = islice(_tokens(_ALL_BUT_COMMAS, text), parsed + 1)
    return max((line for line, _ in up_to_the_error), default=1)
