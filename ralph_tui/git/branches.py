"""Names, reads, moves and switches branches."""

import re
import unicodedata
from collections.abc import Collection, Iterable
from contextlib import suppress

from ralph_tui.git.diff import edit_index, edit_tree, list_index, list_tree
from ralph_tui.git.interrupt import GitInterrupted
from ralph_tui.git.repo import GitError, Repo, tip_from_file

_LONGEST_SLUG = 48


def branch_name(title: str, taken: Collection[str]) -> str:
    """A free name for a task's branch: only a-z, 0-9 and dashes, whatever the title holds."""
    letters = unicodedata.normalize("NFKD", title).encode("ascii", "ignore").decode().lower()
    slug = "-".join(re.findall(r"[a-z0-9]+", letters))[:_LONGEST_SLUG].strip("-") or "task"
    lower_case = {name.lower() for name in taken}  # A disk may not tell `Ralph` from `ralph`.
    return free_name(f"ralph-{slug}" if "ralph" in lower_case else f"ralph/{slug}", lower_case)


def free_name(wanted: str, taken: Collection[str]) -> str:
    name, number = wanted, 1
    while name in taken:
        number += 1
        name = f"{wanted}-{number}"
    return name


def local_tips(repo: Repo) -> dict[str, str]:
    """Each local branch, and its commit."""
    listing = repo.run("for-each-ref", "--format=%(refname:lstrip=2) %(objectname)", "refs/heads")
    return dict(line.split(" ") for line in listing.split("\n") if line)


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


def upstream_tip(repo: Repo, branch: str) -> str:
    """The commit of the remote branch that it tracks; empty when there is none."""
    with suppress(GitError):
        return resolve(repo, f"{branch}@{{upstream}}")
    return ""


def commits_of(repo: Repo, commit: str, *, but: Iterable[str]) -> set[str]:
    """The commits that lead up to this one, without those that lead up to the others."""
    others = [f"^{other}" for other in but if other]
    return set(repo.run("rev-list", "--ignore-missing", commit, *others, "--").split())


def newest_of(repo: Repo, commits: Collection[str]) -> list[str]:
    """Those of the commits that no other of them contains."""
    unique = list(dict.fromkeys(commits))
    if len(unique) < 2:
        return unique
    listing = "".join(f"{commit}^@\n" for commit in unique)
    older = set(repo.run("rev-list", "--stdin", input=listing).split())
    return [commit for commit in unique if commit not in older]


def create(repo: Repo, branch: str, base: str) -> None:
    repo.run("branch", "--no-track", branch, f"refs/heads/{base}")


def delete(repo: Repo, branch: str) -> None:
    repo.run("branch", "--delete", "--force", branch)


def move(repo: Repo, branch: str, commit: str, old: str) -> None:
    """Points the branch at any commit, unless it has left `old` meanwhile. No file changes."""
    repo.run("update-ref", "-m", "reset: moved by ralph-tui", f"refs/heads/{branch}", commit, old)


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


def switch_but_leave(repo: Repo, branch: str, paths: Collection[str]) -> None:
    """Switches branch, and leaves these files on disk as they are, whichever side tracks them."""
    old, new = repo.head(), tip(repo, branch)
    left_out = dict.fromkeys(paths)
    staged = list_index(repo)
    edit_index(repo, left_out)
    try:
        repo.run("update-index", "-q", "--refresh")
        trees = (edit_tree(repo, commit, left_out) for commit in (old, new))
        repo.run("read-tree", "-m", "-u", *trees)
    except (GitError, GitInterrupted):
        edit_index(repo, {path: staged.get(path) for path in paths})
        raise
    attach_head(repo, branch)
    tracked = list_tree(repo, new)
    edit_index(repo, {path: tracked[path] for path in paths if path in tracked})


def attach_head(repo: Repo, branch: str) -> None:
    """Puts HEAD on the branch. Neither the files nor the index change."""
    repo.run("symbolic-ref", "-m", f"checkout: moving to {branch}", "HEAD", f"refs/heads/{branch}")


def detach_head(repo: Repo) -> None:
    """Takes HEAD off its branch. Neither the files nor the index change."""
    repo.run("update-ref", "--no-deref", "-m", "checkout: detaching", "HEAD", repo.head())


def set_aside(repo: Repo, commit: str) -> None:
    """Keeps a commit that is about to be on no branch."""
    if commit:
        repo.run("update-ref", f"refs/ralph-tui/set-aside/{commit[:12]}", commit)
