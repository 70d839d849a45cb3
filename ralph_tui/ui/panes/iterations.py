"""The run's iterations, the latest first."""

from textual.content import Content

from ralph_tui.record.state import Iteration
from ralph_tui.text import duration, spend
from ralph_tui.ui.lines import EMPTY, joined, mark, words
from ralph_tui.ui.marks import MARKS, MUTED
from ralph_tui.ui.panes.base import ListPane, Row
from ralph_tui.ui.view import View

_SPACE = Content(" ")
_ROOM_FOR_SPEND = 40


class IterationsPane(ListPane):
    def inputs(self, view: View) -> object:
        return view.run.iterations, view.busy, view.watched, view.problem is None

    def placeholder(self) -> str:
        if self.view.busy or self.view.problem:
            return "No iterations yet."
        return "No iterations yet. Press space to start."

    def rebuild(self) -> None:
        count = len(self.view.run.iterations)
        past = count and not self.view.watched
        self.border_title = Content("Iterations · last run" if past else "Iterations")
        # At the top the cursor stays on the latest; lower down it stays on its iteration.
        self.set_count(count, self.cursor + count - self.count if self.cursor else 0)

    def row(self, index: int) -> Row:
        run = self.view.run
        it = run.iterations[-1 - index]
        number = Content.styled(f"#{it.number}".ljust(len(f"#{run.last_number}")), MUTED)
        left = joined([number, mark(it.verdict or "running"), _summary(it)], _SPACE)
        figures = [duration(it.end.seconds)] if it.end else []
        if it.end and self.size.width >= _ROOM_FOR_SPEND:
            figures.append(spend(it.end.usage.cost_usd, it.end.usage.tokens).removesuffix("ens"))
        stuck = any(alert.level == "stuck" for alert in it.alerts)
        flag = mark("stuck" if stuck else "warning") if it.alerts else EMPTY
        return left, joined([flag, *(Content.styled(text, MUTED) for text in figures)], _SPACE)


def _summary(it: Iteration) -> Content:
    role = words(it.start.role, MUTED) if it.start.role != "build" else EMPTY
    if it.end is None:
        return joined([role, words(it.title or "running", "bold")])
    if it.end.verdict == "done":
        return joined([role, words(it.title or "done")])
    verdict = words(it.end.verdict, MARKS[it.end.verdict][1])
    about = it.end.why if it.end.verdict == "failed" else it.title or it.end.why
    return joined([role, verdict, words(about, MUTED)])
