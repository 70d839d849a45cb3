"""The bar above the footer: why the run stopped, and what deserves a look."""

import time
from collections.abc import Iterator

from msgspec import Struct
from textual import events
from textual.binding import Binding
from textual.content import Content
from textual.geometry import Size
from textual.message import Message

from ralph_tui.journal.events import Alert
from ralph_tui.journal.state import Run
from ralph_tui.text import duration, one_line, plural
from ralph_tui.ui.gate import held
from ralph_tui.ui.lines import EMPTY, joined, mark, words
from ralph_tui.ui.marks import ACCENT, MARKS, MUTED
from ralph_tui.ui.painted import Spans, spans_of
from ralph_tui.ui.panes.base import Pane
from ralph_tui.ui.view import View

_PASSING_SHOWN = 2
_MENDING_KEYS = {"n": "note", "e": "edit", "u": "undo"}
_RULING_KEYS = {"R": "retry", "M": "merge anyway", "S": "skip"}


class Item(Struct, frozen=True):
    mark: str
    label: str
    text: str
    next_move: str = ""
    mendable: bool = False
    iteration: int = 0  # the one that raised it


class AlertBar(Pane, can_focus=True):
    BINDINGS = [Binding("enter", "choose")]
    FOCUS_ON_CLICK = False

    class Chosen(Message):
        def __init__(self, number: int) -> None:
            super().__init__()
            self.number = number

    def __init__(self) -> None:
        super().__init__()
        self._hidden: set[tuple[int, Item]] = set()
        self._noticed_at: dict[tuple[int, int], int] = {}
        self._items: list[Item] = []

    @property
    def _gravest(self) -> Item | None:
        alerts = [item for item in reversed(self._items) if item.mendable]
        return min(alerts, key=lambda item: item.mark != "stuck", default=None)

    @property
    def evidence(self) -> str:
        """Of the gravest alert in view, to begin a note with."""
        return f"{self._gravest.text}\n" if self._gravest else ""

    @property
    def iteration(self) -> int:
        """That raised the gravest alert in view; 0 for none."""
        return self._gravest.iteration if self._gravest else 0

    def action_choose(self) -> None:
        if self.iteration:
            self.post_message(self.Chosen(self.iteration))

    def on_click(self, event: events.Click) -> None:
        for item, _ in list(self._rows())[event.y : event.y + 1]:
            if item.iteration:
                self.post_message(self.Chosen(item.iteration))

    def inputs(self, view: View) -> object:
        return view.run, view.ready, view.plan_error, view.leaving, view.phase

    def rebuild(self) -> None:
        view, run = self.view, self.view.run.start.run
        passing = [item for item in self._passing() if (run, item) not in self._hidden]
        items = [*_standing(view), *passing[-_PASSING_SHOWN:]]
        if len(passing) > _PASSING_SHOWN:
            more = len(passing) - _PASSING_SHOWN
            items.append(Item("notice", "", f"And {more} more: esc shows the next."))
        self.display = bool(items)
        self.set_class(view.phase in ("stuck", "error"), "-stuck")
        self.set_class(view.phase in ("complete", "plan ready"), "-complete")
        if items != self._items:
            self._items = items
            self.refresh(layout=True)

    def hide_passing(self) -> None:
        self._hidden |= {(self.view.run.start.run, item) for item in self._items}
        self.rebuild()

    def _passing(self) -> Iterator[Item]:
        """Warnings and notices last until the iteration after theirs has ended."""
        run = self.view.run
        if self.view.ready:
            return
        ended = len(run.ended)
        for index, text in enumerate(run.notices):
            since = self._noticed_at.setdefault((run.start.run, index), ended)
            recent = ended - since < 2 and not (run.end and ended > since)
            if recent and (current := _up_to_date(text, self.view)):
                yield Item("notice", "", current)
        for skip in run.skipped:
            if all(end.at <= skip.at for end in run.ended):
                yield Item("warning", "Skipped", f"{skip.task.title}: {skip.why}")
        for it in run.iterations[max(0, ended - 1) :]:
            for alert in () if it.undone else it.alerts:
                if alert.level == "warning":
                    number = "" if f"#{it.number}" in alert.evidence else f"#{it.number} "
                    yield _alert(alert, number + alert.kind, it.number)

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return sum(1 for _ in self._rows())

    def rows(self) -> list[Spans]:
        return [spans_of(line) for _, line in self._rows()]

    def _rows(self) -> Iterator[tuple[Item, Content]]:
        last = next((item for item in reversed(self._items) if item.mendable), None)
        for item in self._items:
            yield from ((item, line) for line in self._item_lines(item, keys=item is last))

    def _item_lines(self, item: Item, *, keys: bool) -> Iterator[Content]:
        colour = MARKS[item.mark][1]
        head = joined([words(item.label, f"bold {colour}"), words(item.text)], Content("  "))
        refused = self.view.replay and item.mark != "complete"  # Its keys do nothing in a replay.
        move = words("" if refused else item.next_move, MUTED if item.mark == "warning" else "")
        width = max(10, self.app.size.width - 4)
        offer = EMPTY
        if keys:
            show = {"enter" if self.has_focus else "a": "show"}
            offered = _RULING_KEYS if held(self.view.run) else show | _MENDING_KEYS
            hints = (
                Content.styled(f"{key} {word}", ACCENT)
                for key, word in (show if self.view.replay else offered).items()
                if f"({key})" not in item.next_move
            )
            offer = joined(hints)
        paragraphs = [head]
        for part, gap in ((move, Content(" ")), (offer, Content("  "))):
            together = joined([paragraphs[-1], part], gap)
            paragraphs[-1:] = (
                [together] if together.cell_length <= width else [paragraphs[-1], part]
            )
        lead = mark(item.mark)
        for paragraph in filter(None, paragraphs):
            lines = paragraph.wrap(width) if paragraph.cell_length > width else [paragraph]
            if len(lines) > 2:  # Long evidence must leave room for the next move.
                lines[1:] = [Content(" ").join(lines[1:]).truncate(width, ellipsis=True)]
            for line in lines:
                yield Content.assemble(lead, " ", line)
                lead = Content(" ")


def _standing(view: View) -> Iterator[Item]:
    if view.phase == "aborting":
        yield Item("aborting", "Aborting", "Ending the agent and all that it started.")
    elif view.phase == "plan ready" and view.run.end:
        move = "" if view.replay else "Read it, then press space to see what a run would use."
        yield Item("plan ready", "Plan ready", view.run.end.reason, move)
    elif not view.ready and view.phase != "starting":
        yield from _about_run(view.run, leaving=bool(view.leaving))
    if notes := view.run.notes:
        label = "Next prompt" if len(notes) == 1 else f"Next prompt, {plural(len(notes), 'note')}"
        yield Item("notice", label, one_line(notes[-1], 60))
    if view.plan_error and not (view.ready and view.problem):
        yield Item("warning", "Plan", view.plan_error)


def _about_run(run: Run, *, leaving: bool) -> Iterator[Item]:
    if run.end:
        left = ", ".join(task.title for task in run.end.left_open[:5])
        listed = f"Left open: {left}." if left and run.end.outcome == "complete" else ""
        yield Item(run.end.outcome, run.end.outcome.capitalize(), run.end.reason, listed)
    elif leaving:
        yield Item("pausing", "Quitting", "The run ends after this iteration; x ends it now.")
    elif run.wait:
        label = f"Waiting {duration(run.wait.until - time.time())}"
        yield Item("waiting", label, run.wait.reason, "w skips the wait; x aborts.")
    elif run.pause == "paused" and not run.stuck and (run.pause_reason or run.iterations):
        reason = run.pause_reason or f"after #{run.last_number}"
        moves = "Go on (space), undo it (u) or add a note (n)." if run.iterations else ""
        yield Item("paused", "Paused", f"{reason[0].upper()}{reason[1:].rstrip('.')}.", moves)
    if run.end is None or run.end.outcome == "stuck":
        for alert in run.stuck:
            raisers = (it.number for it in reversed(run.iterations) if alert in it.alerts)
            yield _alert(alert, alert.kind, next(raisers, run.last_number))


def _up_to_date(notice: str, view: View) -> str:
    """The notice about a low limit follows the limit when the user changes it."""
    run, start = view.run, view.run.start
    if not notice.startswith("The limit of "):
        return notice
    if view.replay:
        return ""
    if run.max_iterations == start.max_iterations:
        return notice
    from ralph_tui.rules.ending import limit_notice

    closed = sum(len(end.closed) for end in run.ended)
    at_the_start = len(view.plan.waiting) + closed if view.plan else 0
    return limit_notice(run.max_iterations, at_the_start, headless=False)


def _alert(alert: Alert, label: str, iteration: int) -> Item:
    place = f"{alert.file}:{alert.line}" if alert.line else alert.file
    text = alert.evidence if place in alert.evidence else f"{place} {alert.evidence}"
    return Item(alert.level, label, text, alert.next_move, mendable=True, iteration=iteration)
