"""The bar above the footer: why the run stopped, and what deserves a look."""

from collections.abc import Iterator

from msgspec import Struct
from textual.content import Content

from ralph_tui.record.events import Alert
from ralph_tui.record.state import Run
from ralph_tui.ui.lines import joined, mark, words
from ralph_tui.ui.marks import MARKS, MUTED
from ralph_tui.ui.panes.base import Pane
from ralph_tui.ui.view import View

_PASSING_SHOWN = 2


class Item(Struct, frozen=True):
    mark: str
    label: str
    text: str
    next_move: str = ""


class AlertBar(Pane):
    def __init__(self) -> None:
        super().__init__()
        self._hidden: set[tuple[int, Item]] = set()
        self._noticed_at: dict[tuple[int, int], int] = {}
        self._items: list[Item] = []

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
        for it in run.iterations[max(0, ended - 1) :]:
            for alert in it.alerts:
                if alert.level == "warning":
                    number = "" if f"#{it.number}" in alert.evidence else f"#{it.number} "
                    yield _alert(alert, number + alert.kind)

    def render(self) -> Content:
        return Content("\n").join(line for item in self._items for line in self._lines(item))

    def _lines(self, item: Item) -> Iterator[Content]:
        colour = MARKS[item.mark][1]
        head = joined([words(item.label, f"bold {colour}"), words(item.text)], Content("  "))
        move = words(item.next_move, MUTED if item.mark == "warning" else "")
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
        yield Item("waiting", "Waiting", run.wait.reason)
    elif run.pause == "paused" and run.pause_reason and not run.stuck:
        yield Item("paused", "Paused", run.pause_reason)
    if run.end is None or run.end.outcome == "stuck":
        yield from (_alert(alert, alert.kind) for alert in run.stuck)


def _alert(alert: Alert, label: str) -> Item:
    return Item(alert.level, label, alert.evidence, alert.next_move)
