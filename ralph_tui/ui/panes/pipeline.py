"""Each task on its way through the review gate, the latest first."""

import re

from textual.content import Content
from textual.geometry import Size

from ralph_tui.journal.events import TaskProgress
from ralph_tui.ui import gate
from ralph_tui.ui.details.subjects import TrackSubject
from ralph_tui.ui.lines import EMPTY, joined, words
from ralph_tui.ui.marks import MUTED, PRIMARY
from ralph_tui.ui.panes.base import ListPane, Row
from ralph_tui.ui.view import View

_SPACE = Content(" ")
_ROOM_FOR_ALL = 46
_BORDER_CELLS = 4  # around a footnote


class PipelinePane(ListPane):
    def inputs(self, view: View) -> object:
        run = view.run
        return run.start, run.end, run.task_progress, run.reviews, run.checking

    @property
    def selected(self) -> TaskProgress | None:
        return self.view.run.task_progress[-1 - self.cursor] if self.count else None

    @property
    def subject(self) -> TrackSubject | None:
        progress = self.selected
        return TrackSubject(progress.task.key, progress.branch) if progress else None

    def placeholder(self) -> str:
        return "No task has a branch yet."

    def rebuild(self) -> None:
        run = self.view.run
        mark = "" if run.start.review is None else f" · pass mark {run.start.review}"
        self.border_title = Content(f"Pipeline{mark}")
        count = len(run.task_progress)
        if count != self.count:
            self.refresh(layout=True)
        # At the top the cursor stays on the latest; lower down it stays on its task.
        self.set_count(count, self.cursor + count - self.count if self.cursor else 0)

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return max(1, self.count)

    def footnote(self) -> Content:
        progress = self.selected
        return (
            gate.strip(self.view.run, progress, self.size.width - _BORDER_CELLS)
            if progress
            else EMPTY
        )

    def row(self, index: int) -> Row:
        run, roomy = self.view.run, self.size.width >= _ROOM_FOR_ALL
        progress = run.task_progress[-1 - index]
        glyph, stage, colour = gate.standing(run, progress)
        title = words(progress.task.title, "" if progress.settled else "bold")
        number = gate.round_of(run, progress)
        scored = progress.score is not None or gate.reviews_of(run, progress)
        figures = [
            words(_link(progress.url), PRIMARY) if roomy or progress.settled else EMPTY,
            words(f"round {number}" if roomy else f"r{number}", MUTED) if number > 1 else EMPTY,
            words(*gate.score_of(run, progress.score)) if scored else EMPTY,
        ]
        if roomy or stage != "merged":
            figures.append(words(stage if roomy else stage.split()[-1], colour))
        return joined([words(glyph, colour), title], _SPACE), joined(figures, _SPACE)


def _link(url: str) -> str:
    number = re.search(r"/(\d+)/?$", url)
    return f"PR {number[1]}" if number else "PR" * bool(url)
