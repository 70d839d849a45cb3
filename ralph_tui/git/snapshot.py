"""Records the work tree as a git tree, through an index of our own, and keeps it from `git gc`."""

import hashlib
import os
import re
import shutil
import stat
import tempfile
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import copy_context
from enum import Enum, auto
from functools import cache
from pathlib import Path
from typing import TypeVar

from ralph_tui.git.diff import scratch_index
from ralph_tui.git.disk_scan import DiskScanner
from ralph_tui.git.exact import Details, write_details
from ralph_tui.git.model import Snapshot
from ralph_tui.git.repo import GitError, Repo, decode
from ralph_tui.git.staging import StagingRecorder
from ralph_tui.process.locks import exclusive_lock

MAX_UNTRACKED_BYTES = 10 * 2**20

_T = TypeVar("_T")
_UPDATE = ("update-index", "--add", "--remove", "--replace", "-z", "--stdin")
_NOT_PLAIN = re.compile(rb"\0([^H]) ([^\0]*)")  # in the output of `ls-files -t`
_EXACT_PREFIX = "exact-"  # of the names in a ref's tree that are neither the tree nor HEAD's
_UNSETTLED_SECONDS = 2  # some file systems keep times no finer than this
# Our index is one plain file that notices every edit, however the user has tuned theirs.
_PRIVATE_SETTINGS = [
    word
    for setting in (
        "core.checkStat=default",
        "core.ignoreStat=false",
        "core.safecrlf=false",
        "core.sparseCheckout=false",
        "core.splitIndex=false",
        "core.trustCtime=true",
        "core.untrackedCache=false",
        "index.sparse=false",
    )
    for word in ("-c", setting)
]


class _Obstacle(Enum):
    """Why `git update-index` would refuse a path."""

    UNREADABLE = auto()  # keeps its last known content, so that it never looks deleted
    FOLDER = auto()  # a submodule that is not checked out keeps its commit; others are left out
    NOT_A_FILE = auto()


class Snapshotter:
    """Takes snapshots. A submodule or nested repository counts as its commit alone."""

    def __init__(self, repo: Repo, always: Sequence[Path] = (), *, exact: bool = True) -> None:
        """Snapshots that are only compared, and never restored, need not be `exact`."""
        # Untracked files too large for the last snapshot. It holds what they were when last small.
        self.left_out: tuple[str, ...] = ()
        self._repo = repo
        self._always = tuple(repo.root / path for path in always)
        self._index = repo.state_dir / "snapshot.index"
        self._stamp: tuple[int, ...] | None = None  # the index file as we last wrote it
        self._indexed: set[bytes] | None = None  # its paths then, where they are known
        self._obstacles: dict[bytes, _Obstacle] = {}
        self._exact = exact
        self._umask = _read_umask() if exact else 0
        self._disk = DiskScanner(repo, self._git, self._umask)
        self._staging = StagingRecorder(repo)

    def take(self) -> Snapshot:
        try:
            self._repo.state_dir.mkdir(exist_ok=True)
            with exclusive_lock(self._repo.state_dir / "snapshot.lock"):
                # Nobody else is using the index, so git's lock on it was left by a crash.
                Path(f"{self._index}.lock").unlink(missing_ok=True)
                return self._snapshot()
        except OSError as error:
            raise GitError(
                f"Cannot save a snapshot in {self._repo.state_dir}: {error.strerror}.",
                "Check the disk's free space and the folder's permissions.",
            ) from error

    def _snapshot(self) -> Snapshot:
        head, branch = self._repo.position()
        if not self._exact:
            return Snapshot(self._trees()[0], head, branch)
        with _meanwhile(lambda: self._staging.record(head)) as staging:
            tree, exact = self._trees()
            staged, intended = staging.result()
        details = Details(self._disk.permissions, frozenset(self._disk.in_lfs), intended)
        blob = write_details(self._repo, details, tree)
        left_out = (*self.left_out, *self._repos_without_commits())
        return Snapshot(tree, head, branch, exact, self._umask, staged, blob, left_out)

    def _repos_without_commits(self) -> list[str]:
        folders = sorted(path for path, why in self._obstacles.items() if why is _Obstacle.FOLDER)
        return [decode(path) for path in folders if os.path.exists(self._on_disk(path) + b"/.git")]

    def _trees(self) -> tuple[str, str]:
        """The files as git would commit them, and as they are on disk."""
        for careful in (False, True):
            with suppress(GitError):
                return self._write_trees(careful=careful, seed=True)
            self._stamp = None
        # No path was to blame, so the index is damaged or its blobs were pruned.
        self._index.unlink(missing_ok=True)
        return self._write_trees(careful=True, seed=False)

    def _write_trees(self, *, careful: bool, seed: bool) -> tuple[str, str]:
        # Whoever else has used the index has taken the news of what changed.
        is_ours = self._stamp is not None and self._stamp == self._index_stamp()
        with _meanwhile(self._work_paths) as listing:  # It takes as long as all the rest.
            indexed = self._indexed_paths(seed)
            touched = set() if careful else self._touched_paths()
            paths, sparse, huge = listing.result()
        suspects = paths if careful else paths & self._obstacles.keys()
        self._obstacles = {path: why for path in suspects if (why := self._obstacle(path))}
        unreadable = {path for path, why in self._obstacles.items() if why is _Obstacle.UNREADABLE}
        folders = {path for path, why in self._obstacles.items() if why is _Obstacle.FOLDER}
        paths.difference_update(self._obstacles)
        always = self._always_paths(paths)
        huge -= always
        paths -= huge
        paths |= always
        self.left_out = tuple(map(decode, sorted(huge)))
        staged = self._staged_entries(sparse, submodules=folders)

        self._stamp = None  # until all is recorded
        self._forget(gone := (indexed - paths).difference(unreadable, huge, staged))
        if staged:
            self._git("update-index", "--replace", "-z", "--index-info", lines=staged.values())
        unsettled = set(filter(self._is_unsettled, paths)) if careful else set()
        if stale := (paths - unsettled if careful else (paths - indexed) | (paths & touched)):
            self._git(*_UPDATE, lines=sorted(stale))
        self._update_unsettled(sorted(unsettled))
        # A partial clone would download every file outside the sparse checkout to check it.
        partial = sparse and any(self._repo.common_dir.glob("objects/pack/*.promisor"))
        if not is_ours:
            self._disk = DiskScanner(self._repo, self._git, self._umask)
        self._disk.leave_alone(huge | unreadable)
        options = ["--missing-ok"] if partial else []
        with _meanwhile(lambda: self._git("write-tree", *options)) as writing:
            if self._exact:
                self._disk.scan(stale if is_ours else paths, gone.union(staged))
            tree = writing.result().decode().strip()
        exact = self._disk.exact_tree(tree)
        self._stamp = self._index_stamp()
        # The index holds no other paths, so if it holds as many, it holds just these.
        at_most = (indexed - gone).union(staged, stale, unsettled)
        self._indexed = at_most if len(at_most) == self._entry_count() else None
        return tree, exact

    def _update_unsettled(self, paths: list[bytes]) -> None:
        """Git gives up on all if one file shrinks or vanishes as it reads, so single that out."""
        if not paths:
            return
        before = self._changed_at(paths[0])
        try:
            self._git(*_UPDATE, lines=paths)
        except GitError:
            if len(paths) > 1:
                self._update_unsettled(paths[: len(paths) // 2])
                self._update_unsettled(paths[len(paths) // 2 :])
            elif before and before == self._changed_at(paths[0]):
                raise  # It held still: the fault lies elsewhere, such as a full disk.

    def _is_unsettled(self, path: bytes) -> bool:
        changed_at = self._changed_at(path)
        return not changed_at or time.time() - changed_at < _UNSETTLED_SECONDS

    def _changed_at(self, path: bytes) -> float | None:
        try:
            return os.lstat(self._on_disk(path)).st_ctime
        except OSError:
            return None

    def _indexed_paths(self, seed: bool) -> set[bytes]:
        if self._stamp and self._stamp == self._index_stamp():
            return self._indexed or set(self._git("ls-files", "-z").split(b"\0")[:-1])
        if seed and not self._index.exists():
            # Starting from the user's index saves reading every file. The copy keeps its time,
            # by which git knows the entries that may have changed within the same second.
            with suppress(FileNotFoundError):
                shutil.copy2(self._repo.git_dir / "index", self._index)
        entries = self._git("ls-files", "-z", "-v").split(b"\0")[:-1]
        # Conflicted, assume-unchanged and skip-worktree entries would not be read from disk.
        self._forget({entry[2:] for entry in entries if not entry.startswith(b"H")})
        return {entry[2:] for entry in entries if entry.startswith(b"H")}

    def _touched_paths(self) -> set[bytes]:
        """What may differ from our index. Unlike `update-index`, this looks on several threads."""
        listing = self._git("diff-files", "-z", "--name-only", "--ignore-submodules=dirty")
        return set(listing.split(b"\0")[:-1])

    def _work_paths(self) -> tuple[set[bytes], set[bytes], set[bytes]]:
        """The paths on disk, those that a sparse checkout leaves out, and huge untracked ones."""
        listing = self._list_files("-t", "--cached", "--others", "--exclude-standard")
        # Nearly all entries are plain tracked files, so only the others are handled one by one.
        listing = b"\0" + listing
        others = _NOT_PLAIN.findall(listing)
        paths = set(_NOT_PLAIN.sub(b"", listing)[:-1].split(b"\0H ")[1:])
        skipped = (path for tag, path in others if tag == b"S")
        sparse = {path for path in skipped if not os.path.lexists(self._on_disk(path))}
        huge = {path for tag, path in others if tag == b"?" and self._is_huge(path)}
        paths.update(path.rstrip(b"/") for _, path in others if path not in sparse)
        return paths, sparse, huge

    def _list_files(self, *options: str) -> bytes:
        """From the user's index. If that is deleted or corrupt, HEAD says what is tracked."""
        if (self._repo.git_dir / "index").exists():
            with suppress(GitError):
                return self._repo.run_bytes("ls-files", "-z", *options)
        with scratch_index(self._repo, self._repo.head()) as (_, env):
            return self._repo.run_bytes("ls-files", "-z", *options, env=env)

    def _is_huge(self, path: bytes) -> bool:
        try:
            status = os.lstat(self._on_disk(path))
        except OSError:
            return False
        return stat.S_ISREG(status.st_mode) and status.st_size > MAX_UNTRACKED_BYTES

    def _always_paths(self, work: set[bytes]) -> set[bytes]:
        found = set()
        for file in self._always_files():
            relative = file.relative_to(self._repo.root)
            in_submodule = any(bytes(folder) in work for folder in relative.parents)
            if not in_submodule and not self._obstacle(bytes(relative)):
                found.add(bytes(relative))
        return found

    def _always_files(self) -> Iterator[Path]:
        for path in self._always:
            # If it is a link, both the link and what it leads to.
            for place in {Path(os.path.realpath(path.parent), path.name), _real(path)}:
                if self._repo.root not in place.parents or self._repo.git_dir in place.parents:
                    continue
                if os.path.islink(place) or os.path.isfile(place):
                    yield place
                    continue
                for folder, subfolders, names in os.walk(place):
                    subfolders[:] = [name for name in subfolders if name != ".git"]
                    yield from (Path(folder, name) for name in names if name != ".git")

    def _staged_entries(self, files: set[bytes], submodules: set[bytes]) -> dict[bytes, bytes]:
        """The user's index lines for what is tracked but rightly absent from the disk."""
        if not files and not submodules:
            return {}
        entries = {}
        for line in self._list_files("--stage").split(b"\0")[:-1]:
            details, path = line.split(b"\t", 1)
            if path in files or (path in submodules and details.startswith(b"160000")):
                entries[path] = details[:-1] + b"0\t" + path  # at stage 0: no conflict
        return entries

    def _obstacle(self, path: bytes) -> _Obstacle | None:
        file = self._on_disk(path)
        folder = os.path.dirname(file)
        if os.path.realpath(folder) != folder:
            return _Obstacle.NOT_A_FILE
        try:
            mode = os.lstat(file).st_mode
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError:
            return _Obstacle.UNREADABLE
        if stat.S_ISDIR(mode):
            return None if self._has_commit(file) else _Obstacle.FOLDER
        if stat.S_ISREG(mode):
            return None if os.access(file, os.R_OK) else _Obstacle.UNREADABLE
        return None if stat.S_ISLNK(mode) else _Obstacle.NOT_A_FILE

    def _has_commit(self, folder: bytes) -> bool:
        git_dir = folder + b"/.git"
        with suppress(GitError):
            return os.path.exists(git_dir) and bool(
                self._repo.run(f"--git-dir={decode(git_dir)}", "rev-parse", "--verify", "HEAD")
            )
        return False

    def _forget(self, paths: set[bytes]) -> None:
        if paths:
            self._git("update-index", "--force-remove", "-z", "--stdin", lines=paths)

    def _git(self, *args: str, lines: Iterable[bytes] = ()) -> bytes:
        return self._repo.run_bytes(
            *_PRIVATE_SETTINGS,
            *args,
            env={"GIT_INDEX_FILE": str(self._index)},
            input=b"\0".join([*lines, b""]),
        )

    def _on_disk(self, path: bytes) -> bytes:
        return os.path.join(bytes(self._repo.root), path)

    def _entry_count(self) -> int:
        """From the header, which every version of the format shares."""
        with suppress(FileNotFoundError), self._index.open("rb") as index:
            return int.from_bytes(index.read(12)[8:])
        return 0

    def _index_stamp(self) -> tuple[int, ...] | None:
        try:
            status = self._index.stat()
        except FileNotFoundError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns


@contextmanager
def _meanwhile(work: Callable[[], _T]) -> Iterator[Future[_T]]:
    """On another thread, whose git commands are set up and interrupted like this thread's."""
    with ThreadPoolExecutor(1) as pool:
        yield pool.submit(copy_context().run, work)


@cache
def _read_umask() -> int:
    """Reading it means setting it, so for a moment it is one that exposes no new file."""
    umask = os.umask(0o077)
    os.umask(umask)
    return umask


def _real(path: Path) -> Path:
    """Unlike `Path.resolve`, never fails on a loop of links."""
    return Path(os.path.realpath(path))


class _ScratchRepo(Repo, frozen=True):
    """Reads the repository's objects, and writes its own elsewhere."""

    scratch: Path

    @property
    def state_dir(self) -> Path:
        return self.scratch

    def run_bytes(
        self,
        *args: str,
        env: Mapping[str, str] | None = None,
        input: str | bytes | None = None,
        limit: int | None = None,
    ) -> bytes:
        objects = {"GIT_OBJECT_DIRECTORY": str(self.scratch / "objects")}
        return super().run_bytes(*args, env={**objects, **(env or {})}, input=input, limit=limit)


class TempSnapshot:
    """Its snapshots can be read through its own `repo` alone, and go when it does."""

    def __init__(self, repo: Repo, always: Sequence[Path] = ()) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="ralph-tui-", ignore_cleanup_errors=True)
        scratch = Path(self._folder.name)
        (scratch / "objects/info").mkdir(parents=True)
        (scratch / "real").symlink_to(repo.common_dir / "objects")  # Its path may need quoting.
        (scratch / "objects/info/alternates").write_text("../real\n")
        self.repo: Repo = _ScratchRepo(repo.root, repo.git_dir, repo.common_dir, scratch)
        self._snapshotter = Snapshotter(self.repo, always, exact=False)

    @property
    def left_out(self) -> tuple[str, ...]:
        return self._snapshotter.left_out

    def take(self) -> Snapshot:
        return self._snapshotter.take()

    def close(self) -> None:
        self._folder.cleanup()


def keep_for_run(repo: Repo, run: int, snapshot: Snapshot) -> None:
    keep(repo, f"run-{run}/{_name(snapshot)}", [snapshot])


def exists(repo: Repo, name: str) -> bool:
    return not repo.run("cat-file", "--batch-check", input=f"{name}\n").endswith(" missing")


def head_tree(repo: Repo, snapshot: Snapshot) -> str:
    """HEAD's files at a snapshot, even if that commit was amended away and collected."""
    if not snapshot.head or exists(repo, snapshot.head):
        return snapshot.head
    for ref in _refs(repo):
        if ref.rpartition("/")[2].startswith(_name(Snapshot(snapshot.tree, snapshot.head))):
            names = repo.run("ls-tree", "--name-only", ref).split()
            trees = [name for name in names if not name.startswith(_EXACT_PREFIX)]
            return next((tree for tree in trees if tree != snapshot.tree), snapshot.tree)
    return snapshot.tree


def release_runs(repo: Repo, runs: Collection[int]) -> None:
    prefixes = tuple(f"{repo.own_refs}run-{run}/" for run in runs)
    orders = [f"delete {ref}\n" for ref in _refs(repo) if f"{ref}/".startswith(prefixes)]
    repo.run("update-ref", "--stdin", input="".join(orders))


def _name(snapshot: Snapshot) -> str:
    name = f"{snapshot.tree[:12]}-{snapshot.head[:12]}"
    if parts := _exact_parts(snapshot):
        name += "-" + hashlib.sha256(" ".join(parts).encode()).hexdigest()[:12]
    return name


def _exact_parts(snapshot: Snapshot) -> list[str]:
    """The objects that it needs beside its tree and HEAD's."""
    exact = snapshot.exact if snapshot.exact != snapshot.tree else ""
    return [sha for sha in (exact, snapshot.staged, snapshot.details) if sha]


def _refs(repo: Repo) -> list[str]:
    return repo.run("for-each-ref", "--format=%(refname)", repo.own_refs).splitlines()


def keep(repo: Repo, name: str, snapshots: Sequence[Snapshot]) -> None:
    """Shields snapshots from `git gc`, in place of whatever was kept under this name.

    The ref names a tree of trees. It holds no commit, so no log or list of branches shows it.
    """
    wanted = [f"{id}^{{tree}}\n" for shot in snapshots for id in (shot.tree, shot.head) if id]
    wanted += [f"{id} {_EXACT_PREFIX}\n" for shot in snapshots for id in _exact_parts(shot)]
    columns = "--batch-check=%(objecttype) %(objectname) %(rest)"
    rows = set()
    for line in repo.run("cat-file", columns, input="".join(wanted)).splitlines():
        if not line.endswith(" missing"):
            kind, sha, prefix = line.split(" ")
            mode = "040000" if kind == "tree" else "100644"
            rows.add(f"{mode} {kind} {sha}\t{prefix}{sha}\n")
    bundle = repo.run("mktree", input="".join(rows))
    repo.run("update-ref", repo.own_refs + name, bundle)
