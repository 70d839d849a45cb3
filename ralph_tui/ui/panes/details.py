"""The detail pane: shows one subject's page, and keeps it up to date while it is in view."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

from msgspec.structs import replace
from textual.actions import SkipAction
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.message import Message
from textual.timer import Timer
from textual.widgets import Static, Tab, Tabs

from ralph_tui.errors import RalphError
from ralph_tui.git.repo import Repo
from ralph_tui.text import one_line
from ralph_tui.ui.keys import KEYS, bindings
from ralph_tui.ui.labels import lane_name
from ralph_tui.ui.pages import page
from ralph_tui.ui.pages.page import ITERATION_TABS, Copyable, Page, PageAddress, Subject, prose
from ralph_tui.ui.panes.output import OutputPane
from ralph_tui.ui.rows import dotted, inline
from ralph_tui.ui.state import View
from ralph_tui.ui.theme import KEY, MUTED
from ralph_tui.ui.viewer.page_view import PageView
from ralph_tui.ui.viewer.viewer import Viewer, is_typing

if TYPE_CHECKING:
    from ralph_tui.ui.pages.loader import PageLoader

# The old page stays this long while the next is read, so that moving down a list never flickers.
_OLD_PAGE_SECONDS = 0.1


class IterationTabs(Tabs, can_focus=False):
    """An iteration's tabs. The focus stays in the page below them."""


class DetailPane(Vertical):
    """A row of tabs over a viewer: of a page, or of one iteration's transcript."""

    BINDINGS = bindings(KEYS, "details")

    class PageRead(Message, bubble=False):
        """The loader has read a page."""

        def __init__(self, address: PageAddress, result: Page | Exception) -> None:
            super().__init__()
            self.address = address
            self.result = result

    class KillRequested(Message):
        """The user wants one of the agent's processes ended."""

        def __init__(self, pid: int) -> None:
            super().__init__()
            self.pid = pid

    def __init__(self, repo: Repo) -> None:
        super().__init__()
        self.subject: Subject | None = None
        self._repo = repo
        self._view = View()
        self._tab = ITERATION_TABS[0]
        self._tabs = IterationTabs(*(Tab(name, id=name) for name in ITERATION_TABS))
        self._tab_row = Horizontal(self._tabs, Static(Content.styled("h/l", KEY)), id="tab-row")
        self._page_view = PageView()
        self._transcript = OutputPane()
        self._shown: PageAddress | None = None  # whose page is in the viewer
        self._timer: Timer | None = None
        self._labels = ("", "")

    def compose(self) -> ComposeResult:
        self._transcript.display = False
        yield self._page_view
        yield self._transcript

    def on_mount(self) -> None:
        self.watch(self._page_view, "position_label", self._draw_labels, init=False)

    def on_unmount(self) -> None:
        if self._timer:  # It was set when the first page was asked for.
            self._loader.close()

    @property
    def address(self) -> PageAddress | None:
        if isinstance(self.subject, page.IterationSubject):
            return PageAddress(self.subject, self._tab)
        return PageAddress(self.subject) if self.subject else None

    @property
    def viewer(self) -> Viewer:
        return self._transcript if self._transcript.display else self._page_view

    def open(self, subject: Subject | None) -> None:
        """Turns to another subject. With None, the pane stops reading."""
        if subject != self.subject:
            self.subject = subject
            self._turn_page()

    def show(self, view: View) -> None:
        old, self._view = self._view, view
        if view.paused_after and view.paused_after != old.paused_after:
            self.select_tab(ITERATION_TABS[0])
        if not self._show_live_transcript() and _affects_pages(old, view):
            self._read()

    def select_tab(self, tab: str) -> None:
        if tab != self._tab:
            self._tab = tab
            self._turn_page()

    # Reading

    @cached_property
    def _loader(self) -> "PageLoader":
        from ralph_tui.ui.pages.loader import PageLoader  # Too slow for the first frame.

        return PageLoader(self._repo, lambda *read: self.post_message(self.PageRead(*read)))

    def _turn_page(self) -> None:
        address = self.address
        if address is None:
            return
        self.call_next(self._show_tabs)
        had_focus = self.screen.focused in self.walk_children()
        self._transcript.display = address.tab == "Transcript"
        self._page_view.display = address.tab != "Transcript"
        if had_focus:
            self.screen.set_focus(self.viewer, scroll_visible=False)
        self._set_timer(_OLD_PAGE_SECONDS, self._show_that_it_is_reading)
        if not self._show_live_transcript():
            self._read()
        self._draw_labels()

    async def _show_tabs(self) -> None:
        has_tabs = isinstance(self.subject, page.IterationSubject)
        if has_tabs and not self._tab_row.is_attached:  # They are too slow for the first frame.
            await self.mount(self._tab_row, before=0)
        self._tab_row.display = has_tabs
        if has_tabs and self._tabs.tab_count:  # Nothing is mounted once the app is closing.
            self._tabs.active = self._tab

    def _show_live_transcript(self) -> bool:
        """Updates the Transcript tab, if it is open on an iteration of the run in view."""
        subject, view = self.subject, self._view
        if not isinstance(subject, page.IterationSubject) or self._tab != "Transcript":
            return False
        if view.run.iteration(subject.number) is None:
            return False
        self._transcript.show(replace(view, followed=None), only=subject.number)
        return True

    def _read(self) -> None:
        if address := self.address:
            self._loader.load(address, self._view)

    def _show_that_it_is_reading(self) -> None:
        if self._shown != self.address:
            self._shown = None
            self._page_view.open_page(Page(prose("Reading…", MUTED)))

    def on_detail_pane_page_read(self, message: PageRead) -> None:
        address, result = message.address, message.result
        if isinstance(result, Exception):
            raise result
        if address != self.address:
            return
        if result.earlier_run and isinstance(address.subject, page.IterationSubject):
            folder, run = result.earlier_run
            self._transcript.show(View(folder=folder, run=run), only=address.subject.number)
        elif address != self._shown:
            self._shown = address
            self._page_view.open_page(result)
        elif not result.partial:
            self._page_view.update_page(result)
        if result.reread_seconds:
            self._set_timer(result.reread_seconds, self._read)
        self._draw_labels()

    def _set_timer(self, seconds: float, callback: Callable[[], None]) -> None:
        if self._timer:
            self._timer.stop()
        self._timer = self.set_timer(seconds, callback)

    def _draw_labels(self) -> None:
        title, subtitle = _title_of(self.subject, self._view), ""
        if self._shown == self.address:
            page_view = self._page_view
            title = page_view.page.title or title
            kill_hint = "K kills" if page_view.selected_pid else None
            subtitle = dotted(page_view.page.subtitle, kill_hint, page_view.position_label)
        if (title, subtitle) != self._labels:  # Setting them repaints the whole pane.
            self._labels = title, subtitle
            self.border_title = inline(title)
            self.border_subtitle = inline(subtitle) or None

    # Keys and the mouse

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return not is_typing(self.screen)

    def on_tabs_tab_activated(self, message: Tabs.TabActivated) -> None:
        if message.tab.id == self._tabs.active:  # Otherwise the user has moved on since.
            self.select_tab(self._tabs.active)

    def on_click(self) -> None:
        if not self.has_focus_within:
            self.viewer.focus(scroll_visible=False)

    def on_page_view_link_clicked(self) -> None:
        self._tab = ITERATION_TABS[0]

    def action_switch_tab(self, by: int) -> None:
        if isinstance(self.subject, page.IterationSubject):
            index = ITERATION_TABS.index(self._tab) + by
            self.select_tab(ITERATION_TABS[index % len(ITERATION_TABS)])

    def action_copy(self) -> None:
        if self.viewer is self._transcript or self.viewer.selected_text():
            raise SkipAction  # The viewer copies its own selection.
        text, name = self._copyable()
        self.app.copy_to_clipboard(text)
        self.notify(one_line(f"Copied {name}."), timeout=3, markup=False)

    def _copyable(self) -> Copyable:
        if isinstance(self.subject, page.CommitSubject):
            return Copyable(self.subject.sha, "the commit's hash")
        shown = self._page_view.page
        if shown.partial or self._shown != self.address:
            raise RalphError("Nothing was copied: this page is still being read.")
        if shown.copyable:
            return shown.copyable
        return Copyable("\n".join(line.text.plain for line in shown.lines), "the page")

    def action_kill_process(self) -> None:
        pid = self._page_view.selected_pid
        if pid is None or self._shown != self.address:
            raise RalphError("K ends the process under the cursor on the Now page.")
        self.post_message(self.KillRequested(pid))


def _affects_pages(old: View, new: View) -> bool:
    """False if only the live figures changed. Pages that show those are read again by the clock."""
    return replace(old, activities=new.activities, process_usage=new.process_usage) != new


def _title_of(subject: Subject | None, view: View) -> str:
    lane = lane_name(view.followed) if view.followed else None
    match subject:
        case page.IterationSubject(number):
            return f"Iteration #{number}"
        case page.CommitSubject(sha):
            return f"Commit {sha[:7]}"
        case page.TaskSubject():
            return "Task"
        case page.BranchSubject():
            return "Lane" if view.in_lanes else "Review gate"
        case page.ChangesSubject():
            return dotted("Uncommitted changes", lane)
        case page.NotesSubject():
            return "Progress"
        case page.NowSubject():
            return dotted("Now", lane)
        case page.StuckSubject():
            return "Stuck"
        case None:
            return ""
