"""Reads HEAD and a branch from their own files, which saves starting git many times a task.

An empty answer means "ask git": the ref may be packed, in a reftable, symbolic or unborn.
"""

from contextlib import suppress
from pathlib import Path

_ON_A_BRANCH = "ref: refs/heads/"
_HEX = set("0123456789abcdef")


def loose_branch(git_dir: Path) -> str:
    head = _line(git_dir / "HEAD")
    return head.removeprefix(_ON_A_BRANCH) if head.startswith(_ON_A_BRANCH) else ""


def loose_tip(common_dir: Path, branch: str) -> str:
    commit = _line(common_dir / f"refs/heads/{branch}")
    return commit if len(commit) in (40, 64) and _HEX.issuperset(commit) else ""


def _line(path: Path) -> str:
    with suppress(OSError, ValueError), path.open("rb", buffering=0) as file:
        return file.read(1024).decode("ascii").removesuffix("\n")
    return ""
