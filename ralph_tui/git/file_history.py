"""The latest changes to a few files, line by line."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from ralph_tui.git.repo import GitError, read_quickly

_COMMITS_SEARCHED = 1000
_CHANGES_READ = 40
_PATCH = (
    *("--patch", "--unified=0", "--no-renames", "--no-color", "--no-ext-diff", "--no-textconv"),
    *("--no-show-signature", "--no-prefix", "--no-relative", "--root", "--format="),
)


class FileEdit(Struct, frozen=True):
    path: Path
    is_new: bool
    added: str
    removed: str


def recent_edits(root: Path, paths: Sequence[Path]) -> Iterator[FileEdit]:
    """Newest first. None if there is no history."""
    names = [os.path.relpath(path, root) for path in paths]
    try:
        oldest = read_quickly(root, "rev-list", "-n1", f"--skip={_COMMITS_SEARCHED}", "HEAD", "--")
        span = f"{oldest}..HEAD" if oldest else "HEAD"
        settings = ("-c", "core.quotePath=false", "-c", "log.follow=false")
        log = read_quickly(
            root, *settings, "log", f"-n{_CHANGES_READ}", *_PATCH, span, "--", *names
        )
    except GitError:
        return
    for patch in f"\n{log}".split("\ndiff --git ")[1:]:
        header, _, hunks = patch.partition("\n@@")
        lines = hunks.split("\n")
        yield FileEdit(
            path=root / header.rpartition("\n+++ ")[2].rstrip("\t"),
            is_new="\nnew file mode" in header,
            added="\n".join(line[1:] for line in lines if line.startswith("+")),
            removed="\n".join(line[1:] for line in lines if line.startswith("-")),
        )
