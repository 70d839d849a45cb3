"""The lists on the left and, on the right, what is selected or else the live output."""

from msgspec.structs import replace
from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.message import Message
from textual.widget import Widget

from ralph_tui.git.repo import Repo
from ralph_tui.journal.events import TaskProgress
from ralph_tui.plans.model import Task
from ralph_tui.ui import labels
from ralph_tui.ui.keys import KeyScope
from ralph_tui.ui.pages.page import (
    BranchSubject,
    CommitSubject,
    IterationSubject,
    StuckSubject,
    Subject,
    TaskSubject,
)
from ralph_tui.ui.panes.base import ListPane
from ralph_tui.ui.panes.branches import LanesPane, PipelinePane
from ralph_tui.ui.panes.commits import CommitsPane
from ralph_tui.ui.panes.details import DetailPane
from ralph_tui.ui.panes.iterations import IterationsPane
from ralph_tui.ui.panes.output import OutputPane
from ralph_tui.ui.panes.plan import PlanPane
from ralph_tui.ui.panes.ready import ReadyPane
from ralph_tui.ui.panes.summary import Summary
from ralph_tui.ui.state import View
from ralph_tui.ui.viewer.page_view import PageView
from ralph_tui.ui.viewer.viewer import Viewer, is_typing

_WIDTH_FOR_LISTS = 100


class _Column(Vertical):
    BLANK = True  # Its children cover it, so Textual need not draw it.


class Body(Horizontal):
    """Decides which panes are shown, which has the focus, and what the user has selected."""

    BLANK = True

    class Arranged(Message):
        """The focus, the subject or the zoom may have changed."""

    def __init__(self, repo: Repo) -> None:
        super().__init__()
        self.plan = PlanPane()
        self.iterations = IterationsPane()
        self.commits = CommitsPane()
        self.pipeline = PipelinePane()
        self.lanes = LanesPane()
        self.summary = Summary()
        self.ready = ReadyPane()
        self.output = OutputPane()
        self.details = DetailPane(repo)
        self.subject: Subject | None = None  # None shows the output, or the ready screen
        self.active_list: ListPane | None = None  # None while the right pane has the focus
        self.zoomed = False
        self._view = View()
        self._column_lists = (self.plan, self.iterations, self.commits, self.pipeline)
        self._column = _Column(*self._column_lists, id="lists")
        self._chosen_lane: str | None = None  # the key of the task that the user follows
        self._last_pause: tuple[int, int] | None = None  # the run's and the iteration's number

    def compose(self) -> ComposeResult:
        yield from (self.summary, self.lanes, self._column, self.ready, self.output, self.details)

    def on_resize(self) -> None:
        if self._hides_lists != self.has_class("-summary"):
            self._arrange()

    # What is shown and selected

    @property
    def lists(self) -> list[ListPane]:
        """The lists that this kind of run has, in the order of their keys."""
        lists: list[ListPane] = [self.plan, self.iterations, self.commits]
        if self._view.in_lanes:
            lists.append(self.lanes)
        elif self._view.gated:
            lists.append(self.pipeline)
        return lists

    @property
    def right(self) -> DetailPane | Viewer:
        """The pane on the right."""
        if self.subject:
            return self.details
        return self.ready if self._view.ready else self.output

    @property
    def viewer(self) -> Viewer:
        """The viewer on the right."""
        right = self.right
        return right.viewer if isinstance(right, DetailPane) else right

    @property
    def focused_scope(self) -> KeyScope:
        if self.active_list or self.right is self.ready:
            return "list"
        return "details" if self.subject else "output"

    @property
    def _hides_lists(self) -> bool:
        """In a narrow terminal they show only when one has the focus, or for a plan to read."""
        is_about_plan = self._view.ready or self._view.run.start.planning
        is_narrow = self.app.size.width < _WIDTH_FOR_LISTS
        return is_narrow and not (self.active_list or self.zoomed or is_about_plan)

    @property
    def can_go_back(self) -> bool:
        return bool(self.subject or self.active_list or self.zoomed)

    @property
    def selected_task(self) -> Task | None:
        if isinstance(self.subject, TaskSubject) and not self.active_list:
            return self._view.task(self.subject.key)
        return self.plan.selected_task

    @property
    def selected_iteration(self) -> int | None:
        """Its number. For a lane, that is the task's last build."""
        if self.active_list is self.lanes and (progress := self.selected_branch):
            iterations = labels.iterations_of(self._view.run, progress.task.key)
            builds = [each.number for each in iterations if each.start.role == "build"]
            return max(builds, default=None)
        return self.subject.number if isinstance(self.subject, IterationSubject) else None

    @property
    def selected_commit(self) -> str | None:
        return self.subject.sha if isinstance(self.subject, CommitSubject) else None

    @property
    def selected_branch(self) -> TaskProgress | None:
        """The user's own choice, and never a lane that the dashboard follows by itself."""
        if isinstance(self.subject, BranchSubject):
            return self.subject.progress_in(self._view.run)
        return self._view.followed if self._chosen_lane else None

    @property
    def followed_branch(self) -> TaskProgress | None:
        """The lane whose output is shown, whether or not the user chose it."""
        return self._view.followed

    # Following the run

    def show(self, view: View) -> None:
        old = self._view
        if view.run.start.run != old.run.start.run:
            self._chosen_lane = None
        view = self._view = replace(view, followed=self._lane_to_follow(view))
        for pane in (*self._column_lists, self.lanes, self.summary):
            pane.view = view
        self.ready.view = view
        self.show_output(view)
        if (view.gated, view.in_lanes) != (old.gated, old.in_lanes):
            self.open(None if self.active_list in (self.pipeline, self.lanes) else self.subject)
        self._move_with_the_run(old, view)
        self.on_resize()

    def show_output(self, view: View) -> None:
        """Updates only the panes that show an agent's output as it comes."""
        view = replace(self._view, activities=view.activities)
        if view.watched:
            self.output.show(view)
        self.details.show(view)

    def _move_with_the_run(self, old: View, view: View) -> None:
        """Opens what a pause is about, and returns to the output when the run goes on."""
        may_take_focus = not is_typing(self.screen)  # Typed letters must not turn into commands.
        if view.paused_after and (view.run.start.run, view.paused_after) != self._last_pause:
            self._last_pause = view.run.start.run, view.paused_after
            held = labels.held_tasks(view.run)
            if may_take_focus and held:
                self.open(BranchSubject.of(held[0]))
            elif may_take_focus:
                self.open(IterationSubject(view.paused_after))
        elif _is_newly_stuck(old, view) and may_take_focus and not view.replay:
            self.open(
                IterationSubject(view.run.last_number) if view.run.iterations else StuckSubject()
            )
        elif view.ready != old.ready or (_started_or_resumed(old, view) and may_take_focus):
            self.open(None)
        elif self.active_list and self.active_list.subject != self.subject:
            self.focus_list(self.active_list)

    def _lane_to_follow(self, view: View) -> TaskProgress | None:
        """The user's choice. With none, it stays with one task for as long as that is at work."""
        run, chosen = view.run, self._chosen_lane
        if not view.in_lanes:
            return None
        if isinstance(self.subject, BranchSubject):
            chosen = self.subject.key
        if chosen and (progress := labels.latest_progress(run, chosen)):
            return progress
        if run.end:
            return None
        last = self._view.followed and labels.latest_progress(run, self._view.followed.task.key)
        working = labels.working_lanes(run)
        if last in working:
            return last
        return next(iter(working or labels.held_tasks(run)), last)

    # Moving about

    def open(self, subject: Subject | None) -> None:
        """Shows a subject on the right, and moves the focus there."""
        self.subject, self.active_list = subject, None
        self._arrange()

    def focus_list(self, pane: ListPane) -> None:
        """Moves the focus to a list, and shows its selection on the right."""
        self.subject, self.active_list = pane.subject, pane
        if pane is self.lanes and (progress := self.lanes.selected):
            self._chosen_lane = progress.task.key
        self._arrange()

    def toggle_zoom(self) -> None:
        self.zoomed = not self.zoomed
        self._arrange()

    def go_back(self) -> None:
        """Returns to the output, and every list to where it stands by itself."""
        self.zoomed, self._chosen_lane = False, None
        self.open(None)
        for pane in self.lists:
            pane.clear_filter()
            pane.reset()

    def on_descendant_focus(self) -> None:
        """Catches up with a click, or a search, that has moved the focus."""
        focused = self.screen.focused
        if focused is None or focused is self.active_list:
            return
        if isinstance(focused, ListPane) and focused in self.lists:
            self.focus_list(focused)
        elif self.active_list and self.right in focused.ancestors_with_self:
            self.open(self.subject)

    def on_list_pane_moved(self) -> None:
        if self.active_list:
            self.focus_list(self.active_list)

    def on_list_pane_chosen(self) -> None:
        if self.active_list is self.lanes and (progress := self.lanes.selected):
            self.open(BranchSubject.of(progress))
        elif self.active_list and self.active_list.count:
            self.open(self.active_list.subject)

    def on_page_view_link_clicked(self, message: PageView.LinkClicked) -> None:
        self.open(message.subject)

    def _arrange(self) -> None:
        if self._lane_to_follow(self._view) != self._view.followed:
            self.show(self._view)
        shown: list[Widget] = [*self.lists, self.right]
        if self.zoomed:
            shown = [self.active_list or self.right]
        elif self._hides_lists:
            shown = [self.lanes if self._view.in_lanes else self.summary, self.right]
        for pane in (
            *self._column_lists,
            self.lanes,
            self.summary,
            self.ready,
            self.output,
            self.details,
        ):
            pane.display = pane in shown
        self._column.display = any(pane.display for pane in self._column_lists)
        self.set_class(self._view.in_lanes, "-lanes")
        self.set_class(self._view.gated, "-gated")
        self.set_class(self.zoomed, "-zoomed")
        self.set_class(self._hides_lists, "-summary")
        self.details.open(self.subject)
        target, focused = self.active_list or self.viewer, self.screen.focused
        if focused is None or target not in focused.ancestors_with_self:
            self.screen.set_focus(target, scroll_visible=False)
        self.post_message(self.Arranged())


def _started_or_resumed(old: View, view: View) -> bool:
    resumed = old.run.state == "paused" and view.live and view.run.state != "paused"
    return resumed or old.run.start.run != view.run.start.run


def _is_newly_stuck(old: View, view: View) -> bool:
    """For a run that ends so, or has had no iteration. Otherwise its pause opens a page."""
    return view.phase == "stuck" and old.phase != "stuck" and not view.paused_after
