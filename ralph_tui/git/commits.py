"""The commits and merges that the loop makes itself. Git runs no hooks for them."""

import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress

from msgspec import Struct

from ralph_tui.git.config import commit_identity
from ralph_tui.git.diff import (
    RAW,
    RawChange,
    TreeEntry,
    edit_index,
    edit_tree,
    parse_raw,
    read_blob,
)
from ralph_tui.git.repo import GitError, Repo
from ralph_tui.git.status import is_merging, unfinished_operation, unmerged

_CONFLICT = re.compile(rb"^<{7} .*?^>{7} ", re.MULTILINE | re.DOTALL)


class Conflict(Struct, frozen=True):
    """The three versions of a file that both sides of a merge changed."""

    base: bytes
    ours: bytes
    theirs: bytes


def stage(repo: Repo, paths: Collection[str]) -> None:
    names = "".join(f"{path}\0" for path in paths)
    repo.run("update-index", "--add", "--remove", "--replace", "-z", "--stdin", input=names)


def staged_changes(repo: Repo) -> list[RawChange]:
    """How the index differs from HEAD."""
    options = ("--cached", *RAW, "--ignore-submodules=none")
    return parse_raw(repo.run("diff-index", *options, "HEAD", "--"))


def unstage(repo: Repo, changes: Iterable[RawChange]) -> None:
    edit_index(repo, {change.path: change.old for change in changes})


def reset_index(repo: Repo) -> None:
    """Makes the index as HEAD, and forgets a merge or rebase that is open. No file changes."""
    if operation := unfinished_operation(repo):
        with suppress(GitError):
            repo.run(operation, "--quit")
    repo.run("reset", "--quiet")


def repair_index(repo: Repo) -> bool:
    """Builds the index anew from HEAD if it is missing or unreadable. True if it did."""
    index = repo.git_dir / "index"
    with suppress(GitError):
        if index.exists():
            repo.run("ls-files", "--unmerged")
            return False
    index.unlink(missing_ok=True)
    repo.run("reset", "--quiet")
    return True


def commit_index(repo: Repo, message: str) -> None:
    repo.run("commit", "--quiet", "--file=-", env=commit_identity(repo), input=message)


def changes_by_commit(repo: Repo, head: str, *, but: Iterable[str]) -> dict[str, list[RawChange]]:
    """What each commit up to `head` changes. For a merge, what differs from its first parent."""
    options = (*RAW, "--ignore-submodules=none", "--root")
    revisions = (head, *(f"^{other}" for other in but if other))
    listing = repo.run("log", "--format=%x00%x00%H", "-m", *options, *revisions, "--")
    changes: dict[str, list[RawChange]] = {}
    for commit, raw in re.findall(r"\0\0(\w{40,64})\0\n?((?::[^\0]+\0[^\0]+\0)*)", listing):
        changes.setdefault(commit, parse_raw(raw))
    return changes


def with_new_conflict_markers(repo: Repo, old: str, new: str | None) -> list[str]:
    """The files that have gained a conflict from one commit to another, or to the index."""
    options = (*RAW, "--no-textconv", "-G^<<<<<<< ")
    command = (
        ("diff-tree", "-r", *options, old, new)
        if new
        else ("diff-index", "--cached", *options, old)
    )

    def conflicts_in(entry: TreeEntry | None) -> int:
        return len(_CONFLICT.findall(read_blob(repo, entry.sha))) if entry else 0

    changes = parse_raw(repo.run(*command, "--"))
    return [
        change.path for change in changes if conflicts_in(change.new) > conflicts_in(change.old)
    ]


def without_files(repo: Repo, head: str, paths: Collection[str], *, but: Iterable[str]) -> str:
    """Copies of the commits up to `head`, with their messages and authors but not these files."""
    revisions = (head, *(f"^{other}" for other in but if other))
    listing = repo.run("rev-list", "--reverse", "--topo-order", "--parents", *revisions, "--")
    copies: dict[str, str] = {}
    for commit, *parents in map(str.split, listing.splitlines()):
        shown = ("--format=%an%x00%ae%x00%aI%x00%B", "--encoding=UTF-8")
        name, email, date, message = repo.run("log", "-n1", *shown, commit, "--").split("\0", 3)
        author = {"GIT_AUTHOR_NAME": name, "GIT_AUTHOR_EMAIL": email, "GIT_AUTHOR_DATE": date}
        tree = edit_tree(repo, commit, dict.fromkeys(paths))
        on_top_of = [word for parent in parents for word in ("-p", copies.get(parent, parent))]
        env = commit_identity(repo) | author
        copies[commit] = repo.run("commit-tree", *on_top_of, tree, env=env, input=message)
    return copies.get(head, head)


def commit_only(repo: Repo, paths: Sequence[str], message: str) -> None:
    """Commits just these paths. Whatever else is staged stays staged."""
    repo.run("add", "--", *paths)
    command = ("commit", "--quiet", "--only", "--file=-", "--", *paths)
    repo.run(*command, env=commit_identity(repo), input=message)


def recommit(repo: Repo, commit: str, parent: str, message: str) -> str:
    """A new commit with the same files, on another parent."""
    command = ("commit-tree", "-p", parent, f"{commit}^{{tree}}")
    return repo.run(*command, env=commit_identity(repo), input=f"{message}\n")


def copy_commits(repo: Repo, branch: str, subject: str) -> None:
    """Cherry-picks the branch's commits that have this subject, as far as they apply."""
    log = repo.run("log", "--reverse", "--format=%H %s", f"HEAD..refs/heads/{branch}", "--")
    for line in log.splitlines():
        commit, _, its_subject = line.partition(" ")
        if its_subject != subject:
            continue
        try:
            repo.run("cherry-pick", commit, env=commit_identity(repo))
        except GitError:
            with suppress(GitError):
                repo.run("cherry-pick", "--abort")


def start_merge(repo: Repo, commit: str) -> list[str]:
    """Merges, and leaves the result uncommitted. Returns the paths in conflict."""
    options = ("--no-commit", "--no-ff", "--no-autostash", "--no-rerere-autoupdate")
    try:
        repo.run("merge", "--quiet", *options, commit, env=commit_identity(repo))
    except GitError:
        if not is_merging(repo):
            raise
    return unmerged(repo)


def abort_merge(repo: Repo) -> None:
    repo.run("merge", "--abort")


def read_conflict(repo: Repo, path: str) -> Conflict | None:
    """None if one side deleted the file."""

    def version(number: int) -> bytes | None:
        with suppress(GitError):
            return repo.run_bytes("cat-file", "--filters", f":{number}:{path}")
        return None

    ours, theirs = version(2), version(3)
    if ours is None or theirs is None:
        return None
    return Conflict(version(1) or b"", ours, theirs)


def commit_new(repo: Repo, paths: Sequence[str], message: str) -> list[str]:
    """Commits those that git neither tracks nor ignores. What the user has staged stays staged."""
    listing = ("ls-files", "-z", "--others", "--exclude-standard", "--")
    new = repo.run(*listing, *paths).split("\0")[:-1] if paths else []
    if new:
        repo.run("add", "--", *new)
        try:
            repo.run("commit", "--quiet", "--only", "--message", message, "--", *new)
        except GitError:
            with suppress(GitError):
                repo.run("rm", "--quiet", "--cached", "--", *new)
            raise
    return new
