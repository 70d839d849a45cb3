"""Whose name goes on a commit."""

from functools import lru_cache
from pathlib import Path

from ralph_tui.git.init import _at
from ralph_tui.git.repo import GitError, Repo


@lru_cache(maxsize=32)
def commit_identity(repo: Repo) -> dict[str, str]:
    """Ours, where git knows none."""
    env: dict[str, str] = {}
    for role in ("AUTHOR", "COMMITTER"):
        try:
            repo.run("var", f"GIT_{role}_IDENT")
        except GitError:
            env |= {f"GIT_{role}_NAME": "ralph-tui", f"GIT_{role}_EMAIL": "ralph-tui@localhost"}
    return env


def identity(directory: Path) -> str:
    """`Name <email>`, or nothing where git would refuse to commit. Needs no repo."""
    try:
        _at(directory).run("var", "GIT_COMMITTER_IDENT")
        return _at(directory).run("var", "GIT_AUTHOR_IDENT").rsplit(" ", 2)[0]
    except GitError:
        return ""


def set_identity(repo: Repo, name: str, email: str) -> None:
    repo.run("config", "--local", "--", "user.name", name)
    repo.run("config", "--local", "--", "user.email", email)
