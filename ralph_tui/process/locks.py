"""File locks, which the system releases when their holder dies."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def is_locked(path: Path) -> bool:
    """True if someone holds the file exclusively."""
    try:
        descriptor = os.open(path, os.O_RDONLY)
    except (FileNotFoundError, NotADirectoryError):
        return False
    try:
        return not _try_lock(descriptor, fcntl.LOCK_SH)
    finally:
        os.close(descriptor)


def await_lock(descriptor: int, patience: float) -> bool:
    """Takes an exclusive lock. False if it was not to be had within that many seconds."""
    deadline = time.monotonic() + patience
    while not _try_lock(descriptor, fcntl.LOCK_EX):
        if time.monotonic() > deadline:
            return False
        time.sleep(0.01)
    return True


@contextmanager
def exclusive_lock(path: Path) -> Iterator[None]:
    """Waits for as long as it takes."""
    with path.open("wb") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


@contextmanager
def inheritable_lock(folder: Path) -> Iterator[tuple[int, ...]]:
    """A shared lock, as descriptors to pass on. If we are killed, the child holds it to its end."""
    with _opened(folder) as descriptors:
        for descriptor in descriptors:
            with suppress(OSError):  # NFS cannot lock a folder.
                fcntl.flock(descriptor, fcntl.LOCK_SH)
        yield descriptors


def await_heirs(folder: Path, patience: float) -> None:
    """Waits for the children that still hold an `inheritable_lock`."""
    with _opened(folder) as descriptors, suppress(OSError):
        for descriptor in descriptors:
            await_lock(descriptor, patience)


def _try_lock(descriptor: int, mode: int) -> bool:
    try:
        fcntl.flock(descriptor, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


@contextmanager
def _opened(folder: Path) -> Iterator[tuple[int, ...]]:
    """No descriptor if the folder is gone: the caller's next step will say so in better words."""
    descriptors: tuple[int, ...] = ()
    with suppress(OSError):
        descriptors = (os.open(folder, os.O_RDONLY),)
    try:
        yield descriptors
    finally:
        for descriptor in descriptors:
            with suppress(OSError):
                fcntl.flock(descriptor, fcntl.LOCK_UN)  # for those who inherited it too
            os.close(descriptor)
