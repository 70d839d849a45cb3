"""Colours code: by its syntax, and by what changed within a line."""

import posixpath
from functools import cache, lru_cache

from pygments.lexer import Lexer  # type: ignore[import-untyped]
from pygments.lexers import find_lexer_class_for_filename  # type: ignore[import-untyped]

from ralph_tui.ui.marks import MUTED
from ralph_tui.ui.output.rows import Row, Span, text_of

_LONGEST_LEXED = 400  # Some lexers take quadratic time over a minified line.
_INKS = {
    "Comment": f"italic {MUTED}",
    "Comment.Preproc": "$text-accent",
    "Keyword": "$text-accent",
    "Keyword.Type": "$text-primary",
    "Operator.Word": "$text-accent",
    "Literal.String": "$text-success",
    "Literal.Number": "$text-warning",
    "Name.Function": "bold $text-primary",
    "Name.Class": "bold $text-primary",
    "Name.Builtin": "$text-primary",
    "Name.Decorator": "$text-warning",
    "Name.Tag": "$text-primary",
    "Name.Attribute": "$text-warning",
    "Generic.Heading": "bold $text-primary",
    "Generic.Subheading": "bold $text-primary",
    "Generic.Strong": "bold",
    "Generic.Emph": "italic",
}


def lexer_for(path: str) -> Lexer | None:
    """Slow the first time for each kind of file: keep it off the UI thread."""
    name = posixpath.basename(path)
    ending = posixpath.splitext(name)[1]
    return _lexer(f"file{ending}" if ending else name)


@lru_cache(maxsize=256)
def _lexer(name: str) -> Lexer | None:
    found = find_lexer_class_for_filename(name)
    return found(stripnl=False) if found else None


def highlight(lines: list[str], lexer: Lexer | None) -> list[Row]:
    rows: list[list[Span]] = [[]]
    if lexer:
        code = "\n".join(line if len(line) <= _LONGEST_LEXED else "" for line in lines)
        for token, text in lexer.get_tokens(code + "\n"):
            for index, part in enumerate(text.split("\n")):
                if index:
                    rows.append([])
                if part:
                    rows[-1].append((part, _ink(str(token))))
    rows += [[]] * (len(lines) - len(rows))
    # Whatever a lexer makes of a line, the text shown is the line.
    pairs = zip(map(tuple, rows), lines, strict=False)
    return [row if text_of(row) == line else ((line, ""),) for row, line in pairs]


@cache
def _ink(token: str) -> str:
    kind = token.removeprefix("Token.")
    while kind and kind not in _INKS:
        kind = kind.rpartition(".")[0]
    return _INKS.get(kind, "")


def _shared_start(one: str, other: str) -> int:
    differences = (index for index, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differences, min(len(one), len(other)))


def changed_part(line: str, other: str) -> tuple[int, int]:
    """Where a line differs from its other version, in whole words. Empty if they share little."""
    start = _shared_start(line, other)
    tail = _shared_start(line[start:][::-1], other[start:][::-1])
    while start and line[start - 1].isalnum():
        start -= 1
    while tail and line[-tail].isalnum():
        tail -= 1
    shared = len(line[:start].strip()) + tail
    return (start, len(line) - tail) if shared * 4 >= len(line.strip()) else (0, 0)
