"""The two lists of tasks on their own branches: the review gate's pipeline, and the lanes."""

import re
from collections.abc import Iterable
from pathlib import Path

from textual.content import Content
from textual.geometry import Size

from ralph_tui.agents.entries import Entry, Failure, Output, Text, Tool
from ralph_tui.agents.spend import spend, total
from ralph_tui.journal.events import TaskProgress
from ralph_tui.journal.state import Run
from ralph_tui.ui import labels
from ralph_tui.ui.pages.page import BranchSubject
from ralph_tui.ui.panes.base import BORDER_CELLS, ListPane
from ralph_tui.ui.rows import EMPTY, dotted, glyph, inline, joined, muted, spaced
from ralph_tui.ui.theme import PRIMARY
from ralph_tui.ui.viewer.transcript import last_entries

_WIDTH_FOR_LONG_LABELS = 46
_SPARE_LANE_ROWS = 2
_LEAST_STAGE_CELLS = 8
_COST_CELLS = 10
_ENTRIES_TRIED = 4  # from a transcript's end, to find one that can be put in words


class _BranchList(ListPane):
    NAME: str

    def __init__(self) -> None:
        super().__init__()
        self.branches: list[TaskProgress] = []

    @property
    def selected(self) -> TaskProgress | None:
        return self.branches[self.cursor] if self.branches else None

    def title(self) -> str:
        pass_mark = self.view.run.start.review
        if pass_mark is None:
            return self.with_filter(self.NAME)
        return self.with_filter(f"{self.NAME} · pass mark {pass_mark}")

    def _wanted(self, branches: Iterable[TaskProgress]) -> list[TaskProgress]:
        return [each for each in branches if self.passes_filter(each.task.label, each.stage)]


class PipelinePane(_BranchList):
    """Each task on its way through the review gate, the latest first."""

    NAME = "Pipeline"

    def watch_view(self) -> None:
        self.branches = self._wanted(reversed(self.view.run.task_progress))
        self.set_count_with_latest_first(len(self.branches))

    @property
    def subject(self) -> BranchSubject | None:
        return BranchSubject.of(self.selected) if self.selected else None

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return max(1, self.count)

    def placeholder(self) -> str:
        return "No task has a branch yet."

    def subtitle(self) -> Content:
        if self.selected is None:
            return EMPTY
        return labels.stage_strip(self.view.run, self.selected, self.size.width - BORDER_CELLS)

    def item(self, index: int, width: int) -> tuple[Content, Content]:
        run, progress = self.view.run, self.branches[index]
        stage, round_number = labels.stage_label(run, progress), labels.round_of(progress)
        is_wide = width >= _WIDTH_FOR_LONG_LABELS
        facts = []
        if progress.url and (is_wide or progress.settled):
            facts.append(inline(_pull_request_label(progress.url), PRIMARY))
        if round_number > 1:
            facts.append(muted(f"round {round_number}" if is_wide else f"r{round_number}"))
        facts.append(_score(run, progress))
        if is_wide:
            facts.append(inline(stage.text, stage.colour))
        elif stage.status != "merged":
            facts.append(inline(stage.short_text, stage.colour))
        return spaced(glyph(stage.status), _task_title(progress)), spaced(*facts)


class LanesPane(_BranchList):
    """Each task's lane, stage, last action and cost. Its cursor is the lane that is followed."""

    NAME = "Lanes"

    def __init__(self) -> None:
        super().__init__()
        self._stage_cells = _LEAST_STAGE_CELLS
        self._actions: dict[int, str] = {}  # of the rows that were drawn, by index

    def watch_view(self) -> None:
        self.reset()

    def reset(self) -> None:
        """Lists the tasks afresh, and reads their last actions again."""
        run, followed = self.view.run, self.view.followed
        self.branches = self._wanted(_in_lane_order(run)) if self.view.in_lanes else []
        self._actions.clear()
        stages = (labels.stage_label(run, progress).text for progress in self.branches)
        self._stage_cells = max([_LEAST_STAGE_CELLS, *map(len, stages)])
        cursor = self.branches.index(followed) if followed in self.branches else 0
        self.set_count(len(self.branches), cursor)

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return max(1, min(self.count, self.view.run.start.parallel + _SPARE_LANE_ROWS))

    def is_highlighted(self, index: int) -> bool:
        return self.branches[index] == self.view.followed

    def placeholder(self) -> str:
        return "No task has a lane yet."

    def subtitle(self) -> Content:
        progress = self.selected
        if progress is None:
            return EMPTY
        if not self.has_focus:
            hidden = self.count - self.size.height
            return Content(dotted(f"{hidden} more" if hidden > 0 else None, "4 selects"))
        keys = ["enter details"]
        if self.view.live and not self.view.replay:
            if progress.stage == "held":
                keys += ["R retry", "M merge anyway", "S skip"]
            elif not progress.settled:
                keys.append("X abort this lane")
        return joined([*map(Content, keys), super().subtitle()])

    def item(self, index: int, width: int) -> tuple[Content, Content]:
        run, progress = self.view.run, self.branches[index]
        stage = labels.stage_label(run, progress)
        if index not in self._actions:
            self._actions[index] = self._last_action(progress)
        has_lane = not (progress.settled or progress.stage == "held" or run.end)
        lane = str(progress.lane) if has_lane else ""
        left = spaced(
            Content(lane.rjust(len(str(run.start.parallel)))),
            glyph(stage.status),
            _task_title(progress).truncate(max(8, width * 3 // 10), ellipsis=True, pad=True),
            Content.styled(stage.text.ljust(self._stage_cells), stage.colour),
            muted(self._actions[index]),
        )
        return left, _score(run, progress) + Content(self._cost(progress).rjust(_COST_CELLS))

    def _cost(self, progress: TaskProgress) -> str:
        iterations = labels.iterations_of(self.view.run, progress.task.key)
        return spend(total(map(self.view.usage_of, iterations)), "tok")

    def _last_action(self, progress: TaskProgress) -> str:
        """What the task is doing or, once it has stopped, where that left it."""
        if progress.stage in ("held", "skipped"):
            action = progress.why_held
        elif progress.settled:
            action = progress.url or progress.branch
        else:
            action = self._last_entry_text(progress) or ""
        if progress.directory:
            return action.replace(f"{progress.directory}/", "")
        return action

    def _last_entry_text(self, progress: TaskProgress) -> str | None:
        view = self.view
        iterations = labels.iterations_of(view.run, progress.task.key)
        if not iterations or view.folder is None:
            return None
        latest = iterations[-1]
        activity = view.activity_of(latest)
        if activity and activity.open_calls:
            return _entry_text(activity.open_calls[-1])
        if view.replay and latest.end is None:  # Its transcript runs past this step.
            return None
        return _last_text_in(view.folder.transcript(latest.number))


def _in_lane_order(run: Run) -> list[TaskProgress]:
    """The tasks at work by lane, then those that are held, then the rest with the latest first."""
    working = labels.working_lanes(run)
    rest = [progress for progress in reversed(run.task_progress) if progress not in working]
    return [*working, *sorted(rest, key=lambda progress: progress.settled)]


def _task_title(progress: TaskProgress) -> Content:
    return inline(progress.task.title, "" if progress.settled else "bold")


def _score(run: Run, progress: TaskProgress) -> Content:
    if progress.score is None and not labels.reviews_of(run, progress):
        return EMPTY
    return labels.score_label(run, progress.score)


def _pull_request_label(url: str) -> str:
    if number := re.search(r"/(\d+)/?$", url):
        return f"PR {number[1]}"
    return "PR"


def _last_text_in(transcript: Path) -> str | None:
    for entry in last_entries(transcript, _ENTRIES_TRIED):
        if text := _entry_text(entry):
            return text
    return None


def _entry_text(entry: Entry | None) -> str | None:
    match entry:
        case Tool():
            return f"{entry.name} {entry.summary}"
        case Text() | Output():
            return entry.text.rstrip().rpartition("\n")[2]
        case Failure():
            return entry.message
        case _:
            return None
