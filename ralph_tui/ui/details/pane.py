"""The detail pane: shows one subject, and keeps it up to date while it is seen."""

from collections.abc import Callable

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content
from textual.message import Message
from textual.timer import Timer
from textual.widgets import Input

from ralph_tui.control import commands
from ralph_tui.control.commands import Command
from ralph_tui.errors import RalphError
from ralph_tui.git.repo import Repo
from ralph_tui.text import one_line
from ralph_tui.ui.details import subjects
from ralph_tui.ui.details.about import inputs_of, title_of
from ralph_tui.ui.details.controls import TABS, SearchBox, TabBar
from ralph_tui.ui.details.keys import DETAIL_KEYS
from ralph_tui.ui.details.loader import Answer, Loader, Place
from ralph_tui.ui.details.page import Page, facts, prose
from ralph_tui.ui.details.sheet import Sheet
from ralph_tui.ui.marks import MUTED
from ralph_tui.ui.output.pane import OutputPane
from ralph_tui.ui.painted import Painted
from ralph_tui.ui.view import View

_PATIENCE_SECONDS = 0.1  # The old page stays this long, so that moving down a list never flickers.


class DetailPane(Painted, can_focus=True):
    DEFAULT_CSS = """
    DetailPane {
        width: 1fr;
        height: 1fr;
        color: $foreground;
        TabBar { height: 1; text-wrap: nowrap; }
        Sheet { height: 1fr; }
        SearchBox { dock: bottom; padding: 0 1; background: $primary 20%; }
        OutputPane, OutputPane:focus, OutputPane:focus-within { border: none !important; }
    }
    """
    # The transcript would take the keys for the tabs to scroll sideways.
    BINDINGS = [
        Binding(key.keys, key.action, key.help, priority=key.action.startswith("tab"))
        for key in DETAIL_KEYS
    ]

    class Opened(Message):
        """A click on a link has led to another subject."""

        def __init__(self, subject: subjects.Subject) -> None:
            super().__init__()
            self.subject = subject

    class Answered(Message):
        def __init__(self, answer: Answer) -> None:
            super().__init__()
            self.answer = answer

    def __init__(
        self, repo: Repo, send: Callable[[Command], None], *, id: str | None = None
    ) -> None:
        super().__init__(id=id)
        self.subject: subjects.Subject | None = None
        self.view = View()
        self._send = send
        self._loader = Loader(repo, lambda answer: self.post_message(self.Answered(answer)))
        self._tabs, self._sheet = TabBar(), Sheet()
        self._transcript: OutputPane | None = None
        self._search: SearchBox | None = None
        self._asked: object = None
        self._loaded: Place | None = None
        self._timer: Timer | None = None
        self._labels = ("", "")

    def compose(self) -> ComposeResult:
        yield self._tabs
        yield self._sheet

    def open(self, subject: subjects.Subject) -> None:
        if subject != self.subject:
            self.subject = subject
            self._turn()

    def show(self, view: View) -> None:
        old, self.view = self.view, view
        if view.reviewing not in (0, old.reviewing) and self._tabs.current != TABS[0]:
            self.choose_tab(TABS[0])
        self._update()

    @property
    def tab(self) -> str:
        return self._tabs.current if isinstance(self.subject, subjects.IterationSubject) else ""

    @property
    def _seen(self) -> bool:
        shown = all(node.display for node in self.ancestors_with_self)
        return shown and self.is_mounted and self.is_attached

    def _turn(self) -> None:
        """To another subject or tab."""
        self._asked = None
        self._tabs.display = bool(self.tab)
        self._tabs.refresh()
        self._after(_PATIENCE_SECONDS, self._admit_waiting)
        self._update()
        self._label()

    def _update(self) -> None:
        if self.subject is None or not self._seen:
            return
        self._arrange()
        number = self.subject.number if isinstance(self.subject, subjects.IterationSubject) else 0
        if self.tab == "Transcript" and self.view.run.iteration(number):
            if self._transcript and self.view.folder:
                self._transcript.show(self.view.folder, self.view.run, self.view.activities)
        elif (inputs := inputs_of(self.subject, self.view)) != self._asked:
            self._asked = inputs
            self._loader.ask((self.subject, self.tab), self.view)

    def _arrange(self) -> None:
        subject, focused = self.subject, self.screen.focused
        if wanted := self.tab == "Transcript":
            assert isinstance(subject, subjects.IterationSubject)
            if self._transcript is None:
                self._transcript = OutputPane(only=subject.number)
                self.mount(self._transcript)
            self._transcript.show_only(subject.number)
        if self._transcript:
            if not wanted and focused and self._transcript in focused.ancestors_with_self:
                self.screen.set_focus(self)
            self._transcript.display, self._sheet.display = wanted, not wanted
            if wanted and focused is self:
                self.screen.set_focus(self._transcript)

    def _after(self, seconds: float, then: Callable[[], None]) -> None:
        if self._timer:
            self._timer.stop()
        self._timer = self.set_timer(seconds, then) if seconds and self.is_mounted else None

    def _admit_waiting(self) -> None:
        if self._loaded != (self.subject, self.tab):
            self._loaded = None
            self._sheet.load(Page(prose("Reading…", MUTED)), fresh=True)

    def _reload(self) -> None:
        self._asked = None
        self._update()

    def on_detail_pane_answered(self, message: Answered) -> None:
        message.stop()
        place, page = message.answer.place, message.answer.page
        if isinstance(page, Exception):
            raise page
        fresh = place != self._loaded
        if place == (self.subject, self.tab) and (fresh or not page.partial):
            self._loaded = place
            if page.earlier and self._transcript:
                self._transcript.show(*page.earlier, ())
            self._sheet.load(page, fresh=fresh)
            self._after(page.stale_after, self._reload)

    def _label(self) -> None:
        page, current = self._sheet.page, self._loaded == (self.subject, self.tab)
        parts = [page.note, "K kills" * bool(self._sheet.pid), *self._sheet.whereabouts]
        title = page.title if current and page.title else title_of(self.subject, self.view)
        labels = one_line(title), one_line(facts(parts)) if current else ""
        if labels != self._labels:  # Setting either repaints the whole pane.
            self._labels = labels
            self.border_title = Content(labels[0])
            self.border_subtitle = Content(labels[1]) if labels[1] else None

    def on_mount(self) -> None:
        self.call_later(self._turn)

    def on_show(self) -> None:
        self._reload()

    def on_unmount(self) -> None:
        self._loader.close()

    def on_focus(self) -> None:
        self._update()

    def on_key(self, event: events.Key) -> None:
        # Going back from the transcript would land here, and be handed to the transcript again.
        if event.key == "shift+tab" and self.screen.focused is self._transcript:
            self.screen.set_focus(self)
            self.screen.focus_previous()
            event.stop()
        elif event.key == "escape" and self._sheet.searching and self.has_focus:
            self._sheet.search("")
            event.stop()

    def on_sheet_moved(self) -> None:
        self._label()

    def on_sheet_followed(self, message: Sheet.Followed) -> None:
        self._tabs.current = TABS[0]
        self.open(message.subject)
        self.post_message(self.Opened(message.subject))

    def on_tab_bar_chosen(self, message: TabBar.Chosen) -> None:
        self.choose_tab(message.tab)

    def choose_tab(self, tab: str) -> None:
        self._tabs.current = tab
        self._turn()

    async def press_from_list(self, key: str) -> bool:
        """Keys that a list has no use for act on the page beside it. Returns whether one did."""
        wanted = ("tab",) if self.tab == "Transcript" else ("tab", "jump", "copy", "wrap")
        for each in DETAIL_KEYS:
            if key in each.keys.split(",") and each.action.startswith(wanted):
                await self.run_action(each.action)
                return True
        return False

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "tab" or not isinstance(self.screen.focused, Input)

    def action_tab(self, by: int) -> None:
        if self.tab:
            self.choose_tab(TABS[(TABS.index(self.tab) + by) % len(TABS)])

    def action_move(self, by: int) -> None:
        self._sheet.move(by)

    def action_page(self, by: int) -> None:
        self._sheet.scroll_rows(by * max(1, self._sheet.size.height - 1))

    def action_first(self) -> None:
        self._sheet.go_to_line(0)

    def action_last(self) -> None:
        self._sheet.go_to_end()

    def action_jump(self, by: int) -> None:
        self._sheet.jump(by)

    def action_wrap(self) -> None:
        self._sheet.wrapping = not self._sheet.wrapping
        self._sheet.lay_out()

    def action_copy(self) -> None:
        page = self._sheet.page
        if isinstance(self.subject, subjects.CommitSubject):
            text, name = self.subject.sha, "the commit's hash"
        elif page.partial or self._loaded != (self.subject, self.tab):
            self._say("Nothing was copied: this page is still being read.")
            return
        else:
            text, name = page.copy or ("\n".join(line.text for line in page.lines), "the page")
        self.app.copy_to_clipboard(text)
        self._say(f"Copied {name}.")

    def action_kill(self) -> None:
        if not self._sheet.pid or self._loaded != (self.subject, self.tab):
            self._say("K ends the process under the cursor on the Now page.")
            return
        try:
            self._send(commands.KillProcess(self._sheet.pid))
        except RalphError as error:
            self._say(str(error))

    async def action_search(self) -> None:
        if self._transcript and self.tab == "Transcript":
            self._transcript.action_search()
        elif self._search is None and self.is_attached:
            self._search = SearchBox(placeholder="Search this page", compact=True)
            mounted = self.mount(self._search)
            self.screen.set_focus(self._search)
            await mounted

    def on_input_changed(self, event: SearchBox.Changed) -> None:
        if event.input is self._search:
            event.stop()
            self._sheet.search(event.value)

    def on_input_submitted(self, event: SearchBox.Submitted) -> None:
        if event.input is self._search:
            event.stop()
            self.screen.set_focus(self)

    def on_input_blurred(self, event: SearchBox.Blurred) -> None:
        if self._search and event.input is self._search:
            self._search.remove()
            self._search = None

    def _say(self, text: str) -> None:
        self.notify(one_line(text), timeout=3, markup=False)
