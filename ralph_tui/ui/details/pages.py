"""From a subject to its pages. This reads git and the disk: never call it on the UI thread."""

from collections.abc import Iterator

from ralph_tui.errors import RalphError
from ralph_tui.git.repo import Repo
from ralph_tui.ui.details import subjects
from ralph_tui.ui.details.iteration import iteration_pages
from ralph_tui.ui.details.now import ProcessTree, now_page
from ralph_tui.ui.details.page import Page, hint
from ralph_tui.ui.details.progress import progress_page
from ralph_tui.ui.details.sources import Sources
from ralph_tui.ui.details.task import task_page
from ralph_tui.ui.details.track import track_page
from ralph_tui.ui.details.work import changes_page, commit_pages
from ralph_tui.ui.view import View

_RETRY_SECONDS = 4


class Pages:
    def __init__(self, repo: Repo) -> None:
        self.sources = Sources(repo)
        self._processes = ProcessTree()

    def read(self, subject: subjects.Subject, tab: str, view: View) -> Iterator[Page]:
        """Ever fuller versions of one page: what is quick to know comes before the diff."""
        try:
            match subject:
                case subjects.IterationSubject(number):
                    yield from iteration_pages(self.sources, view, number, tab)
                case subjects.CommitSubject(sha):
                    yield from commit_pages(self.sources, view, sha)
                case subjects.TaskSubject(key):
                    yield task_page(self.sources, view, key)
                case subjects.TrackSubject():
                    yield track_page(view.run, subject)
                case subjects.ChangesSubject():
                    yield changes_page(self.sources, view)
                case subjects.ProgressSubject():
                    yield progress_page(self.sources, view)
                case subjects.NowSubject():
                    yield now_page(self._processes, view)
        except (RalphError, OSError) as error:
            lines = hint("This cannot be read.", f"{error}\nPress esc to go back.")
            yield Page(lines, stale_after=_RETRY_SECONDS)
