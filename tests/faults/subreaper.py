"""Worker processes that are Linux subreapers, and the processes below one.

Whatever a case starts stays below its worker, so "no process left" is the kernel's answer and
owes nothing to how the keeper finds processes.
"""

import ctypes
import multiprocessing
import os
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress

import psutil

PATIENCE = 100  # seconds; less than the life of a hostile process
_PR_SET_CHILD_SUBREAPER = 36


class Fault(Exception):
    """A promise that the program broke."""


def require(holds, otherwise):
    if not holds:
        raise Fault(otherwise)


def adopt_orphans():
    arguments = map(ctypes.c_ulong, (1, 0, 0, 0))
    require(ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, *arguments) == 0, "no subreaper")


def workers(count):
    return ProcessPoolExecutor(count, multiprocessing.get_context("spawn"), adopt_orphans)


def wait(condition, otherwise, pause=0.01):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        require(time.monotonic() < deadline, otherwise)
        time.sleep(pause)
    return result


def nothing_runs():
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return True
    return False


def own_processes():
    return psutil.Process().children(recursive=True)


def end_own_processes():
    while not nothing_runs():
        for process in own_processes():
            with suppress(psutil.Error):
                process.kill()


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
