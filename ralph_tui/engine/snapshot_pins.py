"""Keeps a run's snapshots in the repository, and keeps them small."""

from contextlib import suppress

from msgspec.structs import replace

from ralph_tui.git.interrupt import GitInterrupted
from ralph_tui.git.model import Snapshot
from ralph_tui.git.packing import pack_snapshots
from ralph_tui.git.repo import GitError, Repo
from ralph_tui.git.snapshot import keep_for_run
from ralph_tui.journal.journal import Journal
from ralph_tui.threads import BackgroundTasks, in_background

_PINS_BETWEEN_PACKS = 10


class SnapshotPins:
    """Makes a run's snapshots outlast `git gc`, and its journal a power cut, in the background."""

    def __init__(self, repo: Repo, journal: Journal) -> None:
        self._repo = repo
        self._journal = journal
        self._pinned: set[Snapshot] = set()
        self._tasks = BackgroundTasks()

    def pin(self, snapshot: Snapshot) -> None:
        snapshot = replace(snapshot, branch="")  # It is the same objects on any branch.
        if snapshot not in self._pinned:
            self._pinned.add(snapshot)
            self._tasks.start(self._pin_or_warn, snapshot)
            if len(self._pinned) % _PINS_BETWEEN_PACKS == 0:
                in_background(self.pack_now)

    def pin_now(self, snapshot: Snapshot) -> None:
        """For a snapshot that is about to be the only copy."""
        keep_for_run(self._repo, self._journal.folder.id, snapshot)

    def wait(self) -> None:
        self._tasks.wait()

    def pack_now(self) -> None:
        """It can take seconds, and is safe to leave half done."""
        # If it fails, the objects stay loose until the next time.
        with suppress(GitError, GitInterrupted, OSError):
            pack_snapshots(self._repo)

    def _pin_or_warn(self, snapshot: Snapshot) -> None:
        try:
            self.pin_now(snapshot)
            self._journal.sync()
        except GitInterrupted:
            return
        except (GitError, OSError) as error:
            with suppress(OSError):  # The loop meets the same full disk, and says so.
                self._journal.notice(f"A snapshot may not outlast `git gc`: {error}")
