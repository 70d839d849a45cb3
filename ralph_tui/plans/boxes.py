"""The tasks of a Markdown plan that has boxes: in lists, in headings and in tables."""

import re
from collections.abc import Iterator

from ralph_tui.plans.aside import aside_of_status, aside_of_task
from ralph_tui.plans.model import Aside, Task
from ralph_tui.plans.outline import CRITERIA, LABEL_LEVEL, LEGEND, Node, Outline
from ralph_tui.plans.wording import DONE_WORDS, OPEN_WORDS, readable, state_of
from ralph_tui.plans.written import Box, Place, leading_box, place_inside, row_text, written_task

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
                yield _row_task(parent, node, place, box)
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


def _row_task(table: Node, row: Node, place: Place, box: Box) -> Task:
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
