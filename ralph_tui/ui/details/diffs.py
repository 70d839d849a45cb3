"""A diff as lines: the list of files, then each file with numbers and colours."""

import codecs
import os
import re
from functools import cached_property, lru_cache, partial
from itertools import groupby
from typing import TYPE_CHECKING

from msgspec import Struct

from ralph_tui.config.bookkeeping import work_test
from ralph_tui.git.diff import PATCH_CUT, Renames, changed_files, find_renames, patch
from ralph_tui.git.model import FileChange
from ralph_tui.git.repo import Repo, os_name
from ralph_tui.text import one_line, plain, plural
from ralph_tui.ui.details.marking import marked
from ralph_tui.ui.details.page import BLANK, Line, heading, prose, span
from ralph_tui.ui.details.syntax import changed_part, highlight, lexer_for
from ralph_tui.ui.marks import (
    ADDED,
    ADDED_WORD,
    ERROR,
    FAINT,
    MUTED,
    REMOVED,
    REMOVED_WORD,
    SUCCESS,
    WARNING,
)
from ralph_tui.ui.output.rows import Row

if TYPE_CHECKING:
    from pygments.lexer import Lexer  # type: ignore[import-untyped]

_BULKY_LINES = 3000  # Such a file is read apart, so that a lock file cannot crowd out the code.
_MOST_LINES = 20_000  # of one file
_LONGEST_LINE = 4000
_LEXED_TOGETHER = 120
_COLOURED_FILES = 200
_HEADER_LINES = 5  # two modes, the similarity, and a rename's two names
_HUNK = re.compile(r"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@ ?(.*)")
_STATUS_INKS = {"A": SUCCESS, "D": ERROR}
_SIGNS = {"+": (SUCCESS, ADDED), "-": (ERROR, REMOVED), " ": (MUTED, "")}
_WORDS = {"+": ADDED_WORD, "-": REMOVED_WORD}
_NOTES = {
    "Binary files": "Binary file.",
    "new mode 100755": "Now executable.",
    "new mode 100644": "No longer executable.",
}


class Diff(Struct, frozen=True):
    lines: tuple[Line, ...]
    patch: str


@lru_cache(maxsize=4)
def read_diff(repo: Repo, old: str, new: str, plan: str = "") -> Diff:
    """The work comes first, then the plan and the notes."""
    is_work = work_test([plan], ())
    changes = changed_files(repo, old, new)
    if not changes:
        return Diff((), "")
    may_have_moved = {"A", "D"} <= {file.status for file in changes}
    renames = find_renames(repo, old, new) if may_have_moved else Renames()
    origins = {file.path: before for before, file in renames.files.items()}
    in_place = [it for it in changes if it.path not in origins and it.path not in renames.files]
    files = [*in_place, *renames.files.values()]
    files.sort(key=lambda file: (not is_work(file.path), file.path))
    bulky = {file.path for file in in_place if file.added + file.removed > _BULKY_LINES}
    rest = [file.path for file in in_place if file.path not in bulky]
    groups = filter(None, [rest, sorted(bulky)]) if bulky or origins else [[]]
    patches = [renames.patch, *(patch(repo, old, new, paths) for paths in groups)]
    bodies: dict[str, list[str]] = {}
    for text in patches:
        for part in re.split(r"(?m)^diff --git ", text)[1:]:
            header, *body = part.removesuffix("\n").split("\n")
            bodies.setdefault(_path(header, body), []).extend(["diff", *body])
    total = counts(sum(file.added for file in files), sum(file.removed for file in files))
    lines = [heading(plural(len(files), "file"), total)]
    lines += [_listed(file, origins.get(file.path, "")) for file in files]
    for index, file in enumerate(files):
        lines += [BLANK, _banner(file)]
        if file.path in origins:
            lines += prose(f"Renamed from {one_line(origins[file.path], 2000)}", MUTED)
        if found := bodies.get(os.fsencode(os_name(file.path)).decode(errors="replace")):
            lexer = lexer_for(file.path) if index < _COLOURED_FILES else None
            nothing = "" if file.path in origins else "Empty file."
            lines += _body(found[:_MOST_LINES], lexer) or prose(nothing, MUTED)
            if len(found) > _MOST_LINES:
                lines += prose("The rest of this file's diff is too long to show.", WARNING)
        else:
            lines += prose("Not shown: the diff is too long.", MUTED)
    return Diff(tuple(lines), "".join(patches))


def counts(added: int, removed: int) -> Row:
    plus: Row = ((f"+{added:,}", SUCCESS),) if added else ()
    minus: Row = ((f"{' ' * bool(added)}-{removed:,}", ERROR),) if removed else ()
    return plus + minus


def _path(header: str, body: list[str]) -> str:
    """Unless the file was renamed, the header names one path twice."""
    for text in body[:_HEADER_LINES]:
        if text.startswith("rename to "):
            return _unquoted(text.removeprefix("rename to "))
    return _unquoted(header[: len(header) // 2])[2:]


def _unquoted(name: str) -> str:
    if name.startswith('"'):
        return codecs.escape_decode(name[1:-1].encode())[0].decode(errors="replace")
    return name


def _listed(file: FileChange, origin: str) -> Line:
    folder, slash, name = file.path.rpartition("/")
    before = ((" ← ", MUTED), span(origin, MUTED)) if origin else ()
    return Line(
        (span(folder + slash, MUTED), span(name), *before),
        ((f"{file.status} ", _STATUS_INKS.get(file.status, WARNING)),),
        counts(file.added, file.removed),
        link=file.path,
    )


def _banner(file: FileChange) -> Line:
    status = {"A": " new", "D": " deleted"}.get(file.status, "")
    return Line(
        (span(file.path, "bold $text-primary"), (status, MUTED)),
        right=counts(file.added, file.removed),
        background="on $foreground 8%",
        anchor=file.path,
    )


class _Stretch:
    """Lines of one hunk that are coloured together, when one of them is first seen."""

    def __init__(self, lexer: "Lexer | None") -> None:
        self.lines: list[tuple[str, str]] = []
        self._lexer = lexer

    def row(self, index: int) -> Row:
        return self._rows[index]

    @cached_property
    def _rows(self) -> dict[int, Row]:
        rows: dict[int, Row] = {}
        for other_side in "+-":
            side = {i: text for i, (sign, text) in enumerate(self.lines) if sign != other_side}
            rows |= zip(side, highlight(list(side.values()), self._lexer), strict=True)
        removed: list[int] = []
        for sign, group in groupby(range(len(self.lines)), lambda i: self.lines[i][0]):
            run = list(group)
            if sign == "+" and len(run) == len(removed):
                for one, other in zip(run + removed, removed + run, strict=True):
                    own_sign, text = self.lines[one]
                    part = changed_part(text, self.lines[other][1])
                    rows[one] = marked(rows[one], *part, _WORDS[own_sign])
            removed = run if sign == "-" else []
        return rows


def _body(body: list[str], lexer: "Lexer | None") -> list[Line]:
    hunks = [found for text in body if text[:2] == "@@" and (found := _HUNK.match(text))]
    ends = (int(hunk[side]) + int(hunk[side + 1] or 1) for hunk in hunks for side in (1, 3))
    digits = max(2, len(str(max(ends, default=0))))
    lines: list[Line] = []
    stretch, old, new = None, 0, 0
    for text in body:
        sign = text[:1]
        if stretch and sign in _SIGNS:
            if len(stretch.lines) == _LEXED_TOGETHER:
                stretch = _Stretch(lexer)
            code = plain(text[1:_LONGEST_LINE]) + "…" * (len(text) > _LONGEST_LINE)
            ink, background = _SIGNS[sign]
            lead = ((f"{old if sign == '-' else new:>{digits}} {sign} ", ink),)
            paint = partial(stretch.row, len(stretch.lines))
            lines.append(Line(((code, ""),), lead, background=background, wraps=None, paint=paint))
            stretch.lines.append((sign, code))
            old, new = old + (sign != "+"), new + (sign != "-")
        elif hunk := _HUNK.match(text):
            stretch, old, new = _Stretch(lexer), int(hunk[1]), int(hunk[3])
            if max(old, new) > 1:
                lines.append(Line((span(hunk[5], MUTED),), ((f"{'⋮':>{digits}}   ", FAINT),)))
        elif sign == "\\":
            lines.append(
                Line((("no newline at the end", MUTED),), ((" " * digits + " \\ ", MUTED),))
            )
        elif text == PATCH_CUT.strip():
            lines += prose(text, WARNING)
        else:
            stretch = None
            lines += [Line(((say, MUTED),)) for key, say in _NOTES.items() if text.startswith(key)]
    return lines
