"""Markdown plans: boxes if there are any, else a list in a fence, else written states.

The tasks of a Markdown plan that has boxes: in lists, in headings and in tables.

The tasks of a Markdown plan with no boxes: like headings, rows or items that carry a state.

Makes a task from its place and its words in a Markdown plan.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from ralph_tui.plans.json_yaml import json_tasks, yaml_tasks
from ralph_tui.plans.markdown_outline import (
    CRITERIA,
    LABEL_LEVEL,
    LEGEND,
    Node,
    Outline,
    read_outline,
)
from ralph_tui.plans.model import Aside, PlanError, Task
from ralph_tui.plans.task_text import (
    CODE,
    DONE_SIGNS,
    DONE_WORDS,
    OPEN_SIGNS,
    OPEN_WORDS,
    SKIP_MARK,
    Box,
    Place,
    aside_of_status,
    aside_of_task,
    dependencies,
    leading_box,
    readable,
    split_id,
    state_of,
    stated_priority,
    status_line,
)
from ralph_tui.text import plain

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


STATUS_COLUMN = re.compile(r"(?i)\W*(?:status|state|done|completed?|progress|[✓✔✅])\W*$")

_STORY = re.compile(r"(?i)\W*(?:US[-_ ]?\d|(?:user )?story\b)")
_NUMBERED = re.compile(r"\W*(?:[A-Za-z]+[ -])?\d")
_BOX_IN_HEADING = re.compile(r"(?:[\w-]+ )?[\w.-]*\d[.:)]? (?=\[)|.* (?=\[[ xX]\]$)")
_STATE_NAME = re.compile(rf"(?i)\b(?:{DONE_WORDS}|{OPEN_WORDS})\b")
_ONLY_STATE_NAME = re.compile(
    rf"(?i)\W*(?:task )?(?:{DONE_WORDS}|{OPEN_WORDS})(?: tasks?)?\s*(?:$|[(/:—–-])"
)


def box_tasks(outline: Outline) -> list[Task]:
    return list(_Reader(outline).tasks_under(outline.root, Place()))


class _Reader:
    def __init__(self, outline: Outline) -> None:
        self.outline = outline
        self.boxes: dict[Node, Box] = {}
        self.boxes_below: dict[Node, int] = {}
        self.criteria_sections: list[Node] = []
        self._count(outline.root)
        several = len(self.criteria_sections) > 1
        self.stories = {
            section
            for section in self.criteria_sections
            if several or section in self.boxes or _is_story(section)
        }

    def _count(self, node: Node) -> None:
        found = {child: box for child in node.children if (box := _box_of(node, child))}
        for child in _legend(node, found):
            del found[child]
        self.boxes |= found
        boxes = criteria = 0
        for child in node.children:
            if child.children:
                self._count(child)
            held = self.boxes_below.get(child, 0)
            boxes += held + (child in found)
            if held and child not in found and CRITERIA.match(child.text):
                criteria += held
        self.boxes_below[node] = boxes
        is_section = node.kind == "heading" and node.level > 0
        if (
            is_section
            and boxes
            and criteria == boxes
            and (node is not self.outline.title or _STORY.match(node.text))
        ):
            self.criteria_sections.append(node)

    def tasks_under(self, parent: Node, place: Place) -> Iterator[Task]:
        for node in parent.children:
            box = self.boxes.get(node)
            is_group = bool(self.boxes_below.get(node))
            if box and node.kind == "row":
                yield _boxed_row_task(parent, node, place, box)
            elif box and (not is_group or node in self.stories or _is_boxed_story(node, box)):
                detail = self.outline.body(node)
                yield written_task(node, place, box.text, detail, done=box.done, aside=_star(box))
            elif box:
                aside = _star(box) or aside_of_task(box.text)
                yield from self.tasks_under(node, place.inside_box(box.text, aside))
            elif node in self.stories:
                done = all(task.done for task in self.tasks_under(node, place))
                yield written_task(node, place, node.text, self.outline.body(node), done=done)
            elif is_group:
                yield from self.tasks_under(node, place_inside(self.outline, place, node))


def _is_story(section: Node) -> bool:
    numbered = section.level < LABEL_LEVEL and _NUMBERED.match(section.text)
    return bool(numbered or _STORY.match(section.text))


def _is_boxed_story(node: Node, box: Box) -> bool:
    return node.kind == "heading" and bool(_STORY.match(box.text))


def _star(box: Box) -> Aside:
    return "optional" if box.starred else ""


def _box_of(parent: Node, node: Node) -> Box | None:
    if node.kind == "item":
        return leading_box(node.text)
    if node.kind == "row":
        column = _box_column(parent, node)
        return None if column is None else leading_box(node.cells[column].removeprefix("- "))
    if node.kind != "heading":
        return None
    lead = found[0] if (found := _BOX_IN_HEADING.match(node.text)) else ""
    box = leading_box(node.text[len(lead) :])
    return box and Box(box.mark, (lead + box.text).strip(), box.starred)


def _box_column(table: Node, row: Node) -> int | None:
    boxed = [
        column
        for column, cell in enumerate(row.cells)
        if leading_box(cell.removeprefix("- "))
        and (not cell.startswith("[]") or STATUS_COLUMN.match(table.cells[column]))
    ]
    named = [column for column in boxed if STATUS_COLUMN.match(table.cells[column])]
    return next(iter(named or boxed), None)


def _boxed_row_task(table: Node, row: Node, place: Place, box: Box) -> Task:
    column = _box_column(table, row) or 0
    title, detail = row_text(table, row, column)
    if box.text and (not title or not STATUS_COLUMN.match(table.cells[column])):
        title, detail = box.text, f"{title}\n{detail}".strip()
    return written_task(row, place, title, detail, done=box.done, aside=aside_of_status(box.text))


def may_be_legend(words: str) -> bool:
    """Whether a box's mark could decide if it, or a box beside it, is a task at all."""
    return words.lstrip(": ").startswith("=") or bool(_STATE_NAME.search(words))


def _legend(parent: Node, boxes: dict[Node, Box]) -> list[Node]:
    """The boxes that only explain the marks: each has another mark, and names a state."""
    labelled = LEGEND.match(parent.text)
    explaining: dict[Node, str] = {}
    for node, box in boxes.items():
        words = box.text or " ".join(cell for cell in node.cells if not leading_box(cell))
        if (
            words.startswith("=")
            or _ONLY_STATE_NAME.match(words)
            or (labelled and _STATE_NAME.search(readable(words)))
        ):
            explaining[node] = box.mark
    # "Review" and "Next" can be tasks, but a legend never explains a tick with such a word.
    ticks = (state_of(boxes[node].text) for node in explaining if boxes[node].done)
    if len(set(explaining.values())) == len(explaining) > 1 and False not in ticks:
        return list(explaining)
    return [node for node in explaining if boxes[node].text.startswith("= ")]


_WORD = rf"(?:{DONE_WORDS}|{OPEN_WORDS})"
_SHOUTED = r"(?:DONE|COMPLETED?|TODO|PENDING|IN PROGRESS|NOT STARTED|BLOCKED|SKIPPED)"
_BRACKETED = re.compile(rf"(?i)\**\[{_WORD}\]\**(?!\()")
_TAG = re.compile(
    rf"[{DONE_SIGNS}{OPEN_SIGNS}]\ufe0f?(?: ?\**(?:{_SHOUTED}\b|(?i:{_WORD})\**$)\**(?: -|:)?)?"
    rf"|(?i:\**\[{_WORD}\]\**(?!\()|\({_WORD}\)|(?<= )[—–-] \**{_WORD}\**$)"
    rf"|^{_SHOUTED}(?::| -)|(?<= )\**{_SHOUTED}\**$"
)
_SHAPE = re.compile(r"[\W_]*([A-Za-z]{0,12})[ #-]*\d+((?:\.\d+)*)")
_WORK = re.compile(r"(?i)\b(?:tasks?|to-?dos?|phase|stage|steps?|stor(?:y|ies)|milestones?)\b")

Placed = tuple[Node, Place]


def state_tasks(outline: Outline) -> list[Task]:
    nodes = list(_placed(outline, outline.root, Place()))
    rows = [task for node, place in nodes if node.kind == "table" for task in _rows(node, place)]
    # One of the two often sums up the other; the longer is the plan.
    return max(_headings(outline, nodes), rows, key=len) or _items(outline, nodes)


def _placed(outline: Outline, parent: Node, place: Place) -> Iterator[Placed]:
    for node in parent.children:
        if node.kind == "table":
            yield node, place
        elif node.kind == "heading" and not LEGEND.match(node.text):
            yield node, place
            untagged = Node("heading", 0, 0, _without_tag(node.text))
            inner = place_inside(outline, place, node if node is outline.title else untagged)
            yield from _placed(outline, node, inner)


def _without_tag(text: str) -> str:
    return _TAG.sub("", text[:2000]).strip()


def _own_tag(heading: Node) -> str:
    found = _TAG.search(CODE.sub("", heading.text[:2000]))
    return found[0] if found else ""


def _status_below(heading: Node) -> str:
    parts = [node for node in heading.children if node.level in (0, LABEL_LEVEL)]
    own = [node for part in parts for node in (part, *part.walk()) if node.kind in ("text", "item")]
    if status := status_line("\n".join(node.text for node in own)):
        return status
    found = _BRACKETED.search(own[0].text) if own else None
    return found[0] if found else ""


def _headings(outline: Outline, nodes: list[Placed]) -> list[Task]:
    alike: dict[tuple[int, str], list[Placed]] = defaultdict(list)
    for node, place in nodes:
        if node.kind == "heading" and node is not outline.title:
            shape = _SHAPE.match(_without_tag(node.text))
            pattern = f"{shape[1].casefold()} {'#' * (shape[2].count('.') + 1)}" if shape else ""
            alike[node.level, pattern].append((node, place))
    chosen = [
        entry for (_, shape), run in alike.items() if shape for entry in _numbered(shape, run)
    ]
    unnumbered = [run for (_, shape), run in alike.items() if not shape]
    chosen += [entry for run in unnumbered for entry in _unnumbered(run, alone=not chosen)]
    chosen.sort(key=lambda entry: entry[0].line)
    tasks = []
    for index, (node, place) in enumerate(chosen, 1):
        if index < len(chosen) and chosen[index][0].line < node.end:
            continue  # a group of the tasks that follow
        status = _own_tag(node) or _status_below(node)
        title, detail = _without_tag(node.text), outline.body(node)
        done, aside = bool(state_of(status)), aside_of_status(status)
        tasks.append(written_task(node, place, title, detail, done=done, aside=aside))
    return tasks


def _numbered(shape: str, run: list[Placed]) -> list[Placed]:
    """Numbered headings are all tasks or none: those with no state yet are open."""
    stated = sum(state_of(_own_tag(node) or _status_below(node)) is not None for node, _ in run)
    tagged = any(_own_tag(node) for node, _ in run)
    convincing = tagged or shape[0].isalpha() or stated * 2 >= len(run)
    return run if stated and convincing else []


def _unnumbered(run: list[Placed], *, alone: bool) -> list[Placed]:
    """These wear emoji as ornaments, so a tag counts only if no numbered heading is a task."""
    statuses = [(alone and _own_tag(node)) or _status_below(node) for node, _ in run]
    stated = [entry for entry, status in zip(run, statuses, strict=True) if status]
    known = [status for status in statuses if state_of(status) is not None]
    spelled_out = any(re.search(r"\w", status) for status in known)
    return stated if len(known) > 1 and (spelled_out or len(known) == len(run)) else []


def _rows(table: Node, place: Place) -> Iterator[Task]:
    column = _state_column(table)
    if column is None:
        return
    for row in table.children:
        title, detail = row_text(table, row, column)
        status = row.cells[column]
        if title and (status or detail or len(row.cells) == 2):
            done, aside = bool(state_of(status)), aside_of_status(status)
            yield written_task(row, place, title, detail, done=done, aside=aside)


def _state_column(table: Node) -> int | None:
    rows = table.children
    stated = {
        column: sum(state_of(row.cells[column]) is not None for row in rows)
        for column in range(len(table.cells))
    }
    if any(re.fullmatch(r"(?i)meaning|count|total", name) for name in table.cells):
        return None
    for column, name in enumerate(table.cells):
        filled = sum(bool(row.cells[column]) for row in rows)
        if STATUS_COLUMN.match(name) and stated[column] * 2 >= filled > 0:
            return column
    # Under a header in any other language, numbered rows tell a plan from a comparison.
    columns = [column for column, count in stated.items() if count * 5 >= len(rows) * 4 > 0]
    numbered = all(_SHAPE.match(row.cells[0]) for row in rows)
    return columns[0] if len(columns) == 1 and numbered else None


def _items(outline: Outline, nodes: list[Placed]) -> list[Task]:
    tasks = []
    for section, place in [(outline.root, Place()), *nodes]:
        items = [node for node in section.children if node.kind == "item"]
        tags = [_TAG.match(item.text) for item in items]
        if not items or not all(tags):
            continue
        statuses = [tag[0] for tag in tags if tag]
        if _WORK.search(section.text) or any(status[0] in "⬜☐🔲☑☒[" for status in statuses):
            inner = place_inside(outline, place, section)
            for item, status in zip(items, statuses, strict=True):
                title, detail = item.text[len(status) :], outline.body(item)
                done, aside = bool(state_of(status)), aside_of_status(status)
                tasks.append(written_task(item, inner, title, detail, done=done, aside=aside))
    return sorted(tasks, key=lambda task: task.line)


_TITLE_COLUMN = re.compile(r"(?i)task|title|name|item|story|feature|description|issue|step|what")
_ID_CELL = re.compile(r"#?[A-Za-z-]{0,8}\d[\w.-]{0,12}")


def written_task(
    node: Node, place: Place, text: str, detail: str, *, done: bool, aside: Aside = ""
) -> Task:
    title = readable(text)
    words = f"{text}\n{detail}"
    return Task(
        key="",
        title=title or "(untitled)",
        done=done,
        id=split_id(title.removeprefix("[P] "))[0],
        headings=place.headings,
        detail=plain(f"{text}\n\n{detail}".strip() if title.endswith("…") else detail),
        criteria=criteria_under(node),
        aside=aside or aside_of_task(text, detail) or place.aside,
        priority=stated_priority(words),
        depends_on=tuple(dict.fromkeys((*place.depends_on, *dependencies(words)))),
        group_ids=place.ids,
        parallel="[P]" in text,
        line=node.line + 1,
    )


def row_text(table: Node, row: Node, status_column: int) -> tuple[str, str]:
    """A row's title, led by its id, and its other cells as detail."""
    filled = [i for i, cell in enumerate(row.cells) if cell and i != status_column]
    ids = [i for i in filled[:1] if _ID_CELL.fullmatch(readable(row.cells[i]))]
    rest = [i for i in filled if i not in ids]
    named = [i for i in rest if _TITLE_COLUMN.search(table.cells[i])]
    shown = [*ids, *(named or rest)[:1]]
    title = " ".join(row.cells[i] + "." * row.cells[i].isdigit() for i in shown)
    others = (f"{table.cells[i]}: {row.cells[i]}" for i in rest if i not in shown)
    return title, "\n".join(others)


def criteria_under(node: Node) -> tuple[str, ...]:
    """The list under an `Acceptance criteria` heading, label or bullet."""
    criteria: list[str] = []
    for parent in (node, *node.walk()) if node.children else ():
        listing = parent is not node and bool(CRITERIA.match(parent.text))
        for child in parent.children:
            if child.kind == "text" and CRITERIA.match(child.text):
                listing = True
            elif child.kind == "item" and listing:
                box = leading_box(child.text)
                criteria.append(readable(box.text if box else child.text))
    return tuple(criteria)


def place_inside(outline: Outline, place: Place, node: Node) -> Place:
    if node is outline.title or node.kind not in ("heading", "item"):
        return place
    return place.inside(node.text)


def markdown_starter(goal: str, advice: str) -> str:
    return starter_introduction(goal, advice) + "\n## Tasks\n"


def starter_introduction(goal: str, advice: str) -> str:
    """The top of a new Markdown plan, and all of a new issue folder's README."""
    goal = goal or "(say in a sentence what is to be built)"
    advice = advice.replace(". ", ".\n")
    return f"# Plan\n\nGoal: {goal}\n\n{advice}\n"
