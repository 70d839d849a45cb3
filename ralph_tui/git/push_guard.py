"""Makes `git push` fail in one repository, through an agent's environment alone.

A hook would not do: `--no-verify` skips it, and Gemini CLI turns hooks off. Nor would rewriting
URLs: `pushInsteadOf` passes over a `pushurl`, and `insteadOf` breaks fetching. But `git push`, and
no other command, reads `push.recurseSubmodules` before it does anything, and stops on a value that
it does not know, quoting it. So that value is our message.
"""

import os
import re
from collections.abc import Mapping

from ralph_tui.git.repo import GitError, Repo

MESSAGE = (
    "ralph-tui has turned git push off for this run, on purpose. Commit only, and do not try "
    "another way: the user will push, or can start the run with --allow-push."
)
# Unlike GIT_CONFIG_KEY_n, this name gets past agents that drop whatever looks like a secret.
_VARIABLE = "GIT_CONFIG_PARAMETERS"
_GIT_DIRS = ("", "/worktrees/**", "/modules/**")


def no_push_env(repo: Repo, inherited: Mapping[str, str]) -> dict[str, str]:
    """Variables to add. They cover the repository, its linked worktrees and its submodules."""
    file = repo.state_dir / "no-push.gitconfig"
    draft = file.with_suffix(f".{os.getpid()}")
    try:
        repo.state_dir.mkdir(exist_ok=True)
        draft.write_text(f'[push]\n\trecurseSubmodules = "{MESSAGE}"\n')
        draft.replace(file)  # An agent that is already running never sees it half written.
    except OSError as error:
        raise GitError(
            f"Cannot write {file}: {error.strerror}.",
            "Check the disk's free space and the folder's permissions.",
        ) from error
    pattern = _as_pattern(str(repo.common_dir))
    settings = (_quoted(f"includeIf.gitdir:{pattern}{inner}.path={file}") for inner in _GIT_DIRS)
    return {_VARIABLE: " ".join((inherited.get(_VARIABLE, ""), *settings)).strip()}


def _as_pattern(path: str) -> str:
    """A setting's name cannot hold `=` or a line break, so a wildcard stands in for them."""
    return re.sub(r"[=\n]", "?", re.sub(r"[*?\[\\]", r"\\\g<0>", path))


def _quoted(setting: str) -> str:
    return "'" + setting.replace("'", r"'\''") + "'"
