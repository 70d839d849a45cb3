"""Sees which files change inside nested repositories, where no snapshot looks.

An agent may have written such a repository's config, which can name programs for git to run. So
git only ever reads the outer repository's config here, and files are compared by size and time.
"""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress

from ralph_tui.git.diff import differences
from ralph_tui.git.model import FileChange
from ralph_tui.git.repo import GitError, Repo, decode, os_name

_SEARCH_DEPTH = 2
_DEPENDENCY_FOLDERS = frozenset(
    ("node_modules", "vendor", "deps", "_deps", "venv", "build", "target", "Pods", "Carthage")
)


def nested_files(repo: Repo, candidates: Iterable[str] = ()) -> dict[str, str]:
    """The size and time of each file that its nested repository does not ignore, by path.

    Repositories are looked for near the root, and among the `candidates` at any depth.
    """
    folders = {*_folders_near_root(repo), *(os_name(path.rstrip("/")) for path in candidates)}
    stamps: dict[str, str] = {}
    for folder in folders:
        # The `.git` of a submodule or a linked worktree is a file.
        if os.path.isdir(f"{repo.root}/{folder}/.git") and all(map(_is_own, folder.split("/"))):
            with suppress(GitError):
                stamps.update(_stamps(repo, folder))
    return stamps


def nested_changes(before: Mapping[str, str], after: Mapping[str, str]) -> list[FileChange]:
    """The changes between two results of `nested_files`. Their lines are not counted."""
    changes = []
    for path, stamp in differences(before, after).items():
        if stamp is None:
            changes.append(FileChange(path, "D"))
        else:
            changes.append(FileChange(path, "M" if path in before else "A", blob=stamp))
    return changes


def _is_own(name: str) -> bool:
    return not name.startswith(".") and name not in _DEPENDENCY_FOLDERS


def _folders_near_root(repo: Repo, parent: str = "", depth: int = 1) -> Iterator[str]:
    with suppress(OSError), os.scandir(repo.root / parent) as entries:
        for entry in entries:
            if entry.is_dir(follow_symlinks=False) and _is_own(entry.name):
                yield parent + entry.name
                if depth < _SEARCH_DEPTH:
                    yield from _folders_near_root(repo, f"{parent}{entry.name}/", depth + 1)


def _stamps(repo: Repo, folder: str) -> Iterator[tuple[str, str]]:
    place = ("-C", str(repo.root / folder), f"--git-dir={repo.git_dir}", "--work-tree=.")
    no_index = {"GIT_INDEX_FILE": str(repo.state_dir / "no-such.index")}
    listing = repo.run(*place, "ls-files", "-z", "--others", "--exclude-standard", env=no_index)
    prefix = decode(os.fsencode(folder))
    for name in listing.split("\0")[:-1]:
        if not name.endswith("/"):  # That would be a further repository.
            with suppress(OSError):
                file = os.lstat(f"{repo.root}/{folder}/{os_name(name)}")
                yield f"{prefix}/{name}", f"{file.st_size} {file.st_mtime_ns}"
