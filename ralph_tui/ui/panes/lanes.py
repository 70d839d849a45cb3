"""One row a lane: its task, stage, last action and cost."""

from pathlib import Path

from textual.content import Content
from textual.geometry import Size
from textual.timer import Timer

from ralph_tui.agents.entries import Entry, Failure, Output, Text, Tool
from ralph_tui.journal.events import TaskProgress
from ralph_tui.text import spend
from ralph_tui.ui import gate, lanes
from ralph_tui.ui.details.subjects import TrackSubject
from ralph_tui.ui.lines import EMPTY, joined, words
from ralph_tui.ui.marks import MUTED
from ralph_tui.ui.output.line_file import start_of_line_before, whole_size
from ralph_tui.ui.output.source import read_entry
from ralph_tui.ui.panes.base import ListPane, Row
from ralph_tui.ui.view import View

_SPACE = Content(" ")
_GLANCE_SECONDS = 0.5  # Actions and costs go by the clock: pulses are far too many.
_SPARE_ROWS = 2
_STAGE_CELLS = 8
_COST_CELLS = 10
_ENTRIES_BACK = 4


class LanesPane(ListPane):
    def __init__(self) -> None:
        super().__init__()
        self._tracks: list[TaskProgress] = []
        self._stage_cells = _STAGE_CELLS
        self._clock: Timer | None = None
        self._figures: dict[int, tuple[str, str]] = {}  # action and cost, of the rows in view

    def on_mount(self) -> None:
        self._clock = self.set_interval(_GLANCE_SECONDS, self._glance, pause=not self._is_live)

    @property
    def _is_live(self) -> bool:
        return bool(self.view.run.start.parallel and self.view.live and not self.view.replay)

    def inputs(self, view: View) -> object:
        run = view.run
        if not run.start.parallel:
            return None
        return run.end, run.task_progress, run.iterations, run.reviews, run.checking, view.followed

    @property
    def selected(self) -> TaskProgress | None:
        return self._tracks[self.cursor] if self._tracks else None

    @property
    def page(self) -> TrackSubject | None:
        progress = self.selected
        return TrackSubject(progress.task.key, progress.branch) if progress else None

    def placeholder(self) -> str:
        return "No task has a lane yet."

    def rebuild(self) -> None:
        run, followed = self.view.run, self.view.followed
        mark = "" if run.start.review is None else f" · pass mark {run.start.review}"
        self.border_title = Content(f"Lanes{mark}")
        self._tracks, self._figures = lanes.in_order(run), {}
        stages = (gate.standing(run, progress)[1] for progress in self._tracks)
        self._stage_cells = max([_STAGE_CELLS, *map(len, stages)])
        if len(self._tracks) != self.count:
            self.refresh(layout=True)
        at = self._tracks.index(followed) if followed in self._tracks else 0
        self.set_count(len(self._tracks), at)
        if clock := self._clock:
            (clock.resume if self._is_live else clock.pause)()

    def go_home(self) -> None:
        self.rebuild()

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return max(1, min(self.count, self.view.run.start.parallel + _SPARE_ROWS))

    def is_marked(self, index: int) -> bool:
        return self._tracks[index] == self.view.followed

    def footnote(self) -> Content:
        progress = self.selected
        if not (progress and self.has_focus):
            hidden = self.count - self.size.height
            return Content(f"{hidden} more · " * (hidden > 0) + "4 selects") if progress else EMPTY
        keys = ["enter details"]
        if self._is_live and not progress.settled:
            held = progress.stage == "held"
            keys += ["R retry", "M merge anyway", "S skip"] if held else ["X abort this lane"]
        return joined([*map(Content, keys), super().footnote()])

    def row(self, index: int) -> Row:
        run, progress = self.view.run, self._tracks[index]
        glyph, stage, colour = gate.standing(run, progress)
        if index not in self._figures:
            self._figures[index] = self._action_and_cost(progress)
        action, cost = self._figures[index]
        lane = "" if progress.settled or progress.stage == "held" or run.end else str(progress.lane)
        title = words(progress.task.title, "" if progress.settled else "bold")
        cells = [
            Content(lane.rjust(len(str(run.start.parallel)))),
            words(glyph, colour),
            title.truncate(max(8, self.size.width * 3 // 10), ellipsis=True, pad=True),
            Content.styled(stage.ljust(self._stage_cells), colour),
            words(action, MUTED),
        ]
        score = (
            words(*gate.score_of(run, progress.score)) if gate.reviews_of(run, progress) else EMPTY
        )
        return _SPACE.join(cells), score + Content(cost.rjust(_COST_CELLS))

    def _glance(self) -> None:
        rows = range(self.top, min(self.count, self.top + self.size.height))
        figures = {index: self._action_and_cost(self._tracks[index]) for index in rows}
        if figures != self._figures:
            self._figures = figures
            self.refresh()

    def _action_and_cost(self, progress: TaskProgress) -> tuple[str, str]:
        view = self.view
        iterations = lanes.iterations_of(view.run, progress.task.key)
        last = iterations[-1] if iterations else None
        live = next((it for it in view.activities if last and it.number == last.number), None)
        usages = [it.end.usage for it in iterations if it.end]
        usages += [live.usage] if live and last and not last.end else []
        cost = spend(sum(it.cost_usd or 0 for it in usages), sum(it.tokens for it in usages), "tok")
        if progress.stage in ("held", "skipped"):
            action = progress.why_held
        elif progress.settled:
            action = progress.url or progress.branch
        elif live and live.open_calls:
            action = _in_words(live.open_calls[-1])
        elif last and view.folder and (last.end or not view.replay):
            action = _last_action(view.folder.transcript(last.number))
        else:
            action = ""
        if progress.directory:
            action = action.replace(f"{progress.directory}/", "")
        return action, cost


def _last_action(transcript: Path) -> str:
    offset = whole_size(transcript, 0)
    for _ in range(_ENTRIES_BACK):
        if not offset:
            break
        offset = start_of_line_before(transcript, offset)
        if action := _in_words(read_entry(transcript, offset, raw=False)[0]):
            return action
    return ""


def _in_words(entry: Entry | None) -> str:
    match entry:
        case Tool():
            return f"{entry.name} {entry.summary}"
        case Text() | Output():
            return entry.text.rstrip().rpartition("\n")[2]
        case Failure():
            return entry.message
        case _:
            return ""
