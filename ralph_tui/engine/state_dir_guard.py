"""Lets a run end in good order when its state folder is deleted or moved, or the disk fills."""

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile

from ralph_tui.control.client import SOCKET_NAME
from ralph_tui.engine.recovery import ended_as_found
from ralph_tui.errors import RalphError
from ralph_tui.git.repo import Repo
from ralph_tui.git.worktrees import reopen_worktree
from ralph_tui.journal.events import IterationEnded
from ralph_tui.journal.journal import Journal
from ralph_tui.journal.state import Iteration
from ralph_tui.journal.store import LOCK_NAME
from ralph_tui.threads import in_background

_POLL_SECONDS = 1
_SNAPSHOT_BYTES = 256 * 1024
_JOURNAL_BYTES = 64 * 1024


class StateDirGuard:
    def __init__(self, repo: Repo, journal: Journal, on_lost: Callable[[str], object]) -> None:
        self._repo = repo
        self._journal = journal
        self._needed = (
            repo.state_dir / LOCK_NAME,
            repo.state_dir / SOCKET_NAME,
            journal.folder.journal,
        )
        self._closed = threading.Event()
        # It has no name, so the room comes back however the engine ends.
        self._reserve = TemporaryFile(dir=repo.state_dir, buffering=0)  # noqa: SIM115
        self._reserve.write(os.urandom(_SNAPSHOT_BYTES + _JOURNAL_BYTES))  # Zeros may take none.
        self._root = os.open(repo.root, os.O_RDONLY)
        in_background(self._watch, on_lost)

    @property
    def repo_is_gone(self) -> bool:
        return not os.path.exists(self._repo.git_dir / "HEAD")

    def loss(self) -> str | None:
        """Why the run cannot go on, if it cannot."""
        if all(map(os.path.exists, self._needed)):
            return None
        if self.repo_is_gone:
            return f"{self._repo.root} was moved or deleted. Start again where the repo now is."
        return (
            f"The run's state in {self._repo.state_dir} was deleted. "
            "Your files are as the agent left them: start again."
        )

    def crash_snapshot(self, iteration: Iteration, why: str) -> IterationEnded | None:
        """How an agent left its files. Without it, the next run would take them for the user's."""
        from ralph_tui.process.lookup import path_of

        with suppress(RalphError, OSError):
            self._reserve.truncate(_JOURNAL_BYTES)
            repo = home = self._repo
            if self.repo_is_gone:
                repo = home = Repo.open(path_of(self._root))
            if iteration.start.lane:
                repo = reopen_worktree(home, Path(iteration.start.directory))
            return ended_as_found(self._journal.run, iteration, repo, home, why)
        return None

    def close(self) -> None:
        """Makes room for the run's last events, and puts a deleted journal back."""
        if self._closed.is_set():
            return
        self._closed.set()
        self._reserve.close()
        os.close(self._root)
        if not self.repo_is_gone and not os.path.exists(self._journal.folder.journal):
            with suppress(OSError):
                self._repo.state_dir.mkdir(mode=0o700, exist_ok=True)
                self._journal.put_back()

    def _watch(self, on_lost: Callable[[str], object]) -> None:
        while not self._closed.wait(_POLL_SECONDS):
            if loss := self.loss():
                with suppress(OSError):
                    on_lost(loss)
                return
