"""Makes a new repository."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

from ralph_tui.git.repo import GitError, Repo


def create_repo(directory: Path) -> Repo:
    Repo.at(directory).run("init", "--quiet")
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
