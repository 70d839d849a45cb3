"""Lays out an agent's Markdown as rows. HTML stays text, and nothing is read as Textual markup."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING

from textual.content import Content

from ralph_tui.text import plain
from ralph_tui.ui.rows import EMPTY, clip, concat, joined, lines_of, wrap, wrap_hanging
from ralph_tui.ui.syntax import highlight, lexer_for_language
from ralph_tui.ui.theme import ACCENT, FAINT, MUTED, PRIMARY

if TYPE_CHECKING:
    from markdown_it import MarkdownIt
    from markdown_it.tree import SyntaxTreeNode

_MAY_HAVE_MARKUP = re.compile(r"(?m)[*_`\[\\|&~]|^\s*(?:[-+>#=]|\d+[.)])|<http")
_FENCE = re.compile(r"(?m)^ *(?:```|~~~).*\n")
_INLINE_STYLES = {"strong": "bold", "em": "italic", "s": "strike"}
_CODE_BAR = Content.styled("▏ ", FAINT)
_QUOTE_BAR = Content.styled("▎ ", MUTED)
_COLUMN_GAP = Content.styled(" │ ", FAINT)
_LEAST_COLUMN = 8
_LEAST_WIDTH = 12  # Deeper nesting is not indented further.
_LONGEST_RULE = 40


def markdown_rows(text: str, width: int) -> list[Content]:
    lines = lines_of(text)
    if not _MAY_HAVE_MARKUP.search(text):
        return [row for line in lines for row in wrap(Content(line), width)]
    from markdown_it.tree import SyntaxTreeNode

    rows = _blocks(SyntaxTreeNode(_parser().parse("\n".join(lines))).children, width)
    return rows if lines[0].strip() else [EMPTY, *rows]  # It goes on from another part.


def open_fence(text: str) -> str:
    """The line that opened a code block which the text does not close; else empty."""
    fences = _FENCE.findall(text)
    return str(fences[-1]) if len(fences) % 2 else ""


@cache
def _parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    parser = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
    # A definition would vanish, and a line above "---" is seldom meant as a heading.
    return parser.disable(["reference", "lheading"])


def _blocks(nodes: Sequence["SyntaxTreeNode"], width: int) -> list[Content]:
    """A blank row stands between two blocks where the text has a blank line."""
    rows: list[Content] = []
    last_line = None
    for node in nodes:
        first_line = node.map[0] if node.map else 0
        if last_line is not None and first_line > last_line:
            rows.append(EMPTY)
        rows += _block(node, width)
        last_line = _last_line(node)
    return rows


def _last_line(node: "SyntaxTreeNode") -> int:
    """A list's own span takes in the blank lines after it."""
    while node.type.endswith(("_list", "list_item")) and node.children:
        node = node.children[-1]
    return node.map[1] if node.map else 0


def _block(node: "SyntaxTreeNode", width: int) -> list[Content]:
    match node.type:
        case "heading":
            style = f"bold {ACCENT}" if node.tag in ("h1", "h2") else "bold"
            return wrap(_inline(node.children).stylize_before(style), width)
        case "bullet_list" | "ordered_list":
            return [row for item in node.children for row in _list_item(item, width)]
        case "blockquote":
            return _beside(_QUOTE_BAR, _QUOTE_BAR, node.children, width)
        case "fence" | "code_block":
            language = "".join(node.info.lower().split()[:1])
            code = highlight(lines_of(node.content), lexer_for_language(language))
            return [_CODE_BAR + row for line in code for row in _wrap_code(line, width - 2)]
        case "table":
            return _table(node, width)
        case "hr":
            return [Content.styled("─" * min(width, _LONGEST_RULE), FAINT)]
    lines = _inline(node.children).split(allow_blank=True)
    return [row for line in lines for row in wrap(line, width)]


def _wrap_code(line: Content, width: int) -> list[Content]:
    return wrap_hanging(line, width, len(line.plain) - len(line.plain.lstrip(" ")))


def _list_item(item: "SyntaxTreeNode", width: int) -> list[Content]:
    marker = Content.styled(f"{item.info}{item.markup} " if item.info else "• ", MUTED)
    return _beside(marker, Content.blank(marker.cell_length), item.children, width)


def _beside(
    first: Content, others: Content, nodes: Sequence["SyntaxTreeNode"], width: int
) -> list[Content]:
    if width - first.cell_length < _LEAST_WIDTH:
        return _blocks(nodes, width)
    top, *rest = _blocks(nodes, width - first.cell_length) or [EMPTY]
    return [first + top, *(others + row for row in rest)]


def _inline(nodes: Sequence["SyntaxTreeNode"]) -> Content:
    return concat(*_spans(nodes))


def _spans(nodes: Sequence["SyntaxTreeNode"]) -> Iterator[Content]:
    before = ""
    for node in nodes:
        inner = _inline(node.children)
        match node.type:
            case "softbreak" | "hardbreak":
                span = Content("\n")
            case "code_inline":
                span = Content.styled(plain(node.content), PRIMARY)
            case "link" | "image":
                span = _link(inner, plain(str(node.attrs.get("href") or node.attrs.get("src", ""))))
            case "strong" | "em" if _is_code(node.markup, before, inner.plain):
                span = concat(node.markup, inner, node.markup)
            case "strong" | "em" | "s":
                span = inner.stylize_before(_INLINE_STYLES[node.type])
            case "text":
                span = Content(plain(node.content))
            case _:
                span = inner
        before = span.plain[-1:] or before
        yield span


def _is_code(marks: str, before: str, text: str) -> bool:
    """As in `__init__.py`, `2**n + 3**m` and `src/**/test/**`, which are no emphasis."""
    is_in_a_word = before.isascii() and before.isalnum()
    return marks == "__" or is_in_a_word or "/" in (before, text[:1], text[-1:])


def _link(label: Content, address: str) -> Content:
    underlined = label.stylize_before("underline")
    if address.removeprefix("mailto:") in (label.plain, ""):
        return underlined
    return concat(underlined, (f" {address}", MUTED))


def _table(table: "SyntaxTreeNode", width: int) -> list[Content]:
    """Columns are aligned, and the widest wrap. If even that cannot fit, each row is a list."""
    nodes = [row.children for part in table.children for row in part.children]
    header, *body = ([_inline(cell.children) for cell in row] for row in nodes)
    room = width - _COLUMN_GAP.cell_length * (len(header) - 1)
    widths = [
        max(1, *(row[at].cell_length for row in (header, *body))) for at in range(len(header))
    ]
    if sum(min(size, _LEAST_COLUMN) for size in widths) > room:
        return _table_as_lists(header, body, width)
    widest = min(max(widths), room)
    while sum(min(size, widest) for size in widths) > room:
        widest -= 1
    widths = [min(size, widest) for size in widths]
    to_right = ["right" in str(cell.attrs.get("style", "")) for cell in nodes[0]]

    def lay_out(cells: list[Content]) -> Iterator[Content]:
        columns = [wrap(cell, size) for cell, size in zip(cells, widths, strict=True)]
        for index in range(max(map(len, columns))):
            pieces = [
                column[index].rstrip() if index < len(column) else EMPTY for column in columns
            ]
            yield joined(map(_aligned, pieces, widths, to_right), _COLUMN_GAP)

    rule = Content.styled("─┼─".join("─" * size for size in widths), FAINT)
    top = lay_out([cell.stylize_before("bold") for cell in header])
    return [*top, rule, *(row for cells in body for row in lay_out(cells))]


def _aligned(text: Content, width: int, to_right: bool) -> Content:
    text = clip(text, width)
    padding = Content.blank(width - text.cell_length)
    return concat(padding, text) if to_right else concat(text, padding)


def _table_as_lists(header: list[Content], body: list[list[Content]], width: int) -> list[Content]:
    rows = []
    for cells in body or [[EMPTY] * len(header)]:
        for index, (name, cell) in enumerate(zip(header, cells, strict=True)):
            marker = Content.styled("  " if index else "• ", MUTED)
            rows += wrap(concat(name.stylize_before(MUTED), ": ", cell), width, marker)
    return rows
