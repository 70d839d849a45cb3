"""Reads pages on threads. Only the latest request counts."""

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

from msgspec import Struct

from ralph_tui.git.repo import Repo
from ralph_tui.ui.details.page import Page
from ralph_tui.ui.details.subjects import Subject
from ralph_tui.ui.view import View

if TYPE_CHECKING:
    from ralph_tui.ui.details.pages import Pages

Place = tuple[Subject, str]  # a subject and its tab

_MOST_THREADS = 3  # A huge diff does not hold up the next page, nor a held key flood the machine.


class Answer(Struct, frozen=True):
    place: Place
    page: Page | Exception  # an exception is a bug, handed on so that no page silently goes stale


class Loader:
    def __init__(self, repo: Repo, answer: Callable[[Answer], object]) -> None:
        self._repo = repo
        self._answer = answer
        self._pages: Pages | None = None
        self._wanted: Place | None = None
        self._waiting: tuple[Place, View] | None = None
        self._reading: set[Place] = set()
        self._lock = threading.Lock()
        self._importing = threading.Lock()

    def ask(self, place: Place, view: View) -> None:
        with self._lock:
            self._wanted, self._waiting = place, (place, view)
        self._start()

    def close(self) -> None:
        with self._lock:
            self._wanted = self._waiting = None
        if self._pages:
            self._pages.sources.close()

    def _start(self) -> None:
        with self._lock:
            waiting = self._waiting
            if waiting and waiting[0] not in self._reading and len(self._reading) < _MOST_THREADS:
                self._waiting = None
                self._reading.add(waiting[0])
                threading.Thread(target=self._read, args=waiting, daemon=True).start()

    def _read(self, place: Place, view: View) -> None:
        try:
            with self._importing:
                from ralph_tui.ui.details.pages import Pages

                self._pages = self._pages or Pages(self._repo)
            for page in self._pages.read(*place, view):
                if place != self._wanted:
                    break
                self._answer(Answer(place, page))
        except Exception as error:
            self._answer(Answer(place, error))
        finally:
            with self._lock:
                self._reading.remove(place)
            self._start()
