"""Reads pages on background threads, because most of them need git or the disk."""

import threading
from collections.abc import Callable, Iterator

from ralph_tui.errors import RalphError
from ralph_tui.git.repo import Repo
from ralph_tui.process.usage import TreeMeter
from ralph_tui.threads import in_background
from ralph_tui.ui.pages import page
from ralph_tui.ui.pages.commit import changes_page, commit_pages
from ralph_tui.ui.pages.iteration import iteration_pages
from ralph_tui.ui.pages.notes import notes_page
from ralph_tui.ui.pages.now import now_page
from ralph_tui.ui.pages.page import Page, PageAddress, placeholder
from ralph_tui.ui.pages.sources import PageSources
from ralph_tui.ui.pages.stuck import stuck_lines
from ralph_tui.ui.pages.task import branch_page, task_page
from ralph_tui.ui.state import View

_MOST_THREADS = 3  # A huge diff does not hold up the next page, nor a held key flood the machine.
_RETRY_SECONDS = 4


class PageLoader:
    """Reads the page that was last asked for, and passes each version of it to `deliver`.

    An exception that is delivered in place of a page is a bug, for the app to raise.
    """

    def __init__(
        self, repo: Repo, deliver: Callable[[PageAddress, Page | Exception], object]
    ) -> None:
        self._sources = PageSources(repo)
        self._processes = TreeMeter()
        self._deliver = deliver
        self._lock = threading.Lock()
        self._wanted: PageAddress | None = None
        self._waiting: tuple[PageAddress, View] | None = None
        self._being_read: set[PageAddress] = set()

    def load(self, address: PageAddress, view: View) -> None:
        with self._lock:
            self._wanted, self._waiting = address, (address, view)
        self._start_waiting_read()

    def close(self) -> None:
        with self._lock:
            self._wanted = self._waiting = None
        self._sources.close()

    def _start_waiting_read(self) -> None:
        with self._lock:
            if self._waiting is None or len(self._being_read) >= _MOST_THREADS:
                return
            address, view = self._waiting
            if address not in self._being_read:
                self._waiting = None
                self._being_read.add(address)
                in_background(self._read, address, view)

    def _read(self, address: PageAddress, view: View) -> None:
        try:
            for version in self._versions(address, view):
                if address != self._wanted:
                    break
                self._deliver(address, version)
        except (RalphError, OSError) as error:
            lines = placeholder("This cannot be read.", f"{error}\nPress esc to go back.")
            self._deliver(address, Page(lines, reread_seconds=_RETRY_SECONDS))
        except Exception as error:
            self._deliver(address, error)
        finally:
            with self._lock:
                self._being_read.remove(address)
            self._start_waiting_read()

    def _versions(self, address: PageAddress, view: View) -> Iterator[Page]:
        """Ever fuller versions of one page: what is quick to read comes before the diff."""
        match address.subject:
            case page.IterationSubject(number):
                yield from iteration_pages(self._sources, view, number, address.tab)
            case page.CommitSubject(sha):
                yield from commit_pages(self._sources, view, sha)
            case page.TaskSubject(key):
                yield task_page(self._sources, view, key)
            case page.BranchSubject():
                yield branch_page(view.run, address.subject)
            case page.ChangesSubject():
                yield changes_page(self._sources, view)
            case page.NotesSubject():
                yield notes_page(self._sources.repo, view)
            case page.StuckSubject():
                yield Page(stuck_lines(view) or placeholder("The run is not stuck.", "Press esc."))
            case page.NowSubject():
                yield now_page(self._processes, view)
