"""Where this user's live runs are, whatever their repos: one link for each engine."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ralph_tui.journal.store import RunFolder


def _folder() -> Path:
    state_home = os.environ.get("XDG_STATE_HOME", "")
    if not os.path.isabs(state_home):
        state_home = os.path.expanduser("~/.local/state")
    return Path(state_home, "ralph-tui", "live")


@contextmanager
def registered(run: RunFolder) -> Iterator[None]:
    """A run does not depend on it: without a home folder to write to, it is only not listed."""
    link = _folder() / f"{os.getpid()}-{os.urandom(4).hex()}"
    with suppress(OSError):
        link.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        link.symlink_to(run.path)
    try:
        yield
    finally:
        unregister(link)


def registrations() -> dict[Path, RunFolder]:
    """The folder of each link. An engine that was killed has left its link behind."""
    found = {}
    with suppress(OSError):
        for link in _folder().iterdir():
            with suppress(OSError):
                found[link] = RunFolder(link.readlink())
    return found


def unregister(link: Path) -> None:
    with suppress(OSError):
        link.unlink()
