"""What pages read beyond the view: earlier runs, files, and the work tree. All of it may block."""

import os
import threading
from collections.abc import Iterator
from pathlib import Path

from ralph_tui.git.model import Snapshot
from ralph_tui.git.repo import Repo
from ralph_tui.git.snapshot import TempSnapshot
from ralph_tui.journal.fold import crash_events, fold_all
from ralph_tui.journal.journal import read_run
from ralph_tui.journal.state import Iteration, Run
from ralph_tui.journal.store import RunFolder, Store
from ralph_tui.ui.details.diffs import Diff, read_diff
from ralph_tui.ui.view import View

MOST_BYTES = 1_000_000
_LOOKS_A_GLANCE = 600  # Each look may store another version of a file, so start afresh at times.


class Sources:
    def __init__(self, repo: Repo) -> None:
        self.repo = repo
        self._earlier: dict[RunFolder, Run] = {}
        self._glance: TempSnapshot | None = None
        self._glance_key: object = None
        self._looks = 0
        self._looking = threading.Lock()

    def runs(self, view: View) -> Iterator[tuple[RunFolder, Run]]:
        """The run in view, then those before it."""
        if view.folder:
            yield view.folder, view.run
        for folder in reversed(Store(self.repo.state_dir).folders()):
            if view.folder and folder.id < view.folder.id:
                if folder not in self._earlier:
                    run = read_run(folder)
                    self._earlier[folder] = fold_all(crash_events(run), run)
                yield folder, self._earlier[folder]

    def iterations(self, view: View) -> Iterator[Iteration]:
        """The latest first."""
        for _, run in self.runs(view):
            yield from reversed(run.iterations)

    def live_diff(
        self, since: str | None, plan: str, directory: str = "", always: tuple[str, ...] = ()
    ) -> tuple[Diff, tuple[str, ...]]:
        """From a tree (None: HEAD) to the disk, and the files too large to look at."""
        with self._looking:
            self._looks += 1
            key = (directory, always, self._looks // _LOOKS_A_GLANCE)
            if self._glance is None or key != self._glance_key:
                repo = Repo.open(self.repo.root / directory) if directory else self.repo
                if self._glance:
                    self._glance.close()
                self._glance, self._glance_key = TempSnapshot(repo, [*map(Path, always)]), key
            now = self._glance.take()
            old = now.head if since is None else since
            diff = read_diff(self._glance.repo, old, now.tree, plan)
            return diff, self._glance.left_out

    def close(self) -> None:
        if self._glance:
            self._glance.close()


def last_snapshot(run: Run) -> Snapshot | None:
    shots = ((it.end and it.end.after) or it.start.before for it in reversed(run.iterations))
    return next(filter(None, shots), None)


def read_end(path: Path) -> tuple[str, bool] | None:
    """A file's text, and whether its start was left out. None if there is no such file."""
    if not os.path.isfile(path):
        return None
    with path.open("rb") as file:
        file.seek(max(0, os.fstat(file.fileno()).st_size - MOST_BYTES - 1))
        return end_of(file.read(MOST_BYTES + 1))


def end_of(data: bytes) -> tuple[str, bool]:
    if cut := len(data) > MOST_BYTES:
        data = data[-MOST_BYTES:].split(b"\n", 1)[-1]
    return data.decode(errors="replace"), cut
