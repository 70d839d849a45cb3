"""The statuses and labels that several panes show: of iterations, checks, reviews and lanes.

A status is a key of `MARKS`, which gives its glyph and colour.
"""

from collections.abc import Sequence
from typing import NamedTuple

from textual.content import Content

from ralph_tui.journal.events import BUILDING, Alert, CheckResult, Reviewed, TaskProgress
from ralph_tui.journal.state import Iteration, Run
from ralph_tui.rules.queries import tasks_under_way
from ralph_tui.ui.rows import glyph, joined
from ralph_tui.ui.theme import ERROR, MUTED, SUCCESS, colour_of


class StageLabel(NamedTuple):
    """A task's stage as it is shown."""

    status: str
    text: str
    short_text: str

    @property
    def colour(self) -> str:
        return colour_of(self.status)


_STAGES = ("branch", "setup", "build", "checks", "smoke", "review", "fix", "CI", "merge")
_OFF_THE_PIPELINE = {
    "held": StageLabel("stuck", "held", "held"),
    "merged": StageLabel("merged", "merged", "merged"),
    "open": StageLabel("left open", "left open", "open"),
    "skipped": StageLabel("skipped", "skipped", "skipped"),
}


def iteration_status(run: Run, iteration: Iteration) -> str:
    """Its verdict or, until it has one, "running" or "checking"."""
    if iteration.end:
        return iteration.end.verdict
    return "checking" if iteration.number in run.checking else "running"


def role_label(iteration: Iteration) -> str | None:
    """What kind of iteration it is, unless it is an ordinary build."""
    return None if iteration.start.role == "build" else iteration.start.role


def checks_status(results: Sequence[CheckResult]) -> str | None:
    """None if no check ran."""
    if not results:
        return None
    if any(result.broken for result in results):
        return "failing"
    if all(result.passed for result in results):
        return "passing"
    return "never passed"


def alert_place(alert: Alert) -> str | None:
    """The file and line that an alert is about, unless its evidence already names them."""
    place = alert.file
    if alert.line:
        place += f":{alert.line}"
    return None if place in alert.evidence else place


def held_tasks(run: Run) -> list[TaskProgress]:
    """The tasks that wait for the user to retry, merge or skip them."""
    return [progress for progress in tasks_under_way(run) if progress.stage == "held"]


def working_lanes(run: Run) -> list[TaskProgress]:
    """The task of each busy lane, in the order of the lanes. A held task has no lane."""
    working = [task for task in tasks_under_way(run) if task.lane and task.stage != "held"]
    return sorted(working, key=lambda progress: progress.lane)


def latest_progress(run: Run, task_key: str | None) -> TaskProgress | None:
    latest_first = reversed(run.task_progress)
    return next((progress for progress in latest_first if progress.task.key == task_key), None)


def lane_name(progress: TaskProgress) -> str:
    """The task's lane while it is at work, and afterwards its stage: lane numbers are reused."""
    if progress.settled or progress.stage == "held":
        return progress.stage
    return f"lane {progress.lane}"


def iterations_of(run: Run, task_key: str) -> tuple[Iteration, ...]:
    return tuple(
        iteration
        for iteration in run.iterations
        if iteration.start.task and iteration.start.task.key == task_key
    )


def reviews_of(run: Run, progress: TaskProgress) -> list[Reviewed]:
    return [review for review in run.reviews if review.task.key == progress.task.key]


def review_in(run: Run, iteration: Iteration) -> Reviewed | None:
    """The review that this iteration gave, if it was a reviewer's."""
    if iteration.start.role != "review":
        return None
    latest_first = reversed(run.reviews)
    return next((review for review in latest_first if review.number == iteration.number), None)


def review_status(review: Reviewed) -> str:
    return "passing" if review.passed else "failing"


def score_label(run: Run, score: int | None) -> Content:
    """A score against the pass mark, as in "48<75"."""
    pass_mark = run.start.review or 0
    if score is None:
        return Content.styled("no score", ERROR)
    if score >= pass_mark:
        return Content.styled(f"{score}≥{pass_mark}", SUCCESS)
    return Content.styled(f"{score}<{pass_mark}", ERROR)


def stage_name(stage: str) -> str:
    return "CI" if stage == "ci" else stage


def stage_label(run: Run, progress: TaskProgress) -> StageLabel:
    stage = _shown_stage(run, progress)
    if stage == "merged" and progress.forced:
        return StageLabel("warning", "merged anyway", "anyway")
    if stage in _OFF_THE_PIPELINE:
        return _OFF_THE_PIPELINE[stage]
    if run.end:
        return StageLabel("stopped", f"stopped at {stage}", stage)
    return StageLabel("current", stage, stage)


def round_of(progress: TaskProgress) -> int:
    """The round that the task is in, or the last that it had."""
    if progress.stage in ("held", "skipped") or progress.forced:
        return max(1, progress.rounds)
    return progress.rounds + 1


def stage_statuses(run: Run, progress: TaskProgress) -> dict[str, str]:
    """This run's stages in order, each "done", "current", "failed" or "open" for this task."""
    now, reviews = _shown_stage(run, progress), reviews_of(run, progress)
    optional = {
        "setup": False,
        "checks": run.settings.checks,
        "smoke": run.start.smoke,
        "review": run.start.review is not None,
        "fix": progress.rounds > 0 or len(reviews) > 1,
        "CI": run.start.pr,
    }
    stages = [stage for stage in _STAGES if optional.get(stage, True) or stage == now]
    statuses = dict.fromkeys(stages, "open")
    for stage in stages[: _stages_passed(stages, now, progress)]:
        statuses[stage] = "done"
    fixing = now == "fix" or (now == "held" and progress.held_at == "fix")
    if fixing and not reviews:  # A smoke test sent it back.
        if "review" in statuses:
            statuses["review"] = "open"
        if "smoke" in statuses:
            statuses["smoke"] = "failed"
    is_past_review = now in ("fix", "CI", "merge", *_OFF_THE_PIPELINE)
    if reviews and not reviews[-1].passed and is_past_review:
        statuses["review"] = "failed"
    if now in statuses:
        statuses[now] = "current"
    return statuses


def stage_strip(run: Run, progress: TaskProgress, width: int) -> Content:
    """The stages on one row. Those furthest from the current one are dropped to make it fit."""
    shown = list(stage_statuses(run, progress).items())
    while True:
        parts = [_strip_part(stage, status) for stage, status in shown]
        for separator in (" › ", " "):
            strip = joined(parts, Content.styled(separator, MUTED))
            if strip.cell_length <= width or len(shown) == 1:
                return strip
        statuses = [status for _, status in shown]
        current = next((at for at, status in enumerate(statuses) if status != "done"), len(shown))
        if current * 2 >= len(shown):
            del shown[0]
        else:
            del shown[-1]


def _strip_part(stage: str, status: str) -> Content:
    name = Content.styled(stage, colour_of(status))
    if status == "open":
        return name
    return glyph(status) + name


def _shown_stage(run: Run, progress: TaskProgress) -> str:
    """The journal's stage, but with setup and checks, which run inside a build, as their own."""
    if progress.lane and progress.stage == "build" and not progress.prepared:
        return "setup"
    is_checking = any(
        iteration.start.lane == progress.lane and iteration.number in run.checking
        for iteration in run.open_iterations
    )
    if progress.stage in BUILDING and is_checking:
        return "checks"
    return stage_name(progress.stage)


def _stages_passed(stages: list[str], now: str, progress: TaskProgress) -> int:
    if now == "merged":
        return len(stages)
    if now == "open":
        return len(stages) - 1
    for stage in (now, stage_name(progress.held_at)):
        if stage in stages:
            return stages.index(stage)
    return 1
