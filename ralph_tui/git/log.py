"""Lists commits."""

import re

from msgspec import Struct

from ralph_tui.git.model import Commit, Snapshot
from ralph_tui.git.repo import GitError, Repo

MAX_NEW_COMMITS = 200
_FORMAT = ("--format=%x00%H %ct %s", "--encoding=UTF-8", "--no-notes", "--no-color")
_STATS = (
    "--shortstat",
    "--root",
    "--find-renames",
    "--diff-algorithm=myers",
    "--no-ext-diff",
    "--no-textconv",
)
# Reflog entries that take HEAD to a commit without making it.
_ARRIVAL = re.compile(r"(checkout|reset): |(rebase|pull)[^:]*(\(start\):|: Fast-forward)")


def recent_commits(
    repo: Repo, limit: int, rev: str = "HEAD", *, stats: bool = True
) -> list[Commit]:
    """Newest first."""
    try:
        return _log(repo, limit, [rev], stats=stats) if rev else []
    except GitError:
        if rev == "HEAD" and not repo.head():
            return []
        raise


def new_commits(repo: Repo, before: Snapshot, after: Snapshot) -> list[Commit]:
    """What was committed between two snapshots, oldest first. Ask soon after the second."""
    if not after.head or after.head == before.head:
        return []
    old = [before.head] if before.head else []
    if not after.branch or after.branch != before.branch:
        old += _visited(repo, since=before.head)
    revisions = [after.head, *(f"^{sha}" for sha in old)]
    # The agent may have amended the old HEAD away and pruned it.
    return _log(repo, MAX_NEW_COMMITS, revisions, "--ignore-missing", "--topo-order")[::-1]


def messages_since(repo: Repo, commit: str) -> str:
    """The whole messages of the commits that HEAD has, and that commit lacks."""
    return repo.run("log", "--format=%B", "--end-of-options", "HEAD", f"^{commit}", "--")


def _visited(repo: Repo, since: str) -> list[str]:
    """Commits that already existed when HEAD moved to them."""
    reflog = repo.run("log", "--walk-reflogs", "-n1000", "--format=%H %gs", "HEAD", "--")
    arrived, made = set(), set()
    for entry in filter(None, reflog.split("\n")):
        sha, _, action = entry.partition(" ")
        if sha == since:
            break
        if _ARRIVAL.match(action):
            arrived.add(sha)
        elif "(finish)" not in action:
            made.add(sha)
    return sorted(arrived - made)


def _log(
    repo: Repo, limit: int, revisions: list[str], *options: str, stats: bool = True
) -> list[Commit]:
    shown = (*_FORMAT, *_STATS) if stats else _FORMAT
    output = repo.run("log", f"-n{limit}", *shown, *options, "--end-of-options", *revisions, "--")
    return [_commit(record) for record in output.split("\0")[1:]]


def _commit(record: str) -> Commit:
    header, _, stats = record.partition("\n")
    sha, time, subject = header.split(" ", 2)
    lines = {sign: int(count) for count, sign in re.findall(r"(\d+) \w+\(([+-])\)", stats)}
    return Commit(sha, subject, float(time or 0), lines.get("+", 0), lines.get("-", 0))


class CommitDetails(Struct, frozen=True):
    sha: str
    parents: tuple[str, ...]
    author: str
    time: float
    message: str


def commit_details(repo: Repo, sha: str) -> CommitDetails:
    shown = ("--format=%H%x00%P%x00%an <%ae>%x00%at%x00%B", *_FORMAT[1:])
    output = repo.run("log", "-n1", *shown, "--end-of-options", sha, "--")
    full, parents, author, time, message = output.split("\0", 4)
    return CommitDetails(full, tuple(parents.split()), author, float(time or 0), message.strip())
