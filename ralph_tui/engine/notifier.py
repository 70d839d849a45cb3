"""Tells watchers that something changed. A slow one misses pulses and never holds up the engine."""

import threading
from collections.abc import Iterator

from ralph_tui.control.client import Activity, Update


class ChangeNotifier:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._activities: dict[int, Activity] = {}
        self._version = 0
        self._closed = False

    def beat(self) -> None:
        with self._changed:
            self._version += 1
            self._changed.notify_all()

    def publish(self, activity: Activity) -> None:
        with self._changed:
            self._activities[activity.number] = activity
            self.beat()

    def retire(self, number: int) -> None:
        with self._changed:
            self._activities.pop(number, None)

    def activities(self) -> list[Activity]:
        with self._changed:
            return list(self._activities.values())

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self.beat()

    def follow(self) -> Iterator[Update]:
        """One pulse at once, one after each change, and a last one after `close`."""
        seen, closed = -1, False
        while not closed:
            with self._changed:
                while self._version == seen:
                    self._changed.wait()
                seen, closed = self._version, self._closed
                update = Update(tuple(self._activities.values()))
            yield update
