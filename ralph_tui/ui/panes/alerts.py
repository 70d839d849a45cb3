"""The bar above the footer: why the run stopped, and what deserves a look."""

import time
from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace
from textual import events
from textual.binding import Binding
from textual.content import Content
from textual.geometry import Size
from textual.message import Message

from ralph_tui.config.live import list_changes
from ralph_tui.config.load import CONFIG_NAME
from ralph_tui.journal.events import Alert
from ralph_tui.journal.state import Run
from ralph_tui.rules.alerts.destroyed import WORK_DESTROYED
from ralph_tui.rules.alerts.needs_you import NEEDS_YOU
from ralph_tui.rules.ending import limit_notice
from ralph_tui.rules.skipping import tasks_stuck_on
from ralph_tui.text import clock_time, duration, one_line, plural
from ralph_tui.ui.labels import alert_place, checks_status, held_tasks
from ralph_tui.ui.panes.base import Pane
from ralph_tui.ui.rows import EMPTY, GAP, SPACE, badge, clip, inline, joined, muted, spaced, wrap
from ralph_tui.ui.state import View
from ralph_tui.ui.theme import ACCENT, colour_of

_WARNINGS_SHOWN = 2
_LEFT_OPEN_LISTED = 5
_FIXING_KEYS = {"n": "note", "e": "edit", "u": "undo"}
_STUCK_TASK_KEYS = {"S": "skip", "D": "I did it"}
_HELD_TASK_KEYS = {"R": "retry", "M": "merge anyway", "S": "skip"}


class BarItem(Struct, frozen=True):
    """One message in the bar."""

    status: str  # a key of `MARKS`
    label: str | None
    text: str
    next_move: str | None = None
    kind: str = ""  # of an alert that stopped the run
    raised_by: int | None = None  # for an alert, the number of its iteration

    @property
    def identity(self) -> str:
        return f"{self.raised_by} {self.label} {self.text}"


class AlertBar(Pane, can_focus=True):
    """Shows the run's state until it changes, and recent warnings and notices until `esc`."""

    BINDINGS = [Binding("enter", "app.show_alert", priority=True)]
    FOCUS_ON_CLICK = False

    class AlertClicked(Message):
        """The user wants to see the iteration that raised an alert."""

        def __init__(self, number: int) -> None:
            super().__init__()
            self.number = number

    def __init__(self) -> None:
        super().__init__()
        self._items: list[BarItem] = []

    @property
    def worst_alert(self) -> BarItem | None:
        """The latest alert in view that stopped the run, or else the latest warning."""
        alerts = [item for item in reversed(self._items) if item.raised_by is not None]
        return min(alerts, key=lambda item: item.status != "stuck", default=None)

    def watch_view(self) -> None:
        self.update_items()

    def update_items(self) -> None:
        view = self.view
        warnings = [item for item in self._warnings() if item.identity not in view.dismissed]
        items = [*_state_items(view), *warnings[-_WARNINGS_SHOWN:]]
        hidden = len(warnings) - _WARNINGS_SHOWN
        if hidden > 0:
            items.append(BarItem("notice", None, f"And {hidden} more: esc shows the next."))
        self.display = bool(items)
        self.set_class(view.phase in ("stuck", "error"), "-stuck")
        self.set_class(view.phase in ("complete", "done", "plan ready"), "-complete")
        self._items = items
        if items and len(self.rows()) != self.size.height:
            self.refresh(layout=True)
        self.redraw()

    @property
    def shown_warnings(self) -> list[str]:
        return [item.identity for item in self._items]

    def watch_has_focus(self, has_focus: bool) -> None:
        super().watch_has_focus(has_focus)
        self.update_items()

    def on_click(self, event: events.Click) -> None:
        item_on_row = [item for item in self._items for _ in self._item_rows(item)]
        if event.y < len(item_on_row) and (number := item_on_row[event.y].raised_by):
            self.post_message(self.AlertClicked(number))

    def _warnings(self) -> Iterator[BarItem]:
        """Warnings and notices. Each lasts until the iteration after its own has ended."""
        run = self.view.active_run
        ends = run.ended
        for notice in run.notices:
            ended_since = len(ends) - run.ended_before_notice[notice]
            is_recent = ended_since == 0 or (ended_since == 1 and not run.end)
            if is_recent and (text := _current_wording(notice, self.view)):
                yield BarItem("notice", None, text)
        for skip in run.skipped:
            if all(end.at <= skip.at for end in ends):
                yield BarItem("warning", "Skipped", f"{skip.task.title}: {skip.why}")
        for iteration in run.iterations[max(0, len(ends) - 1) :]:
            for alert in iteration.alerts:
                if (
                    alert.level == "warning"
                    and alert.kind != WORK_DESTROYED
                    and not iteration.undone
                ):
                    label = alert.kind
                    if f"#{iteration.number}" not in alert.evidence:
                        label = f"#{iteration.number} {label}"
                    yield _alert_item(alert, label, iteration.number)
        if (edit := run.config_edit) and not self.view.replay:
            if edit.problem:
                yield BarItem("notice", f"{CONFIG_NAME} was edited", edit.problem)
            if edit.changes:
                text = f"{list_changes(edit.changes)}."
                yield BarItem("notice", f"{CONFIG_NAME} was edited", text, "Apply that (A).")
        yield from _destroyed_work(run)

    # Drawing

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return len(self.rows())

    def rows(self) -> list[Content]:
        return [row for item in self._items for row in self._item_rows(item)]

    def _item_rows(self, item: BarItem) -> list[Content]:
        """The message, the next move and the keys. Each joins the row before it if it fits."""
        width = max(10, self.app.size.width - 4)
        label = inline(item.label, f"bold {colour_of(item.status)}")
        paragraphs = [joined([label, inline(item.text)], GAP)]
        for part, gap in ((self._next_move(item), SPACE), (self._key_hints(item), GAP)):
            together = joined([paragraphs[-1], part], gap)
            if together.cell_length <= width:
                paragraphs[-1] = together
            elif part:
                paragraphs.append(part)
        rows = []
        for paragraph in paragraphs:
            first, *rest = wrap(paragraph, width)
            rows.append(first)
            if rest:  # Two rows at most, so that long evidence leaves room for the next move.
                rows.append(clip(spaced(*rest), width))
        return [badge(item.status) + rows[0], *(GAP + row for row in rows[1:])]

    def _next_move(self, item: BarItem) -> Content:
        if self.view.replay and item.status != "complete":  # It names keys that a replay refuses.
            return EMPTY
        if item.status == "warning":
            return muted(item.next_move)
        return inline(item.next_move)

    def _key_hints(self, item: BarItem) -> Content:
        """The keys that answer an alert. Only the last alert has them."""
        alerts = [each for each in self._items if each.raised_by is not None]
        if not alerts or item is not alerts[-1]:
            return EMPTY
        show = {"enter" if self.has_focus else "a": "show"}
        if self.view.replay:
            keys = show
        elif held_tasks(self.view.run):
            keys = _HELD_TASK_KEYS
            if any(alert.kind == NEEDS_YOU for alert in alerts):
                keys = keys | _STUCK_TASK_KEYS
        elif tasks_stuck_on(self.view.run, self.view.plan):
            keys = show | _FIXING_KEYS | _STUCK_TASK_KEYS
        else:
            keys = show | _FIXING_KEYS
        next_move = item.next_move or ""
        hints = (f"{key} {word}" for key, word in keys.items() if f"({key})" not in next_move)
        return joined(inline(hint, ACCENT) for hint in hints)


def _state_items(view: View) -> Iterator[BarItem]:
    """What holds until the state changes, and cannot be dismissed."""
    if view.phase == "aborting":
        yield BarItem("aborting", "Aborting", "Ending the agent and all that it started.")
    elif view.phase == "plan ready" and view.run.end:
        next_move = "Read it, then press space to see what a run would use."
        yield BarItem("plan ready", "Plan ready", view.run.end.reason, next_move)
    elif not view.ready and view.phase != "starting":
        if item := _why_not_running(view):
            yield item
        yield from _stuck_items(view.run)
    if notes := view.run.notes:
        label = "Next prompt"
        if len(notes) > 1:
            label += f", {plural(len(notes), 'note')}"
        yield BarItem("notice", label, one_line(notes[-1], 60))
    ready_screen_says_it = view.ready and view.problem
    if view.plan_error and not ready_screen_says_it:
        yield BarItem("warning", "Plan", view.plan_error)


def _why_not_running(view: View) -> BarItem | None:
    run = view.run
    if view.phase == "done":
        choices = "Run another (space), undo it (u) or quit (q)."
        if checks_status(run.checks) not in (None, "passing"):
            return BarItem("warning", "Done", "One iteration, but a check is failing.", choices)
        return BarItem("done", "Done", "One iteration, as asked.", choices)
    if end := run.end:
        left_open = None
        if end.left_open and end.outcome == "complete":
            titles = ", ".join(task.title for task in end.left_open[:_LEFT_OPEN_LISTED])
            left_open = f"Left open: {titles}."
        return BarItem(end.outcome, end.outcome.capitalize(), end.reason, left_open)
    if view.leaving:
        return BarItem("pausing", "Quitting", "The run ends after this iteration; x ends it now.")
    if run.limit_reached:
        return BarItem(
            "limit", "Limit", run.pause_reason, "Raise it and go on (space), or quit (q)."
        )
    if run.wait:
        label = f"Waiting {duration(run.wait.until - time.time())}"
        return BarItem("waiting", label, run.wait.reason, "w skips the wait; x aborts.")
    if run.pause == "paused" and not run.stuck and (run.pause_reason or run.iterations):
        reason = run.pause_reason or f"after #{run.last_number}"
        sentence = f"{reason[0].upper()}{reason[1:].rstrip('.')}."
        next_move = "Go on (space), undo it (u) or add a note (n)." if run.iterations else None
        return BarItem("paused", "Paused", sentence, next_move)
    return None


def _destroyed_work(run: Run) -> Iterator[BarItem]:
    """These warnings do not expire. They come last, where no other crowds them out."""
    for iteration in run.iterations:
        for alert in iteration.alerts:
            if alert.kind == WORK_DESTROYED and alert.level == "warning" and not iteration.undone:
                item = _alert_item(alert, alert.kind, iteration.number)
                if iteration.number != run.last_number:  # `u` acts on the selected iteration.
                    item = replace(item, next_move=f"Show it first (a). {item.next_move}")
                yield item


def _stuck_items(run: Run) -> Iterator[BarItem]:
    if run.end and run.end.outcome != "stuck":
        return
    for alert in run.stuck:
        raisers = (each.number for each in reversed(run.iterations) if alert in each.alerts)
        label = f"{alert.kind} at {clock_time(run.stuck_at)}"
        item = _alert_item(alert, label, next(raisers, run.last_number))
        yield replace(item, kind=alert.kind)


def _current_wording(notice: str, view: View) -> str | None:
    """A notice as it should read now. The one about a low limit follows changes to the limit."""
    run = view.run
    if notice != run.low_limit_notice:
        return notice
    if view.replay or run.end:
        return None
    if run.max_iterations == run.start.max_iterations:
        return notice
    open_at_start = view.waiting_tasks + sum(len(end.closed) for end in run.ended)
    return limit_notice(run.max_iterations, open_at_start, headless=False)


def _alert_item(alert: Alert, label: str, number: int) -> BarItem:
    text = alert.evidence
    if place := alert_place(alert):
        text = f"{place} {text}"
    return BarItem(alert.level, label, text, alert.next_move, raised_by=number)
