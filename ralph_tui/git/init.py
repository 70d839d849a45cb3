"""What `init` asks of git: a new repo, an identity, and a commit of its own files."""

import os
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from ralph_tui.git.repo import GitError, Repo


def create_repo(directory: Path) -> Repo:
    _at(directory).run("init", "--quiet")
    return Repo.open(directory)


def create_isolated_repo(
    directory: Path, branch: str, settings: Mapping[str, str], message: str
) -> None:
    """A new repo with all its files in one commit, made with no template and no GIT_* variable."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    commands = [
        ("init", "--quiet", "--template="),
        ("symbolic-ref", "HEAD", f"refs/heads/{branch}"),
        *(("config", key, value) for key, value in settings.items()),
        ("add", "--all"),
        ("commit", "--quiet", "--message", message),
    ]
    for command in commands:
        result = subprocess.run(["git", *command], cwd=directory, env=env, capture_output=True)
        if result.returncode:
            raise GitError(result.stderr.decode(errors="replace").strip())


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


def _at(directory: Path) -> Repo:
    return Repo(directory, directory / ".git", directory / ".git")
