"""Decides `test`, `[ ]` and `[[ ]]`, as far as their values are known."""

import operator
import os
import re
from collections.abc import Callable, Iterable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from tree_sitter import Node

from ralph_tui.scripts.values import Values

Status = bool | None  # whether a command succeeds; None if only running it would tell

_NUMBER_TESTS = {
    f"-{name}": getattr(operator, name) for name in ["eq", "ne", "lt", "le", "gt", "ge"]
}
_FILE_TESTS: dict[str, Callable[[Path], bool]] = {
    "-d": os.path.isdir,
    "-e": os.path.exists,
    **dict.fromkeys(("-f", "-r", "-s", "-x"), os.path.isfile),
}


def negated(status: Status) -> Status:
    return None if status is None else not status


def any_true(statuses: Iterable[Status]) -> Status:
    found = set(statuses)
    if True in found:
        return True
    return None if None in found else False


def operands(test: Node) -> list[list[Node]]:
    """The words between the brackets, each as its pieces. The grammar misjudges precedence."""
    words: list[list[Node]] = []
    for piece in list(_pieces(test))[1:-1]:
        touches = words and words[-1][-1].end_byte == piece.start_byte
        if touches and piece.is_named and words[-1][-1].is_named:
            words[-1].append(piece)
        else:
            words.append([piece])
    return words


def _pieces(node: Node) -> Iterator[Node]:
    for child in node.children:
        if child.type.endswith("_expression") and child.type != "brace_expression":
            yield from _pieces(child)
        else:
            yield child


class Conditions:
    def __init__(
        self,
        values: Values,
        test_file: Callable[[Callable[[Path], bool], str], Status],
        on_search: Callable[[str], None],
    ) -> None:
        """`on_search` hears of each pattern that is looked for in text that is not known."""
        self._values = values
        self._test_file = test_file
        self._on_search = on_search

    def test(self, words: list[str]) -> Status:
        if len(alternatives := _split(words, ("||", "-o"))) > 1:
            return any_true([self.test(part) for part in alternatives])
        if len(requirements := _split(words, ("&&", "-a"))) > 1:
            return negated(any_true([negated(self.test(part)) for part in requirements]))
        match words:
            case []:
                return False
            case ["!", *rest] if rest:
                return negated(self.test(rest))
            case ["(", *inner, ")"]:
                return self.test(inner)
            case [value] | ["-n", value]:
                text = self._values.certain(value)
                return None if text is None else bool(text)
            case ["-z", value]:
                return negated(self.test([value]))
            case [flag, name] if flag in _FILE_TESTS:
                return self._test_file(_FILE_TESTS[flag], name)
            case [left, "=" | "==", right]:
                return self.matches(left, right)
            case [left, "!=", right]:
                return negated(self.matches(left, right))
            case [left, "=~", right]:
                return self._matches_regex(left, right)
            case [left, flag, right] if flag in _NUMBER_TESTS:
                numbers = [self._values.certain(side) or "" for side in (left, right)]
                if all(re.fullmatch(r"-?[0-9]{1,18}", number) for number in numbers):
                    return bool(_NUMBER_TESTS[flag](*map(int, numbers)))
        return None

    def matches(self, value: str, glob: str) -> Status:
        text, pattern = self._values.certain(value), self._values.certain(glob)
        if pattern == "*":
            return True
        if pattern is None:
            return None
        if text is None:
            if "*" in pattern:
                self._on_search(pattern.strip("*"))
            return None
        return fnmatchcase(text, pattern)

    def _matches_regex(self, value: str, pattern: str) -> Status:
        """A script's own regex is never run, as it could take any time."""
        text = self._values.certain(value)
        if text is None:
            self._on_search(pattern)
            return None
        if re.match(r"\^\[[01]-9\]", pattern):
            return text.isdecimal()
        return None if text else False


def _split(words: list[str], separators: tuple[str, ...]) -> list[list[str]]:
    """Splits at the separators that stand outside parentheses."""
    groups: list[list[str]] = [[]]
    depth = 0
    for word in words:
        depth += (word == "(") - (word == ")")
        if word in separators and depth == 0:
            groups.append([])
        else:
            groups[-1].append(word)
    return groups
