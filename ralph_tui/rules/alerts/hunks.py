"""A patch as values, and what kind of file a path is."""

import re
from collections.abc import Iterator, Sequence

from msgspec import Struct

_HEADER = re.compile(r"@@ -\d+(?:,\d+)? \+(\d+)")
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


class Line(Struct, frozen=True, gc=False):
    sign: str  # "+", "-" or " "
    text: str
    number: int  # in the new file; for a removed line, where it was

    @property
    def stripped(self) -> str:
        return self.text.strip()[:_LONGEST_LINE]

    @property
    def bare(self) -> str:
        """With its strings emptied."""
        return _STRING.sub('""', self.stripped)


class Hunk(Struct, frozen=True):
    path: str
    lines: list[Line]


def parse_hunks(patch: str) -> list[Hunk]:
    hunks: list[Hunk] = []
    path, number, inside = "", 0, False
    for row in patch.split("\n"):
        if inside and row[:1] in ("+", "-", " "):
            hunks[-1].lines.append(Line(row[0], row[1:], number))
            number += row[0] != "-"
        elif header := _HEADER.match(row):
            hunks.append(Hunk(path, []))
            number, inside = max(1, int(header[1])), True
        elif row.startswith("diff "):
            inside = False
        elif row.startswith(("--- ", "+++ ")) and row[4:] != "/dev/null":
            path = row[4:].removesuffix("\t").strip('"')[2:]
    return hunks


def signed(hunks: Sequence[Hunk], sign: str) -> Iterator[Line]:
    return (line for hunk in hunks for line in hunk.lines if line.sign == sign)


def is_code(path: str) -> bool:
    return bool(_CODE.search(path)) and not _NOT_OWN.search(path)


def is_test(path: str) -> bool:
    return is_code(path) and bool(_TEST.search(path))
