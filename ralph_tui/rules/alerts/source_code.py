"""Tells code from other files and tests from code, and reads the lines of a diff."""

import re
from collections.abc import Iterator, Sequence

from ralph_tui.git.patch import Hunk, PatchLine

_CODE_PATH = re.compile(
    r"(?i)\.(?:py|[cm]?[jt]sx?|vue|svelte|astro|rs|go|java|kts?|scala|groovy|swift|mm?|[ch](?:pp|xx)?"
    r"|cc|cs|fs|vb|rb|php|exs?|erl|hs|ml|clj[sc]?|lua|dart|zig|nim|jl|r|pl|sql|sh|bash|bats|ps1"
    r"|sol|tf|gd)$"
)
_NOT_HAND_WRITTEN = re.compile(
    r"(?:^|/)(?:node_modules|vendor|third_party|dist|coverage|\.?venv|\.next|_*generated_*)/"
    r"|\.(?:min|gen|generated|g|pb|d|gradle)\.\w+$"
)
_TEST_PATH = re.compile(
    r"(?:^|/)(?:[Tt]ests?|specs?|__tests__|e2e)/|(?:^|/)(?:conf)?tests?[_.]|[_.](?:test|spec|e2e)s?\.\w+$"
    r"|(?:^|/)\w+Tests/|(?:Tests?|Spec|IT)\.\w+$"
)
_STRING = re.compile(r"""("|'|`)(?:\\.|(?!\1).)*\1""")
_LONGEST_LINE = 500


def stripped(line: PatchLine) -> str:
    return line.text.strip()[:_LONGEST_LINE]


def without_strings(line: PatchLine) -> str:
    """The line with its string literals emptied."""
    return _STRING.sub('""', stripped(line))


def changed_lines(hunks: Sequence[Hunk], sign: str) -> Iterator[PatchLine]:
    """The added or the removed lines of some hunks."""
    return (line for hunk in hunks for line in hunk.lines if line.sign == sign)


def is_code(path: str) -> bool:
    """Whether a path is a source file of the project's own."""
    return bool(_CODE_PATH.search(path)) and not _NOT_HAND_WRITTEN.search(path)


def is_test(path: str) -> bool:
    return is_code(path) and bool(_TEST_PATH.search(path))


def may_hold_tests(path: str) -> bool:
    """Rust keeps its tests beside the code."""
    return is_test(path) or path.endswith(".rs")
