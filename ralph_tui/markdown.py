"""Escapes text from agents and plans for GitHub, so that it is no markup, mention or link."""

import re
from itertools import groupby

from ralph_tui.text import one_line, plain

_WORD = re.compile(r"[(“‘\"']*[^\W_]+(?:[-'’][^\W_]+)*[)”’\"']*[.,;:?!…]*[)”’\"']*|·")
# Ordinary words that GitHub would link all the same: GH-12, JIRA-7, a commit's id.
_REFERENCE = re.compile(r"[a-z]-\d|[0-9a-f]{7}|www", re.IGNORECASE)
_LIST_MARKER = re.compile(r"\d+[.)]")
_ACTS_IN_A_TITLE = re.compile(
    r"@(?=\w)|#(?=\d)|\bGH-(?=\d)|:(?=//)|\[(?=[^]]*\b(?:ci|actions)\b)", re.I
)
_WORD_JOINER = "\u2060"


def literal(text: str) -> str:
    """One line of Markdown that shows the text as it is.

    All but ordinary words go in code spans, because a backslash does not stop a mention.
    """
    parts = []
    for ordinary, words in groupby(one_line(text, 1000).split(), _is_ordinary):
        part = " ".join(words)
        parts.append(part if ordinary else _code(part))
    return " ".join(parts)


def literal_with_commands(text: str) -> str:
    """Like `literal`, but a command in backticks stays one code span, ready to be copied."""
    parts = re.split(r"(`[^`]+`[.,]?)", one_line(text, len(text)))
    written = (part if index % 2 else literal(part) for index, part in enumerate(parts))
    return " ".join(filter(None, written))


def fenced(text: str) -> str:
    """A code block that nothing inside can close."""
    text = plain(text)
    fence = "`" * max(3, _most_backticks(text) + 1)
    return f"{fence}text\n{text}\n{fence}"


def inert_title(text: str) -> str:
    """A pull request's title that looks the same, but mentions, closes and skips nothing.

    It ends up in a commit message, where code spans do not help, so it gets invisible joiners.
    """
    return _ACTS_IN_A_TITLE.sub(rf"\g<0>{_WORD_JOINER}", one_line(text, 120))


def _is_ordinary(word: str) -> bool:
    return bool(_WORD.fullmatch(word)) and not (_REFERENCE.search(word) or _LIST_MARKER.match(word))


def _code(text: str) -> str:
    longest = _most_backticks(text)
    if longest:
        text = f" {text} "
    fence = "`" * (longest + 1)
    return f"{fence}{text}{fence}"


def _most_backticks(text: str) -> int:
    return max(map(len, re.findall("`+", text)), default=0)
