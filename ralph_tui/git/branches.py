"""Branches, commits and merges that the loop makes itself. They run no hooks."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from contextlib import suppress

from ralph_tui.git.identity import commit_identity
from ralph_tui.git.model import Snapshot
from ralph_tui.git.repo import GitError, Repo, loose_tip
from ralph_tui.git.restore import restore
from ralph_tui.git.status import is_merging, unmerged
from ralph_tui.git.trees import differences, list_tree
from ralph_tui.git.undo import UndoPlan

_LONGEST_SLUG = 48


def branch_name(title: str, taken: Collection[str]) -> str:
    """Only a-z, 0-9 and dashes, whatever the title holds."""
    letters = unicodedata.normalize("NFKD", title).encode("ascii", "ignore").decode().lower()
    slug = "-".join(re.findall(r"[a-z0-9]+", letters))[:_LONGEST_SLUG].strip("-") or "task"
    first = f"ralph-{slug}" if "ralph" in taken else f"ralph/{slug}"
    name, number = first, 1
    while name in taken:
        name = f"{first}-{(number := number + 1)}"
    return name


def branch_names(repo: Repo) -> set[str]:
    """Here and on any remote."""
    refs = repo.run("for-each-ref", "--format=%(refname)", "refs/heads", "refs/remotes").split()
    return {re.sub(r"^refs/(heads|remotes/[^/]+)/", "", ref) for ref in refs}


def tip(repo: Repo, branch: str) -> str:
    """Empty when there is no such branch."""
    if commit := loose_tip(repo.common_dir, branch):
        return commit
    with suppress(GitError):
        return repo.run("rev-parse", "--verify", "--quiet", f"refs/heads/{branch}")
    return ""


def contains(repo: Repo, commit: str, ancestor: str) -> bool:
    return commit == ancestor or not repo.run("rev-list", "-n1", ancestor, f"^{commit}", "--")


def head_has_been_at(repo: Repo, commit: str) -> bool:
    """Lately, and in this work tree."""
    return commit == repo.head() or commit in repo.run(
        "log", "-g", "-n200", "--format=%H", "HEAD", "--"
    )


def recommit(repo: Repo, commit: str, parent: str, message: str) -> str:
    """A new commit with the same files, on another parent."""
    words = ("commit-tree", "-p", parent, f"{commit}^{{tree}}")
    return repo.run(*words, env=commit_identity(repo), input=f"{message}\n")


def copy_commits(repo: Repo, branch: str, subject: str) -> None:
    """Cherry-picks the branch's commits of that subject, as far as they apply."""
    found = repo.run("log", "--reverse", "--format=%H %s", f"HEAD..refs/heads/{branch}", "--")
    for commit in (line.split()[0] for line in found.splitlines() if line.endswith(f" {subject}")):
        try:
            repo.run("cherry-pick", commit, env=commit_identity(repo))
        except GitError:
            with suppress(GitError):
                repo.run("cherry-pick", "--abort")


def commit_paths(repo: Repo, paths: Collection[str], message: str) -> None:
    """Only the index is committed, so it must hold nothing of the user's."""
    names = "".join(f"{path}\0" for path in paths)
    repo.run("update-index", "--add", "--remove", "--replace", "-z", "--stdin", input=names)
    if is_merging(repo) or repo.run("diff-index", "--cached", "--name-only", "HEAD", "--"):
        repo.run("commit", "--quiet", "--file=-", env=commit_identity(repo), input=message)


def commit_only(repo: Repo, paths: Sequence[str], message: str) -> None:
    """Whatever else is staged stays staged."""
    repo.run("add", "--", *paths)
    repo.run(
        "commit",
        "--quiet",
        "--only",
        "--file=-",
        "--",
        *paths,
        env=commit_identity(repo),
        input=message,
    )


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


def start_merge(repo: Repo, commit: str) -> list[str]:
    """Leaves the merge uncommitted. Returns the paths in conflict."""
    options = ("--no-commit", "--no-ff", "--no-autostash", "--no-rerere-autoupdate")
    try:
        repo.run("merge", "--quiet", *options, commit, env=commit_identity(repo))
    except GitError:
        if not is_merging(repo):
            raise
    return unmerged(repo)


def put_back(repo: Repo, now: Snapshot, earlier: Snapshot) -> list[str]:
    """Makes the files as they were. The caller has kept `now`."""
    edits = differences(list_tree(repo, now.tree), list_tree(repo, earlier.tree))
    if edits:
        restore(repo, UndoPlan(now, edits, {}, {}, ()), Snapshot(earlier.tree, now.head), "")
    return list(edits)


def point_head(repo: Repo, branch: str, commit: str) -> None:
    """Moves HEAD, the branch and the index, and no file."""
    repo.run("update-ref", f"refs/heads/{branch}", commit)
    repo.run("symbolic-ref", "HEAD", f"refs/heads/{branch}")
    repo.run("reset", "--quiet")
