"""The control channel: requests with replies, and pulses to watchers, on a Unix socket."""

import os
import selectors
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress

from msgspec import Struct

from ralph_tui.agents.entries import LimitWarning, Retry, Tool, Usage
from ralph_tui.agents.subagents import HeldSubagent
from ralph_tui.control import commands
from ralph_tui.control.commands import Command
from ralph_tui.errors import RalphError
from ralph_tui.journal.jsonl import Decoder, encode
from ralph_tui.journal.store import KEEPERS_LOCK_NAME, LOCK_NAME, Store
from ralph_tui.process.suspension import LockHolder

SOCKET_NAME = "control.sock"
_LONGEST_ADDRESS = 100
_REPLY_SECONDS = 60
_WAKE_SECONDS = 0.3  # An engine that has not answered by then may be stopped.
_changing_directory = threading.Lock()


class Reply(Struct, frozen=True):
    ok: bool
    message: str = ""


class Activity(Struct, frozen=True):
    """What an open iteration is doing now. It is never stored."""

    number: int
    pid: int = 0  # of the agent
    open_calls: tuple[Tool, ...] = ()
    partial: str = ""  # text whose line has not ended
    usage: Usage = Usage()  # of the whole iteration so far; empty while its checks run
    retry: Retry | None = None
    todo: str = ""  # how far its to-do list has got
    held_subagents: tuple[HeldSubagent, ...] = ()
    context_window: int = 0
    limit_use: LimitWarning | None = None


class Update(Struct, frozen=True):
    """Sent whenever the journal, a transcript or an activity has changed."""

    activities: tuple[Activity, ...] = ()


class NoLiveRun(RalphError):
    def __init__(self) -> None:
        super().__init__("No run is live in this repo.", "Start one with `ralph-tui run`.")


class NoAnswer(RalphError):
    def __init__(self) -> None:
        super().__init__(
            "The engine does not answer.", "`ralph-tui status` gives its pid; kill that."
        )


decode_command: Decoder[Command] = Decoder(commands.AnyCommand)
_decode_reply: Decoder[Reply] = Decoder(Reply)
_decode_pulse: Decoder[Update] = Decoder(Update)


def send(store: Store, command: Command, patience: float = _REPLY_SECONDS) -> str:
    """The engine's answer. Raises RalphError with its reason when it refuses.

    An engine that is stopped, as by Ctrl+Z, is woken for as long as the command takes.
    """
    engine = engine_of(store)
    with _connect(store, command) as connection, connection.makefile("rb") as lines:
        deadline = time.monotonic() + patience
        try:
            while not _has_answer(connection):
                if time.monotonic() > deadline:
                    raise NoAnswer
                engine.wake()
            reply = _decode_reply(lines.readline())
        except OSError:
            reply = None
    if command not in (commands.Abort(), commands.Resume(), commands.Thaw()):
        engine.suspend_again()
    if reply is None:
        raise NoLiveRun
    if not reply.ok:
        raise RalphError(reply.message)
    return reply.message


def engine_of(store: Store, *, keepers_too: bool = False) -> LockHolder:
    """Keepers hold one lock, and readers probe the other. Only the engine has both open."""
    names = [KEEPERS_LOCK_NAME] if keepers_too else [KEEPERS_LOCK_NAME, LOCK_NAME]
    return LockHolder([store.path / name for name in names])


def _has_answer(connection: socket.socket) -> bool:
    with selectors.DefaultSelector() as selector:
        selector.register(connection, selectors.EVENT_READ)
        return bool(selector.select(_WAKE_SECONDS))


class UpdateStream:
    """An open connection, which tells the engine that a dashboard is watching."""

    def __init__(self, store: Store) -> None:
        self._connection = _connect(store, commands.Watch())

    def __iter__(self) -> Iterator[Update]:
        """Blocks between pulses, and ends when the engine does or on `close`."""
        with suppress(OSError), self._connection, self._connection.makefile("rb") as lines:
            yield from filter(None, map(_decode_pulse, lines))

    def close(self) -> None:
        with suppress(OSError):
            self._connection.shutdown(socket.SHUT_RDWR)


def at_socket(store: Store, use: Callable[[str], None]) -> None:
    """Bind or connect, by a path short enough for a socket's address."""
    address = str(store.path / SOCKET_NAME)
    if len(os.fsencode(address)) < _LONGEST_ADDRESS:
        return use(address)
    with _changing_directory:
        here = os.open(".", os.O_RDONLY)
        try:
            os.chdir(store.path)
            return use(SOCKET_NAME)
        finally:
            os.fchdir(here)
            os.close(here)


def _connect(store: Store, command: Command) -> socket.socket:
    connection = socket.socket(socket.AF_UNIX)
    try:
        at_socket(store, connection.connect)
        connection.sendall(encode(command))
    except OSError:
        connection.close()
        raise NoLiveRun from None
    return connection
