"""The output pane: what the agents say and do, and what the checks print, as it happens."""

import time
from itertools import islice
from pathlib import Path

from textual.binding import Binding
from textual.content import Content

from ralph_tui.journal.store import RunFolder
from ralph_tui.text import one_line, plural
from ralph_tui.ui.keys import KEYS, bindings
from ralph_tui.ui.labels import lane_name
from ralph_tui.ui.panes.now_line import now_line
from ralph_tui.ui.rows import EMPTY, dotted, inline, joined, muted, paragraph
from ralph_tui.ui.state import View
from ralph_tui.ui.theme import ACCENT, MUTED
from ralph_tui.ui.viewer.entry_rows import text_to_copy
from ralph_tui.ui.viewer.search import Finder, SearchMatch
from ralph_tui.ui.viewer.transcript import Transcript, TranscriptFinder
from ralph_tui.ui.viewer.viewer import MARGINS, Viewer, is_typing
from ralph_tui.ui.viewer.viewport import Position, Row, Viewport

_LEAST_ROWS = 5  # for a "now" line
_MOST_NEW_ROWS = 100  # Counting stops here, so that a flood costs nothing while the user reads.


class OutputPane(Viewer):
    """A viewer of the run's transcript, or of one iteration's from its top."""

    BINDINGS = [
        *bindings(KEYS, "output"),
        Binding("tab,shift+tab", "switch_search_scope", priority=True),
    ]

    def __init__(self) -> None:
        self._transcript = Transcript(RunFolder(Path()))  # empty, until there is a run
        super().__init__(Viewport(self._transcript))
        self.change_layout(compact=True, show_thinking=False)
        self._view = View()
        self._searches_whole_run = False
        # After a switch to or from the raw view: the other view, and where this one then stood.
        self._other_view: tuple[Transcript, Viewport, Position | None] | None = None

    def show(self, view: View, only: int | None = None) -> None:
        """Shows what is new. Unlike other panes, it must be called even if the view is the same."""
        self._view = view
        if view.folder:
            task_key = view.followed.task.key if view.followed else None
            is_same = self._transcript.can_show(view.folder, view.run, task_key)
            if not is_same or only != self._transcript.only:
                self._use(Transcript(view.folder, only, task_key))
                self._other_view = None
                if only is not None:
                    self.viewport.top = Position()
            if view.run.start.root != self.text_layout.root:
                self.change_layout(root=view.run.start.root)
            self._update_transcript()
        self.redraw()

    def _use(self, transcript: Transcript, viewport: Viewport | None = None) -> None:
        self._transcript = transcript
        self.viewport = viewport or Viewport(transcript)
        self.visible_rows = []
        self.forget_positions()

    def _update_transcript(self) -> None:
        transcript, viewport = self._transcript, self.viewport
        sections_before = len(transcript.iterations)
        growths = transcript.update(self._view.run, self._view.activities)
        sections = len(transcript.iterations)
        if sections < sections_before:
            self.visible_rows = []
            self.forget_positions()
            if any(at and at.section >= sections for at in (viewport.top, viewport.cursor)):
                viewport.follow()
        if sections_before and not viewport.following:
            for growth in growths:
                room = _MOST_NEW_ROWS - viewport.new_rows
                viewport.new_rows += transcript.count_rows(growth, at_most=room)

    # Drawing

    def rows(self) -> list[Content]:
        if self._transcript.iterations:
            return super().rows()
        title, hint = _placeholder(self._view)
        width = self.size.width - MARGINS
        rows = [*paragraph(title, "bold", width), *paragraph(hint, MUTED, width)]
        above = [EMPTY] * ((self.size.height - len(rows)) // 2)
        return above + [row.center(self.size.width) for row in rows]

    def pinned_rows(self) -> list[Content]:
        view = self._view
        is_at_work = view.run.state in ("running", "pausing", "frozen") and not view.replay
        if not is_at_work or self._transcript.only is not None or self.size.height < _LEAST_ROWS:
            return []
        return [now_line(view, self.size.width, time.time())]

    def title(self) -> str:
        transcript, followed = self._transcript, self._view.followed
        if not transcript.iterations:
            return "Output"
        parts = ["Raw output" if transcript.raw else "Output"]
        if number := transcript.iterations[self._section_in_view()].number:
            parts.append(f"#{number}")
        else:
            parts.append("setup" if followed else "checks")
        if followed:
            parts += [lane_name(followed), one_line(followed.task.title, 40)]
        if not self.text_layout.wrap:
            parts.append("no wrap")
        if not self.text_layout.compact:
            parts.append("full")
        if self.text_layout.show_thinking == self.text_layout.compact:
            parts.append("thinking shown" if self.text_layout.compact else "thinking hidden")
        return dotted(*parts)

    def subtitle(self) -> Content:
        viewport, rows = self.viewport, self.visible_rows
        if viewport.following or len(rows) < viewport.height or not rows:
            if self._view.replay or self._view.run.end or not self._transcript.iterations:
                return EMPTY
            return Content("following" if viewport.following else "held · G")
        if viewport.new_rows >= _MOST_NEW_ROWS:
            return Content(f"{_MOST_NEW_ROWS - 1}+ new lines · G")
        if viewport.new_rows:
            return Content(f"{plural(viewport.new_rows, 'new line')} · G")
        return Content(f"{self._transcript.fraction(rows[0].at):.0%} · G")

    def _section_in_view(self) -> int:
        """The index of the iteration that the user is looking at."""
        if self.viewport.following or not self.visible_rows:
            return len(self._transcript.iterations) - 1
        if cursor := self._visible_cursor():
            return cursor.section
        # The first row may be the blank one above a heading, or the last of the iteration before.
        return self.visible_rows[:2][-1].at.section

    def _visible_cursor(self) -> Position | None:
        if any(map(self.is_selected, self.visible_rows)):
            return self.viewport.cursor
        return None

    # Tool calls

    def action_move(self, by: int) -> None:
        """Selects the next tool call in view. With none, the text scrolls by a row."""
        if by > 0 and self.viewport.following:
            return
        if not self._select_next_call(by):
            self.scroll_rows(by)
            if not self.viewport.following:
                self._select_next_call(by)
        self.redraw()

    def _select_next_call(self, direction: int) -> bool:
        calls = [row.at for row in self.visible_rows if row.is_call]
        cursor = self._visible_cursor()
        if cursor and direction > 0:
            calls = [call for call in calls if call > cursor]
        elif cursor:
            calls = [call for call in calls if call < cursor]
        if calls:
            self.viewport.select(calls[::direction][0])
        return bool(calls)

    def action_toggle_call(self) -> None:
        """Opens or closes the selected call, or else the last one in view."""
        last_call = next((row.at for row in reversed(self.visible_rows) if row.is_call), None)
        at = self._visible_cursor() or last_call
        first_row = next(self._transcript.forwards(at), None) if at else None
        if first_row and first_row.is_call:
            self._toggle_call(first_row.at)
            self.redraw()

    def _toggle_call(self, call: Position) -> None:
        """A call that opens near the bottom moves up, to show what it holds."""
        viewport = self.viewport
        self.forget_positions()
        viewport.select(call)
        self._transcript.toggle(call)
        rows = islice(self._transcript.forwards(call), viewport.height)
        call_height = sum(row.at.entry == call for row in rows)
        top_that_fits = viewport.position_above(call, viewport.height - call_height)
        viewport.top = max(min(viewport.top or call, call), top_that_fits)

    def click_row(self, row: Row) -> None:
        if row.is_call:
            self._toggle_call(row.at)
        elif self._transcript.entry(row.at):
            self.viewport.select(row.at)

    def action_toggle_all_calls(self) -> None:
        self.change_layout(calls_open=not self.text_layout.calls_open)
        self.redraw()

    def action_toggle_compact(self) -> None:
        compact = not self.text_layout.compact
        self.change_layout(compact=compact, show_thinking=not compact)
        self.redraw()

    def action_toggle_thinking(self) -> None:
        self.change_layout(show_thinking=not self.text_layout.show_thinking)
        self.redraw()

    def action_toggle_raw(self) -> None:
        """Switches at the same place. If the user has not moved, it returns to the same row."""
        old, old_viewport = self._transcript, self.viewport
        if not old.iterations:
            return
        if self._other_view:
            transcript, viewport, arrived_at = self._other_view
            self._use(transcript, viewport)
        else:
            arrived_at = None
            self._use(Transcript(old.folder, old.only, old.task_key, raw=not old.raw))
        self._update_transcript()
        self.viewport.resize(self.text_layout, old_viewport.height)
        if old_viewport.top is None:
            self.viewport.follow()
        elif old_viewport.top != arrived_at:
            self.viewport.top = self._transcript.at_fraction(old.fraction(old_viewport.top))
        self._other_view = old, old_viewport, self.viewport.top
        self.redraw()

    def selected_text(self) -> str | None:
        """The text that was dragged over, or else the whole selected entry."""
        if dragged := super().selected_text():
            return dragged
        cursor = self.viewport.cursor
        if cursor and (entry := self._transcript.entry(cursor)):
            return text_to_copy(entry)
        return None

    # Searching

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "switch_search_scope":
            return is_typing(self.screen)
        return super().check_action(action, parameters)

    def action_switch_search_scope(self) -> None:
        self._searches_whole_run = not self._searches_whole_run
        self.show_search_status()

    def search_scope(self) -> Content:
        scope = inline("whole run" if self._searches_whole_run else "this iteration", ACCENT)
        if is_typing(self.screen):
            return joined([scope, muted("tab")])
        return scope

    def finder(self) -> Finder:
        transcript = self._transcript
        files = {section: transcript.path(section) for section in self._searched_sections()}
        return TranscriptFinder(files, self.text_layout, raw=transcript.raw)

    def no_match_message(self) -> str:
        number = self._transcript.iterations[self._searched_sections()[-1]].number
        if number and not self._searches_whole_run:
            return f"no match in #{number}"
        return "no match"

    def show_match(self, match: SearchMatch) -> None:
        if match.in_call and not self._transcript.is_open(match.at):
            self._transcript.toggle(match.at)
        self.viewport.reveal(match.at)
        self.viewport.select(match.at)

    def _searched_sections(self) -> range:
        iterations = self._transcript.iterations
        sections = range(len(iterations))
        if self._searches_whole_run:
            return sections
        current = self._section_in_view()
        if iterations[current].number:
            return sections[current : current + 1]
        # The first checks take only a few rows, so most of what is in view is the next iteration.
        return sections[current : current + 2]


def _placeholder(view: View) -> tuple[str, str]:
    """The title and the hint of an empty pane."""
    if view.replay and not view.run.end:
        return "The start of the run.", "Press → for the next step, or end for the last."
    if view.advancing:
        return "Starting…", "The agent's output appears here as it happens."
    if view.run.end:
        return "This run had no iterations.", view.run.end.reason
    return "No output yet.", "Press space to start, or s for one iteration."
