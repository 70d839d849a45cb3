"""Finds what differs between two sequences of lines or words, quickly at any size."""

from bisect import bisect_left
from collections import Counter
from difflib import SequenceMatcher

from msgspec import Struct

_MAX_COMPARISONS = 250_000  # difflib is quadratic where lines repeat

Pair = tuple[int, int]


class Hunk(Struct, frozen=True):
    """`old[start:end]` becomes `new`."""

    start: int
    end: int
    new: list[bytes]


def hunks(old: list[bytes], new: list[bytes]) -> list[Hunk]:
    pairs = _matches(old, new)
    if len(old) == len(new):
        # Among lines that look alike, an edit in place is likelier than a move.
        in_place = [(i, i) for i, line in enumerate(old) if line == new[i]]
        pairs = max(in_place, pairs, key=len)
    found, i, j = [], 0, 0
    for next_i, next_j in [*pairs, (len(old), len(new))]:
        if next_i > i or next_j > j:
            found.append(Hunk(i, next_i, new[j:next_j]))
        i, j = next_i + 1, next_j + 1
    return found


def _matches(old: list[bytes], new: list[bytes]) -> list[Pair]:
    pairs: list[Pair] = []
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


def _anchors(old: list[bytes], new: list[bytes]) -> list[Pair]:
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
    series, j = [], ends[-1] if ends else -1
    while j >= 0:
        i, previous = earlier[j]
        series.append((i, j))
        j = previous
    return series[::-1]
