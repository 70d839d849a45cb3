"""The gate's decisions: which task is next, whether it is closed, and what a review said."""

import re
from collections.abc import Iterable

from ralph_tui.journal.events import BUILDING, TaskRef
from ralph_tui.journal.state import Run
from ralph_tui.plans.compare import next_task
from ralph_tui.plans.model import Plan, Task
from ralph_tui.rules import budget
from ralph_tui.rules.ending import Ending, PlanStatus, completion, limit_reached
from ralph_tui.rules.queries import chosen_task, tasks_with_branch
from ralph_tui.text import listed, plain

_SCORE = re.compile(r"<score>\s*(100|[0-9]{1,2})\s*</score>")
_FINDINGS_KEPT = 8000


def score_of(final_message: str) -> int | None:
    """Only the last line counts, so a score quoted from the diff or the prompt never does."""
    last_line = plain(final_message).strip().rpartition("\n")[2]
    return int(match[1]) if (match := _SCORE.fullmatch(last_line.strip(" \t*`"))) else None


def findings_of(message: str) -> str:
    rest, _, last_line = plain(message).strip().rpartition("\n")
    return (rest if "<score>" in last_line else f"{rest}\n{last_line}").strip()[-_FINDINGS_KEPT:]


def first_of(run: Run, candidates: Plan | None) -> Task | None:
    return (chosen_task(run, candidates.tasks) or next_task(candidates)) if candidates else None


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


def when_none_is_left(run: Run, standing: PlanStatus, checks_pass: bool) -> Ending:
    """No task can be started. The gate picks the tasks, so it needs no sentinel."""
    if standing.plan is None:
        return Ending("stuck", standing.error)
    task_progress = tasks_with_branch(run, standing.plan)
    waiting = {
        task.key for progress, task in task_progress if progress.stage == "open" and not task.done
    }
    unfinished = [task for task in standing.required if task.key not in waiting]
    forced = {
        task.key
        for progress, task in task_progress
        if progress.forced and progress.stage == "merged"
    }
    if unticked := [task for task in unfinished if task.key in forced]:
        hint = "Tick it in the plan, or run again to have it finished."
        return Ending("stuck", f"Merged anyway, but not ticked: {_titles(unticked)}. {hint}")
    if unfinished:
        skipped = f" Skipped: {_titles(it.task for it in run.skipped)}." if run.skipped else ""
        return Ending("stuck", f"No open task can be started: {_titles(unfinished)}.{skipped}")
    if waiting:
        return Ending("complete", f"Every task has passed. Left to merge: {len(waiting)}.")
    if not checks_pass:
        return Ending("stuck", "No task is open, but a check fails. Add a task that fixes it.")
    reason = completion(standing, claimed=True)
    return Ending("complete", reason) if reason else Ending("stuck", "The plan has no tasks.")


def _titles(tasks: Iterable[Task | TaskRef]) -> str:
    return listed([f"“{task.title}”" for task in tasks], 5)
