"""The commits and merges that the loop makes itself. They run no hooks."""

from collections.abc import Collection, Sequence
from contextlib import suppress

from msgspec import Struct

from ralph_tui.git.config import commit_identity
from ralph_tui.git.repo import GitError, Repo
from ralph_tui.git.status import is_merging, unmerged


class Conflict(Struct, frozen=True):
    """The three versions of a file that both sides of a merge changed."""

    base: bytes
    ours: bytes
    theirs: bytes


def stage(repo: Repo, paths: Collection[str]) -> None:
    names = "".join(f"{path}\0" for path in paths)
    repo.run("update-index", "--add", "--remove", "--replace", "-z", "--stdin", input=names)


def commit_paths(repo: Repo, paths: Collection[str], message: str) -> None:
    """Stages the paths and commits the index, which must hold nothing of the user's."""
    stage(repo, paths)
    if is_merging(repo) or repo.run("diff-index", "--cached", "--name-only", "HEAD", "--"):
        repo.run("commit", "--quiet", "--file=-", env=commit_identity(repo), input=message)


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
