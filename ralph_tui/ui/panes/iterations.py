"""The run's iterations, the latest first."""

from collections.abc import Sequence

from textual.content import Content

from ralph_tui.agents.spend import cost_text, spend, tokens_text
from ralph_tui.journal.state import Iteration, Run
from ralph_tui.text import duration
from ralph_tui.ui import labels
from ralph_tui.ui.pages.page import IterationSubject
from ralph_tui.ui.panes.base import ListPane
from ralph_tui.ui.rows import EMPTY, glyph, inline, joined, muted, spaced, sparkline
from ralph_tui.ui.theme import MUTED, PRIMARY, colour_of

_WIDTH_FOR_TWO_FIGURES = 40
_WIDTH_FOR_EVERYTHING = 54


class IterationsPane(ListPane):
    _iterations: Sequence[Iteration] = ()

    def watch_view(self) -> None:
        self._iterations = self.view.earlier + self.view.run.iterations
        if self.filter:
            self._iterations = list(filter(self._is_wanted, self._iterations))
        self.set_count_with_latest_first(len(self._iterations))

    def _is_wanted(self, iteration: Iteration) -> bool:
        status, summary = _status_and_summary(self.view.run, iteration)
        alerts = (alert.kind for alert in iteration.alerts)
        number = f"#{iteration.number}"
        return self.passes_filter(number, status, summary.plain, iteration.title, *alerts)

    @property
    def subject(self) -> IterationSubject | None:
        if not self.count:
            return None
        return IterationSubject(self._iterations[-1 - self.cursor].number)

    def title(self) -> str:
        if self.count and not self.view.watched:
            return self.with_filter("Iterations · last run")
        return self.with_filter("Iterations")

    def subtitle(self) -> Content:
        """The cursor's place, and a chart of the cost or, if none is reported, of the time."""
        ends = self.view.run.ended[-max(2, self.size.width // 3) :]
        if len(ends) < 2:
            return super().subtitle()
        name, values = "cost", [end.usage.dollars for end in ends]
        if not any(values):
            name, values = "time", [end.seconds for end in ends]
        chart = Content.assemble(f"{name} ", (sparkline(values), PRIMARY))
        return joined([super().subtitle(), chart])

    def placeholder(self) -> str:
        if self.view.replay:
            return "No iterations at this step."
        if self.view.busy or self.view.problem:
            return "No iterations yet. Each appears here as it starts."
        return "No iterations yet. Press space to start."

    def item(self, index: int, width: int) -> tuple[Content, Content]:
        run = self.view.run
        iteration = self._iterations[-1 - index]
        number = Content.styled(f"#{iteration.number}".ljust(len(f"#{run.last_number}")), MUTED)
        status, summary = _status_and_summary(run, iteration)
        figures = map(muted, self._figures(iteration, width))
        right = spaced(_alert_flag(iteration), _check_flag(iteration, width), *figures)
        return spaced(number, glyph(status), summary), right

    def _figures(self, iteration: Iteration, width: int) -> list[str]:
        """As much of the time, tokens and cost as fits. The cost matters most."""
        usage = self.view.usage_of(iteration)
        if usage.dollars and width < _WIDTH_FOR_TWO_FIGURES:
            return [cost_text(usage)]
        figures = []
        if iteration.end:
            figures.append(duration(iteration.end.seconds))
        if usage.dollars and width >= _WIDTH_FOR_EVERYTHING:
            figures.append(tokens_text(usage, "tok"))
        if width >= _WIDTH_FOR_TWO_FIGURES:
            figures.append(spend(usage, "tok"))
        return figures


def _status_and_summary(run: Run, iteration: Iteration) -> tuple[str, Content]:
    role, title = muted(labels.role_label(iteration)), iteration.title
    if iteration.undone:
        return "undone", joined([role, muted("undone"), inline(title, f"strike {MUTED}")])
    if review := labels.review_in(run, iteration):
        score = spaced(muted("review"), labels.score_label(run, review.score))
        return labels.review_status(review), joined([score, muted(title)])
    status = labels.iteration_status(run, iteration)
    status_word = inline(status, colour_of(status))
    if status == "running":
        parts = [inline(title or "running", "bold")]
    elif iteration.end is None:
        parts = [status_word, inline(title, "bold")]
    elif status == "done":
        parts = [inline(title or "done")]
    elif status == "failed":
        parts = [status_word, muted(iteration.end.why)]
    else:
        parts = [status_word, muted(title or iteration.end.why)]
    return status, joined([role, *parts])


def _alert_flag(iteration: Iteration) -> Content:
    levels = {alert.level for alert in iteration.alerts}
    if not levels:
        return EMPTY
    return glyph("stuck" if "stuck" in levels else "warning")


def _check_flag(iteration: Iteration, width: int) -> Content:
    status = labels.checks_status(iteration.end.checks) if iteration.end else None
    if status is None or (status == "passing" and width < _WIDTH_FOR_EVERYTHING):
        return EMPTY
    return glyph(status) + inline("check", colour_of(status))
