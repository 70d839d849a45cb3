"""The run's iterations, the latest first."""

from textual.content import Content

from ralph_tui.journal.state import Iteration
from ralph_tui.text import duration, spend
from ralph_tui.ui.checks import check_state
from ralph_tui.ui.details.subjects import IterationSubject
from ralph_tui.ui.gate import review_in, score_of
from ralph_tui.ui.lines import EMPTY, joined, mark, sparkline, words
from ralph_tui.ui.marks import MARKS, MUTED, PRIMARY
from ralph_tui.ui.panes.base import ListPane, Row
from ralph_tui.ui.view import View

_SPACE = Content(" ")
_ROOM_FOR_SPEND = 40
_ROOM_FOR_BOTH = 54


class IterationsPane(ListPane):
    def inputs(self, view: View) -> object:
        usages = [it.usage for it in view.activities]
        return (
            view.run.iterations,
            view.run.checking,
            view.run.reviews,
            usages,
            view.busy,
            view.watched,
            view.problem is None,
        )

    @property
    def subject(self) -> IterationSubject | None:
        iterations = self.view.run.iterations
        return IterationSubject(iterations[-1 - self.cursor].number) if self.count else None

    def footnote(self) -> Content:
        ended = self.view.run.ended[-max(2, self.size.width // 3) :]
        costs = [end.usage.cost_usd or 0 for end in ended]
        label, values = ("cost", costs) if any(costs) else ("time", [it.seconds for it in ended])
        trend = Content.assemble(f"{label} ", (sparkline(values), PRIMARY))
        return joined([super().footnote(), trend if len(ended) > 1 else EMPTY])

    def placeholder(self) -> str:
        if self.view.replay:
            return "No iterations at this step."
        if self.view.busy or self.view.problem:
            return "No iterations yet. Each appears here as it starts."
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
        checking = it.number in run.checking
        state: str = (
            "undone" if it.undone else it.verdict or ("checking" if checking else "running")
        )
        summary = _summary(it, checking=checking)
        if not it.undone and (review := review_in(run, it)):
            state = "passing" if review.passed else "failing"
            score = joined([words("review", MUTED), words(*score_of(run, review.score))], _SPACE)
            summary = joined([score, words(it.title, MUTED)])
        left = joined([number, mark(state), summary], _SPACE)
        figures = [duration(it.end.seconds)] if it.end else []
        live = (each.usage for each in self.view.activities if each.number == it.number)
        usage = it.end.usage if it.end else next(live, None)
        if usage and self.size.width >= _ROOM_FOR_SPEND:
            if usage.cost_usd and self.size.width >= _ROOM_FOR_BOTH:
                figures.append(spend(None, usage.tokens, "tok"))
            figures.append(spend(usage.cost_usd, usage.tokens, "tok"))
        elif usage and usage.cost_usd:  # Only one figure fits, and money matters more.
            figures = [spend(usage.cost_usd, 0)]
        checks = check_state(it.end.checks) if it.end else ""
        badge = mark(checks) + words("check", MARKS[checks][1]) if checks else EMPTY
        if checks == "passing" and self.size.width < _ROOM_FOR_BOTH:
            badge = EMPTY
        stuck = any(alert.level == "stuck" for alert in it.alerts)
        flag = mark("stuck" if stuck else "warning") if it.alerts else EMPTY
        return left, joined(
            [flag, badge, *(Content.styled(text, MUTED) for text in figures)], _SPACE
        )


def _summary(it: Iteration, *, checking: bool) -> Content:
    role = words(it.start.role, MUTED) if it.start.role != "build" else EMPTY
    if it.undone:
        return joined([role, words("undone", MUTED), words(it.title, f"strike {MUTED}")])
    if it.end is None:
        return joined(
            [
                role,
                words("checking" * checking, MARKS["checking"][1]),
                words(it.title or "running", "bold"),
            ]
        )
    if it.end.verdict == "done":
        return joined([role, words(it.title or "done")])
    verdict = words(it.end.verdict, MARKS[it.end.verdict][1])
    about = it.end.why if it.end.verdict == "failed" else it.title or it.end.why
    return joined([role, verdict, words(about, MUTED)])
