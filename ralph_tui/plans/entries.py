"""Finds the task list in the data of a JSON or YAML plan."""

import re
from collections.abc import Iterator, Mapping

from ralph_tui.plans.aside import SKIP_MARK, aside_of_status, aside_of_task
from ralph_tui.plans.model import Aside, Task
from ralph_tui.plans.wording import TITLE_WIDTH, rank, state_of
from ralph_tui.plans.written import Place, leading_box
from ralph_tui.text import one_line, plain

Fields = dict[str, object]
Lines = Mapping[int, int]  # the line of each mapping, by its id()

# Keys are compared in lower case, without `_`, `-` and spaces.
_LISTS = ("userstories", "stories", "features", "tasks", "requirements", "todos", "items", "issues")
_GROUPS = ("phases", "epics", "milestones", "sprints", "categories", "sections", "groups", "stages")
_TITLES = ("title", "story", "name", "task", "feature", "summary", "description", "content", "text")
_FLAGS = ("passes", "completed", "complete", "passed", "done", "passing", "iscompleted", "isdone")
_CRITERIA = ("acceptancecriteria", "acceptance", "criteria")
_DETAIL = ("description", "details", "steps", "subtasks", "tasks", "teststrategy", "verification")
_DEPENDS = ("dependson", "dependencies", "blockedby", "depends", "deps")
_SEPARATORS = re.compile(r"[-_ ]")


def data_tasks(data: object, lines: Lines) -> list[Task]:
    return _search(data, "", Place(), lines)


def _search(data: object, key: str, place: Place, lines: Lines) -> list[Task]:
    if isinstance(data, list):
        return _list_tasks(data, key, place, lines)
    fields = _fields(data)
    if "master" in fields and (tasks := _search(fields["master"], "master", place, lines)):
        return tasks
    if key in _LISTS and fields and isinstance(data, dict):
        if all(_has_state(_fields(entry)) for entry in data.values()):
            return [_task(entry, place, lines, _line(name)) for name, entry in data.items()]
        if all(isinstance(entries, list) for entries in data.values()):
            return [
                task
                for name, entries in data.items()
                for task in _list_tasks(entries, key, place.inside(str(name)), lines)
            ]
    known = [name for name in (*_LISTS, *_GROUPS) if name in fields]
    # A list whose entries have a state beats one that only describes.
    known.sort(key=lambda name: not _any_state(fields[name]))
    for name in (*known, *(name for name in fields if name not in known)):
        if tasks := _search(fields[name], name, place, lines):
            return tasks
    return []


def _list_tasks(entries: list[object], key: str, place: Place, lines: Lines) -> list[Task]:
    titled = key in (*_LISTS, "") and any(
        not {"title", "story", "description"}.isdisjoint(fields) and "command" not in fields
        for fields in map(_fields, entries)
    )
    is_task_list = titled or _any_state(entries)
    tasks: list[Task] = []
    for entry in entries:
        fields = _fields(entry)
        may_be_group = key in _GROUPS or not _has_state(fields)
        if may_be_group and (inner := _group_tasks(fields, key, place, lines)):
            tasks += inner
        elif is_task_list and entry and isinstance(entry, dict | str):
            tasks.append(_task(entry, place, lines))
    return tasks


def _group_tasks(fields: Fields, key: str, place: Place, lines: Lines) -> list[Task]:
    for name in (*_LISTS, *_GROUPS):
        if name in fields and (key not in _LISTS or _any_state(fields[name])):
            inner = place.inside(_first(fields, (*_TITLES, "phase", "category", "id")))
            if tasks := _search(fields[name], name, inner, lines):
                return tasks
    return []


def _task(entry: object, place: Place, lines: Lines, name: str = "") -> Task:
    fields = _fields(entry)
    if isinstance(entry, str):
        words = entry.replace(SKIP_MARK, "")
        box = leading_box(words)
        fields = {"title": box.text, "done": box.done} if box else {"title": words}
        fields["skipped"] = words != entry
    task_id = _first(fields, ("id", "taskid", "storyid", "key")) or name
    title = _first(fields, _TITLES) or task_id or "(untitled)"
    criteria = [item for key in _CRITERIA for item in _listed(fields.get(key))]
    done = _state(fields)
    if done is None:
        done = bool(criteria) and all(_state(_fields(item)) for item in criteria)
    needs = (_name(item, ("id",)) for key in _DEPENDS for item in _listed(fields.get(key)))
    return Task(
        key="",
        title=title,
        done=done,
        id=task_id,
        headings=place.headings,
        detail=plain("\n\n".join(part for part in _detail(fields) if part != title)),
        criteria=tuple(filter(None, map(_name, criteria))),
        aside=_aside(fields, title) or place.aside,
        priority=rank(_first(fields, ("priority",))),
        depends_on=tuple(part.strip() for need in needs for part in need.split(",") if part),
        parallel=_is_true(fields.get("parallel")) or bool(_first(fields, ("parallelgroup",))),
        line=lines.get(id(entry), 0),
    )


def _detail(fields: Fields) -> Iterator[str]:
    for key in (*_DETAIL, "notes"):
        value = fields.get(key)
        if isinstance(value, list) and value:
            yield "\n".join(f"- {_name(item)}" for item in value)
        elif isinstance(value, str) and value.strip():
            yield value.strip()


def _aside(fields: Fields, title: str) -> Aside:
    kinds: tuple[Aside, ...] = ("skipped", "optional", "blocked")
    for kind in kinds:
        if _is_true(fields.get(kind)):
            return kind
    if _is_true(fields.get("skip")):
        return "skipped"
    status, notes = _first(fields, ("status", "state")), _first(fields, ("notes",))
    return aside_of_status(status) or aside_of_task(title, notes)


def _state(fields: Fields) -> bool | None:
    # The flag is what these loops go by, so it outweighs a status beside it.
    for flag in _FLAGS:
        if flag in fields and not isinstance(fields[flag], list | dict):
            return _is_true(fields[flag])
    return state_of(_first(fields, ("status", "state")))


def _has_state(fields: Fields) -> bool:
    return _state(fields) is not None


def _any_state(entries: object) -> bool:
    return isinstance(entries, list) and any(
        leading_box(entry) if isinstance(entry, str) else _has_state(_fields(entry))
        for entry in entries
    )


def _is_true(value: object) -> bool:
    if isinstance(value, str):
        return value.strip().casefold() in ("true", "yes", "y", "1", "x") or bool(state_of(value))
    return value is True


def _fields(value: object) -> Fields:
    if not isinstance(value, dict):
        return {}
    return {
        key if key.isalpha() else _SEPARATORS.sub("", key): item
        for key, item in zip(map(str.lower, value), value.values(), strict=True)
    }


def _listed(value: object) -> list[object]:
    return value if isinstance(value, list) else [value] if value else []


def _line(value: object) -> str:
    return one_line(value, TITLE_WIDTH) if isinstance(value, str) else ""


def _first(fields: Fields, keys: tuple[str, ...]) -> str:
    return next((text for key in keys if key in fields and (text := _line(fields[key]))), "")


def _name(value: object, keys: tuple[str, ...] = (*_TITLES, "statement", "criterion")) -> str:
    return _line(value) or _first(_fields(value), keys)
