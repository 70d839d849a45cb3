"""The oldest git that everything here works with."""

import re

from ralph_tui.git.repo import GitError, Repo

OLDEST = (2, 30)


def require_supported_git(repo: Repo) -> None:
    found = re.search(r"(\d+)\.(\d+)(\.\d+)?", repo.run("version"))
    if found and (int(found[1]), int(found[2])) < OLDEST:
        oldest = ".".join(map(str, OLDEST))
        raise GitError(
            f"git {found[0]} is too old: ralph-tui needs {oldest} or later.",
            "Upgrade git.",
        )
