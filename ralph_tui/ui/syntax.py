"""Colours code by its syntax, for diffs and for an agent's code blocks."""

import posixpath
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from textual.content import Content

from ralph_tui.ui.theme import ACCENT, ERROR, MUTED, PRIMARY, SUCCESS, WARNING

if TYPE_CHECKING:
    from pygments.lexer import Lexer

_LONGEST_COLOURED_LINE = 400  # Some lexers take quadratic time over a minified line.
_TOKEN_STYLES = {
    "Comment": f"italic {MUTED}",
    "Comment.Preproc": ACCENT,
    "Keyword": ACCENT,
    "Keyword.Type": PRIMARY,
    "Operator.Word": ACCENT,
    "Literal.String": SUCCESS,
    "Literal.Number": WARNING,
    "Name.Function": f"bold {PRIMARY}",
    "Name.Class": f"bold {PRIMARY}",
    "Name.Builtin": PRIMARY,
    "Name.Decorator": WARNING,
    "Name.Tag": PRIMARY,
    "Name.Attribute": WARNING,
    "Generic.Heading": f"bold {PRIMARY}",
    "Generic.Subheading": f"bold {PRIMARY}",
    "Generic.Inserted": SUCCESS,
    "Generic.Deleted": ERROR,
    "Generic.Strong": "bold",
    "Generic.Emph": "italic",
}


@lru_cache(maxsize=64)
def lexer_for_language(name: str) -> "Lexer | None":
    """For a code fence. An unknown name is not passed on, as Pygments would search all plugins."""
    from pygments.lexers import get_all_lexers, get_lexer_by_name

    if any(name in aliases for _, aliases, _, _ in get_all_lexers(plugins=False)):
        return get_lexer_by_name(name, stripnl=False)
    return None


def lexer_for_path(path: str) -> "Lexer | None":
    """Slow the first time for each kind of file, so it must not be called on the UI thread."""
    name = posixpath.basename(path)
    if extension := posixpath.splitext(name)[1]:
        name = f"file{extension}"
    return _lexer_for_name(name)


@lru_cache(maxsize=256)
def _lexer_for_name(name: str) -> "Lexer | None":
    from pygments.lexers import find_lexer_class_for_filename

    lexer_class = find_lexer_class_for_filename(name)
    return lexer_class(stripnl=False) if lexer_class else None


def highlight(lines: list[str], lexer: "Lexer | None") -> list[Content]:
    """Lines of code in the colours of their syntax."""
    result = [Content(line) for line in lines]
    if lexer is None:
        return result
    code = "".join(f"{line[:_LONGEST_COLOURED_LINE]}\n" for line in lines)
    tokens = ((text, _token_style(str(token))) for token, text in lexer.get_tokens(code))
    for index, coloured in enumerate(Content.assemble(*tokens).split()[: len(lines)]):
        if coloured.plain == lines[index]:  # Whatever a lexer makes of a line, its text is kept.
            result[index] = coloured
    return result


@cache
def _token_style(token: str) -> str:
    kind = token.removeprefix("Token.")
    while kind and kind not in _TOKEN_STYLES:
        kind = kind.rpartition(".")[0]
    return _TOKEN_STYLES.get(kind, "")
