"""YAML plans.

The data is built from the parser's events, not by a loader. Scalars then stay as written
(`010` and `1.10` are ids), tags do nothing, and the limits hold before anything is expanded.
"""

from pathlib import Path
from typing import Any

from msgspec import Struct

from ralph_tui.plans.entries import data_tasks
from ralph_tui.plans.limits import MAX_BYTES, MAX_DEPTH, MAX_VALUES, too_deep, too_large
from ralph_tui.plans.model import PlanError, Task
from ralph_tui.text import one_line, plain


class _Value(Struct):
    """A value, and its measures with every alias expanded."""

    data: Any
    anchor: str | None = None
    line: int = 0
    is_mapping: bool = False
    count: int = 1
    characters: int = 0
    depth: int = 0


def yaml_tasks(path: Path, text: str) -> list[Task]:
    import yaml

    lines: dict[int, int] = {}
    try:
        documents = _documents(path, plain(text), lines)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        problem = getattr(error, "problem", None) or str(error)
        if "nesting depth" in problem:  # newer parsers look ahead, and meet their own limit first
            raise too_deep(path, mark.line + 1 if mark else 1) from None
        before = text.encode()[: getattr(error, "position", 0)]
        raise _broken(path, (mark.line if mark else before.count(b"\n")) + 1, problem) from None
    return [task for document in documents for task in data_tasks(document, lines)]


def _documents(path: Path, text: str, lines: dict[int, int]) -> list[object]:
    import yaml

    stream = _Value([])
    opened = [stream]
    anchors: dict[str | None, _Value] = {}
    for event in yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
        line = event.start_mark.line + 1 if event.start_mark else 0
        if isinstance(event, yaml.ScalarEvent):
            is_null = not event.style and event.value in ("~", "null")
            value = _Value(None if is_null else event.value, event.anchor)
            value.characters = len(event.value)
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append(_Value([], event.anchor, line, isinstance(event, yaml.MappingStartEvent)))
            if len(opened) > MAX_DEPTH + 1:
                raise too_deep(path, line)
            continue
        elif isinstance(event, yaml.CollectionEndEvent):
            value = opened.pop()
            if value.is_mapping:
                value.data = _mapping(value.data)
                lines[id(value.data)] = value.line
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                raise _broken(path, line, f"*{event.anchor} names no finished anchor")
            value = anchors[event.anchor]
        else:
            continue
        if value.anchor:
            anchors[value.anchor] = value
        _append(path, line, opened[-1], value)
    return list(stream.data)


def _append(path: Path, line: int, parent: _Value, value: _Value) -> None:
    parent.data.append(value.data)
    parent.count += value.count
    parent.characters += value.characters
    parent.depth = max(parent.depth, value.depth + 1)
    if value.depth > MAX_DEPTH:
        raise too_deep(path, line)
    if parent.count > MAX_VALUES or parent.characters > MAX_BYTES:
        limit = f"{MAX_VALUES:,} values or {MAX_BYTES // 2**20} MB once its aliases are expanded"
        raise too_large(path, limit)


def _mapping(keys_and_values: list[object]) -> dict[str, object]:
    pairs = zip(keys_and_values[::2], keys_and_values[1::2], strict=True)
    mapping = {key: value for key, value in pairs if isinstance(key, str)}
    merged = mapping.pop("<<", [])
    for defaults in merged if isinstance(merged, list) else [merged]:
        for key, value in defaults.items() if isinstance(defaults, dict) else ():
            mapping.setdefault(key, value)
    return mapping


def _broken(path: Path, line: int, problem: str) -> PlanError:
    return PlanError(
        f"{path}, line {line}: not valid YAML ({one_line(problem)}).",
        "Fix the file at or just before that line.",
    )
