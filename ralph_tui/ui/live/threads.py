"""The two shapes of background work."""

import threading
from collections.abc import Callable

Job = Callable[[], None]


class Threads:
    """Starts daemon threads. A bug in one is handed on, so that no pane silently goes stale."""

    def __init__(self, on_crash: Callable[[Exception], None]) -> None:
        self.closed = threading.Event()
        self._on_crash = on_crash

    def start(self, job: Job) -> threading.Thread:
        def guarded() -> None:
            try:
                job()
            except Exception as error:
                self._on_crash(error)

        thread = threading.Thread(target=guarded, daemon=True)
        thread.start()
        return thread


class Refresher:
    """Does a job when asked. All that ask while it is at work are served by one more go."""

    def __init__(self, threads: Threads, job: Job) -> None:
        self._threads = threads
        self._job = job
        self._asked = threading.Event()

    def ask(self) -> None:
        self._asked.set()

    def serve(self) -> None:
        while self._asked.wait() and not self._threads.closed.is_set():
            self._asked.clear()
            self._job()
