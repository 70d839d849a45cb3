"""Puts files back as a snapshot has them, and never overwrites what no snapshot holds.

Each step is atomic, and one that was cut short can be run again.
"""

import os
import shutil
import stat
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath

from msgspec import Struct

from ralph_tui.errors import RalphError
from ralph_tui.git.config import commit_identity
from ralph_tui.git.diff import (
    LINK,
    PLAIN_INDEX,
    Edits,
    Files,
    TreeEntry,
    differences,
    edit_index,
    edit_tree,
    list_index,
    list_tree,
    read_blob,
    scratch_index,
)
from ralph_tui.git.model import Snapshot
from ralph_tui.git.repo import GitError, Repo, decode, os_name
from ralph_tui.git.snapshot import MAX_UNTRACKED_BYTES


class UndoPlan(Struct, frozen=True):
    now: Snapshot
    work: Edits
    head: Edits
    index: Edits
    conflicts: tuple[str, ...]


def prepare(repo: Repo, plan: UndoPlan, message: str) -> Snapshot:
    """The state that `restore` will leave, with its commit made but on no branch yet."""
    now, head = plan.now, plan.now.head
    if plan.head:
        tree = edit_tree(repo, head, plan.head)
        parents = ("-p", head) if head else ()
        head = repo.run(
            "commit-tree", *parents, tree, env=commit_identity(repo), input=f"{message}\n"
        )
    return Snapshot(edit_tree(repo, now.tree, plan.work), head, now.branch)


def restore(repo: Repo, plan: UndoPlan, target: Snapshot, reason: str) -> None:
    for path in plan.work:
        _check_writable(repo.root / os_name(path))
    written = [path for path, entry in plan.work.items() if entry]
    with scratch_index(repo, target.tree) as (folder, env):
        # Git writes the files, with their filters and line endings, away from the work tree.
        checkout = ("checkout-index", f"--prefix={folder}/files/", "-z", "--stdin")
        repo.run(*PLAIN_INDEX, *checkout, env=env, input="".join(f"{p}\0" for p in written))
        _move_head_and_index(repo, plan, target, reason)
        for path, entry in plan.work.items():
            if not entry:
                _delete(repo.root, repo.root / os_name(path))
        for path in map(os_name, written):
            _install(folder / "files" / path, repo.root / path)
    if plan.index:
        with suppress(GitError):
            repo.run("update-index", "-q", "--refresh")


def _move_head_and_index(repo: Repo, plan: UndoPlan, target: Snapshot, reason: str) -> None:
    if plan.index and (lock := repo.git_dir / "index.lock").exists():
        raise RalphError(
            "Another git command holds the index.", f"Wait for it; if none runs, delete {lock}."
        )
    staged = list_index(repo)
    try:
        edit_index(repo, plan.index)
        if target.head != plan.now.head:
            repo.run("update-ref", "-m", reason, "HEAD", target.head, plan.now.head)
    except GitError:
        with suppress(GitError):
            edit_index(repo, {path: staged.get(path) for path in plan.index})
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


def put_back(
    repo: Repo, now: Snapshot, earlier: Snapshot, only: Collection[str] | None = None
) -> list[str]:
    """Makes the files as they were, and returns their paths. The caller has kept `now`."""
    edits = differences(list_tree(repo, now.tree), list_tree(repo, earlier.tree))
    if only is not None:
        edits = {path: edits[path] for path in sorted(only) if path in edits}
    if edits:
        restore(repo, UndoPlan(now, edits, {}, {}, ()), Snapshot(earlier.tree, now.head), "")
    return list(edits)


def discard_changes(repo: Repo, paths: Sequence[str]) -> None:
    """Makes these tracked files as they are in HEAD."""
    repo.run("checkout", "--quiet", "HEAD", "--", *paths)


def ignored_in(repo: Repo, tree: str, paths: Sequence[str]) -> set[str]:
    """Those of the paths that git ignored when the work tree was as in `tree`."""
    if not paths:
        return set()
    with scratch_index(repo, "") as (folder, env):
        rules = folder / "rules"
        rules.mkdir()
        for path, entry in list_tree(repo, tree).items():
            if path.rpartition("/")[2] == ".gitignore":
                file = rules / os_name(path)
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(read_blob(repo, entry.sha))
        with suppress(GitError):  # It exits 1 when none is ignored.
            ignored = repo.run(
                *("-C", str(rules), f"--git-dir={repo.git_dir}", "--work-tree=."),
                *("check-ignore", "--no-index", "-z", "--stdin"),
                env={**env, "GIT_LITERAL_PATHSPECS": "0"},
                input="".join(f"./{path}\0" for path in paths),
            )
            return {path.removeprefix("./") for path in ignored.split("\0")[:-1]}
    return set()


def on_disk_already(repo: Repo, wanted: Mapping[str, TreeEntry]) -> Iterator[str]:
    """Files that left the snapshots only because git began to ignore them."""
    for path, entry in wanted.items():
        file = repo.root / os_name(path)
        if os.path.islink(file):
            if entry.mode == LINK and os.readlink(bytes(file)) == read_blob(repo, entry.sha):
                yield path
        elif os.path.isfile(file) and os.path.realpath(file) == str(file):
            with suppress(GitError):
                if repo.run("hash-object", "--", path) == entry.sha:
                    yield path


def in_the_way(repo: Repo, snapshotted: Files, edits: Edits) -> set[str]:
    """What the edits would overwrite, other than the snapshotted files that they name."""
    found = set()
    for path, entry in edits.items():
        if path in snapshotted:
            if _outgrew_snapshot(repo, path, snapshotted[path]):
                found.add(path)
        elif entry:
            found |= {other for other in _files_in_the_way(repo, path) if edits.get(other, entry)}
    return found


def _outgrew_snapshot(repo: Repo, path: str, entry: TreeEntry) -> bool:
    """A file that is unreadable or too large keeps its older content in snapshots."""
    file = repo.root / os_name(path)
    if file.is_symlink() or not file.is_file():
        return False
    if not os.access(file, os.R_OK):
        return True
    is_large = file.stat().st_size > MAX_UNTRACKED_BYTES
    return is_large and repo.run("hash-object", "--", path) != entry.sha


def _files_in_the_way(repo: Repo, path: str) -> Iterator[str]:
    """The files that stand where this one would, or where its folders would."""
    for place in [*map(str, PurePosixPath(path).parents[-2::-1]), path]:
        file = repo.root / os_name(place)
        if os.path.islink(file) or (os.path.exists(file) and not os.path.isdir(file)):
            yield place
            return
    for folder, subfolders, names in os.walk(repo.root / os_name(path)):
        links = [name for name in subfolders if Path(folder, name).is_symlink()]
        for name in (*names, *links):
            yield decode(bytes(Path(folder, name).relative_to(repo.root)))
