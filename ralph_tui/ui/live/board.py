"""Where background threads post what they learn."""

import threading
from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from ralph_tui.errors import RalphError
from ralph_tui.ui.view import View


class Board:
    def __init__(self) -> None:
        self.view = View()
        self.on_change: Callable[[], object] = lambda: None
        self.on_refusal: Callable[[RalphError], object] = lambda error: None
        self.on_answer: Callable[[str], object] = lambda text: None
        self.crash: Exception | None = None
        self._lock = threading.Lock()
        self._announced = False

    def post(self, **changes: Any) -> None:
        with self._lock:
            self.view = replace(self.view, **changes)
            announced, self._announced = self._announced, True
        if not announced:
            self.on_change()

    def take(self) -> View:
        """The view as it is now. Any number of changes between two takes are announced once."""
        with self._lock:
            self._announced = False
            return self.view

    def report_crash(self, error: Exception) -> None:
        self.crash = error
        self.post()
