"""Finds moved files, for a reader. The loop's rules see a move as a deletion and an addition."""

from msgspec import Struct

from ralph_tui.repo.diff import MAX_PATCH_BYTES, PATCH_CUT
from ralph_tui.repo.git import Repo
from ralph_tui.repo.model import FileChange

_MOVES = ("diff-tree", "-r", "--find-renames", "--diff-filter=R", "--no-ext-diff", "--no-textconv")


class Renames(Struct, frozen=True):
    files: dict[str, FileChange] = {}  # by the path that each had before
    patch: str = ""


def find_renames(repo: Repo, old: str, new: str) -> Renames:
    ends = ("--end-of-options", old, new, "--")
    fields = iter(repo.run(*_MOVES, "-z", "--numstat", *ends).split("\0")[:-1])
    files = {}
    for numbers, before, after in zip(fields, fields, fields, strict=True):
        added, removed = (0 if count == "-" else int(count) for count in numbers.split())
        files[before] = FileChange(after, "R", added, removed)
    if not files:
        return Renames()
    text = repo.run_bytes(*_MOVES, "--patch", "--no-color", *ends, limit=MAX_PATCH_BYTES)
    if len(text) == MAX_PATCH_BYTES:
        text = text[: text.rfind(b"\n") + 1] + PATCH_CUT.encode()
    return Renames(files, text.decode(errors="replace"))
