"""Markdown plans.

The tasks are the plan's checkboxes, if it has any; else a task list in a code fence; else the
headings, table rows or list items that state a status.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from ralph_tui.plans.json_yaml import json_tasks, yaml_tasks
from ralph_tui.plans.markdown_outline import (
    CRITERIA,
    LABEL_LEVEL,
    LEGEND,
    MarkdownOutline,
    OutlineNode,
    read_outline,
)
from ralph_tui.plans.model import Aside, Plan, PlanError, Task
from ralph_tui.plans.person_marks import has_marked_line, is_marked_task
from ralph_tui.plans.task_text import (
    CODE,
    DONE_SIGNS,
    DONE_WORDS,
    OPEN_SIGNS,
    OPEN_WORDS,
    SKIP_MARK,
    Checkbox,
    Groups,
    aside_of_status,
    aside_of_task,
    dependencies,
    leading_box,
    readable,
    split_id,
    starts_with_task_id,
    state_of,
    stated_priority,
    status_line,
    with_lower_case_ids,
)
from ralph_tui.text import plain

_EXAMPLE = re.compile(
    r"(?i)\b(?:examples?|samples?|format|template|schema|output|response|api|model|e\.g)\b"
)
_TASK_LIST = re.compile(r"(?i)\b(?:tasks|task list|to-?do|checklist|stories|features|backlog)\b")
_STATE_KEY = re.compile(r"""\b(?:passes|passed|completed?|done|status)["']?\s*:""")
_SKETCH = re.compile(r"\.\.\.|\s//|: (?:bool(?:ean)?|string)\b")  # data never meant to parse
_PLAIN_ITEM = re.compile(r"( *(?:[-*+]|\d+[.)]) )\[([ xX])\] ([^|]+)")
_FENCE_LINE = re.compile(r"(?m)^ {0,3}(?:```|~~~)")


def markdown_tasks(path: Path, text: str) -> list[Task]:
    """The tasks of a Markdown plan. Our own skip mark is never part of a title."""
    if SKIP_MARK not in text:
        return _tasks(path, text)
    lines = dict(enumerate(text.split("\n"), 1))
    unmarked = {
        number: line.replace(SKIP_MARK, "") for number, line in lines.items() if SKIP_MARK in line
    }
    tasks = _tasks(path, "\n".join((lines | unmarked).values()))
    on_tasks = {task.line: unmarked[task.line] for task in tasks if task.line in unmarked}
    if len(on_tasks) < len(unmarked):  # Elsewhere, as on a group, it is read like any other words.
        tasks = _tasks(path, "\n".join((lines | on_tasks).values()))
    return [replace(task, aside="skipped") if task.line in on_tasks else task for task in tasks]


def _tasks(path: Path, text: str) -> list[Task]:
    outline = _without_stray_fence(path, read_outline(path, text))
    tasks = _checkbox_tasks(outline) or list(_fenced_tasks(path, outline))
    tasks = with_lower_case_ids(tasks or _status_tasks(_with_task_lines(path, outline)))
    if all(task.aside == "optional" for task in tasks):
        # Where success criteria are all that a plan has, they are the work.
        for index, task in enumerate(tasks):
            if _is_criterion(task):
                tasks[index] = replace(task, aside="")
    return tasks


def _with_task_lines(path: Path, outline: MarkdownOutline) -> MarkdownOutline:
    """The outline with a section for each line such as `T1. Login`, if those have the statuses."""
    if not any(map(starts_with_task_id, outline.lines)):
        return outline
    with_lines = read_outline(path, "\n".join(outline.lines), task_lines=True)
    sections = filter(_is_task_line, with_lines.root.walk())
    has_status = any(state_of(_status_below(node)) is not None for node in sections)
    return with_lines if has_status else outline


def _is_task_line(node: OutlineNode) -> bool:
    return node.level == LABEL_LEVEL and starts_with_task_id(node.text)


def _is_criterion(task: Task) -> bool:
    return any("success criteria" in heading.casefold() for heading in task.headings)


def _without_stray_fence(path: Path, outline: MarkdownOutline) -> MarkdownOutline:
    """The outline without an unclosed fence, which would hide the tasks after it."""
    last = outline.root
    while last.kind == "heading" and last.children:
        last = last.children[-1]
    if last.kind != "fence" or last.end - last.line - 1 > len(last.text.splitlines()):
        return outline
    lines = outline.lines.copy()
    lines[last.line] = ""
    return read_outline(path, "\n".join(lines))


def _fenced_tasks(path: Path, outline: MarkdownOutline) -> Iterator[Task]:
    for section in (outline.root, *outline.root.walk()):
        lead_in = ""
        for node in section.children:
            if node.kind == "fence" and _holds_the_plan(outline, node, section.text, lead_in):
                for task in _tasks_in_fence(path, node):
                    yield replace(task, line=task.line + node.line + 1)
            lead_in = node.text if node.kind == "text" else ""


def _holds_the_plan(
    outline: MarkdownOutline, fence: OutlineNode, heading: str, lead_in: str
) -> bool:
    """Whether a code fence is the task list, and not an example."""
    if _EXAMPLE.search(f"{heading} {lead_in}"):
        return False
    is_most_of_the_file = (fence.end - fence.line) * 2 > len(outline.lines)
    swallowed_others = _FENCE_LINE.search(fence.text)
    return bool(is_most_of_the_file or swallowed_others or _TASK_LIST.search(heading))


def data_language(fence: OutlineNode) -> Literal["json", "yaml"] | None:
    """The language of a fence that holds JSON or YAML."""
    language = fence.cells[0].casefold()
    if language == "json" or (not language and re.match(r"\s*(\{|\[\s*\{)", fence.text)):
        return "json"
    if language in ("yaml", "yml"):
        return "yaml"
    return None


def _tasks_in_fence(path: Path, fence: OutlineNode) -> list[Task]:
    language = data_language(fence)
    if not language:
        return _checkbox_tasks(read_outline(path, fence.text))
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


# --- Tasks with checkboxes ---

_STATUS_COLUMN = re.compile(r"(?i)\W*(?:status|state|done|completed?|progress|[✓✔✅])\W*$")

_STORY = re.compile(r"(?i)\W*(?:US[-_ ]?\d|(?:user )?story\b)")
_NUMBERED = re.compile(r"\W*(?:[A-Za-z]+[ -])?\d")
_BOX_IN_HEADING = re.compile(r"(?:[\w-]+ )?[\w.-]*\d[.:)]? (?=\[)|.* (?=\[[ xX]\]$)")
_STATE_NAME = re.compile(rf"(?i)\b(?:{DONE_WORDS}|{OPEN_WORDS})\b")
_ONLY_STATE_NAME = re.compile(
    rf"(?i)\W*(?:task )?(?:{DONE_WORDS}|{OPEN_WORDS})(?: tasks?)?\s*(?:$|[(/:—–-])"
)


def _checkbox_tasks(outline: MarkdownOutline) -> list[Task]:
    """The tasks of a plan that has checkboxes: in lists, in headings or in tables."""
    return list(_CheckboxReader(outline).tasks_under(outline.root, Groups()))


class _CheckboxReader:
    """Decides which checkboxes are tasks, which are groups, and which are a story's criteria."""

    def __init__(self, outline: MarkdownOutline) -> None:
        self.outline = outline
        self.boxes: dict[OutlineNode, Checkbox] = {}
        self.boxes_below: dict[OutlineNode, int] = {}
        self.criteria_sections: list[OutlineNode] = []
        self._count(outline.root)
        several = len(self.criteria_sections) > 1
        self.stories = {
            section
            for section in self.criteria_sections
            if several or section in self.boxes or _is_story(section)
        }

    def _count(self, node: OutlineNode) -> None:
        """Finds the checkboxes below a node, and the sections whose boxes are all criteria."""
        found = {child: box for child in node.children if (box := _box_of(node, child))}
        for child in _legend(node, found):
            del found[child]
        self.boxes |= found
        boxes = criteria = 0
        for child in node.children:
            if child.children:
                self._count(child)
            held = self.boxes_below.get(child, 0)
            boxes += held
            if child in found:
                boxes += 1
            elif held and CRITERIA.match(child.text):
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

    def tasks_under(self, parent: OutlineNode, groups: Groups) -> Iterator[Task]:
        for node in parent.children:
            box = self.boxes.get(node)
            is_group = bool(self.boxes_below.get(node))
            if box and node.kind == "row":
                yield _boxed_row_task(parent, node, groups, box)
            elif box and (not is_group or node in self.stories or _is_boxed_story(node, box)):
                detail = self.outline.body(node)
                yield _make_task(node, groups, box.text, detail, done=box.done, aside=_star(box))
            elif box:
                aside = _star(box) or aside_of_task(box.text)
                yield from self.tasks_under(node, groups.inside_box(box.text, aside))
            elif node in self.stories:
                done = all(task.done for task in self.tasks_under(node, groups))
                yield _make_task(node, groups, node.text, self.outline.body(node), done=done)
            elif is_group:
                yield from self.tasks_under(node, _groups_inside(self.outline, groups, node))


def _is_story(section: OutlineNode) -> bool:
    numbered = section.level < LABEL_LEVEL and _NUMBERED.match(section.text)
    return bool(numbered or _STORY.match(section.text))


def _is_boxed_story(node: OutlineNode, box: Checkbox) -> bool:
    return node.kind == "heading" and bool(_STORY.match(box.text))


def _star(box: Checkbox) -> Aside:
    """`- [ ]*` marks a task as optional."""
    return "optional" if box.starred else ""


def _box_of(parent: OutlineNode, node: OutlineNode) -> Checkbox | None:
    """The checkbox of a list item, a table row or a heading."""
    if node.kind == "item":
        return leading_box(node.text)
    if node.kind == "row" and (column := _box_column(parent, node)) is not None:
        return leading_box(node.cells[column].removeprefix("- "))
    if node.kind != "heading":
        return None
    lead = _matched(_BOX_IN_HEADING.match(node.text))
    box = leading_box(node.text[len(lead) :])
    return box and Checkbox(box.mark, (lead + box.text).strip(), box.starred)


def _matched(match: re.Match[str] | None) -> str:
    return match[0] if match else ""


def _box_column(table: OutlineNode, row: OutlineNode) -> int | None:
    boxed = [
        column
        for column, cell in enumerate(row.cells)
        if leading_box(cell.removeprefix("- "))
        and (not cell.startswith("[]") or _STATUS_COLUMN.match(table.cells[column]))
    ]
    named = [column for column in boxed if _STATUS_COLUMN.match(table.cells[column])]
    return next(iter(named or boxed), None)


def _boxed_row_task(table: OutlineNode, row: OutlineNode, groups: Groups, box: Checkbox) -> Task:
    column = _box_column(table, row) or 0
    title, detail = _row_text(table, row, column)
    if box.text and (not title or not _STATUS_COLUMN.match(table.cells[column])):
        title, detail = box.text, f"{title}\n{detail}".strip()
    return _make_task(row, groups, title, detail, done=box.done, aside=aside_of_status(box.text))


def _may_be_legend(words: str) -> bool:
    """Whether a checkbox with these words could be part of a legend, depending on its mark."""
    return words.lstrip(": ").startswith("=") or bool(_STATE_NAME.search(words))


def _legend(parent: OutlineNode, boxes: dict[OutlineNode, Checkbox]) -> list[OutlineNode]:
    """The boxes that only explain the marks: each has another mark, and names a state."""
    labelled = LEGEND.match(parent.text)
    explaining: dict[OutlineNode, str] = {}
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


# --- Tasks with a written status ---

_STATUS_WORD = rf"(?:{DONE_WORDS}|{OPEN_WORDS})"
_UPPERCASE_STATUS = (
    r"(?:DONE|COMPLETED?|FIXED|RESOLVED|FINISHED"
    r"|TODO|PENDING|IN PROGRESS|NOT STARTED|BLOCKED|SKIPPED)"
)
_BRACKETED_STATUS = re.compile(rf"(?i)\**\[{_STATUS_WORD}\]\**(?!\()")
_STATUS_TAG = re.compile(
    rf"[{DONE_SIGNS}{OPEN_SIGNS}]\ufe0f?"
    rf"(?: ?\**(?:{_UPPERCASE_STATUS}\b|(?i:{_STATUS_WORD})\**$)\**(?: -|:)?)?"
    rf"|(?i:\**\[{_STATUS_WORD}\]\**(?!\()|\({_STATUS_WORD}\)|(?<= )[—–-] \**{_STATUS_WORD}\**$)"
    rf"|(?<=~~ )\**(?i:{DONE_WORDS})\b.*"  # as in "~~Crash~~ Fixed in v2"
    rf"|^{_UPPERCASE_STATUS}(?::| -)|(?<= )\**{_UPPERCASE_STATUS}\**$"
)
_NUMBERING = re.compile(r"[\W_]*([A-Za-z]{0,12})[ #-]*\d+((?:\.\d+)*)")
_TASK_SECTION = re.compile(
    r"(?i)\b(?:tasks?|to-?dos?|phase|stage|steps?|stor(?:y|ies)|milestones?)\b"
)

_GroupedNode = tuple[OutlineNode, Groups]


def _status_tasks(outline: MarkdownOutline) -> list[Task]:
    """The tasks of a plan with no checkboxes: headings, table rows or items with a status."""
    nodes = list(_headings_and_tables(outline, outline.root, Groups()))
    rows = [
        task for node, groups in nodes if node.kind == "table" for task in _row_tasks(node, groups)
    ]
    # One of the two often sums up the other; the longer is the plan.
    return max(_heading_tasks(outline, nodes), rows, key=len) or _item_tasks(outline, nodes)


def _headings_and_tables(
    outline: MarkdownOutline, parent: OutlineNode, groups: Groups
) -> Iterator[_GroupedNode]:
    for node in parent.children:
        if node.kind == "table":
            yield node, groups
        elif node.kind == "heading" and not LEGEND.match(node.text):
            yield node, groups
            inner = groups
            if node is not outline.title:
                inner = groups.inside(_without_tag(node.text))
            yield from _headings_and_tables(outline, node, inner)


def _without_tag(text: str) -> str:
    return _STATUS_TAG.sub("", text[:2000]).strip()


def _own_tag(heading: OutlineNode) -> str:
    """The status that a heading itself carries, such as `[DONE]` or a tick."""
    return _matched(_STATUS_TAG.search(CODE.sub("", heading.text[:2000])))


def _status_below(heading: OutlineNode) -> str:
    """The status that is stated in the text under a heading."""
    parts = [
        node
        for node in heading.children
        if node.level in (0, LABEL_LEVEL) and not _is_task_line(node)
    ]
    own = [node for part in parts for node in (part, *part.walk()) if node.kind in ("text", "item")]
    if not own:
        return ""
    status = status_line("\n".join(node.text for node in own))
    return status or _matched(_BRACKETED_STATUS.search(own[0].text))


def _numbering(heading: OutlineNode) -> str:
    """The pattern of a heading's number, as "task ##" for "Task 1.2"; empty if it has none."""
    shape = _NUMBERING.match(_without_tag(heading.text))
    if not shape:
        return ""
    depth = shape[2].count(".") + 1
    return f"{shape[1].casefold()} {'#' * depth}"


def _heading_tasks(outline: MarkdownOutline, nodes: list[_GroupedNode]) -> list[Task]:
    """The tasks that are headings of the same level and numbering."""
    alike: dict[tuple[int, str], list[_GroupedNode]] = defaultdict(list)
    for node, groups in nodes:
        if node.kind == "heading" and node is not outline.title:
            alike[node.level, _numbering(node)].append((node, groups))
    chosen = []
    for (_, numbering), headings in alike.items():
        if numbering:
            chosen += _numbered(numbering, headings)
    none_numbered = not chosen
    for (_, numbering), headings in alike.items():
        if not numbering:
            chosen += _unnumbered(headings, alone=none_numbered)
    chosen.sort(key=lambda entry: entry[0].line)
    tasks = []
    for index, (node, groups) in enumerate(chosen, 1):
        if index < len(chosen) and chosen[index][0].line < node.end:
            continue  # a group of the tasks that follow
        status = _own_tag(node) or _status_below(node)
        title, detail = _without_tag(node.text), outline.body(node)
        done, aside = bool(state_of(status)), aside_of_status(status)
        tasks.append(_make_task(node, groups, title, detail, done=done, aside=aside))
    return tasks


def _numbered(numbering: str, headings: list[_GroupedNode]) -> list[_GroupedNode]:
    """The tasks among headings that are numbered alike: all of them, or none."""
    statuses = (_own_tag(node) or _status_below(node) for node, _ in headings)
    stated = sum(state_of(status) is not None for status in statuses)
    tagged = any(_own_tag(node) for node, _ in headings)
    if stated and (tagged or numbering[0].isalpha() or stated * 2 >= len(headings)):
        return headings
    return []


def _unnumbered(headings: list[_GroupedNode], *, alone: bool) -> list[_GroupedNode]:
    """The tasks among headings with no number.

    An emoji is often just an ornament, so a tag counts only if no numbered heading is a task.
    """
    statuses = [(alone and _own_tag(node)) or _status_below(node) for node, _ in headings]
    known = [status for status in statuses if state_of(status) is not None]
    spelled_out = any(re.search(r"\w", status) for status in known)
    if len(known) > 1 and (spelled_out or len(known) == len(headings)):
        return [heading for heading, status in zip(headings, statuses, strict=True) if status]
    return []


def _row_tasks(table: OutlineNode, groups: Groups) -> Iterator[Task]:
    column = _state_column(table)
    if column is None:
        return
    for row in table.children:
        title, detail = _row_text(table, row, column)
        status = row.cells[column]
        if title and (status or detail or len(row.cells) == 2):
            done, aside = bool(state_of(status)), aside_of_status(status)
            yield _make_task(row, groups, title, detail, done=done, aside=aside)


def _state_column(table: OutlineNode) -> int | None:
    """The index of the table's column of statuses, if it has one."""
    rows = table.children
    stated = {
        column: sum(state_of(row.cells[column]) is not None for row in rows)
        for column in range(len(table.cells))
    }
    if any(re.fullmatch(r"(?i)meaning|count|total", name) for name in table.cells):
        return None
    for column, name in enumerate(table.cells):
        filled = sum(bool(row.cells[column]) for row in rows)
        if _STATUS_COLUMN.match(name) and stated[column] * 2 >= filled > 0:
            return column
    # Under a header in any other language, numbered rows tell a plan from a comparison.
    columns = [column for column, count in stated.items() if count * 5 >= len(rows) * 4 > 0]
    numbered = all(_NUMBERING.match(row.cells[0]) for row in rows)
    if len(columns) == 1 and numbered:
        return columns[0]
    return None


def _item_tasks(outline: MarkdownOutline, nodes: list[_GroupedNode]) -> list[Task]:
    """The tasks that are list items, in lists where every item starts with a status."""
    tasks = []
    for section, groups in [(outline.root, Groups()), *nodes]:
        items = [node for node in section.children if node.kind == "item"]
        tags = [_STATUS_TAG.match(item.text) for item in items]
        if not items or not all(tags):
            continue
        statuses = [tag[0] for tag in tags if tag]
        if _TASK_SECTION.search(section.text) or any(
            status[0] in "⬜☐🔲☑☒[" for status in statuses
        ):
            inner = _groups_inside(outline, groups, section)
            for item, status in zip(items, statuses, strict=True):
                title, detail = item.text[len(status) :], outline.body(item)
                done, aside = bool(state_of(status)), aside_of_status(status)
                tasks.append(_make_task(item, inner, title, detail, done=done, aside=aside))
    return sorted(tasks, key=lambda task: task.line)


# --- From a node to a task ---

_TITLE_COLUMN = re.compile(r"(?i)task|title|name|item|story|feature|description|issue|step|what")
_ID_CELL = re.compile(r"#?[A-Za-z-]{0,8}\d[\w.-]{0,12}")


def _make_task(
    node: OutlineNode, groups: Groups, text: str, detail: str, *, done: bool, aside: Aside = ""
) -> Task:
    """The task with this Markdown as its first line."""
    title = readable(text)
    words = f"{text}\n{detail}"
    full_detail = detail
    if title.endswith("…"):  # The title was cut, so the detail has it whole.
        full_detail = f"{text}\n\n{detail}".strip()
    return Task(
        key="",
        title=title or "(untitled)",
        done=done,
        id=split_id(title.removeprefix("[P] "))[0],
        headings=groups.headings,
        detail=plain(full_detail),
        criteria=criteria_under(node),
        aside=aside or aside_of_task(text, detail) or groups.aside,
        priority=stated_priority(words),
        depends_on=tuple(dict.fromkeys((*groups.depends_on, *dependencies(words)))),
        group_ids=groups.ids,
        needs_person=groups.needs_person or is_marked_task(text, detail),
        parallel="[P]" in text,
        line=node.line + 1,
    )


def _row_text(table: OutlineNode, row: OutlineNode, status_column: int) -> tuple[str, str]:
    """A row's title, led by its id, and its other cells as detail."""
    filled = [i for i, cell in enumerate(row.cells) if cell and i != status_column]
    ids = [i for i in filled[:1] if _ID_CELL.fullmatch(readable(row.cells[i]))]
    rest = [i for i in filled if i not in ids]
    named = [i for i in rest if _TITLE_COLUMN.search(table.cells[i])]
    shown = [*ids, *(named or rest)[:1]]
    title = " ".join(_as_title_part(row.cells[i]) for i in shown)
    others = (f"{table.cells[i]}: {row.cells[i]}" for i in rest if i not in shown)
    return title, "\n".join(others)


def _as_title_part(cell: str) -> str:
    """A bare number gets a dot, with which it reads as an id."""
    if cell.isdigit():
        return f"{cell}."
    return cell


def criteria_under(node: OutlineNode) -> tuple[str, ...]:
    """The list under an `Acceptance criteria` heading, label or bullet."""
    if not node.children:
        return ()
    criteria: list[str] = []
    for parent in (node, *node.walk()):
        listing = parent is not node and bool(CRITERIA.match(parent.text))
        for child in parent.children:
            if child.kind == "text" and CRITERIA.match(child.text):
                listing = True
            elif child.kind == "item" and listing:
                box = leading_box(child.text)
                criteria.append(readable(box.text if box else child.text))
    return tuple(criteria)


def _groups_inside(outline: MarkdownOutline, groups: Groups, node: OutlineNode) -> Groups:
    """The groups that hold whatever is below a node."""
    if node is outline.title or node.kind not in ("heading", "item"):
        return groups
    own_lines = (child.text for child in node.children if child.kind in ("text", "item"))
    return groups.inside(node.text, needs_person=any(map(has_marked_line, own_lines)))


# --- Updating a known plan, and starting a new one ---


def with_ticks(known: Plan, text: str) -> Plan | None:
    """What a parse of `text` would give, if it differs only in the boxes of plain list items."""
    old_lines, new_lines = known.text.split("\n"), text.split("\n")
    if len(old_lines) != len(new_lines):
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
        if not is_its_box or _may_be_legend(new[3]) or _may_be_legend(task.title):
            return None
        tasks[on_line[line]] = replace(task, done=new[2] != " ")
    return replace(known, tasks=tuple(tasks), text=text)


def markdown_starter(goal: str, advice: str) -> str:
    return starter_introduction(goal, advice) + "\n## Tasks\n"


def starter_introduction(goal: str, advice: str) -> str:
    """The top of a new Markdown plan, and all of a new issue folder's README."""
    goal = goal or "(say in a sentence what is to be built)"
    advice = advice.replace(". ", ".\n")
    return f"# Plan\n\nGoal: {goal}\n\n{advice}\n"
