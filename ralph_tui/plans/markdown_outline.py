"""Markdown as a tree: headings hold their sections, and list items hold what is under them."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from textwrap import dedent
from typing import TYPE_CHECKING, Literal

from msgspec import Struct

from ralph_tui.plans.model import MAX_DEPTH, MAX_LINES, too_deep, too_large
from ralph_tui.plans.task_text import aside_of_heading, readable, starts_with_task_id

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.rules_block import StateBlock
    from markdown_it.token import Token

CRITERIA = re.compile(r"(?i)[\W_]*(?:acceptance(?: criteria| tests)?|ACs?|done when)[\W_]*$")
LEGEND = re.compile(r"(?i)[\W_]*(?:\w+ )?(?:legend|key|markers|symbols|format)[\W_]*$")
LABEL_LEVEL = 7  # a line of text that serves as a heading ranks below all real ones

_FRONT_MATTER = re.compile(r"---[ \t]*\n(?=[\w-]+:)(?:.*\n){1,200}?---[ \t]*$", re.MULTILINE)
_PHASE = re.compile(r"(?i)\W*(?:phase|stage|milestone|sprint|part|epic|step) \d.*|\*\*[^*:]+\*\*")
_LOOSE_BOX = re.compile(r"\s*+(?:\d+(?:\.\d+)*[.)]?|[•–*+-]|(?=\[[ xX]\] \w))\s*(?=\[.\])")
_ODD_SPACES = re.compile("[\xa0\u2007\u202f\u3000]")


class OutlineNode(Struct, eq=False):
    """A heading with its section, a list item with what is under it, or another block."""

    kind: Literal["heading", "item", "text", "table", "row", "fence"]
    line: int  # counted from 0
    end: int  # the line after its last
    text: str = ""
    level: int = 0
    cells: tuple[str, ...] = ()  # of a row, or of a table's header
    children: list["OutlineNode"] = []

    def walk(self) -> Iterator["OutlineNode"]:
        """Every node below this one, in the order of the text."""
        pending = self.children[::-1]
        while pending:
            node = pending.pop()
            yield node
            pending += reversed(node.children)


class MarkdownOutline(Struct, frozen=True):
    """A Markdown document's tree, with its source."""

    root: OutlineNode
    lines: list[str]
    front_matter: str
    title: OutlineNode | None  # the heading of the whole document

    def body(self, node: OutlineNode) -> str:
        """The source under a heading's or an item's own text."""
        start = node.line + node.text.count("\n") + 1
        return dedent("\n".join(self.lines[start : node.end])).strip("\n").rstrip()


def read_outline(path: Path, text: str, *, task_lines: bool = False) -> MarkdownOutline:
    """Parses Markdown leniently, as people write plans. `path` is only for error messages.

    With `task_lines`, a line of text such as `T1. Login` serves as a heading.
    """
    if text.count("\n") > MAX_LINES:
        raise too_large(path, f"{MAX_LINES:,} lines")
    text = _ODD_SPACES.sub(" ", text).replace("\u200b", "")
    front_matter = ""
    if found := _FRONT_MATTER.match(text):
        front_matter = found[0]
    text = "\n" * front_matter.count("\n") + text[len(front_matter) :]
    lines = text.split("\n")
    builder = _OutlineBuilder(lines, task_lines)
    for token in _parser().parse(text):
        # A list and its item are two levels, and the item's words one more.
        if token.level > 2 * MAX_DEPTH + 1 and token.map:
            raise too_deep(path, token.map[0] + 1)
        builder.take(token)
    tops = [node for node in builder.root.children if node.level == 1]
    return MarkdownOutline(builder.root, lines, front_matter, tops[0] if len(tops) == 1 else None)


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    parser = MarkdownIt("commonmark", {"maxNesting": 2 * MAX_DEPTH + 8}).enable("table")
    # Writers of plans indent freely and wrap lists in tags without meaning to hide them.
    parser.disable(["code", "html_block", "reference"])
    parser.block.ruler.before("heading", "comment", _skip_comment, {"alt": ["paragraph"]})
    parser.block.ruler.at("blockquote", _quote, {"alt": ["paragraph", "blockquote", "list"]})
    parser.core.ruler.enableOnly(["block"])
    return parser


def _quote(state: "StateBlock", line: int, last_line: int, silent: bool) -> bool:
    """A rule for a quote that ends at its last ">": lazy lines would take quadratic time."""
    end = line
    while end < last_line and state.src.startswith(">", state.bMarks[end] + state.tShift[end]):
        if silent:
            return True
        if end > line and state.sCount[end] < state.blkIndent:
            break
        end += 1
    if end == line:
        return False
    from markdown_it.rules_block import blockquote

    return blockquote(state, line, end, silent)


def _skip_comment(state: "StateBlock", line: int, last_line: int, silent: bool) -> bool:
    """A rule that passes over an HTML comment."""
    start = state.bMarks[line] + state.tShift[line]
    if not state.src.startswith("<!--", start):
        return False
    if "last_close" not in state.env:
        state.env["last_close"] = state.src.rfind("-->")
    if start > state.env["last_close"]:  # never closed: it must not hide the rest of the plan
        return False
    if not silent:
        spanned = state.src.count("\n", start, state.src.find("-->", start))
        state.line = min(line + spanned + 1, last_line)
    return True


class _OutlineBuilder:
    """Builds the tree from markdown-it's tokens."""

    def __init__(self, lines: list[str], task_lines: bool) -> None:
        self.lines = lines
        self.task_lines = task_lines
        self.root = OutlineNode("heading", -1, len(lines))
        self.sections = [self.root]
        self.items: list[OutlineNode] = []
        self.heading_level = 0
        self.table: OutlineNode | None = None
        self.cells: list[str] = []
        self.row_line = 0
        self.labels: list[tuple[int, str]] = []  # seen inside an item, and meant to follow it

    def take(self, token: "Token") -> None:
        line, end = token.map or (0, 0)
        match token.type:
            case "inline" if self.table:
                self.cells.append(token.content)
            case "inline":
                self._take_text(token.content, line)
            case "list_item_open":
                self.items.append(self._add(OutlineNode("item", line, end)))
            case "list_item_close":
                item = self.items.pop()
                if self.labels:
                    item.end = min(item.end, self.labels[0][0])
                while self.labels and not self.items:
                    self._open_section(*self.labels.pop(0), LABEL_LEVEL)
            case "heading_open":
                self.heading_level = int(token.tag[1])
            case "heading_close":
                self.heading_level = 0
            case "fence":
                self._add(
                    OutlineNode("fence", line, end, token.content, cells=(token.info.strip(),))
                )
            case "table_open":
                self.table = self._add(OutlineNode("table", line, end))
            case "tr_open":
                self.cells, self.row_line = [], line
            case "tr_close" if self.table and self.table.cells:
                row = OutlineNode("row", self.row_line, self.row_line + 1, cells=tuple(self.cells))
                self.table.children.append(row)
            case "tr_close" if self.table:
                self.table.cells = tuple(self.cells)
            case "table_close":
                self.table = None

    def _add(self, node: OutlineNode) -> OutlineNode:
        (self.items or self.sections)[-1].children.append(node)
        return node

    def _open_section(self, line: int, text: str, level: int) -> None:
        self._close_sections(line, level)
        section = OutlineNode("heading", line, len(self.lines), text, level)
        self.sections[-1].children.append(section)
        self.sections.append(section)

    def _close_sections(self, line: int, level: int) -> None:
        while self.sections[-1].level >= level:
            self.sections.pop().end = line

    def _is_heading(self, line: str) -> bool:
        return _is_label(line) or (self.task_lines and starts_with_task_id(line))

    def _take_text(self, text: str, line: int) -> None:
        if self.heading_level and not self.items:
            self._open_section(line, text, self.heading_level)
            return
        item = self.items[-1] if self.items else None
        for number, part in enumerate(text.split("\n"), line):
            source = self.lines[number]
            if item and not item.text and not item.children:
                item.text = part
            elif box := _LOOSE_BOX.match(part):
                # No list item to CommonMark ("4." straight after text, "-[ ]"), but meant as one.
                self._add(OutlineNode("item", number, number + 1, part[box.end() :]))
            elif not (item and source[:1].isspace()) and self._is_heading(part.strip()):
                if item:
                    self.labels.append((number, part))
                else:
                    self._open_section(number, part, LABEL_LEVEL)
            elif item and not item.children and _wraps(item, number, line, part):
                item.text += "\n" + part.strip()
            else:
                if not item and _is_lead_in(part) and _is_lead_in(self.sections[-1].text):
                    self._close_sections(number, LABEL_LEVEL)
                self._add(OutlineNode("text", number, number + 1, part.strip()))


def _wraps(item: OutlineNode, number: int, paragraph_line: int, part: str) -> bool:
    """Whether a line goes on with the item's first sentence, and is no field such as `Files:`."""
    is_field = re.match(r"[\s*_]*\w[\w ]{0,24}[*_]*:(?!/)", part)
    is_near = paragraph_line == item.line and number - item.line < 8
    return is_near and not is_field and not part.lstrip().startswith("<")


def _is_label(text: str) -> bool:
    """Whether a line of text serves as a heading, as `**Phase 1**` does."""
    if len(text) > 100:
        return False
    if _PHASE.fullmatch(text) or CRITERIA.match(text) or LEGEND.match(text):
        return True
    name = readable(text)
    return name.endswith(":") and bool(aside_of_heading(name))


def _is_lead_in(text: str) -> bool:
    """Whether a line is like `**Required:**`, which holds until the next such line."""
    return text.rstrip("*_ ").endswith(":")
