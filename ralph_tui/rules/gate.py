"""The gate's decisions: which task is next, whether it is closed, and what a review said."""

from collections.abc import Iterable

from ralph_tui.patterns import lazy_pattern
from ralph_tui.plans.keys import unblocked
from ralph_tui.plans.model import Plan, Task
from ralph_tui.plans.track import next_task
from ralph_tui.record.events import BUILDING, TaskRef, Track
from ralph_tui.record.state import Run
from ralph_tui.rules import budget
from ralph_tui.rules.briefing import chosen_task
from ralph_tui.rules.ending import Ending, Standing, completion, limit_reached
from ralph_tui.rules.skipping import remaining
from ralph_tui.text import listed, plain

_SCORE = lazy_pattern(r"<score>\s*(100|[0-9]{1,2})\s*</score>")
_FINDINGS_KEPT = 8000


def score_of(final_message: str) -> int | None:
    """Only the last line counts, so a score quoted from the diff or the prompt never does."""
    last_line = plain(final_message).strip().rpartition("\n")[2]
    return int(match[1]) if (match := _SCORE.fullmatch(last_line.strip(" \t*`"))) else None


def findings_of(message: str) -> str:
    rest, _, last_line = plain(message).strip().rpartition("\n")
    return (rest if "<score>" in last_line else f"{rest}\n{last_line}").strip()[-_FINDINGS_KEPT:]


def task_in(plan: Plan | None, wanted: TaskRef) -> Task | None:
    tasks = plan.tasks if plan else ()
    by_key = (task for task in tasks if task.key == wanted.key)
    return next(by_key, None) or next((task for task in tasks if task.title == wanted.title), None)


def is_closed(plan: Plan | None, wanted: TaskRef) -> bool:
    """A plan may delete what is finished."""
    task = task_in(plan, wanted)
    return bool(plan and plan.tasks) and (task is None or task.done)


def untracked_tasks(run: Run, plan: Plan) -> list[Task]:
    """The open tasks that have no branch yet, and whose named dependencies are all merged."""
    # A merged task is built afresh only after an undo, so a lost tick cannot make a loop.
    undone = any(it.undone for it in run.iterations)
    tracked = {
        task.key
        for track, task in _tracked_tasks(run, plan)
        if not (undone and track.stage == "merged" and not track.forced)
    }
    fresh = (task for task in remaining(run, plan.open_tasks) if task.key not in tracked)
    return list(unblocked(fresh, plan.open_tasks))


def first_of(run: Run, candidates: Plan | None) -> Task | None:
    return (chosen_task(run, candidates) or next_task(candidates)) if candidates else None


def next_untracked(run: Run, plan: Plan | None) -> Task | None:
    return first_of(run, plan and Plan(plan.path, plan.kind, tuple(untracked_tasks(run, plan))))


def _tracked_tasks(run: Run, plan: Plan) -> list[tuple[Track, Task]]:
    """`task_in` for every track, in one pass over the plan."""
    by_key = {task.key: task for task in plan.tasks}
    by_title = {task.title: task for task in reversed(plan.tasks)}
    return [
        (track, task)
        for track in run.tracks
        if (task := by_key.get(track.task.key) or by_title.get(track.task.title))
    ]


def stop_before(run: Run, stage: str, now: float) -> Ending | None:
    return Ending("stuck", run.stuck[0].evidence) if run.stuck else budget_stop(run, stage, now)


def budget_stop(run: Run, stage: str, now: float) -> Ending | None:
    """The iteration limit stops only builds, and no budget stops a merge."""
    if stage in BUILDING:
        reason = limit_reached(run, now)
    else:
        reason = budget.spent(run, now) if stage == "review" else ""
    if reason and run.skipped:
        return Ending("stuck", f"{reason} Skipped: {_titles(it.task for it in run.skipped)}.")
    return Ending("limit", reason) if reason else None


def when_none_is_left(run: Run, standing: Standing, checks_pass: bool) -> Ending:
    """No task can be started. The gate picks the tasks, so it needs no sentinel."""
    if standing.plan is None:
        return Ending("stuck", standing.error)
    tracks = _tracked_tasks(run, standing.plan)
    waiting = {task.key for track, task in tracks if track.stage == "open" and not task.done}
    unfinished = [task for task in standing.required if task.key not in waiting]
    forced = {task.key for track, task in tracks if track.forced and track.stage == "merged"}
    if unticked := [task for task in unfinished if task.key in forced]:
        mend = "Tick it in the plan, or run again to have it finished."
        return Ending("stuck", f"Merged anyway, but not ticked: {_titles(unticked)}. {mend}")
    if unfinished:
        skipped = f" Skipped: {_titles(it.task for it in run.skipped)}." if run.skipped else ""
        return Ending("stuck", f"No open task can be started: {_titles(unfinished)}.{skipped}")
    if waiting:
        return Ending("complete", f"Every task has passed. Left to merge: {len(waiting)}.")
    if not checks_pass:
        return Ending("stuck", "No task is open, but a check fails. Add a task that mends it.")
    reason = completion(standing, claimed=True)
    return Ending("complete", reason) if reason else Ending("stuck", "The plan has no tasks.")


def _titles(tasks: Iterable[Task | TaskRef]) -> str:
    return listed([f"“{task.title}”" for task in tasks], 5)
