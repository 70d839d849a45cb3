"""Whose name goes on a commit."""

from functools import lru_cache

from ralph_tui.repo.git import GitError, Repo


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
