"""Lets a run end in good order when its state folder is deleted or moved, or the disk fills."""

import os
import threading
from collections.abc import Callable
from contextlib import suppress

from ralph_tui.loop.server import in_background
from ralph_tui.record.control import SOCKET_NAME
from ralph_tui.record.journal import Journal
from ralph_tui.record.lock import LOCK_NAME
from ralph_tui.repo.git import Repo

_LOOK_SECONDS = 1
_RESERVE_BYTES = 64 * 1024


class Footing:
    def __init__(self, repo: Repo, journal: Journal, on_lost: Callable[[str], object]) -> None:
        self._repo = repo
        self._journal = journal
        self._needed = (
            repo.state_dir / LOCK_NAME,
            repo.state_dir / SOCKET_NAME,
            journal.folder.journal,
        )
        self._closed = threading.Event()
        self._reserve = repo.state_dir / "reserve"
        self._reserve.write_bytes(os.urandom(_RESERVE_BYTES))  # Zeros might take no room.
        in_background(self._watch, on_lost)

    @property
    def repo_is_gone(self) -> bool:
        return not os.path.exists(self._repo.git_dir / "HEAD")

    def loss(self) -> str:
        """Why the run cannot go on, or nothing."""
        if all(map(os.path.exists, self._needed)):
            return ""
        if self.repo_is_gone:
            return f"{self._repo.root} was moved or deleted. Start again where the repo now is."
        return (
            f"The run's state in {self._repo.state_dir} was deleted. "
            "Your files are as the agent left them: start again."
        )

    def close(self) -> None:
        """Makes room for the run's last events, and puts a deleted journal back."""
        self._closed.set()
        with suppress(OSError):
            self._reserve.unlink()
        if not self.repo_is_gone and not os.path.exists(self._journal.folder.journal):
            with suppress(OSError):
                self._repo.state_dir.mkdir(mode=0o700, exist_ok=True)
                self._journal.put_back()

    def _watch(self, on_lost: Callable[[str], object]) -> None:
        while not self._closed.wait(_LOOK_SECONDS):
            if loss := self.loss():
                with suppress(OSError):
                    on_lost(loss)
                return
