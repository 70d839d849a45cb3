"""Reads from a work tree's reflog which commits were made in it during an iteration.

Each work tree has a reflog of its own for HEAD, so a commit that the user makes in another one
at the same time is not among them.
"""

import re
from contextlib import suppress

from msgspec import Struct

from ralph_tui.git.repo import GitError, Repo

_MARK = "ralph-tui: an iteration starts"
_MOST_READ = 2000
_ENTRY = re.compile(r"^(\w+) HEAD@\{(\d+)\} ?(.*)$", re.MULTILINE)
_MAKES_A_COMMIT = re.compile(
    r"(commit|cherry-pick|revert|am)( \([^)]*\))?: (?!fast-forward$)"
    r"|(merge|pull)[^:]*: Merge made by "
    r"|(rebase|pull)[^:]* \((pick|reword|edit|squash|fixup|continue|merge)\): (?!fast-forward$)"
    r"|rebase: (?!checkout |fast-forward$|aborting$)"
)


class HeadMove(Struct, frozen=True):
    """One entry of the reflog."""

    old: str
    new: str
    time: int
    action: str

    @property
    def made_a_commit(self) -> bool:
        return bool(_MAKES_A_COMMIT.match(self.action))


def mark_start(repo: Repo, branch: str) -> None:
    """HEAD must be on that branch. This starts a reflog if the user has turned them off."""
    command = ("symbolic-ref", "-m", _MARK, "HEAD", f"refs/heads/{branch}")
    repo.run("-c", "core.logAllRefUpdates=true", *command)


def moves_since_start(repo: Repo) -> list[HeadMove] | None:
    """Oldest first. None if the mark is gone."""
    shown = ("--date=unix", "--format=%H %gd %gs")
    listing = ""
    with suppress(GitError):  # HEAD has no commit.
        listing = repo.run("log", "--walk-reflogs", f"-n{_MOST_READ}", *shown, "HEAD", "--")
    entries = _ENTRY.findall(listing)
    moves: list[HeadMove] = []
    for index, (commit, time, action) in enumerate(entries):
        if action == _MARK:
            return moves[::-1]
        if index + 1 < len(entries):
            moves.append(HeadMove(entries[index + 1][0], commit, int(time), action))
    return None
