"""The file lock that proves an engine is alive and keeps out a second one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ralph_tui.errors import RalphError
from ralph_tui.journal.store import Store
from ralph_tui.process import locks

LOCK_NAME = "engine.lock"
# A reader's probe holds the lock for an instant, and must not be taken for an engine.
_PROBE_SECONDS = 0.25
_SWEEP_SECONDS = 5


class AlreadyRunning(RalphError):
    def __init__(self) -> None:
        super().__init__(
            "A run is already live in this repo.",
            "Watch it with `ralph-tui`, or stop it with `ralph-tui abort`.",
        )


def is_locked(store: Store) -> bool:
    return locks.is_locked(store.path / LOCK_NAME)


@contextmanager
def locked(store: Store) -> Iterator[int]:
    """Hold the lock. Yields a second one for keepers to hold until they have swept."""
    if is_locked(store):
        raise AlreadyRunning
    with (
        _folder_held(store.path.parent),
        _held(store.path / "keepers.lock", _SWEEP_SECONDS) as keepers,
        _held(store.path / LOCK_NAME, _PROBE_SECONDS),
    ):
        yield keepers


@contextmanager
def _folder_held(git_dir: Path) -> Iterator[None]:
    """Lock files can be deleted under a live engine. This lock then still keeps out a second."""
    fd = os.open(git_dir, os.O_RDONLY)
    try:
        with suppress(OSError):  # NFS cannot lock a folder.
            _take(fd, _SWEEP_SECONDS)
        yield
    finally:
        os.close(fd)


@contextmanager
def _held(path: Path, patience: float) -> Iterator[int]:
    try:
        path.parent.mkdir(mode=0o700, exist_ok=True)
        fd = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    except OSError as error:
        raise RalphError(
            f"Cannot write to {path.parent}: {error.strerror}.",
            "Runs are recorded there: make it writable, or free some space.",
        ) from error
    try:
        _take(fd, patience)
        yield fd
    finally:
        os.close(fd)


def _take(fd: int, patience: float) -> None:
    if not locks.await_lock(fd, patience):
        raise AlreadyRunning
