"""Puts files back as a snapshot has them, and never overwrites what no snapshot holds.

Each step is atomic, and one that was cut short can be run again.
"""

import os
import shutil
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from ralph_tui.errors import RalphError
from ralph_tui.git.blobs import blob_sizes, read_blobs, stream_blobs
from ralph_tui.git.config import commit_identity
from ralph_tui.git.diff import (
    PLAIN_INDEX,
    SUBMODULE,
    Edits,
    Files,
    differences,
    edit_index,
    edit_tree,
    list_tree,
    scratch_index,
)
from ralph_tui.git.exact import (
    DiskEdits,
    DiskFile,
    edit_snapshot,
    inherit_permissions,
    is_regular,
    list_disk,
)
from ralph_tui.git.model import Snapshot
from ralph_tui.git.obstacles import Obstacles
from ralph_tui.git.repo import GitError, Repo, os_name
from ralph_tui.git.snapshot import MAX_UNTRACKED_BYTES
from ralph_tui.git.staging import read_index, write_index


class UndoPlan(Struct, frozen=True):
    now: Snapshot
    work: Edits  # to the snapshot's tree
    disk: DiskEdits  # to the files themselves
    head: Edits = {}
    index: Edits = {}
    staged: Edits = {}  # how the index will differ from HEAD
    conflicts: tuple[str, ...] = ()

    @property
    def paths(self) -> set[str]:
        return {*self.work, *self.disk, *self.head, *self.index}


def prepare(repo: Repo, plan: UndoPlan, message: str) -> Snapshot:
    """The state that `restore` will leave, with its commit made but on no branch yet."""
    head = plan.now.head
    if plan.head:
        tree = edit_tree(repo, head, plan.head)
        parents = ("-p", head) if head else ()
        head = repo.run(
            "commit-tree", *parents, tree, env=commit_identity(repo), input=f"{message}\n"
        )
    return edit_snapshot(repo, plan.now, plan.work, plan.disk, head, plan.staged)


def restore(repo: Repo, plan: UndoPlan, target: Snapshot, reason: str) -> None:
    for parent in {os.path.dirname(path) for path in plan.disk}:
        _check_writable(repo.root / os_name(parent))
    written = {path: file for path, file in plan.disk.items() if file}
    with scratch_index(repo, "") as (folder, env):
        drafts = _write_drafts(repo, plan.now, written, folder, env)
        _move_head_and_index(repo, plan, target, reason)
        _delete(repo.root, [os_name(path) for path, file in plan.disk.items() if not file])
        for path, draft in drafts.items():
            _install(draft, f"{repo.root}/{os_name(path)}")
    if plan.index:
        with suppress(GitError):
            repo.run("update-index", "-q", "--refresh")


def _write_drafts(
    repo: Repo, now: Snapshot, files: dict[str, DiskFile], folder: Path, env: dict[str, str]
) -> dict[str, str]:
    """Writes the files away from the work tree, and returns where each is."""
    exact = {p: file for p, file in files.items() if is_regular(file.entry) and not file.filtered}
    drafts = {path: f"{folder}/{number}" for number, path in enumerate(exact)}
    contents = stream_blobs(repo, [file.entry.sha for file in exact.values()])
    for draft, content in zip(drafts.values(), contents, strict=True):
        with open(draft, "wb") as opened:
            opened.write(content)
    if rest := {path: file.entry for path, file in files.items() if path not in exact}:
        repo.run(*PLAIN_INDEX, "read-tree", now.tree, env=env)  # for its .gitattributes
        edit_index(repo, rest, env)
        checkout = ("checkout-index", f"--prefix={folder}/files/", "-z", "--stdin")
        repo.run(*PLAIN_INDEX, *checkout, env=env, input="".join(f"{p}\0" for p in rest))
        drafts |= {path: f"{folder}/files/{os_name(path)}" for path in rest}
    for path, file in files.items():
        if file.permissions is not None:
            with suppress(PermissionError):  # Some disks have no permissions to set.
                os.chmod(drafts[path], file.permissions)
    return drafts


def _move_head_and_index(repo: Repo, plan: UndoPlan, target: Snapshot, reason: str) -> None:
    if plan.index and (lock := repo.git_dir / "index.lock").exists():
        raise RalphError(
            "Another git command holds the index.", f"Wait for it; if none runs, delete {lock}."
        )
    staged = read_index(repo, plan.now.head) if plan.index else {}
    try:
        write_index(repo, plan.index)
        if target.head != plan.now.head:
            repo.run("update-ref", "-m", reason, "HEAD", target.head, plan.now.head)
    except GitError:
        with suppress(GitError):
            write_index(repo, {path: staged.get(path) for path in plan.index})
        raise


def _check_writable(parent: Path) -> None:
    folder = next(folder for folder in (parent, *parent.parents) if os.path.isdir(folder))
    if not os.access(folder, os.W_OK | os.X_OK):
        raise RalphError(f"Cannot write to {folder}.", "Nothing was changed. Make it writable.")


def _delete(root: Path, paths: Sequence[str]) -> None:
    for path in paths:
        with suppress(FileNotFoundError):
            os.unlink(f"{root}/{path}")
    for parent in map(Path, {os.path.dirname(path) for path in paths}):
        with suppress(OSError):  # Up to the first folder that still holds something.
            for folder in (parent, *parent.parents)[:-1]:
                (root / folder).rmdir()


def _install(draft: str, file: str) -> None:
    parent = os.path.dirname(file)
    if not os.path.isdir(parent):
        os.makedirs(parent)
    if os.path.isdir(file) and not os.path.islink(file):
        for folder, _, _ in os.walk(file, topdown=False):  # Only empty ones can be left here.
            os.rmdir(folder)
    if os.lstat(draft).st_dev != os.stat(parent).st_dev:  # A rename cannot cross disks.
        draft = shutil.copy2(draft, f"{parent}/.ralph-tui-{os.getpid()}", follow_symlinks=False)
    os.replace(draft, file)


def put_back(
    repo: Repo,
    now: Snapshot,
    earlier: Snapshot,
    only: Collection[str] | None = None,
    but: Collection[str] = (),
) -> list[str]:
    """Makes the files, or `only` these, as they were. Returns the paths that it changed.

    It leaves alone the index, submodules, nested repositories, files that `earlier` left out or
    that git ignored then, and whatever `now` does not hold. The caller has kept `now`.
    """
    current, wanted = list_disk(repo, now), list_disk(repo, earlier)
    trees = list_tree(repo, now.tree), list_tree(repo, earlier.tree)
    paths = set(differences(*trees))
    if now.exact and earlier.exact:
        paths = set(differences(current, wanted))
    if only is not None:
        paths.intersection_update(only)
    paths = outside_submodules(paths.difference(but), *trees)
    paths -= ignored_in(repo, earlier.tree, sorted(paths - wanted.keys()))
    paths -= left_out_earlier(repo, earlier, now)
    edits = {path: wanted.get(path) for path in sorted(paths)}
    for path, file in edits.items():
        if file and file.permissions is None:
            edits[path] = inherit_permissions(file, current.get(path))
    # A file that has to stay may in turn be in the way of another.
    while blocked := Obstacles(repo, current, edits).by_path():
        edits = {path: file for path, file in edits.items() if path not in blocked}
    if edits:
        restore(repo, UndoPlan(now, {}, edits), now, "")
    return list(edits)


def left_out_earlier(repo: Repo, earlier: Snapshot, later: Snapshot) -> set[str]:
    """The files of `later` that only look new: they were on disk, and `earlier` left them out."""
    if not earlier.left_out:
        return set()
    files = list_tree(repo, later.tree)
    found = set(filter(earlier.leaves_out, files))
    if set(earlier.left_out).difference(found, later.left_out):  # One may have been renamed.
        new = sorted(files.keys() - list_tree(repo, earlier.tree).keys())
        sizes = zip(new, blob_sizes(repo, [files[path].sha for path in new]), strict=True)
        found.update(path for path, size in sizes if size > MAX_UNTRACKED_BYTES)
    return found


def outside_submodules(paths: Collection[str], *trees: Files) -> set[str]:
    """The paths that are neither a submodule or nested repository of any tree, nor inside one."""
    inner = {f"{p}/" for tree in trees for p, entry in tree.items() if entry.mode == SUBMODULE}
    prefixes = tuple(inner)
    return {path for path in paths if not f"{path}/".startswith(prefixes)}


def ignored_in(repo: Repo, tree: str, paths: Sequence[str]) -> set[str]:
    """Those of the paths that git ignored when the work tree was as in `tree`."""
    if not paths:
        return set()
    with scratch_index(repo, "") as (folder, env):
        rules = folder / "rules"
        rules.mkdir()
        files = list_tree(repo, tree)
        found = {p: e.sha for p, e in files.items() if os.path.basename(p) == ".gitignore"}
        for path, content in zip(found, read_blobs(repo, list(found.values())), strict=True):
            file = rules / os_name(path)
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)
        with suppress(GitError):  # It exits 1 when none is ignored.
            ignored = repo.run(
                *("-C", str(rules), f"--git-dir={repo.git_dir}", "--work-tree=."),
                *("check-ignore", "--no-index", "-z", "--stdin"),
                env={**env, "GIT_LITERAL_PATHSPECS": "0"},
                input="".join(f"./{path}\0" for path in paths),
            )
            return {path.removeprefix("./") for path in ignored.split("\0")[:-1]}
    return set()
