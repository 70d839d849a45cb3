"""Names, reads, moves and switches branches."""

import re
import unicodedata
from collections.abc import Collection
from contextlib import suppress

from ralph_tui.git.repo import GitError, Repo, tip_from_file

_LONGEST_SLUG = 48
_REFLOG_ENTRIES_READ = 200


def branch_name(title: str, taken: Collection[str]) -> str:
    """A free name for a task's branch: only a-z, 0-9 and dashes, whatever the title holds."""
    letters = unicodedata.normalize("NFKD", title).encode("ascii", "ignore").decode().lower()
    slug = "-".join(re.findall(r"[a-z0-9]+", letters))[:_LONGEST_SLUG].strip("-") or "task"
    first = f"ralph-{slug}" if "ralph" in taken else f"ralph/{slug}"
    name, number = first, 1
    while name in taken:
        number += 1
        name = f"{first}-{number}"
    return name


def local_branches(repo: Repo) -> set[str]:
    return set(repo.run("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads").split())


def branch_names(repo: Repo) -> set[str]:
    """The names that are in use, here or on any remote."""
    refs = repo.run("for-each-ref", "--format=%(refname)", "refs/heads", "refs/remotes").split()
    return {re.sub(r"^refs/(heads|remotes/[^/]+)/", "", ref) for ref in refs}


def tip(repo: Repo, branch: str) -> str:
    """The branch's commit; empty when there is no such branch."""
    if commit := tip_from_file(repo.common_dir, branch):
        return commit
    with suppress(GitError):
        return resolve(repo, f"refs/heads/{branch}")
    return ""


def resolve(repo: Repo, revision: str) -> str:
    return repo.run("rev-parse", "--verify", revision)


def contains(repo: Repo, commit: str, ancestor: str) -> bool:
    return commit == ancestor or not repo.run("rev-list", "-n1", ancestor, f"^{commit}", "--")


def commits_ahead(repo: Repo, commit: str, other: str) -> int:
    """How many commits lead up to `commit` that `other` lacks."""
    return int(repo.run("rev-list", "--count", f"{other}..{commit}", "--"))


def merge_base(repo: Repo, one: str, other: str) -> str:
    return repo.run("merge-base", one, other)


def have_same_files(repo: Repo, one: str, other: str) -> bool:
    return resolve(repo, f"{one}^{{tree}}") == resolve(repo, f"{other}^{{tree}}")


def head_has_been_at(repo: Repo, commit: str) -> bool:
    """True if this work tree's HEAD is at that commit, or was lately."""
    if commit == repo.head():
        return True
    return commit in repo.run("log", "-g", f"-n{_REFLOG_ENTRIES_READ}", "--format=%H", "HEAD", "--")


def create(repo: Repo, branch: str, base: str) -> None:
    repo.run("branch", "--no-track", branch, f"refs/heads/{base}")


def delete(repo: Repo, branch: str) -> None:
    repo.run("branch", "--delete", "--force", branch)


def move(repo: Repo, branch: str, commit: str) -> None:
    """Points the branch at any commit. No file changes."""
    repo.run("update-ref", f"refs/heads/{branch}", commit)


def fast_forward(repo: Repo, branch: str, commit: str) -> None:
    """Refuses, and changes nothing, where that would drop a commit or overwrite a file."""
    if repo.branch() == branch:
        repo.run("merge", "--quiet", "--ff-only", "--no-autostash", "--no-overwrite-ignore", commit)
    elif contains(repo, commit, tip(repo, branch)):
        repo.run("branch", "--force", "--no-track", branch, commit)
    else:
        raise GitError(f"{branch} has commits that {commit[:7]} lacks.")


def switch(repo: Repo, branch: str) -> None:
    repo.run("checkout", "--quiet", "--no-overwrite-ignore", branch, "--")


def point_head(repo: Repo, branch: str, commit: str) -> None:
    """Moves HEAD, the branch and the index to that commit. No file changes."""
    move(repo, branch, commit)
    repo.run("symbolic-ref", "HEAD", f"refs/heads/{branch}")
    repo.run("reset", "--quiet")


def set_aside(repo: Repo, commit: str) -> None:
    """Keeps a commit that is about to be on no branch."""
    if commit:
        repo.run("update-ref", f"refs/ralph-tui/set-aside/{commit[:12]}", commit)
