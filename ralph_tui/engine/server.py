"""The engine's end of the control socket: answers commands, and tells watchers of changes."""

import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress

from ralph_tui.control import commands
from ralph_tui.control.client import SOCKET_NAME, Activity, Reply, Update, at_socket, decode_command
from ralph_tui.control.commands import Command
from ralph_tui.errors import RalphError
from ralph_tui.git.interrupt import GitInterrupted
from ralph_tui.journal.jsonl import encode
from ralph_tui.journal.store import Store
from ralph_tui.threads import in_background

Handler = Callable[[Command], str]

_LONGEST_COMMAND = 8 * 2**20
_UPDATE_SECONDS = 0.01


class ChangeNotifier:
    """Tells watchers that something changed. A slow one misses updates, and delays nothing."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._activities: dict[int, Activity] = {}
        self._version = 0
        self._closed = False

    def notify(self) -> None:
        with self._changed:
            self._version += 1
            self._changed.notify_all()

    def publish(self, activity: Activity) -> None:
        with self._changed:
            self._activities[activity.number] = activity
            self.notify()

    def retire(self, number: int) -> None:
        """Drops the activity of an iteration whose job has ended."""
        with self._changed:
            self._activities.pop(number, None)

    def activities(self) -> list[Activity]:
        with self._changed:
            return list(self._activities.values())

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self.notify()

    def follow(self) -> Iterator[Update]:
        """One update at once, one after each change, and a last one after `close`."""
        seen, closed = -1, False
        while not closed:
            with self._changed:
                while self._version == seen:
                    self._changed.wait()
                seen, closed = self._version, self._closed
                update = Update(tuple(self._activities.values()))
            yield update


class Watchers:
    """Counts dashboards, and tells when the last has gone without detaching."""

    def __init__(self, on_disconnected: Callable[[], None]) -> None:
        self._on_disconnected = on_disconnected
        self._lock = threading.Lock()
        self._watching = 0
        self._detaching = 0
        self._ever_watched = False

    def are_present(self) -> bool:
        """Also true while the dashboard that started the engine has yet to attach."""
        with self._lock:
            return self._watching > self._detaching or not self._ever_watched

    def arrive(self) -> None:
        with self._lock:
            self._watching += 1
            self._ever_watched = True

    def detach(self) -> str:
        with self._lock:
            if self._watching:
                self._detaching += 1
            self._ever_watched = True
        return "Detached. The run goes on."

    def leave(self) -> None:
        with self._lock:
            self._watching -= 1
            if self._detaching:
                self._detaching -= 1
            elif not self._watching:
                self._on_disconnected()

    def starter_exited(self) -> None:
        """The process that started the engine has gone, perhaps before it could attach."""
        with self._lock:
            if not self._ever_watched:
                self._on_disconnected()


class Server:
    """Listens from the moment it is made; `serve` starts answering."""

    def __init__(self, store: Store, notifier: ChangeNotifier) -> None:
        self._path = store.path / SOCKET_NAME
        self._notifier = notifier
        self._answering: set[threading.Thread] = set()
        self._listener = socket.socket(socket.AF_UNIX)
        self._path.unlink(missing_ok=True)  # Left by a killed engine: we hold the lock.
        at_socket(store, self._listener.bind)
        self._listener.listen(64)

    def serve(self, handle: Handler, watchers: Watchers) -> None:
        in_background(self._accept, handle, watchers)

    def close(self) -> None:
        with suppress(OSError):
            self._path.unlink()
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        for thread in list(self._answering):  # An abort still owes its reply.
            thread.join(1)

    def _accept(self, handle: Handler, watchers: Watchers) -> None:
        with suppress(OSError):
            while True:
                connection, _ = self._listener.accept()
                in_background(self._serve_connection, connection, handle, watchers)

    def _serve_connection(
        self, connection: socket.socket, handle: Handler, watchers: Watchers
    ) -> None:
        with suppress(OSError), connection, connection.makefile("rb") as lines:
            command = decode_command(lines.readline(_LONGEST_COMMAND))
            if isinstance(command, commands.Watch):
                watchers.arrive()
                try:
                    in_background(self._send_updates, connection)
                    lines.read(1)  # It returns when the watcher hangs up.
                finally:
                    watchers.leave()
                return
            self._answering.add(threading.current_thread())
            try:
                connection.sendall(encode(_reply(command, handle)))
            finally:
                self._answering.discard(threading.current_thread())

    def _send_updates(self, connection: socket.socket) -> None:
        with suppress(OSError):
            for update in self._notifier.follow():
                connection.sendall(encode(update))
                time.sleep(_UPDATE_SECONDS)  # A burst becomes one update.
            connection.shutdown(socket.SHUT_RDWR)


def _reply(command: Command | None, handle: Handler) -> Reply:
    if command is None:
        return Reply(False, "The live run does not know that command. Restart it to upgrade.")
    try:
        return Reply(True, handle(command))
    except (RalphError, OSError) as error:
        return Reply(False, str(error))
    except GitInterrupted:
        return Reply(False, "An abort cut that short.")
