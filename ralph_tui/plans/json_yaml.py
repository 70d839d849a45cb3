"""JSON and YAML plans: parses the text, then finds the task list wherever it is in the data."""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from msgspec import Struct

from ralph_tui.plans.lenient_json import load_json
from ralph_tui.plans.model import (
    MAX_BYTES,
    MAX_DEPTH,
    MAX_VALUES,
    Aside,
    PlanError,
    Task,
    too_deep,
    too_large,
)
from ralph_tui.plans.person_marks import PERSON_FIELDS, is_marked_field, is_marked_task
from ralph_tui.plans.task_text import (
    SKIP_MARK,
    TITLE_WIDTH,
    Groups,
    aside_of_status,
    aside_of_task,
    leading_box,
    rank,
    state_of,
)
from ralph_tui.text import one_line, plain


def json_tasks(path: Path, text: str) -> list[Task]:
    """The tasks of a JSON plan."""
    if not text.strip():
        return []
    return _data_tasks(*load_json(path, text))


class _YamlValue(Struct):
    """A value, and its size and depth with every alias expanded."""

    data: Any
    anchor: str | None = None
    line: int = 0
    is_mapping: bool = False
    count: int = 1
    characters: int = 0
    depth: int = 0


def yaml_tasks(path: Path, text: str) -> list[Task]:
    """The tasks of a YAML plan."""
    import yaml

    lines: dict[int, int] = {}
    try:
        documents = _documents(path, plain(text), lines)
    except yaml.YAMLError as error:
        problem = getattr(error, "problem", None) or str(error)
        if mark := getattr(error, "problem_mark", None):
            line = mark.line + 1
        else:
            line = text.encode()[: getattr(error, "position", 0)].count(b"\n") + 1
        if "nesting depth" in problem:  # Newer parsers look ahead, and meet their own limit first.
            raise too_deep(path, line) from None
        raise _invalid_yaml(path, line, problem) from None
    return [task for document in documents for task in _data_tasks(document, lines)]


def _documents(path: Path, text: str, lines: dict[int, int]) -> list[object]:
    """The data of each YAML document. `lines` gets the line of each mapping, by its id().

    It is built from the parser's events, not by a loader. Scalars then stay as written (`010` and
    `1.10` are ids), tags do nothing, and the limits hold before anything is expanded.
    """
    import yaml

    stream = _YamlValue([])
    opened = [stream]
    anchors: dict[str | None, _YamlValue] = {}
    for event in yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
        line = event.start_mark.line + 1 if event.start_mark else 0
        if isinstance(event, yaml.ScalarEvent):
            is_null = not event.style and event.value in ("~", "null")
            value = _YamlValue(None if is_null else event.value, event.anchor)
            value.characters = len(event.value)
        elif isinstance(event, yaml.CollectionStartEvent):
            opened.append(
                _YamlValue([], event.anchor, line, isinstance(event, yaml.MappingStartEvent))
            )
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
                raise _invalid_yaml(path, line, f"*{event.anchor} names no finished anchor")
            value = anchors[event.anchor]
        else:
            continue
        if value.anchor:
            anchors[value.anchor] = value
        _append(path, line, opened[-1], value)
    return list(stream.data)


def _append(path: Path, line: int, parent: _YamlValue, value: _YamlValue) -> None:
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
    """A dict of alternating keys and values, with the defaults that `<<` merges in."""
    pairs = zip(keys_and_values[::2], keys_and_values[1::2], strict=True)
    mapping = {key: value for key, value in pairs if isinstance(key, str)}
    merged = mapping.pop("<<", [])
    for defaults in _listed(merged):
        if isinstance(defaults, dict):
            for key, value in defaults.items():
                mapping.setdefault(key, value)
    return mapping


def _invalid_yaml(path: Path, line: int, problem: str) -> PlanError:
    return PlanError(
        f"{path}, line {line}: not valid YAML ({one_line(problem)}).",
        "Fix the file at or just before that line.",
    )


_Fields = dict[str, object]
_LineNumbers = Mapping[int, int]  # the line of each mapping, by its id()

# --- From parsed data to tasks ---

# Keys are compared in lower case, without `_`, `-` and spaces.
_LISTS = ("userstories", "stories", "features", "tasks", "requirements", "todos", "items", "issues")
_GROUPS = ("phases", "epics", "milestones", "sprints", "categories", "sections", "groups", "stages")
_TITLES = ("title", "story", "name", "task", "feature", "summary", "description", "content", "text")
DONE_FLAGS = (
    "passes",
    "completed",
    "complete",
    "passed",
    "done",
    "passing",
    "iscompleted",
    "isdone",
)
_CRITERIA = ("acceptancecriteria", "acceptance", "criteria")
_DETAIL = ("description", "details", "steps", "subtasks", "tasks", "teststrategy", "verification")
_DEPENDS = ("dependson", "dependencies", "blockedby", "depends", "deps")
_PERSON_FLAGS = ("human", "hitl", "needshuman", "requireshuman", "humanonly")
_NUMBER = re.compile(r"-?[0-9]+(\.[0-9]+)?")
_SEPARATORS = re.compile(r"[-_ ]")


def _data_tasks(data: object, lines: _LineNumbers) -> list[Task]:
    return _search(data, "", Groups(), lines)


def _search(data: object, key: str, groups: Groups, lines: _LineNumbers) -> list[Task]:
    """The first task list in some data, which stood under `key`."""
    if isinstance(data, list):
        return _list_tasks(data, key, groups, lines)
    fields = _fields(data)
    if "master" in fields and (tasks := _search(fields["master"], "master", groups, lines)):
        return tasks
    if key in _LISTS and fields and isinstance(data, dict):
        if all(_has_state(_fields(entry)) for entry in data.values()):
            return [_task(entry, groups, lines, _as_line(name)) for name, entry in data.items()]
        if all(isinstance(entries, list) for entries in data.values()):
            return [
                task
                for name, entries in data.items()
                for task in _list_tasks(entries, key, groups.inside(str(name)), lines)
            ]
    known = [name for name in (*_LISTS, *_GROUPS) if name in fields]
    # A list whose entries have a state beats one that only describes.
    known.sort(key=lambda name: not _any_state(fields[name]))
    for name in (*known, *(name for name in fields if name not in known)):
        if tasks := _search(fields[name], name, groups, lines):
            return tasks
    return []


def _list_tasks(entries: list[object], key: str, groups: Groups, lines: _LineNumbers) -> list[Task]:
    """The tasks in a list of tasks, or in a list of groups of them."""
    titled = key in (*_LISTS, "") and any(
        not {"title", "story", "description"}.isdisjoint(fields) and "command" not in fields
        for fields in map(_fields, entries)
    )
    is_task_list = titled or _any_state(entries)
    tasks: list[Task] = []
    for entry in entries:
        fields = _fields(entry)
        may_be_group = key in _GROUPS or not _has_state(fields)
        if may_be_group and (inner := _group_tasks(fields, key, groups, lines)):
            tasks += inner
        elif is_task_list and entry and isinstance(entry, dict | str):
            tasks.append(_task(entry, groups, lines))
    return tasks


def _group_tasks(fields: _Fields, key: str, groups: Groups, lines: _LineNumbers) -> list[Task]:
    for name in (*_LISTS, *_GROUPS):
        if name in fields and (key not in _LISTS or _any_state(fields[name])):
            heading = _first(fields, (*_TITLES, "phase", "category", "id"))
            inner = groups.inside(heading, needs_person=_has_person_field(fields))
            if tasks := _search(fields[name], name, inner, lines):
                return tasks
    return []


def _task(entry: object, groups: Groups, lines: _LineNumbers, name: str = "") -> Task:
    fields = _fields(entry)
    if isinstance(entry, str):
        words = entry.replace(SKIP_MARK, "")
        fields = {"title": words, "skipped": words != entry}
        if box := leading_box(words):
            fields |= {"title": box.text, "done": box.done}
    task_id = _first(fields, ("id", "taskid", "storyid", "key")) or name
    title = _first(fields, _TITLES) or task_id or "(untitled)"
    criteria = [item for key in _CRITERIA for item in _listed(fields.get(key))]
    done = _state(fields)
    if done is None:
        done = bool(criteria) and all(_state(_fields(item)) for item in criteria)
    needs = (_name(item, ("id",)) for key in _DEPENDS for item in _listed(fields.get(key)))
    group = _first(fields, ("parallelgroup",))
    group_number = float(group) if _NUMBER.fullmatch(group) else None
    detail = plain("\n\n".join(part for part in _detail(fields) if part != title))
    return Task(
        key="",
        title=title,
        done=done,
        id=task_id,
        headings=groups.headings,
        detail=detail,
        criteria=tuple(filter(None, map(_name, criteria))),
        aside=_aside(fields, title) or groups.aside,
        priority=rank(_first(fields, ("priority",))),
        depends_on=tuple(part.strip() for need in needs for part in need.split(",") if part),
        parallel=_is_true(fields.get("parallel")) or (bool(group) and group_number is None),
        parallel_group=group_number,
        line=lines.get(id(entry), 0),
        needs_person=groups.needs_person
        or _has_person_field(fields)
        or is_marked_task(title, detail),
    )


def _detail(fields: _Fields) -> Iterator[str]:
    for key in (*_DETAIL, "notes"):
        value = fields.get(key)
        if isinstance(value, list) and value:
            yield "\n".join(f"- {_name(item)}" for item in value)
        elif isinstance(value, str) and value.strip():
            yield value.strip()


def _has_person_field(fields: _Fields) -> bool:
    if any(_is_true(fields[flag]) for flag in fields.keys() & _PERSON_FLAGS):
        return True
    return any(
        is_marked_field(name, _as_line(value))
        for name in fields.keys() & PERSON_FIELDS
        for value in _listed(fields[name])
    )


def _aside(fields: _Fields, title: str) -> Aside:
    kinds: tuple[Aside, ...] = ("skipped", "optional", "blocked")
    for kind in kinds:
        if _is_true(fields.get(kind)):
            return kind
    if _is_true(fields.get("skip")):
        return "skipped"
    status, notes = _first(fields, ("status", "state")), _first(fields, ("notes",))
    return aside_of_status(status) or aside_of_task(title, notes)


def _state(fields: _Fields) -> bool | None:
    """Whether an entry is done; None if it does not say."""
    # The flag is what these loops go by, so it outweighs a status beside it.
    for flag in DONE_FLAGS:
        if flag in fields and not isinstance(fields[flag], list | dict):
            return _is_true(fields[flag])
    return state_of(_first(fields, ("status", "state")))


def _has_state(fields: _Fields) -> bool:
    return _state(fields) is not None


def _any_state(entries: object) -> bool:
    """Whether this is a list in which some entry has a checkbox or says if it is done."""
    if not isinstance(entries, list):
        return False
    for entry in entries:
        if (isinstance(entry, str) and leading_box(entry)) or _has_state(_fields(entry)):
            return True
    return False


def _is_true(value: object) -> bool:
    if isinstance(value, str):
        return value.strip().casefold() in ("true", "yes", "y", "1", "x") or bool(state_of(value))
    return value is True


def _fields(value: object) -> _Fields:
    """A mapping with its keys normalized; empty for any other value."""
    if not isinstance(value, dict):
        return {}
    return {
        key if key.isalpha() else _SEPARATORS.sub("", key): item
        for key, item in zip(map(str.lower, value), value.values(), strict=True)
    }


def _listed(value: object) -> list[object]:
    """A list as it is, and a single value as a list of one."""
    if isinstance(value, list):
        return value
    if value:
        return [value]
    return []


def _as_line(value: object) -> str:
    if isinstance(value, str):
        return one_line(value, TITLE_WIDTH)
    return ""


def _first(fields: _Fields, keys: tuple[str, ...]) -> str:
    """The text of the first of these fields that has any."""
    return next((text for key in keys if key in fields and (text := _as_line(fields[key]))), "")


def _name(value: object, keys: tuple[str, ...] = (*_TITLES, "statement", "criterion")) -> str:
    return _as_line(value) or _first(_fields(value), keys)


def json_starter(goal: str, advice: str) -> str:
    fields = {"description": goal, "notes": advice, "userStories": []}
    return json.dumps(fields, indent=2, ensure_ascii=False) + "\n"


def yaml_starter(goal: str, advice: str) -> str:
    return f"# {advice}\ngoal: {json.dumps(goal)}\ntasks: []\n"
