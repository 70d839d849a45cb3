"""Whether the user's change to a file lives on in a later version, even if it was edited."""

from collections.abc import Hashable, Set
from difflib import get_close_matches
from typing import TypeVar

_T = TypeVar("_T", bound=Hashable)

SMALLEST_SHARE_LEFT = 0.2  # With less of it left, it was wiped out and not edited.
_SHARE_MOVED = 0.6
_SIMILARITY = 0.75
_MOST_SOUGHT, _MOST_SEARCHED, _LONGEST_COMPARED = 20, 500, 200


def lines_of(content: bytes) -> frozenset[str]:
    """The lines that say something, without their spacing."""
    lines = {"".join(line.split()) for line in content.decode(errors="replace").split("\n")}
    return frozenset(line for line in lines if any(map(str.isalnum, line)))


def enough_is_left(lines: Set[_T], later: Set[_T]) -> bool:
    return len(lines & later) >= SMALLEST_SHARE_LEFT * len(lines)


def were_moved(lines: Set[str], elsewhere: Set[str]) -> bool:
    return bool(lines) and len(lines & elsewhere) >= _SHARE_MOVED * len(lines)


def were_edited(lines: Set[str], written: Set[str]) -> bool:
    """True if enough of the lines have a likeness among those that were newly written."""
    sought = {line[:_LONGEST_COMPARED] for line in sorted(lines)[:_MOST_SOUGHT]}
    searched = [line[:_LONGEST_COMPARED] for line in sorted(written)[:_MOST_SEARCHED]]

    def has_likeness(line: str) -> bool:
        is_extended = len(line) > 2 and any(line in other for other in searched)
        return is_extended or bool(get_close_matches(line, searched, 1, _SIMILARITY))

    return enough_is_left(sought, set(filter(has_likeness, sought)))
