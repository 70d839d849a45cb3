"""The lists on the left, and on the right whatever is selected: by default the live output."""

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING

from msgspec.structs import replace
from textual import events
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.message import Message
from textual.widget import Widget

from ralph_tui.control.client import Activity
from ralph_tui.control.commands import Command
from ralph_tui.git.repo import Repo
from ralph_tui.journal.events import TaskProgress
from ralph_tui.plans.model import Task
from ralph_tui.ui.details.subjects import IterationSubject, Subject, TaskSubject, TrackSubject
from ralph_tui.ui.gate import held
from ralph_tui.ui.key import Scope
from ralph_tui.ui.lanes import iterations_of, to_follow
from ralph_tui.ui.output.pane import OutputPane
from ralph_tui.ui.panes.base import ListPane
from ralph_tui.ui.panes.commits import CommitsPane
from ralph_tui.ui.panes.iterations import IterationsPane
from ralph_tui.ui.panes.lanes import LanesPane
from ralph_tui.ui.panes.pipeline import PipelinePane
from ralph_tui.ui.panes.plan import PlanPane
from ralph_tui.ui.panes.ready import ReadyPane
from ralph_tui.ui.view import View

if TYPE_CHECKING:
    from ralph_tui.ui.details.pane import DetailPane


class _Column(Vertical):
    BLANK = True


class Body(Horizontal):
    BLANK = True  # The panes cover it, yet Textual would draw it in every frame.

    class Arranged(Message):
        """The focus, the subject or the zoom may have changed."""

    def __init__(self, view: View, repo: Repo, send: Callable[[Command], None]) -> None:
        super().__init__()
        self.plan, self.iterations = PlanPane(), IterationsPane()
        self._pipeline, self.lanes = PipelinePane(), LanesPane()
        self._stacked = (self.plan, self.iterations, CommitsPane(), self._pipeline)
        self._all_lists = (*self._stacked, self.lanes)
        self._pinned = ""  # the key of the task whose lane the user chose
        self.output = OutputPane(replay=bool(view.replay))
        self.subject: Subject | None = None  # None shows the output, or the ready screen
        self.active_list: ListPane | None = None  # None when the right side has the keys
        self.zoomed = False
        self._view, self._repo, self._send = view, repo, send
        self._column, self._ready = _Column(*self._stacked, id="lists"), ReadyPane()
        self._details: DetailPane | None = None
        self._mounting = asyncio.Lock()
        self._opened: Subject | None = None
        self._reviewed = (0, 0)
        for pane in (*self._all_lists, self._ready):
            pane.view = view
        self._ready.display, self.output.display = view.ready, not view.ready
        self._pipeline.display, self.lanes.display = view.gated, view.in_lanes

    def compose(self) -> ComposeResult:
        yield from (self.lanes, self._column, self._ready, self.output)

    @property
    def lists(self) -> tuple[ListPane, ...]:
        if self._view.in_lanes:
            return (*self._stacked[:-1], self.lanes)
        return self._stacked if self._view.gated else self._stacked[:-1]

    @property
    def right(self) -> Widget:
        if self.subject and self._details:
            return self._details
        return self._ready if self._view.ready else self.output

    @property
    def scope(self) -> Scope:
        if self.active_list or self.right is self._ready:
            return "list"
        return "output" if self.right is self.output else "detail"

    @property
    def typing(self) -> bool:
        focused = self.screen.focused
        return bool(focused and focused.check_consume_key("a", "a"))

    @property
    def selected_task(self) -> Task | None:
        subject, plan = self.subject, self._view.plan
        if self.active_list or not isinstance(subject, TaskSubject) or plan is None:
            return self.plan.selected
        return next((task for task in plan.tasks if task.key == subject.key), None)

    @property
    def selected_iteration(self) -> int:
        """Its number; 0 for none."""
        if self.active_list is self.lanes and (progress := self.selected_track):
            own = iterations_of(self._view.run, progress.task.key)
            return max((it.number for it in own if it.start.role == "build"), default=0)
        return self.subject.number if isinstance(self.subject, IterationSubject) else 0

    @property
    def selected_track(self) -> TaskProgress | None:
        """The user's own choice, never one that the dashboard follows by itself."""
        if isinstance(subject := self.subject, TrackSubject):
            task_progress = self._view.run.task_progress
            return next(
                (it for it in task_progress if TrackSubject(it.task.key, it.branch) == subject),
                None,
            )
        return self._view.followed if self._pinned else None

    def _with_lane(self, view: View) -> View:
        if view.run.start.run != self._view.run.start.run:
            self._pinned = ""
        if not view.in_lanes:
            return view
        last = self._view.followed
        chosen = self.subject.key if isinstance(self.subject, TrackSubject) else self._pinned
        key = chosen or (last.task.key if last else "")
        return replace(view, followed=to_follow(view.run, key, pinned=bool(chosen)))

    def _pin(self, key: str) -> None:
        if key != self._pinned:
            self._pinned = key
            self.show(self._view)

    def show(self, view: View) -> None:
        view = self._with_lane(view)
        old, self._view = self._view, view
        if view.folder and view.watched:
            self.output.follow_lane(view.followed)
            self.output.show(view.folder, view.run, view.activities)
        for pane in (*self._all_lists, self._ready):
            pane.show(view)
        if self._details and self.subject:
            self._details.show(view)
        if (view.gated, view.in_lanes) != (old.gated, old.in_lanes):
            self.open(None if self.active_list in (self._pipeline, self.lanes) else self.subject)
        waiting = [TrackSubject(it.task.key, it.branch) for it in held(view.run)]
        under_review = (view.run.start.run, view.reviewing)
        if view.reviewing and under_review != self._reviewed:
            self._reviewed = under_review
            if not self.typing:  # Typing must not turn into commands.
                self.open(waiting[0] if waiting else IterationSubject(view.reviewing))
        elif view.ready != old.ready or (_went_on(old, view) and not self.typing):
            self.open(None)
        elif self.active_list and self.active_list.subject != self.subject:
            self.go_to(self.active_list)

    def stream(self, activities: tuple[Activity, ...]) -> None:
        """Only what shows an agent's output as it comes."""
        self._view = self.lanes.view = view = replace(self._view, activities=activities)
        if view.folder:
            self.output.show(view.folder, view.run, activities)
        if self._details and self.subject:
            self._details.show(view)

    def tick(self) -> None:
        """A second has passed. All clocks move in one frame, which halves a quiet run's CPU."""
        self.output.age_calls()
        if self._details and self.subject:
            self._details.show(self._view)

    def open(self, subject: Subject | None) -> None:
        """Show it on the right, with the focus."""
        self.subject, self.active_list = subject, None
        self._arrange()
        if self._with_lane(self._view).followed != self._view.followed:
            self.show(self._view)

    def go_to(self, pane: ListPane) -> None:
        self.subject, self.active_list = pane.subject, pane
        if pane is self.lanes and (progress := self.lanes.selected):
            self._pin(progress.task.key)
        self._arrange()

    def toggle_zoom(self) -> None:
        self.zoomed = not self.zoomed
        self._arrange()

    def go_back(self) -> bool:
        """Returns whether there was anywhere to come back from."""
        away = bool(self.subject or self.active_list or self.zoomed)
        self.zoomed = False
        self.open(None)
        self._pin("")
        for pane in self.lists:
            pane.go_home()
        return away

    def on_descendant_focus(self) -> None:
        """A click moves the focus without asking."""
        focused = self.screen.focused
        if focused is None or focused is self.active_list:
            return
        if isinstance(focused, ListPane) and focused in self.lists:
            self.go_to(focused)
        elif self.active_list and self.right in focused.ancestors_with_self:
            self.open(self.subject)

    async def on_key(self, event: events.Key) -> None:
        beside_list = self._details if self.active_list and self.subject else None
        if beside_list and beside_list.display and await beside_list.press_from_list(event.key):
            event.stop()

    def follow_cursor(self) -> None:
        if self.active_list:
            self.go_to(self.active_list)

    def on_list_pane_moved(self) -> None:
        self.follow_cursor()

    def on_list_pane_chosen(self) -> None:
        if self.active_list is self.lanes:
            self.open(self.lanes.page)
        elif self.active_list:
            self.open(self.active_list.subject)

    async def mount_details(self) -> None:
        from ralph_tui.ui.details.pane import DetailPane

        async with self._mounting:
            if self._details is None and self.is_attached:  # Not once the app is leaving.
                details = DetailPane(self._repo, self._send)
                details.display = False
                await self.mount(details)
                self._details = details
                if self.subject:
                    self._arrange()

    def on_detail_pane_opened(self, message: "DetailPane.Opened") -> None:
        self.open(message.subject)

    def _turn_page(self) -> None:
        if self.subject and self._details is None:
            self.call_next(self.mount_details)
        elif self.subject != self._opened:
            self._opened = self.subject
            if self.subject and self._details:
                self._details.show(self._view)
                self._details.open(self.subject)

    def _arrange(self) -> None:
        active = self.active_list or self.right
        shown = (active,) if self.zoomed else (*self.lists, self.right)
        for pane in (*self._all_lists, self._ready, self.output, self._details):
            if pane is not None:
                pane.display = pane in shown
        self._column.display = any(pane.display for pane in self._stacked)
        self.set_class(self._view.in_lanes, "-lanes")
        self.set_class(self.zoomed, "-zoomed")
        self.set_class(self._view.gated, "-gated")
        self._turn_page()
        focused = self.screen.focused
        if focused is None or active not in focused.ancestors_with_self:
            self.screen.set_focus(active, scroll_visible=False)
        self.post_message(self.Arranged())


def _went_on(old: View, view: View) -> bool:
    """A run began or was resumed."""
    resumed = old.run.state == "paused" and view.live and view.run.state != "paused"
    return resumed or old.run.start.run != view.run.start.run
