"""Carries a reversal out. Each step is atomic, and one cut short can be run again."""

import os
import shutil
import stat
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ralph_tui.errors import RalphError
from ralph_tui.git.identity import commit_identity
from ralph_tui.git.model import Snapshot
from ralph_tui.git.repo import GitError, Repo, os_name
from ralph_tui.git.trees import (
    PLAIN_INDEX,
    differences,
    edit_index,
    edit_tree,
    list_index,
    list_tree,
    scratch_index,
)
from ralph_tui.git.undo import UndoPlan


def prepare(repo: Repo, reversal: UndoPlan, message: str) -> Snapshot:
    """The state that `restore` will leave, with its commit made but on no branch yet."""
    now, head = reversal.now, reversal.now.head
    if reversal.head:
        tree = edit_tree(repo, head, reversal.head)
        parents = ("-p", head) if head else ()
        head = repo.run(
            "commit-tree", *parents, tree, env=commit_identity(repo), input=f"{message}\n"
        )
    return Snapshot(edit_tree(repo, now.tree, reversal.work), head, now.branch)


def restore(repo: Repo, reversal: UndoPlan, target: Snapshot, reason: str) -> None:
    for path in reversal.work:
        _check_writable(repo.root / os_name(path))
    written = [path for path, entry in reversal.work.items() if entry]
    with scratch_index(repo, target.tree) as (folder, env):
        # Git writes the files, with their filters and line endings, away from the work tree.
        checkout = ("checkout-index", f"--prefix={folder}/files/", "-z", "--stdin")
        repo.run(*PLAIN_INDEX, *checkout, env=env, input="".join(f"{p}\0" for p in written))
        _move_head_and_index(repo, reversal, target, reason)
        for path, entry in reversal.work.items():
            if not entry:
                _delete(repo.root, repo.root / os_name(path))
        for path in map(os_name, written):
            _install(folder / "files" / path, repo.root / path)
    if reversal.index:
        with suppress(GitError):
            repo.run("update-index", "-q", "--refresh")


def _move_head_and_index(repo: Repo, reversal: UndoPlan, target: Snapshot, reason: str) -> None:
    if reversal.index and (lock := repo.git_dir / "index.lock").exists():
        raise RalphError(
            "Another git command holds the index.", f"Wait for it; if none runs, delete {lock}."
        )
    staged = list_index(repo)
    try:
        edit_index(repo, reversal.index)
        if target.head != reversal.now.head:
            repo.run("update-ref", "-m", reason, "HEAD", target.head, reversal.now.head)
    except GitError:
        with suppress(GitError):
            edit_index(repo, {path: staged.get(path) for path in reversal.index})
        raise


def _check_writable(file: Path) -> None:
    folder = next(folder for folder in file.parents if os.path.isdir(folder))
    if not os.access(folder, os.W_OK | os.X_OK):
        raise RalphError(f"Cannot write to {folder}.", "Nothing was changed. Make it writable.")


def _delete(root: Path, file: Path) -> None:
    file.unlink(missing_ok=True)
    with suppress(OSError):  # Up to the first folder that still holds something.
        for folder in file.relative_to(root).parents[:-1]:
            (root / folder).rmdir()


def _install(source: Path, file: Path) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    if not file.is_symlink():
        for folder, _, _ in os.walk(file, topdown=False):  # Only empty ones can be left here.
            os.rmdir(folder)
        if file.is_file() and not source.is_symlink():
            # Git knows only whether a file is executable: a private file must stay private.
            mode = stat.S_IMODE(file.stat().st_mode)
            if (mode ^ source.stat().st_mode) & stat.S_IXUSR:
                mode = mode & ~0o111 if mode & stat.S_IXUSR else mode | (mode & 0o444) >> 2
            source.chmod(mode)
    if source.lstat().st_dev != file.parent.stat().st_dev:  # A rename cannot cross disks.
        beside = file.with_name(f".ralph-tui-{os.getpid()}")
        shutil.copy2(source, beside, follow_symlinks=False)
        source = beside
    os.replace(source, file)


def put_back(repo: Repo, now: Snapshot, earlier: Snapshot) -> list[str]:
    """Makes the files as they were, and returns their paths. The caller has kept `now`."""
    edits = differences(list_tree(repo, now.tree), list_tree(repo, earlier.tree))
    if edits:
        restore(repo, UndoPlan(now, edits, {}, {}, ()), Snapshot(earlier.tree, now.head), "")
    return list(edits)


def discard_changes(repo: Repo, paths: Sequence[str]) -> None:
    """Makes these tracked files as they are in HEAD."""
    repo.run("checkout", "--quiet", "HEAD", "--", *paths)
