"""Parses a shell script with tree-sitter, within limits that keep it quick."""

import re
import time
from collections.abc import Iterator
from functools import cache

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from ralph_tui.scripts.model import TooComplex, Unreadable

_PARSE_SECONDS = 0.5
_MOST_PIPES = 1500  # The parser's memory grows with the square of a pipeline's length.
_CHUNK_BYTES = 4096
_PIPE = re.compile(rb"(?<!\|)\|(?!\|)")
# The grammar fails on this before a pipe, and where stderr goes does not matter here.
_STDERR_AFTER_HEREDOC = re.compile(r"(<<-? ?['\"]?\w+['\"]?) +2>&1")


def parse(text: str) -> Node:
    source = _STDERR_AFTER_HEREDOC.sub(r"\1", text).encode(errors="replace") + b"\n"
    if len(_PIPE.findall(source)) > _MOST_PIPES:
        raise TooComplex
    deadline = time.thread_time() + _PARSE_SECONDS
    try:
        tree = Parser(_bash()).parse(
            lambda offset, _point: source[offset : offset + _CHUNK_BYTES],
            progress_callback=lambda _offset, _has_error: time.thread_time() > deadline,
        )
    except ValueError:
        raise TooComplex from None
    if error := next(_errors(tree.root_node), None):
        line = source.count(b"\n", 0, error.start_byte) + 1
        raise Unreadable(f"cannot be read as a bash script at line {line}")
    return tree.root_node


@cache
def _bash() -> Language:
    return Language(tree_sitter_bash.language())


def _errors(node: Node) -> Iterator[Node]:
    """Not those inside `${…}`, where the grammar rejects some valid text. `words.py` reads that."""
    if node.is_error or node.is_missing:
        yield node
    elif node.has_error and node.type != "expansion":
        for child in node.children:
            yield from _errors(child)


def source_of(node: Node | None) -> str:
    if node is None or node.text is None:
        return ""
    return node.text.decode(errors="replace")


def statements(node: Node) -> list[Node]:
    return [child for child in node.named_children if child.type != "comment"]
