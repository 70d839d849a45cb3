"""Threads that never hold up the exit."""

import threading
from collections.abc import Callable


def in_background(work: Callable[..., object], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread


class BackgroundTasks:
    """Work that runs beside the loop, and that can be waited for at the end."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._threads: list[threading.Thread] = []

    def start(self, work: Callable[..., object], *arguments: object) -> None:
        with self._lock:
            unfinished = [thread for thread in self._threads if thread.is_alive()]
            self._threads = [*unfinished, in_background(work, *arguments)]

    def wait(self) -> None:
        for thread in self._threads:
            thread.join()
