"""The engine's end of the control channel."""

import socket
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from ralph_tui.control import commands
from ralph_tui.control.client import SOCKET_NAME, Reply, at_socket, decode_command
from ralph_tui.control.commands import Command
from ralph_tui.engine.notifier import ChangeNotifier
from ralph_tui.errors import RalphError
from ralph_tui.journal.jsonl import encode
from ralph_tui.journal.store import Store
from ralph_tui.threads import in_background

Handlers = Mapping[type[Command], Callable[[Any], str]]

_LONGEST_COMMAND = 8 * 2**20
_PULSE_SECONDS = 0.01


class Watchers:
    """Counts dashboards, and tells when the last has gone without detaching."""

    def __init__(self, on_deserted: Callable[[], object]) -> None:
        self._on_deserted = on_deserted
        self._lock = threading.Lock()
        self._watching = 0
        self._detaching = 0
        self._ever_watched = False

    def arrive(self) -> None:
        with self._lock:
            self._watching += 1
            self._ever_watched = True

    def detach(self) -> str:
        with self._lock:
            self._detaching += bool(self._watching)
            self._ever_watched = True
        return "Detached. The run goes on."

    def leave(self) -> None:
        with self._lock:
            self._watching -= 1
            if self._detaching:
                self._detaching -= 1
            elif not self._watching:
                self._on_deserted()

    def starter_gone(self) -> None:
        with self._lock:
            if not self._ever_watched:
                self._on_deserted()


class Server:
    """Listens from the moment it is made; `serve` starts answering."""

    def __init__(self, store: Store, notifier: ChangeNotifier) -> None:
        self._path = store.path / SOCKET_NAME
        self._pulses = notifier
        self._answering: set[threading.Thread] = set()
        self._listener = socket.socket(socket.AF_UNIX)
        self._path.unlink(missing_ok=True)  # Left by a killed engine: we hold the lock.
        at_socket(store, self._listener.bind)
        self._listener.listen(64)

    def serve(self, handlers: Handlers, watchers: Watchers) -> None:
        in_background(self._accept, handlers, watchers)

    def close(self) -> None:
        with suppress(OSError):
            self._path.unlink()
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        for thread in list(self._answering):  # An abort still owes its reply.
            thread.join(1)

    def _accept(self, handlers: Handlers, watchers: Watchers) -> None:
        with suppress(OSError):
            while True:
                in_background(self._converse, self._listener.accept()[0], handlers, watchers)

    def _converse(self, connection: socket.socket, handlers: Handlers, watchers: Watchers) -> None:
        with suppress(OSError), connection, connection.makefile("rb") as lines:
            command = decode_command(lines.readline(_LONGEST_COMMAND))
            if isinstance(command, commands.Watch):
                watchers.arrive()
                try:
                    in_background(self._send_pulses, connection)
                    lines.read(1)
                finally:
                    watchers.leave()
                return
            self._answering.add(threading.current_thread())
            try:
                connection.sendall(encode(_answer(command, handlers)))
            finally:
                self._answering.discard(threading.current_thread())

    def _send_pulses(self, connection: socket.socket) -> None:
        with suppress(OSError):
            for update in self._pulses.follow():
                connection.sendall(encode(update))
                time.sleep(_PULSE_SECONDS)  # A burst becomes one pulse.
            connection.shutdown(socket.SHUT_RDWR)


def _answer(command: Command | None, handlers: Handlers) -> Reply:
    if command is None or type(command) not in handlers:
        return Reply(False, "The live run does not know that command. Restart it to upgrade.")
    try:
        return Reply(True, handlers[type(command)](command))
    except (RalphError, OSError) as error:
        return Reply(False, str(error))
