"""Lets the next run wait for a merge, checkout or commit that outlives a killed engine."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ralph_tui.process.locks import await_lock

_PATIENCE_SECONDS = 10  # A daemon that git started, such as a signing agent, may keep the lock.


@contextmanager
def shared_lock(common_dir: Path) -> Iterator[tuple[int, ...]]:
    """Descriptors for git to inherit. If we are killed, it holds the lock until it ends."""
    with _opened(common_dir) as descriptors:
        for descriptor in descriptors:
            with suppress(OSError):  # NFS cannot lock a folder.
                fcntl.flock(descriptor, fcntl.LOCK_SH)
        yield descriptors


def await_leftover_git(common_dir: Path) -> None:
    with _opened(common_dir) as descriptors, suppress(OSError):
        for descriptor in descriptors:
            await_lock(descriptor, _PATIENCE_SECONDS)


@contextmanager
def _opened(common_dir: Path) -> Iterator[tuple[int, ...]]:
    """Nothing where the repository is gone, which git will say in better words."""
    descriptors: tuple[int, ...] = ()
    with suppress(OSError):
        descriptors = (os.open(common_dir / "refs", os.O_RDONLY),)
    try:
        yield descriptors
    finally:
        for descriptor in descriptors:
            with suppress(OSError):
                fcntl.flock(descriptor, fcntl.LOCK_UN)  # for those who inherited it too
            os.close(descriptor)
