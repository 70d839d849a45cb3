"""Writes a run's events, and reads them back as state."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import Union

from msgspec import Struct
from msgspec.structs import replace

from ralph_tui.errors import RalphError
from ralph_tui.journal.events import JOURNAL_VERSION, ClockJumped, Event, Noticed
from ralph_tui.journal.fold import crash_events, fold_all
from ralph_tui.journal.jsonl import Appender, Decoder, Tail, encode
from ralph_tui.journal.state import Run
from ralph_tui.journal.store import RunFolder, Store, is_locked
from ralph_tui.process.system import WallClock

decode_event: Decoder[Event] = Decoder(Union[*Event.__subclasses__()])


class _Heading(Struct, frozen=True):
    """All that the first lines of every version's journals have in common."""

    version: int


_decode_heading: Decoder[_Heading] = Decoder(_Heading)


def refuse_newer(folder: RunFolder) -> None:
    for heading in Tail(folder.journal, _decode_heading).read(about_bytes=1):
        if heading.version > JOURNAL_VERSION:
            raise RalphError(
                f"{folder.journal} was written by a newer release of ralph-tui "
                f"(journal version {heading.version}; this one reads {JOURNAL_VERSION}).",
                "Upgrade ralph-tui, or move that run's folder away.",
            )


class Journal:
    """The writing end. Only the holder of the lock may open one."""

    def __init__(self, folder: RunFolder, on_event: Callable[[], None] = lambda: None) -> None:
        self.folder = folder
        self.run = read_run(folder)
        self._file = Appender(folder.journal)
        self._on_event = on_event
        self._lock = threading.RLock()
        self._clock = WallClock()

    def record(self, *events: Event) -> None:
        """Append the events in one write, so that readers see them together."""
        with self._lock:
            if jump := self._clock.jump():
                events = (ClockJumped(by=jump.by, slept=jump.slept), *events)
            if not events:
                return
            stamped = [event if event.at else replace(event, at=time.time()) for event in events]
            self._file.append(b"".join(map(encode, stamped)))
            self.run = fold_all(stamped, self.run)
        self._on_event()

    def notice(self, text: str | None) -> None:
        """Tell the user something, but only once."""
        with self._lock:
            if text and text not in self.run.notices:
                self.record(Noticed(text=text))

    def exclusive(self) -> AbstractContextManager[object]:
        """Inside, no other thread records, so that an event can depend on the latest `run`."""
        return self._lock

    def sync_clock(self) -> float:
        """The time. Any jump of the clock is recorded first, so read `run` afterwards."""
        self.record()
        return time.time()

    def put_back(self) -> None:
        with self._lock:
            self._file.put_back(self.folder.journal)

    def sync(self) -> None:
        self._file.sync()

    def close(self) -> None:
        self._file.close()


class Follower:
    """The reading end: `run` is the fold of all that `poll` has returned."""

    def __init__(self, folder: RunFolder) -> None:
        refuse_newer(folder)
        self.folder = folder
        self.run = Run()
        self._tail = Tail(folder.journal, decode_event)

    def poll(self) -> list[Event]:
        events = self._tail.read()
        if events:
            self.run = fold_all(events, self.run)
        return events

    def settle(self) -> None:
        """Read to the end, knowing that the engine is gone."""
        self.poll()
        self.run = fold_all(crash_events(self.run), self.run)


def read_run(folder: RunFolder) -> Run:
    refuse_newer(folder)
    return fold_all(Tail(folder.journal, decode_event).read())


def runs(store: Store) -> Iterator[Follower]:
    """Each run as it stands, the latest first. One whose engine died reads as aborted."""
    may_be_live = True
    for folder in reversed(store.folders()):
        follower = Follower(folder)
        follower.poll()
        if not follower.run.start.run:
            continue
        if not (may_be_live and is_locked(store)):
            follower.settle()
        may_be_live = False
        yield follower


def latest_run(store: Store) -> Follower | None:
    return next(runs(store), None)
