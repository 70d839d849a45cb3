"""Sees uncommitted work inside submodules, which a snapshot holds only as a commit."""

import hashlib
import os
from contextlib import suppress

from ralph_tui.git.repo import GitError, Repo, os_name


def submodule_states(repo: Repo) -> dict[str, str]:
    """For each submodule with loose changes, a digest that differs when they do."""
    if not (repo.root / ".gitmodules").exists():
        return {}
    states = {}
    with suppress(GitError):
        listed = repo.run("config", "-z", "--file", ".gitmodules", "--get-regexp", r"\.path$")
        for path in (entry.partition("\n")[2] for entry in listed.split("\0")[:-1]):
            if (repo.root / os_name(path) / ".git").exists() and (digest := _digest(repo, path)):
                states[path] = digest
    return states


def _digest(repo: Repo, path: str) -> str:
    status = repo.run("-C", path, "status", "--porcelain", "-z", "--no-renames", "-uall")
    stamps = []
    for entry in status.split("\0")[:-1]:
        with suppress(OSError):
            file = os.lstat(repo.root / os_name(path) / os_name(entry[3:]))
            stamps.append((file.st_size, file.st_mtime_ns))
    return hashlib.sha1(repr((status, stamps)).encode()).hexdigest() if status else ""
