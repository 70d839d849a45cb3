"""Reads where branches and stashes are, and what is no longer on any of them.

Where they are is read from git's files if it can be: that is asked around every iteration.
"""

import os
import re
from collections.abc import Collection, Iterable
from contextlib import suppress

from msgspec import Struct

from ralph_tui.git.branches import local_tips
from ralph_tui.git.diff import RAW, SUBMODULE, parse_raw, tree_or_empty
from ralph_tui.git.repo import Repo, decode, os_name, tip_from_file
from ralph_tui.git.worktrees import checked_out

_MOST_COMMITS = 500
_REFLOG_BYTES_READ = 16_000
_PACKED_BRANCH = re.compile(r"(?m)^([0-9a-f]+) refs/heads/(.+)$")
_RAW = (*RAW, "--no-color")


class Edit(Struct, frozen=True):
    """One file's blob before and after a change. An empty one stands for no file."""

    path: str
    old: str
    new: str


class LoggedCommit(Struct, frozen=True):
    sha: str
    authored: str  # the author and the time, which an amend or a rebase keeps
    subject: str
    edits: tuple[Edit, ...]


def branch_tips(repo: Repo) -> dict[str, str]:
    if _uses_reftable(repo):
        return local_tips(repo)
    # Loose ones first: git packs a branch before it deletes its file.
    heads = repo.common_dir / "refs/heads"
    loose = {}
    for folder, _, files in os.walk(heads):
        for name in (os.path.relpath(os.path.join(folder, file), heads) for file in files):
            if not name.endswith(".lock") and (tip := tip_from_file(repo.common_dir, name)):
                loose[decode(os.fsencode(name))] = tip
    packed = _PACKED_BRANCH.findall(_read(repo, "packed-refs"))
    return {name: tip for tip, name in packed} | loose


def stashes(repo: Repo) -> dict[str, str]:
    """Each entry's commit and message, the latest first."""
    if _uses_reftable(repo):
        rows = repo.run("stash", "list", "--format=%H %gs").split("\n")
        return dict(row.partition(" ")[::2] for row in rows if row)
    return {new: message for _, new, message in _reflog(_read(repo, "logs/refs/stash"))}


def only_gained_commits(repo: Repo, branch: str, old_tip: str, new_tip: str) -> bool:
    """True if the branch's reflog shows nothing but `git commit` between the two."""
    for old, new, message in _reflog(_read(repo, f"logs/refs/heads/{branch}", _REFLOG_BYTES_READ)):
        if new != new_tip or not message.startswith("commit: "):
            return False
        if old == old_tip:
            return True
        new_tip = old
    return False


def checked_out_elsewhere(repo: Repo) -> set[str]:
    """The branches of the repository's other work trees."""
    return checked_out(repo).keys() - {repo.branch()}


def dropped_commits(repo: Repo, old_tip: str, head: str) -> list[LoggedCommit]:
    """What leads up to `old_tip`, and to no branch, remote branch or tag, nor to `head`."""
    kept = ("--branches", "--remotes", "--tags", *filter(None, [head]))
    return _log(repo, old_tip, "--not", *kept)


def commits_between(repo: Repo, old: Iterable[str], new: Collection[str]) -> list[LoggedCommit]:
    revisions = "".join([*(f"{sha}\n" for sha in new), *(f"^{sha}\n" for sha in old if sha)])
    return _log(repo, "--stdin", input=revisions) if new else []


def edits_between(repo: Repo, old_tree: str, new_tree: str) -> list[Edit]:
    if old_tree == new_tree:
        return []
    return _edits(repo.run("diff-tree", "-r", *_RAW, tree_or_empty(repo, old_tree), new_tree, "--"))


def staged_edits(repo: Repo, head: str) -> list[Edit]:
    options = ("--cached", "--ita-invisible-in-index")
    return _edits(repo.run("diff-index", *options, *_RAW, tree_or_empty(repo, head), "--"))


def stashed_edits(repo: Repo, stash: str) -> list[Edit]:
    """What a stash holds: of the work tree, of the index, and of untracked files."""
    parents = repo.run("rev-list", "--ignore-missing", "--no-walk", "--parents", stash).split()[1:]
    if not parents:
        return []
    head, index, *untracked = parents
    edits = [*edits_between(repo, head, stash), *edits_between(repo, head, index)]
    return edits + [edit for commit in untracked for edit in edits_between(repo, "", commit)]


def keep_objects(repo: Repo, run: int, shas: Iterable[str]) -> None:
    """Shields them from `git gc` until that run is pruned."""
    orders = [f"update {repo.own_refs}run-{run}/dropped-{sha[:12]} {sha}\n" for sha in set(shas)]
    if orders:
        repo.run("update-ref", "--stdin", input="".join(orders))


def _log(repo: Repo, *revisions: str, input: str | None = None) -> list[LoggedCommit]:
    """The latest first."""
    options = (f"-n{_MOST_COMMITS}", "--ignore-missing", "--topo-order", "--root", "--no-notes")
    shown = ("--format=%x00%x00%H %at%ae%n%s", "--encoding=UTF-8", *_RAW)
    output = repo.run("log", *options, *shown, *revisions, "--", input=input)
    commits = []
    for record in re.split(r"\0\0(?=[0-9a-f]{40,64} )", output)[1:]:
        header, _, raw = record.partition("\0")
        names, _, subject = header.partition("\n")
        sha, _, authored = names.partition(" ")
        commits.append(LoggedCommit(sha, authored, subject, tuple(_edits(raw))))
    return commits


def _edits(raw: str) -> list[Edit]:
    """Submodules are left out: their commits are no blobs."""
    edits = []
    for change in parse_raw(raw.removeprefix("\n")):  # A log puts a line break first.
        sides = (change.old, change.new)
        old, new = (side.sha if side else "" for side in sides)
        if old != new and not any(side and side.mode == SUBMODULE for side in sides):
            edits.append(Edit(change.path, old, new))
    return edits


def _uses_reftable(repo: Repo) -> bool:
    return (repo.common_dir / "reftable").is_dir()


def _read(repo: Repo, name: str, last_bytes: int | None = None) -> str:
    with suppress(OSError), (repo.common_dir / os_name(name)).open("rb") as file:
        if last_bytes:
            file.seek(max(0, os.fstat(file.fileno()).st_size - last_bytes))
        return decode(file.read())
    return ""


def _reflog(text: str) -> list[tuple[str, str, str]]:
    """Each entry's old commit, new commit and message, the latest first."""
    return re.findall(r"(?m)^([0-9a-f]{40,64}) ([0-9a-f]{40,64}) [^\t\n]*\t?(.*)$", text)[::-1]
