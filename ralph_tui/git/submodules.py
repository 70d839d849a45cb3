"""Finds submodules and nested repositories, and the uncommitted work that snapshots miss there."""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ralph_tui.git.diff import SUBMODULE, list_tree
from ralph_tui.git.interrupt import GitInterrupted
from ralph_tui.git.repo import GitError, Repo, os_name


def submodule_paths(repo: Repo) -> list[str]:
    """The submodules that `.gitmodules` declares."""
    if not (repo.root / ".gitmodules").exists():
        return []
    with suppress(GitError):
        listed = repo.run("config", "-z", "--file", ".gitmodules", "--get-regexp", r"\.path$")
        return [entry.partition("\n")[2] for entry in listed.split("\0")[:-1]]
    return []


def submodule_states(repo: Repo) -> dict[str, str]:
    """For each submodule with uncommitted changes, a digest that differs when they do."""
    states = {}
    for path in submodule_paths(repo):
        with suppress(GitError):
            if _is_checked_out(repo, path) and (digest := _digest(repo, path)):
                states[path] = digest
    return states


def copy_submodules(home: Repo, lane: Repo) -> None:
    """Checks out in a new worktree the submodules that `home` has. It needs no network."""
    for path in submodule_paths(lane):
        if not _is_checked_out(home, path) or _is_checked_out(lane, path):
            continue
        entry = list_tree(lane, "HEAD", path).get(path)
        if entry is None or entry.mode != SUBMODULE:
            continue
        source, place = _inner(home, path), lane.root / os_name(path)
        clone = ("clone", "--quiet", "--no-checkout", "--origin=origin", "--", str(source.root))
        lane.run("-c", "protocol.file.allow=always", *clone, str(place))
        copy = _inner(lane, path)
        try:
            copy.run("checkout", "--quiet", "--detach", entry.sha, "--")
        except GitInterrupted:  # Half a clone would pass for a checked-out one.
            shutil.rmtree(place)
            place.mkdir()
            raise
        with suppress(GitError):  # It has no remote.
            copy.run("remote", "set-url", "origin", source.run("remote", "get-url", "origin"))
        copy_submodules(source, copy)


def with_own_commits(home: Repo, lane: Repo) -> list[str]:
    """The lane's submodules with commits that neither a remote nor `home`'s copy has."""
    found = []
    for path in submodule_paths(lane):
        if not _is_checked_out(lane, path):
            continue
        copy = _inner(lane, path)
        source = _inner(home, path) if _is_checked_out(home, path) else home
        unpushed = copy.run("rev-list", "--all", "--not", "--remotes")
        known = source.run("cat-file", "--batch-check", input=unpushed)
        if " missing" in known or with_own_commits(source, copy):
            found.append(path)
    return found


def _is_checked_out(repo: Repo, path: str) -> bool:
    folder = repo.root / os_name(path)
    return (folder / ".git").exists() and repo.root in folder.resolve().parents


def _inner(repo: Repo, path: str) -> Repo:
    return Repo.open(repo.root / os_name(path))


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
