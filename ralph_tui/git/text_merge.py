"""Three-way merges of one file's content, and the patience diff that they are built on."""

import json
import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from difflib import SequenceMatcher
from pathlib import PurePath
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from ralph_tui.git.diff import FILE, LINK, TreeEntry, edit_tree, list_tree, read_blob, write_blob
from ralph_tui.git.model import Snapshot
from ralph_tui.git.repo import Repo
from ralph_tui.git.status import is_ignored

_T = TypeVar("_T")
_Resolver = Callable[[bytes, bytes, bytes], bytes | None]  # from base, ours and theirs
_IndexPair = tuple[int, int]  # an index in the old sequence, and one in the new

_LINE = re.compile(rb"[^\n]*\n|[^\n]+")
_WORD = re.compile(rb"[\w\x80-\xff]+|.", re.DOTALL)
_MAX_PAIRINGS = 400
_LEAST_SIMILARITY = 0.7  # of a line and its edited form
_MAX_COMPARISONS = 250_000  # difflib is quadratic where lines repeat


class Replacement(Struct, frozen=True):
    """One hunk of a diff: `old[start:end]` becomes `new`."""

    start: int
    end: int
    new: list[bytes]


def merge3(base: bytes, ours: bytes, theirs: bytes, *, lenient: bool = False) -> bytes | None:
    """Both sides' changes, or None on a conflict.

    As in git, changes that touch conflict. `lenient` is for plans and notes: there, only
    changes to the same words do, and lines that both sides add at one place are all kept.
    """
    if base in (ours, theirs) or ours == theirs:
        return changed_side(base, ours, theirs)
    if any(b"\0" in side for side in (base, ours, theirs)):
        return None
    if lenient:
        return _merge_leniently(base, ours, theirs, _merge_words)
    return _merge_strictly(*(_LINE.findall(side) for side in (base, ours, theirs)))


def apply_edit(repo: Repo, tree: str, path: str, old_blob: str, new_blob: str) -> str:
    """The tree with the edit merged into that path. Where they conflict, the edit wins."""
    if old_blob == new_blob or path.split("/")[0] in ("", "..", ".git"):
        return tree
    entry = list_tree(repo, tree, path).get(path)
    if entry and entry.mode == LINK:  # The blobs hold what it leads to, not the link.
        return tree
    if not new_blob:
        return edit_tree(repo, tree, {path: None})
    entry = entry or TreeEntry(FILE, "")
    old, ours, new = (read_blob(repo, blob) for blob in (old_blob, entry.sha, new_blob))
    blob = write_blob(repo, merge_edit(old, ours, new))
    return edit_tree(repo, tree, {path: TreeEntry(entry.mode, blob)})


def apply_edit_to_snapshot(
    repo: Repo, snapshot: Snapshot, path: str, old_blob: str, new_blob: str, always: Iterable[str]
) -> Snapshot:
    """No snapshot holds an ignored file, unless it is at or below a path in `always`."""
    if is_ignored(repo, path) and not any(map(PurePath(path).is_relative_to, always)):
        return snapshot
    tree = apply_edit(repo, snapshot.tree, path, old_blob, new_blob)
    if tree == snapshot.tree or not snapshot.exact:
        return replace(snapshot, tree=tree)
    if snapshot.exact == snapshot.tree:
        return replace(snapshot, tree=tree, exact=tree)
    entry = list_tree(repo, snapshot.exact, path).get(path)
    if entry and b"\r\n" in read_blob(repo, entry.sha):  # Git may have converted the edit's lines.
        old_blob, new_blob = _with_crlf(repo, old_blob), _with_crlf(repo, new_blob)
    exact = apply_edit(repo, snapshot.exact, path, old_blob, new_blob)
    return replace(snapshot, tree=tree, exact=exact)


def _with_crlf(repo: Repo, blob: str) -> str:
    content = read_blob(repo, blob)
    if not blob or b"\r\n" in content:
        return blob
    return write_blob(repo, content.replace(b"\n", b"\r\n"))


def merge_edit(old: bytes, ours: bytes, new: bytes) -> bytes:
    """A lenient merge that never fails: where they conflict, the edit from old to new wins."""
    merged = merge3(old, ours, new, lenient=True)
    if merged is None and b"\0" not in old + ours + new:
        merged = _merge_leniently(old, ours, new, lambda *sides: _merge_words(*sides) or sides[2])
    return new if merged is None else merged


def changed_side(base: _T, ours: _T, theirs: _T) -> _T:
    """The side that differs from the base; ours if both do."""
    return theirs if ours == base else ours


def _merge_words(base: bytes, ours: bytes, theirs: bytes) -> bytes | None:
    """Merges lines that both sides changed word by word. What both added is all kept."""
    if not base:
        longer, shorter = sorted((ours, theirs), key=len, reverse=True)
        if longer.startswith(shorter) or longer.endswith(shorter):
            return longer
        return ours + theirs
    return _merge_strictly(*(_WORD.findall(side) for side in (base, ours, theirs)))


def _merge_strictly(base: list[bytes], ours: list[bytes], theirs: list[bytes]) -> bytes | None:
    return _combine(base, hunks(base, ours), hunks(base, theirs), None)


def _merge_leniently(base: bytes, ours: bytes, theirs: bytes, resolve: _Resolver) -> bytes | None:
    """Merges line by line. Line endings and the final newline are merged on their own."""
    sides = (base, ours, theirs)
    old, mine, other = map(_normalized_lines, sides)
    our_hunks, their_hunks = list(_hunks_by_line(old, mine)), list(_hunks_by_line(old, other))
    merged = _combine(old, our_hunks, their_hunks, resolve)
    if merged is not None and all(map(_is_json, sides)) and not _is_json(merged):
        merged = _fix_commas(merged)
    if merged is None:
        return None
    lacks_newline = _lacks_final_newline(ours)
    if theirs:
        lacks_newline = changed_side(*map(_lacks_final_newline, sides))
    if lacks_newline:
        merged = merged.removesuffix(b"\n")
    if _merges_to_crlf(sides):
        merged = re.sub(rb"\r?\n", b"\r\n", merged)
    return merged


def _normalized_lines(content: bytes) -> list[bytes]:
    """The lines, each ending in a newline, so that line endings never make two lines differ."""
    if _is_all_crlf(content):
        content = content.replace(b"\r\n", b"\n")
    if _lacks_final_newline(content):
        content += b"\n"
    return _LINE.findall(content)


def _is_all_crlf(content: bytes) -> bool:
    return content.count(b"\r\n") == content.count(b"\n")


def _lacks_final_newline(content: bytes) -> bool:
    return bool(content) and not content.endswith(b"\n")


def _merges_to_crlf(sides: tuple[bytes, bytes, bytes]) -> bool:
    styles = [_is_all_crlf(side) for side in sides if b"\n" in side]
    if len(styles) == len(sides):
        return changed_side(*styles)
    return any(styles)


def _hunks_by_line(old: list[bytes], new: list[bytes]) -> Iterator[Replacement]:
    """The changes, cut up so that a line that was edited is a hunk of its own."""
    for hunk in hunks(old, new):
        start, taken = hunk.start, 0
        for i, j in _edited_lines(old[hunk.start : hunk.end], hunk.new):
            at = hunk.start + i
            yield from _unpaired_hunks(start, at, hunk.new[taken:j])
            yield Replacement(at, at + 1, [hunk.new[j]])
            start, taken = at + 1, j + 1
        yield from _unpaired_hunks(start, hunk.end, hunk.new[taken:])


def _unpaired_hunks(start: int, end: int, new: list[bytes]) -> list[Replacement]:
    if not new:
        return [Replacement(at, at + 1, []) for at in range(start, end)]
    return [Replacement(start, end, new)]


def _edited_lines(old: list[bytes], new: list[bytes]) -> list[_IndexPair]:
    """Pairs each old line of a hunk with the new line that is most likely its edited form."""
    if len(old) == len(new):
        return [(i, i) for i in range(len(old))]
    if len(old) * len(new) > _MAX_PAIRINGS:
        return []
    similarities = [
        (-SequenceMatcher(None, before[:200], after[:200]).ratio(), i, j)
        for i, before in enumerate(old)
        for j, after in enumerate(new)
    ]
    pairs: list[tuple[int, int]] = []
    for score, i, j in sorted(similarities):
        if -score >= _LEAST_SIMILARITY and all((i - x) * (j - y) > 0 for x, y in pairs):
            pairs.append((i, j))
    return sorted(pairs)


def _combine(
    base: list[bytes], ours: list[Replacement], theirs: list[Replacement], resolve: _Resolver | None
) -> bytes | None:
    """Applies both sides' hunks. With no `resolve`, those that touch or overlap must agree."""
    pending = [(hunk, side) for side, own in enumerate((ours, theirs)) for hunk in own]
    pending.sort(key=lambda item: (item[0].start, item[0].end), reverse=True)
    pieces, done = [], 0
    while pending:
        start, end = pending[-1][0].start, pending[-1][0].end
        group: tuple[list[Replacement], list[Replacement]] = ([], [])
        while pending and _joins(pending[-1][0], start, end, touching=resolve is None):
            hunk, side = pending.pop()
            group[side].append(hunk)
            end = max(end, hunk.end)
        old = b"".join(base[start:end])
        mine, other = (_applied(base, start, end, own) for own in group)
        if old in (mine, other) or mine == other:
            merged: bytes | None = changed_side(old, mine, other)
        elif resolve:
            merged = resolve(old, mine, other)
        else:
            merged = None
        if merged is None:
            return None
        pieces += [*base[done:start], merged]
        done = end
    return b"".join([*pieces, *base[done:]])


def _joins(hunk: Replacement, start: int, end: int, *, touching: bool) -> bool:
    return hunk.start < end or (hunk.start == end and (touching or hunk.end == start))


def _applied(base: list[bytes], start: int, end: int, changes: list[Replacement]) -> bytes:
    pieces = []
    for hunk in changes:
        pieces += [*base[start : hunk.start], *hunk.new]
        start = hunk.end
    return b"".join([*pieces, *base[start:end]])


def _is_json(content: bytes) -> bool:
    try:
        return isinstance(json.loads(content), list | dict)
    except (ValueError, RecursionError):
        return False


def _fix_commas(content: bytes) -> bytes | None:
    """Repairs merged JSON: adding or removing a list's last item moves another line's comma."""
    content = re.sub(rb",(?=\s*\n\s*[\]}])", b"", content)
    content = re.sub(rb"(?<=[^\s,:\[{])(?=[ \t]*\n\s*[^\s,:\]}])", b",", content)
    return content if _is_json(content) else None


def hunks(old: list[bytes], new: list[bytes]) -> list[Replacement]:
    """What differs between two sequences of lines or words. It is quick at any size."""
    pairs = _matches(old, new)
    if len(old) == len(new):
        # Among lines that look alike, an edit in place is likelier than a move.
        in_place = [(i, i) for i, line in enumerate(old) if line == new[i]]
        pairs = max(in_place, pairs, key=len)
    found, i, j = [], 0, 0
    for next_i, next_j in [*pairs, (len(old), len(new))]:
        if next_i > i or next_j > j:
            found.append(Replacement(i, next_i, new[j:next_j]))
        i, j = next_i + 1, next_j + 1
    return found


def _matches(old: list[bytes], new: list[bytes]) -> list[_IndexPair]:
    """Pairs the unchanged lines: common ends first, then unique lines, then by difflib."""
    pairs: list[_IndexPair] = []
    gaps = [(0, len(old), 0, len(new))]
    while gaps:
        i, i_end, j, j_end = gaps.pop()
        while i < i_end and j < j_end and old[i] == new[j]:
            pairs.append((i, j))
            i, j = i + 1, j + 1
        while i < i_end and j < j_end and old[i_end - 1] == new[j_end - 1]:
            i_end, j_end = i_end - 1, j_end - 1
            pairs.append((i_end, j_end))
        if i == i_end or j == j_end:
            continue
        left, right = old[i:i_end], new[j:j_end]
        if anchors := [(i + x, j + y) for x, y in _anchors(left, right)]:
            pairs += anchors
            for x, y in [*anchors, (i_end, j_end)]:
                gaps.append((i, x, j, y))
                i, j = x + 1, y + 1
        elif len(left) * len(right) <= _MAX_COMPARISONS:
            blocks = SequenceMatcher(None, left, right, autojunk=False).get_matching_blocks()
            pairs += [(i + x + n, j + y + n) for x, y, size in blocks for n in range(size)]
    return sorted(pairs)


def _anchors(old: list[bytes], new: list[bytes]) -> list[_IndexPair]:
    """The longest series of lines that stand once on each side, in the same order."""
    in_old, in_new = Counter(old), Counter(new)
    places = {line: j for j, line in enumerate(new) if in_new[line] == in_old[line] == 1}
    ends: list[int] = []
    earlier: dict[int, tuple[int, int]] = {}
    for i, line in enumerate(old):
        if (j := places.get(line)) is not None:
            length = bisect_left(ends, j)
            earlier[j] = (i, ends[length - 1] if length else -1)
            ends[length : length + 1] = [j]
    if not ends:
        return []
    series, j = [], ends[-1]
    while j >= 0:
        i, previous = earlier[j]
        series.append((i, j))
        j = previous
    return series[::-1]
