"""Finds submodules and nested repositories, and the uncommitted work that snapshots miss there."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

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


def submodule_git_dirs(git_dir: Path) -> Iterator[Path]:
    """The git directories of all submodules, at any depth."""
    for folder, subfolders, files in os.walk(git_dir / "modules"):
        if "HEAD" in files and "config" in files:
            subfolders.clear()
            yield Path(folder)
            yield from submodule_git_dirs(Path(folder))


def nested_repositories(root: Path) -> Iterator[Path]:
    """The `.git` of each submodule and untracked repository that git looks into from `root`."""
    try:
        listing = Repo(root, root, root).run("ls-files", "-z", "-t", "-so", "--exclude-standard")
    except GitError:
        return
    for line in os_name(listing).split("\0"):
        if line.startswith("? ") and line.endswith("/"):  # Only a repository is listed as a whole.
            folder = root / line[2:]
        elif not line.startswith("? ") and line[2:].startswith("160000"):  # a submodule's mode
            folder = root / line.partition("\t")[2]
        else:
            continue
        if os.path.lexists(folder / ".git") and root in folder.resolve().parents:
            yield folder / ".git"
