"""The tasks of a Markdown plan with no boxes: like headings, rows or items that carry a state."""

import re
from collections import defaultdict
from collections.abc import Iterator

from ralph_tui.plans.aside import aside_of_status
from ralph_tui.plans.boxes import STATUS_COLUMN
from ralph_tui.plans.model import Task
from ralph_tui.plans.outline import LABEL_LEVEL, LEGEND, Node, Outline
from ralph_tui.plans.wording import (
    CODE,
    DONE_SIGNS,
    DONE_WORDS,
    OPEN_SIGNS,
    OPEN_WORDS,
    state_of,
    status_line,
)
from ralph_tui.plans.written import Place, place_inside, row_text, written_task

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
