"""The text of a shell value, of which some parts are known only when the script runs.

Such a part stands in the text as one private-use character. So a value stays a plain string, to
be joined, split, and even parsed again for `eval`.
"""

import re
from typing import Literal

from msgspec import Struct

from ralph_tui.scripts.model import (
    Included,
    IterationLimit,
    IterationNumber,
    TooComplex,
)
from ralph_tui.text import one_line

_FIRST_CODE = 0x100000
_MOST_PARTS = 0xFFFE
PLACEHOLDER = re.compile("([\U00100000-\U0010ffff])")


class Unknown(Struct, frozen=True):
    """What only running the script would tell."""

    source: str  # the command or variable
    # A prompt makes sense without its "context", such as the date or the git log. It does not
    # without a "choice", such as the task. An "unset" variable is empty, if the user gives none.
    kind: Literal["context", "choice", "unset"] = "choice"


class Guess(Struct, frozen=True):
    """Marks a value that depends on a condition which cannot be decided. It has no text."""


Part = Included | IterationNumber | IterationLimit | Unknown | Guess


class Values:
    """Gives out the characters that stand for parts, and reads them back."""

    def __init__(self) -> None:
        self._parts: list[Part] = []
        self._characters: dict[Part, str] = {}
        self.guess = self.of(Guess())

    def of(self, part: Part) -> str:
        if part not in self._characters:
            if len(self._parts) == _MOST_PARTS:
                raise TooComplex
            self._characters[part] = chr(_FIRST_CODE + len(self._parts))
            self._parts.append(part)
        return self._characters[part]

    def unknown(self, source: str, kind: Literal["context", "choice", "unset"] = "choice") -> str:
        return self.of(Unknown(one_line(self.shown(source), 60), kind))

    def parts(self, value: str) -> list[str | Part]:
        pieces = filter(None, PLACEHOLDER.split(value))
        return [
            self._parts[ord(piece) - _FIRST_CODE] if PLACEHOLDER.match(piece) else piece
            for piece in pieces
        ]

    def without_unset(self, value: str) -> str:
        def kept(found: re.Match[str]) -> str:
            (part,) = self.parts(found[0])
            return "" if isinstance(part, Unknown) and part.kind == "unset" else found[0]

        return PLACEHOLDER.sub(kept, value)

    def certain(self, value: str) -> str | None:
        """The value as plain text, if all of it is known for sure."""
        text = self.without_unset(value)
        return None if PLACEHOLDER.search(text) else text

    def likely(self, value: str) -> str | None:
        """The value as plain text, if all of it is known or guessed."""
        return self.certain(value.replace(self.guess, ""))

    def shown(self, value: str) -> str:
        return PLACEHOLDER.sub("…", self.without_unset(value).replace(self.guess, ""))
