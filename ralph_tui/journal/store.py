"""The files of a work tree's runs, in `<git-dir>/ralph-tui/`, and the lock of their one engine.

Each line of a transcript stands alone, so a viewer can start anywhere in a file of any size.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec import Struct

from ralph_tui.agents.entries import Entry
from ralph_tui.errors import RalphError
from ralph_tui.journal.jsonl import Appender, Decoder, Tail, encode
from ralph_tui.process import locks


class RunFolder(Struct, frozen=True):
    path: Path

    @property
    def id(self) -> int:
        return int(self.path.name)

    @property
    def store(self) -> "Store":
        return Store(self.path.parent.parent)

    @property
    def journal(self) -> Path:
        return self.path / "journal.jsonl"

    @property
    def user_files(self) -> Path:
        return self.path / "user-files.json"

    @property
    def tracker_list(self) -> Path:
        return self.path / "tracker.json"

    def transcript(self, number: int) -> Path:
        """An iteration's output as common entries, one a line."""
        return self.path / f"{number}.jsonl"

    def prompt(self, number: int, process: int = 1) -> Path:
        """An iteration has several agent processes after a note or a fallback."""
        suffix = f"-{process}" if process > 1 else ""
        return self.path / f"{number}.prompt{suffix}.md"

    def conversations(self, number: int, agent: str) -> Path:
        """Where a sandbox keeps those that it cannot put with the user's own."""
        return self.path / f"{number}.{agent}"

    def stdout(self, number: int) -> Path:
        return self.path / f"{number}.stdout"

    def check_output(self, number: int, index: int, lane: int = 0) -> Path:
        """Number 0, before any iteration, is every lane's."""
        owner = f"lane-{lane}" if lane and not number else number
        return self.path / f"{owner}.check-{index}.txt"

    def service_output(self, index: int) -> Path:
        return self.path / f"service-{index}.txt"

    def stderr(self, number: int) -> Path:
        return self.path / f"{number}.stderr"


class Store(Struct, frozen=True):
    path: Path

    def folder(self, run: int) -> RunFolder:
        return RunFolder(self.path / "runs" / f"{run:04}")

    def next_run(self) -> int:
        return max((folder.id for folder in self.folders()), default=0) + 1

    def folders(self) -> list[RunFolder]:
        """Oldest first."""
        found = (path for path in self.path.glob("runs/*") if path.name.isdecimal())
        return sorted(map(RunFolder, found), key=lambda folder: folder.id)


decode_entry: Decoder[Entry] = Decoder(Entry)


class TranscriptWriter(Appender):
    def write(self, entries: Sequence[Entry]) -> None:
        if entries:
            self.append(b"".join(map(encode, entries)))


def tail_transcript(path: Path) -> Tail[Entry]:
    return Tail(path, decode_entry)


LOCK_NAME = "engine.lock"
KEEPERS_LOCK_NAME = "keepers.lock"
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
        _held(store.path / KEEPERS_LOCK_NAME, _SWEEP_SECONDS) as keepers,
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
