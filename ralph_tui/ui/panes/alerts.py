"""The bar above the footer: why the run stopped, and what deserves a look."""

import time
from collections.abc import Iterator

from msgspec import Struct
from textual.content import Content

from ralph_tui.record.events import Alert
from ralph_tui.record.state import Run
from ralph_tui.text import duration, one_line, plural
from ralph_tui.ui.lines import joined, mark, words
from ralph_tui.ui.marks import ACCENT, MARKS, MUTED
from ralph_tui.ui.panes.base import Pane
from ralph_tui.ui.view import View

_PASSING_SHOWN = 2
_MENDING_KEYS = {"n": "note", "e": "edit", "u": "undo"}


class Item(Struct, frozen=True):
    mark: str
    label: str
    text: str
    next_move: str = ""
    mendable: bool = False


class AlertBar(Pane):
    def __init__(self) -> None:
        super().__init__()
        self._hidden: set[tuple[int, Item]] = set()
        self._noticed_at: dict[tuple[int, int], int] = {}
        self._items: list[Item] = []

    @property
    def evidence(self) -> str:
        """Of the gravest alert in view, to begin a note with."""
        alerts = [item for item in reversed(self._items) if item.mendable]
        gravest = min(alerts, key=lambda item: item.mark != "stuck", default=None)
        return f"{gravest.text}\n" if gravest else ""

    def inputs(self, view: View) -> object:
        return view.run, view.ready, view.plan_error, view.leaving, view.starting

    def rebuild(self) -> None:
        view, run = self.view, self.view.run.start.run
        passing = [item for item in self._passing() if (run, item) not in self._hidden]
        items = [*_standing(view), *passing[-_PASSING_SHOWN:]]
        if len(passing) > _PASSING_SHOWN:
            more = len(passing) - _PASSING_SHOWN
            items.append(Item("notice", "", f"And {more} more: esc shows the next."))
        self.display = bool(items)
        if items != self._items:
            self._items = items
            self.set_class(view.phase in ("stuck", "error"), "-stuck")
            self.set_class(view.phase == "complete", "-complete")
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
            if ended - since < 2 and not (run.end and ended > since):
                yield Item("notice", "", text)
        for skip in run.skipped:
            if all(end.at <= skip.at for end in run.ended):
                yield Item("warning", "Skipped", f"{skip.task.title}: {skip.why}")
        for it in run.iterations[max(0, ended - 1) :]:
            for alert in () if it.undone else it.alerts:
                if alert.level == "warning":
                    number = "" if f"#{it.number}" in alert.evidence else f"#{it.number} "
                    yield _alert(alert, number + alert.kind)

    def render(self) -> Content:
        last = next((item for item in reversed(self._items) if item.mendable), None)
        lines = (line for item in self._items for line in self._lines(item, keys=item is last))
        return Content("\n").join(lines)

    def _lines(self, item: Item, *, keys: bool) -> Iterator[Content]:
        colour = MARKS[item.mark][1]
        head = joined([words(item.label, f"bold {colour}"), words(item.text)], Content("  "))
        move = words(item.next_move, MUTED if item.mark == "warning" else "")
        if keys:
            hints = (
                Content.styled(f"{key} {word}", ACCENT)
                for key, word in _MENDING_KEYS.items()
                if f"({key})" not in item.next_move
            )
            move = joined([move, joined(hints)], Content("  "))
        width = max(10, self.app.size.width - 4)
        together = joined([head, move], Content(" "))
        paragraphs = [together] if together.cell_length <= width else [head, move]
        lead = mark(item.mark)
        for paragraph in filter(None, paragraphs):
            lines = paragraph.wrap(width) if paragraph.cell_length > width else [paragraph]
            if len(lines) > 2:  # Long evidence must leave room for the next move.
                lines[1:] = [Content(" ").join(lines[1:]).truncate(width, ellipsis=True)]
            for line in lines:
                yield Content.assemble(lead, " ", line)
                lead = Content(" ")


def _standing(view: View) -> Iterator[Item]:
    if not view.ready and view.phase != "starting":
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
    elif run.frozen:
        yield Item("frozen", "Frozen", "The agent's processes are stopped. Press z to thaw them.")
    elif run.wait:
        label = f"Waiting {duration(run.wait.until - time.time())}"
        yield Item("waiting", label, run.wait.reason, "w skips the wait; x aborts.")
    elif run.pause == "paused" and run.pause_reason and not run.stuck:
        yield Item("paused", "Paused", run.pause_reason)
    if run.end is None or run.end.outcome == "stuck":
        yield from (_alert(alert, alert.kind) for alert in run.stuck)


def _alert(alert: Alert, label: str) -> Item:
    place = f"{alert.file}:{alert.line}" if alert.line else alert.file
    text = alert.evidence if place in alert.evidence else f"{place} {alert.evidence}"
    return Item(alert.level, label, text, alert.next_move, mendable=True)
