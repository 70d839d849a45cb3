"""Parses git's unified diffs, for the alerts, the report and the dashboard."""

import codecs
import os
import re
from typing import Literal, cast

from msgspec import Struct

from ralph_tui.git.diff import PATCH_CUT
from ralph_tui.git.repo import os_name

Sign = Literal["+", "-", " "]

_FILE_START = re.compile(r"^diff --git ", re.MULTILINE)
_QUOTED = re.compile(r'"(?:\\.|[^"\\])*"')
_HUNK_HEADER = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)(?:,\d+)? @@ ?(.*)")


class PatchLine(Struct, gc=False):
    """One added, removed or unchanged line. On a side that lacks it, it has the next number."""

    sign: Sign
    text: str
    old_number: int
    new_number: int
    no_newline: bool = False  # it ends its file with no line break


class Hunk(Struct):
    """Neighbouring changes in one file, with the unchanged lines around them."""

    path: str
    header: str  # the whole "@@" line
    heading: str  # the function or section that git names in the header
    old_start: int
    new_start: int
    lines: list[PatchLine] = []


class FilePatch(Struct):
    """The part of a patch that is about one file. A binary or empty file has no hunks."""

    path: str
    renamed_from: str | None = None
    header: list[str] = []  # git's lines before the first hunk: modes, "Binary files ... differ"
    hunks: list[Hunk] = []
    cut: bool = False  # the patch was too long, and stops in this file


def parse_patch(patch: str) -> list[FilePatch]:
    """The files of a patch, in order. One that turned into a link, or back, comes twice."""
    return [_parse_file(text) for text in _FILE_START.split(patch)[1:]]


def path_in_patch(path: str) -> str:
    """A `FileChange.path` as `FilePatch.path` spells it. Only a name that is not UTF-8 differs."""
    return os.fsencode(os_name(path)).decode(errors="replace")


def _parse_file(text: str) -> FilePatch:
    names, *rows = text.removesuffix("\n").split("\n")
    # "a/NAME b/NAME". A name may hold spaces, but the two are alike unless the file was renamed.
    file = FilePatch(_unquote(names[: len(names) // 2]).removeprefix("a/"))
    old_number = new_number = 0
    for row in rows:
        sign = row[:1]
        if file.hunks and sign in ("+", "-", " "):
            line = PatchLine(cast(Sign, sign), row[1:], old_number, new_number)
            file.hunks[-1].lines.append(line)
            if sign != "+":
                old_number += 1
            if sign != "-":
                new_number += 1
        elif header := _HUNK_HEADER.match(row):
            hunk = Hunk(file.path, row, header[3], int(header[1]), int(header[2]))
            file.hunks.append(hunk)
            old_number, new_number = max(1, hunk.old_start), max(1, hunk.new_start)
        elif sign == "\\":
            file.hunks[-1].lines[-1].no_newline = True
        elif row == PATCH_CUT.strip():
            file.cut = True
        else:
            _read_header_line(file, row)
    return file


def _read_header_line(file: FilePatch, row: str) -> None:
    file.header.append(row)
    if row.startswith("rename from "):
        file.renamed_from = _unquote(row.removeprefix("rename from "))
    elif row.startswith("rename to "):
        file.path = _unquote(row.removeprefix("rename to "))


def _unquote(name: str) -> str:
    """Git writes a name with a quote, a backslash or a control character as a C string."""
    if not _QUOTED.fullmatch(name):
        return name
    return codecs.escape_decode(name[1:-1].encode())[0].decode(errors="replace")
