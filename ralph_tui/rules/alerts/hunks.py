"""What the alerts ask of a patch's lines, and of a file's path."""

import re
from collections.abc import Iterator, Sequence

from ralph_tui.git.patch import Hunk, PatchLine

_CODE = re.compile(
    r"(?i)\.(?:py|[cm]?[jt]sx?|vue|svelte|astro|rs|go|java|kts?|scala|groovy|swift|mm?|[ch](?:pp|xx)?"
    r"|cc|cs|fs|vb|rb|php|exs?|erl|hs|ml|clj[sc]?|lua|dart|zig|nim|jl|r|pl|sql|sh|bash|bats|ps1"
    r"|sol|tf|gd)$"
)
_NOT_OWN = re.compile(r"(?:^|/)(?:node_modules|vendor|third_party|dist|\.?venv)/|\.min\.js$")
_TEST = re.compile(
    r"(?:^|/)(?:[Tt]ests?|specs?|__tests__|e2e)/|(?:^|/)(?:conf)?tests?[_.]|[_.](?:test|spec)s?\.\w+$"
    r"|(?:Tests?|Spec|IT)\.\w+$"
)
_STRING = re.compile(r"""("|'|`)(?:\\.|(?!\1).)*\1""")
_LONGEST_LINE = 500


def stripped(line: PatchLine) -> str:
    return line.text.strip()[:_LONGEST_LINE]


def without_strings(line: PatchLine) -> str:
    """The line with its string literals emptied."""
    return _STRING.sub('""', stripped(line))


def signed(hunks: Sequence[Hunk], sign: str) -> Iterator[PatchLine]:
    return (line for hunk in hunks for line in hunk.lines if line.sign == sign)


def is_code(path: str) -> bool:
    return bool(_CODE.search(path)) and not _NOT_OWN.search(path)


def is_test(path: str) -> bool:
    return is_code(path) and bool(_TEST.search(path))
