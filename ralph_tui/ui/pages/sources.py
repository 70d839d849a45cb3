"""What pages read beyond the view: earlier runs, files and the work tree. All of it may block."""

import os
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ralph_tui.git.model import Snapshot
from ralph_tui.git.repo import Repo
from ralph_tui.git.snapshot import TempSnapshot
from ralph_tui.journal.fold import crash_events, fold_all
from ralph_tui.journal.journal import read_run
from ralph_tui.journal.state import Run
from ralph_tui.journal.store import RunFolder, Store
from ralph_tui.ui.pages.diff import Diff, read_diff
from ralph_tui.ui.state import View

_MOST_BYTES = 1_000_000
_TAKES_BEFORE_CLEAN_UP = 600  # Each snapshot may store another version of a file.


class Tail(NamedTuple):
    """The last megabyte of a file."""

    text: str
    is_cut: bool  # the file's start was left out


class PageSources:
    """The repo, with the earlier runs and the temporary snapshot that are kept between reads."""

    def __init__(self, repo: Repo) -> None:
        self.repo = repo
        self._earlier_runs: dict[RunFolder, Run] = {}
        self._lock = threading.Lock()
        self._snapshot: TempSnapshot | None = None
        self._snapshot_settings: object = None
        self._takes = 0

    def runs(self, view: View) -> Iterator[tuple[RunFolder, Run]]:
        """The run in view, then those before it."""
        if view.folder is None:
            return
        yield view.folder, view.run
        for folder in reversed(Store(self.repo.state_dir).folders()):
            if folder.id < view.folder.id:
                if folder not in self._earlier_runs:
                    run = read_run(folder)
                    self._earlier_runs[folder] = fold_all(crash_events(run), run)
                yield folder, self._earlier_runs[folder]

    def live_diff(
        self, since: str | None, plan: str, directory: str = "", include: tuple[str, ...] = ()
    ) -> tuple[Diff, tuple[str, ...]]:
        """The diff from a tree, or from HEAD, to the disk; and the files that were too large.

        `directory` is a lane's worktree. The paths in `include` count even if git ignores them.
        """
        with self._lock:
            self._takes += 1
            settings = (directory, include, self._takes // _TAKES_BEFORE_CLEAN_UP)
            if self._snapshot is None or settings != self._snapshot_settings:
                repo = Repo.open(self.repo.root / directory) if directory else self.repo
                self.close()
                self._snapshot = TempSnapshot(repo, [Path(path) for path in include])
                self._snapshot_settings = settings
            now = self._snapshot.take()
            old = now.head if since is None else since
            return read_diff(self._snapshot.repo, old, now.tree, plan), self._snapshot.left_out

    def close(self) -> None:
        if self._snapshot:
            self._snapshot.close()


def work_tree_reread_seconds(view: View) -> float | None:
    """How soon a page that shows the work tree is read again."""
    if view.replay:
        return None
    return 1 if view.run.open_iterations else 4


def last_snapshot(run: Run) -> Snapshot | None:
    for iteration in reversed(run.iterations):
        if iteration.end and iteration.end.after:
            return iteration.end.after
        if iteration.start.before:
            return iteration.start.before
    return None


def read_tail(path: Path) -> Tail | None:
    """None if there is no such file."""
    if not os.path.isfile(path):
        return None
    with path.open("rb") as file:
        file.seek(max(0, os.fstat(file.fileno()).st_size - _MOST_BYTES - 1))
        return tail_of(file.read(_MOST_BYTES + 1))


def tail_of(data: bytes) -> Tail:
    is_cut = len(data) > _MOST_BYTES
    if is_cut:
        data = data[-_MOST_BYTES:].split(b"\n", 1)[-1]
    return Tail(data.decode(errors="replace"), is_cut)
