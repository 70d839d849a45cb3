"""A diff as lines: the list of files, then each file's changes with numbers and colours."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache, partial
from itertools import groupby, takewhile
from typing import TYPE_CHECKING

from msgspec import Struct
from textual.content import Content

from ralph_tui.config.bookkeeping import work_test
from ralph_tui.git.diff import PATCH_CUT, Renames, changed_files, find_renames, patch
from ralph_tui.git.model import FileChange
from ralph_tui.git.patch import FilePatch, Hunk, PatchLine, parse_patch, path_in_patch
from ralph_tui.git.repo import Repo
from ralph_tui.text import one_line, plain, plural
from ralph_tui.ui import theme
from ralph_tui.ui.pages.page import BLANK, Copyable, Line, heading, prose
from ralph_tui.ui.rows import inline, line_counts, muted, spaced
from ralph_tui.ui.syntax import highlight, lexer_for_path
from ralph_tui.ui.theme import ERROR, FAINT, MUTED, PRIMARY, SUCCESS, WARNING

if TYPE_CHECKING:
    from pygments.lexer import Lexer

_BULKY_LINES = 3000  # Such a file is read apart, so that a lock file cannot crowd out the code.
_MOST_LINES = 20_000  # of one file
_LONGEST_LINE = 4000
_LONGEST_PATH = 2000
_LINES_COLOURED_TOGETHER = 120
_MOST_COLOURED_FILES = 200

_STATUS_COLOURS = {"A": SUCCESS, "D": ERROR}
_STATUS_WORDS = {"A": "new", "D": "deleted"}
_SIGN_COLOURS = {"+": SUCCESS, "-": ERROR, " ": MUTED}
_LINE_BACKGROUNDS = {"+": theme.ADDED, "-": theme.REMOVED, " ": ""}
_WORD_BACKGROUNDS = {"+": theme.ADDED_WORD, "-": theme.REMOVED_WORD}
_HEADER_NOTES = {
    "Binary files": "Binary file.",
    "new mode 100755": "Now executable.",
    "new mode 100644": "No longer executable.",
}


class Diff(Struct, frozen=True):
    """The difference between two trees, as lines of a page and as git's patch."""

    lines: tuple[Line, ...] = ()
    patch: str = ""

    @property
    def copyable(self) -> Copyable | None:
        return Copyable(self.patch, "the diff") if self.patch else None


@lru_cache(maxsize=4)
def read_diff(repo: Repo, old: str, new: str, plan: str = "") -> Diff:
    """The diff between two trees or commits. The work comes first, then the plan and the notes."""
    changes = changed_files(repo, old, new)
    if not changes:
        return Diff()
    renames = Renames()
    if {"A", "D"} <= {file.status for file in changes}:
        renames = find_renames(repo, old, new)
    old_paths = {file.path: old_path for old_path, file in renames.files.items()}
    moved = {*old_paths, *renames.files}
    in_place = [file for file in changes if file.path not in moved]
    patches = [renames.patch]
    patches += [patch(repo, old, new, paths) for paths in _path_groups(in_place, bool(moved))]
    patches_by_path: dict[str, list[FilePatch]] = defaultdict(list)
    for text in patches:
        for file_patch in parse_patch(text):
            patches_by_path[file_patch.path].append(file_patch)

    is_work = work_test([plan], ())
    files = [*in_place, *renames.files.values()]
    files.sort(key=lambda file: (not is_work(file.path), file.path))
    total = line_counts(sum(file.added for file in files), sum(file.removed for file in files))
    lines = [heading(plural(len(files), "file"), total)]
    lines += [_list_entry(file, old_paths.get(file.path)) for file in files]
    for index, file in enumerate(files):
        lexer = lexer_for_path(file.path) if index < _MOST_COLOURED_FILES else None
        lines += [BLANK, _banner(file)]
        if old_path := old_paths.get(file.path):
            lines += prose(f"Renamed from {one_line(old_path, _LONGEST_PATH)}", MUTED)
        lines += _file_lines(patches_by_path[path_in_patch(file.path)], lexer)
    return Diff(tuple(lines), "".join(patches))


def _path_groups(files: list[FileChange], has_renames: bool) -> list[list[str]]:
    """The paths to ask git for, in groups that each have a size limit. An empty group is all."""
    bulky = [file.path for file in files if file.added + file.removed > _BULKY_LINES]
    ordinary = [file.path for file in files if file.added + file.removed <= _BULKY_LINES]
    if not bulky and not has_renames:
        return [[]]
    return [paths for paths in (ordinary, bulky) if paths]


def _list_entry(file: FileChange, old_path: str | None) -> Line:
    text = inline(file.path, limit=_LONGEST_PATH)
    text = text.stylize(MUTED, 0, text.plain.rfind("/") + 1)
    if old_path:
        text = spaced(text, inline(f"← {old_path}", MUTED, _LONGEST_PATH))
    status = Content.styled(f"{file.status} ", _STATUS_COLOURS.get(file.status, WARNING))
    return Line(text, status, line_counts(file.added, file.removed), link=file.path)


def _banner(file: FileChange) -> Line:
    path = inline(file.path, f"bold {PRIMARY}", _LONGEST_PATH)
    return Line(
        spaced(path, muted(_STATUS_WORDS.get(file.status))),
        right=line_counts(file.added, file.removed),
        background=theme.BANNER,
        starts_file=file.path,
    )


def _file_lines(patches: list[FilePatch], lexer: "Lexer | None") -> list[Line]:
    """The changes to one file. It has two patches if it turned into a link, or back."""
    if not patches:
        return prose("Not shown: the diff is too long.", MUTED)
    lines: list[Line] = []
    for line in _patch_lines(patches, lexer):
        if len(lines) == _MOST_LINES:
            return lines + prose("The rest of this file's diff is too long to show.", WARNING)
        lines.append(line)
    if not lines and patches[0].renamed_from is None:
        return prose("Empty file.", MUTED)
    return lines


def _patch_lines(patches: list[FilePatch], lexer: "Lexer | None") -> Iterator[Line]:
    last_lines = [hunk.lines[-1] for file in patches for hunk in file.hunks if hunk.lines]
    highest = max((max(line.old_number, line.new_number) for line in last_lines), default=0)
    digits = max(2, len(str(highest)))
    for file in patches:
        for start, note in _HEADER_NOTES.items():
            if any(line.startswith(start) for line in file.header):
                yield Line(muted(note))
        for hunk in file.hunks:
            yield from _hunk_lines(hunk, digits, lexer)
        if file.cut:
            yield from prose(PATCH_CUT, WARNING)


def _hunk_lines(hunk: Hunk, digits: int, lexer: "Lexer | None") -> Iterator[Line]:
    if max(hunk.old_start, hunk.new_start) > 1:
        yield Line(muted(hunk.heading), Content.styled(f"{'⋮':>{digits}}   ", FAINT))
    for start in range(0, len(hunk.lines), _LINES_COLOURED_TOGETHER):
        block = _CodeBlock(hunk.lines[start : start + _LINES_COLOURED_TOGETHER], digits, lexer)
        for index, line in enumerate(block.lines):
            yield Line(Content(block.texts[index]), decorate=partial(block.decorated_line, index))
            if line.no_newline:
                gutter = Content.styled(" " * digits + " \\ ", MUTED)
                yield Line(muted("no newline at the end"), gutter)


class _CodeBlock:
    """Neighbouring lines of a hunk. They are coloured together, when one is first seen."""

    def __init__(self, lines: Sequence[PatchLine], digits: int, lexer: "Lexer | None") -> None:
        self.lines = lines
        self.texts = [_shortened(line.text) for line in lines]
        self._digits = digits
        self._lexer = lexer

    def decorated_line(self, index: int) -> Line:
        line = self.lines[index]
        number = line.old_number if line.sign == "-" else line.new_number
        gutter = Content.styled(f"{number:>{self._digits}} {line.sign} ", _SIGN_COLOURS[line.sign])
        background = _LINE_BACKGROUNDS[line.sign]
        return Line(self._coloured[index], gutter, overflow="code", background=background)

    @cached_property
    def _coloured(self) -> dict[int, Content]:
        coloured: dict[int, Content] = {}
        for signs in ("- ", "+ "):  # The old code, then the new.
            side = [index for index, line in enumerate(self.lines) if line.sign in signs]
            texts = [self.texts[index] for index in side]
            coloured.update(zip(side, highlight(texts, self._lexer), strict=True))
        for pair in self._replaced_lines():
            for index, other in (pair, pair[::-1]):
                start, end = _changed_words(self.texts[index], self.texts[other])
                background = _WORD_BACKGROUNDS[self.lines[index].sign]
                coloured[index] = coloured[index].stylize(background, start, end)
        return coloured

    def _replaced_lines(self) -> Iterator[tuple[int, int]]:
        """Pairs of a removed and an added line, where as many were added as removed."""
        removed: list[int] = []
        for sign, group in groupby(range(len(self.lines)), lambda index: self.lines[index].sign):
            indexes = list(group)
            if sign == "+" and len(indexes) == len(removed):
                yield from zip(removed, indexes, strict=True)
            removed = indexes if sign == "-" else []


def _shortened(code: str) -> str:
    if len(code) > _LONGEST_LINE:
        return plain(code[:_LONGEST_LINE]) + "…"
    return plain(code)


def _changed_words(line: str, other: str) -> tuple[int, int]:
    """Where a line differs from its other version, in whole words; nowhere if they share little."""
    start = _common_length(line, other)
    tail = _common_length(line[start:][::-1], other[start:][::-1])
    while start and line[start - 1].isalnum():
        start -= 1
    while tail and line[-tail].isalnum():
        tail -= 1
    shared = len(line[:start].strip()) + tail
    if shared * 4 < len(line.strip()):
        return 0, 0
    return start, len(line) - tail


def _common_length(one: str, other: str) -> int:
    """How many characters two texts share at their start."""
    pairs = zip(one, other, strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))
