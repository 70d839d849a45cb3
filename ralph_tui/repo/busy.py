"""Tells when git is in the middle of something that a commit of ours would spoil."""

from ralph_tui.errors import RalphError
from ralph_tui.repo.git import Repo

_UNFINISHED = {
    "MERGE_HEAD": "merge",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}


def unfinished_operation(repo: Repo) -> str:
    return next((it for name, it in _UNFINISHED.items() if (repo.git_dir / name).exists()), "")


def refuse_if_busy(repo: Repo) -> None:
    if operation := unfinished_operation(repo):
        raise RalphError(
            f"A {operation} is in progress.",
            f"Finish it, or run `git {operation} --abort`, then try again.",
        )
    if repo.run("ls-files", "--unmerged"):
        raise RalphError("Git has unresolved conflicts.", "Resolve them: see `git status`.")
