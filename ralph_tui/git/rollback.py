"""Takes back a checkout, merge or cherry-pick that an abort ended halfway.

Git cannot put the files back, because it would wait on the same filter. So the files that the
command may change are copied first, in a repo where it could come to wait.
"""

import os
import shutil
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from ralph_tui.git.filters import filter_names
from ralph_tui.git.interrupt import GitInterrupted
from ralph_tui.git.repo import GitError, Repo, os_name


@contextmanager
def rolled_back_if_interrupted(repo: Repo, args: Sequence[str]) -> Iterator[None]:
    """`args` is the git command that runs inside."""
    may_wait = args[0] == "cherry-pick" or filter_names(repo)  # A cherry-pick may be signed.
    paths = _paths_at_stake(repo, args) if may_wait else []
    if not paths:
        yield
        return
    repo.state_dir.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="scratch-", dir=repo.state_dir) as folder:
        position = repo.position()
        backup = _Backup(repo, paths, Path(folder))
        try:
            yield
        except GitInterrupted:
            if repo.position() == position:  # HEAD moves last.
                backup.restore()
                if args[0] == "cherry-pick":
                    with suppress(GitError):
                        repo.run("cherry-pick", "--quit")
            raise


def _paths_at_stake(repo: Repo, args: Sequence[str]) -> list[str]:
    separator = args.index("--") if "--" in args else len(args)
    if named := args[separator + 1 :]:
        return list(named)
    target = args[separator - 1]
    if target == "--abort":
        compare: tuple[str, ...] = ("diff-index", "--cached", "HEAD")
    elif args[0] == "read-tree" and not args[-2].startswith("-"):
        compare = ("diff-tree", *args[-2:])
    else:
        compare = ("diff-tree", "HEAD", target)
    with suppress(GitError):  # The command itself will say what is wrong.
        listing = repo.run(compare[0], "-r", "-z", "--name-only", *compare[1:], "--")
        return listing.split("\0")[:-1]
    return []


class _Backup:
    def __init__(self, repo: Repo, paths: Sequence[str], folder: Path) -> None:
        self._repo = repo
        self._folder = folder
        self._stamps = {name: _stamp(repo.root, name) for name in map(os_name, paths)}
        self._index_stamp = _stamp(repo.git_dir, "index")
        if self._index_stamp:
            shutil.copy2(repo.git_dir / "index", folder / "index")
        for name, stamp in self._stamps.items():
            if stamp:
                copy = _with_parents(folder / "files" / name)
                shutil.copy2(repo.root / name, copy, follow_symlinks=False)

    def restore(self) -> None:
        root = self._repo.root
        changed = [name for name, old in self._stamps.items() if _stamp(root, name) != old]
        # What stands there now is kept: the user may have edited it while git waited.
        kept = self._repo.common_dir / "ralph-tui" / f"rolled-back-{time.time_ns()}"
        for name in changed:
            if _stamp(root, name):
                shutil.move(root / name, _with_parents(kept / name))
                with suppress(OSError):  # Up to the first folder that still holds something.
                    for parent in Path(name).parents[:-1]:
                        (root / parent).rmdir()
        for name in changed:
            if self._stamps[name]:
                with suppress(OSError):  # A folder that git was to fill
                    (root / name).rmdir()
                shutil.move(self._folder / "files" / name, _with_parents(root / name))
        if self._index_stamp not in (None, _stamp(self._repo.git_dir, "index")):
            os.replace(self._folder / "index", self._repo.git_dir / "index")


def _stamp(root: Path, name: str) -> tuple[int, ...] | None:
    """What changes when a file or link does. None for a folder, or for what lies behind a link."""
    path = root / name
    if os.path.realpath(path.parent) != str(path.parent):
        return None
    if not (os.path.islink(path) or os.path.isfile(path)):
        return None
    status = path.lstat()
    return status.st_ino, status.st_size, status.st_ctime_ns


def _with_parents(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path
