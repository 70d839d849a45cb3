"""Takes a file lock without blocking for ever."""

import fcntl
import time


def try_lock(fd: int, mode: int) -> bool:
    try:
        fcntl.flock(fd, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def await_lock(fd: int, patience: float) -> bool:
    """An exclusive one. False if it was not to be had within that many seconds."""
    deadline = time.monotonic() + patience
    while not try_lock(fd, fcntl.LOCK_EX):
        if time.monotonic() > deadline:
            return False
        time.sleep(0.01)
    return True
