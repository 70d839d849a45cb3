"""Removes the lock files of a git command that was ended along with the agent.

Git cannot tidy up after KILL, nor after a signal that comes just as it takes a lock, and every
later commit would fail. A lock names no owner, so one that anybody might hold is left alone.
"""

import os
import time
from contextlib import suppress
from pathlib import Path

from ralph_tui.git.repo import Repo

_CLOCK_SLACK_SECONDS = 0.02  # files are stamped by a coarser clock
_SETTLE_SECONDS = 0.2  # in which a lock that is in brief use goes by itself
_PATIENCE_SECONDS = 2.0
_IN_GIT_DIR = ("*.lock", "reftable/*.lock")
_IN_COMMON_DIR = (
    *("packed-refs.lock", "config.lock", "objects/maintenance.lock"),
    *("refs/heads/**/*.lock", "reftable/*.lock"),
)


def clear_stale_locks(repo: Repo, since: float) -> None:
    """Only those taken after `since`, when the job began. All its processes must be gone."""
    with suppress(OSError):
        locks = _locks(repo, since)
        if not locks or not _all_end(_possible_holders(repo, set(map(str, locks)))):
            return
        time.sleep(_SETTLE_SECONDS)
        for path, _ in locks.items() & _locks(repo, since).items():
            path.unlink(missing_ok=True)


def _locks(repo: Repo, since: float) -> dict[Path, tuple[int, int]]:
    """Each with what tells it from a later lock of the same name."""
    paths = [
        *(path for name in _IN_GIT_DIR for path in repo.git_dir.glob(name)),
        *(path for name in _IN_COMMON_DIR for path in repo.common_dir.glob(name)),
    ]
    found = {}
    for path in paths:
        with suppress(FileNotFoundError):
            status = path.lstat()
            if status.st_ctime >= since - _CLOCK_SLACK_SECONDS and path.resolve() == path:
                found[path] = (status.st_ino, status.st_ctime_ns)
    return found


def _possible_holders(repo: Repo, locks: set[str]) -> list[int]:
    from ralph_tui.process.lookup import possible_lock_holders

    links = repo.common_dir.glob("worktrees/*/gitdir")
    worktrees = [Path(os.fsdecode(link.read_bytes().strip())).parent for link in links]
    return possible_lock_holders(locks, [repo.root, repo.common_dir.parent, *worktrees])


def _all_end(pids: list[int]) -> bool:
    """It only looks: to wait for them would reap a git that another thread is waiting for."""
    from ralph_tui.process.lookup import is_running

    deadline = time.monotonic() + _PATIENCE_SECONDS
    while any(map(is_running, pids)):
        if time.monotonic() > deadline:
            return False
        time.sleep(0.02)
    return True
