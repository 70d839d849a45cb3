"""Makes a task from its place and its words in a Markdown plan."""

import re

from msgspec import Struct
from msgspec.structs import replace

from ralph_tui.plans.aside import aside_of_heading, aside_of_task
from ralph_tui.plans.model import Aside, Task
from ralph_tui.plans.outline import CRITERIA, Node, Outline
from ralph_tui.plans.wording import dependencies, readable, split_id, stated_priority
from ralph_tui.text import plain

_BOX = re.compile(
    r"(?P<wrap>\*\*|~~)?\\?\[(?P<mark> {0,2}| ?[xX✓✔✅☑]\ufe0f? ?|[~!?/>-])\\?\]"
    r"(?![(\[][^\s)\]]*[)\]](?<!\[P\]))(?P<star>\\?\*(?=\s))?"
)
_TITLE_COLUMN = re.compile(r"(?i)task|title|name|item|story|feature|description|issue|step|what")
_ID_CELL = re.compile(r"#?[A-Za-z-]{0,8}\d[\w.-]{0,12}")


class Box(Struct, frozen=True):
    mark: str
    text: str
    starred: bool = False

    @property
    def done(self) -> bool:
        return bool(self.mark) and self.mark in "xX✓✔✅☑"


class Place(Struct, frozen=True):
    """The groups that a task is in, and what they say of it."""

    headings: tuple[str, ...] = ()
    aside: Aside = ""
    ids: tuple[str, ...] = ()
    depends_on: tuple[str, ...] = ()

    def inside_box(self, markdown: str, aside: Aside) -> "Place":
        own = split_id(readable(markdown).removeprefix("[P] "))[0]
        return replace(
            self.inside(markdown, aside),
            ids=(*self.ids, own) if own else self.ids,
            depends_on=(*self.depends_on, *dependencies(markdown)),
        )

    def inside(self, markdown: str, aside: Aside = "") -> "Place":
        name = readable(markdown).removesuffix(":")
        if not re.search(r"\w", name):  # empty, or a ruler
            return self
        aside = aside or aside_of_heading(name) or self.aside
        return replace(self, headings=(*self.headings, name), aside=aside)


def leading_box(text: str) -> Box | None:
    found = _BOX.match(text)
    if not found:
        return None
    wrap, rest = found["wrap"] or "", text[found.end() :]
    rest = rest.removeprefix(wrap) if rest.startswith(wrap) else wrap + rest.lstrip()
    return Box(found["mark"].strip(" \ufe0f"), rest.lstrip(": ").strip(), bool(found["star"]))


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
