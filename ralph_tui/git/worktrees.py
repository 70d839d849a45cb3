"""The linked worktrees in which lanes run. They live outside the user's work tree."""

import hashlib
import os
import shutil
from contextlib import suppress
from pathlib import Path

from ralph_tui.git.repo import GitError, Repo, os_name


def lanes_folder(repo: Repo) -> Path:
    state = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state")
    digest = hashlib.sha256(bytes(repo.git_dir)).hexdigest()[:10]
    return Path(os.path.realpath(state)) / "ralph-tui" / "lanes" / f"{repo.root.name}-{digest}"


def checked_out(repo: Repo) -> dict[str, Path]:
    """Where each branch is checked out."""
    places, path = {}, Path()
    for line in repo.run("worktree", "list", "--porcelain").split("\n"):
        name, _, value = line.partition(" ")
        if name == "worktree":
            path = Path(os_name(value))
        elif name == "branch":
            places[value.removeprefix("refs/heads/")] = path
    return places


def other_worktree_on(repo: Repo, branch: str) -> Path | None:
    """Where the branch is checked out, if that is not here."""
    if repo.branch() == branch or not (repo.common_dir / "worktrees").exists():
        return None
    return checked_out(repo).get(branch)


def add_worktree(repo: Repo, path: Path, *start: str) -> Repo:
    """`start` is a branch, or `--detach` and a commit."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # --force takes over the record of a folder that was deleted by hand.
    repo.run("worktree", "add", "--quiet", "--force", str(path), *start)
    return Repo.open(path)


def reopen_worktree(repo: Repo, path: Path) -> Repo:
    """Fixes its links first, in case the repo was moved."""
    with suppress(GitError):
        repo.run("worktree", "repair", str(path))
    return Repo.open(path)


def remove_worktree(repo: Repo, path: Path) -> None:
    """Only for one whose work is all committed: ignored and generated files go with it."""
    try:
        repo.run("worktree", "remove", "--force", "--force", str(path))
    except GitError:
        shutil.rmtree(path, ignore_errors=True)
    with suppress(OSError):
        path.parent.rmdir()
