"""Answers derived from a run and its plan, which the engine and every view share."""

from collections.abc import Sequence
from typing import NamedTuple

from ralph_tui.journal.events import TaskProgress, TaskRef
from ralph_tui.journal.state import Run
from ralph_tui.plans import compare
from ralph_tui.plans.formats import FORMATS
from ralph_tui.plans.model import Plan, Task, in_first_group, unblocked, with_dependents


class TaskCounts(NamedTuple):
    done: int
    total: int


def next_task(run: Run, plan: Plan | None) -> Task | None:
    """The task that the next build works on: the user's choice, else the plan's first."""
    if plan is None:
        return None
    if run.start.hands_out_tasks:
        return first_of(run, plan, tasks_without_branch(run, plan))
    return chosen_task(run, plan.open_tasks) or first_of(run, plan, for_agents(run, plan))


def current_tasks(run: Run, plan: Plan | None) -> list[Task]:
    """The tasks that are being worked on, or else the next one."""
    if plan is None:
        return []
    by_key = {task.key: task for task in plan.tasks}
    on_branches = [progress.task.key for progress in tasks_under_way(run)]
    # A task on a branch is current until it is merged, even if it is ticked there.
    if tasks := [by_key[key] for key in on_branches if key in by_key]:
        return tasks
    given = [iteration.start.task for iteration in run.open_iterations]
    tasks = [by_key[task.key] for task in given if task and task.key in by_key]
    if open_tasks := [task for task in tasks if not task.done]:
        return open_tasks
    upcoming = next_task(run, plan)
    return [upcoming] if upcoming else []


def first_of(run: Run, plan: Plan, candidates: Sequence[Task]) -> Task | None:
    """The candidate that the user chose, else the one that comes first in the plan's order."""
    narrowed = Plan(plan.path, plan.kind, tuple(candidates))
    return chosen_task(run, candidates) or compare.next_task(narrowed)


def chosen_task(run: Run, open_tasks: Sequence[Task]) -> Task | None:
    """The task that the user asked to have next, if it is among these and no person's."""
    if run.chosen is None:
        return None
    named = (task for task in open_tasks if run.chosen.names(task.key, task.title))
    return next((task for task in named if not task.needs_person), None)


def for_agents(run: Run, plan: Plan) -> list[Task]:
    """The open tasks that are neither skipped nor a person's, and wait on none that is."""
    held_up = plan.held_up_by_person
    return [task for task in not_skipped(run, plan.open_tasks) if task.key not in held_up]


def not_skipped(run: Run, open_tasks: Sequence[Task]) -> list[Task]:
    """The open tasks that were not skipped, and wait on none that was."""
    excluded = with_dependents({skip.task.key for skip in run.skipped}, open_tasks)
    return [task for task in open_tasks if task.key not in excluded]


def persons_share(plan: Plan) -> str:
    """How much of the plan waits for a person, as in "2 need you and hold up 1 more"."""
    own = len(plan.persons_tasks)
    if not own:
        return ""
    text = "1 needs you" if own == 1 else f"{own:,} need you"
    if others := len(plan.held_up_by_person) - own:
        text += f" and {'holds' if own == 1 else 'hold'} up {others:,} more"
    return text


def tasks_under_way(run: Run) -> list[TaskProgress]:
    """The tasks of a live run that have a branch which is not merged, delivered or skipped."""
    if run.end:
        return []
    return [progress for progress in run.task_progress if not progress.settled]


def tasks_without_branch(run: Run, plan: Plan) -> list[Task]:
    """The open tasks that have no branch yet, whose dependencies and lower groups are merged."""
    # A merged task is built afresh only after an undo, so a lost tick cannot make a loop.
    any_undone = any(iteration.undone for iteration in run.iterations)
    started = set()
    for progress, task in tasks_with_branch(run, plan):
        may_rebuild = any_undone and progress.stage == "merged" and not progress.forced
        if not may_rebuild:
            started.add(task.key)
    fresh = [task for task in for_agents(run, plan) if task.key not in started]
    return in_first_group(unblocked(fresh, plan.open_tasks), plan.open_tasks)


def tasks_with_branch(run: Run, plan: Plan) -> list[tuple[TaskProgress, Task]]:
    """Each task that got a branch in this run, as the plan now has it."""
    by_key = {task.key: task for task in plan.tasks}
    by_title = {task.title: task for task in reversed(plan.tasks)}
    pairs = []
    for progress in run.task_progress:
        if task := by_key.get(progress.task.key) or by_title.get(progress.task.title):
            pairs.append((progress, task))
    return pairs


def find_task(plan: Plan | None, wanted: TaskRef) -> Task | None:
    """By its key, or else by its title."""
    tasks = plan.tasks if plan else ()
    by_key = (task for task in tasks if task.key == wanted.key)
    by_title = (task for task in tasks if task.title == wanted.title)
    return next(by_key, None) or next(by_title, None)


def task_of(progress: TaskProgress, plan: Plan | None) -> Task:
    """A branch's task as the plan has it. One that is gone from the plan counts as done."""
    known = progress.task
    return find_task(plan, known) or Task(known.key, known.title, done=True, id=known.id)


def is_closed(plan: Plan | None, wanted: TaskRef) -> bool:
    """True if the task is ticked, or gone from a plan that deletes what is finished."""
    if plan is None or not plan.tasks:
        return False
    task = find_task(plan, wanted)
    return task.done if task else FORMATS[plan.kind].gone_means_closed


def task_counts(run: Run, plan: Plan | None = None) -> TaskCounts:
    """How many tasks are done. A tick on a task's own branch counts once it has passed the gate.

    With no plan to look at, as in a report, the counts are those that the journal recorded last.
    """
    if plan is not None:
        pending = {progress.task.key for progress in run.task_progress if not progress.settled}
        done = sum(task.done and task.key not in pending for task in plan.tasks)
        return TaskCounts(done, len(plan.tasks))
    recorded = _last_recorded_counts(run)
    if not run.task_progress:
        return recorded
    # Each iteration saw only its own branch's plan.
    done = run.start.tasks_done + len(closed_tasks(run))
    return TaskCounts(min(done, recorded.total), recorded.total)


def closed_tasks(run: Run) -> list[TaskRef]:
    """The tasks that the run closed, and that stayed closed."""
    closed: dict[str, TaskRef] = {}
    for iteration in run.iterations:
        if iteration.end and not iteration.undone:
            for task in iteration.end.reopened:
                closed.pop(task.key, None)
            closed |= {task.key: task for task in iteration.end.closed}
    if not any(iteration.undone for iteration in run.iterations):
        for progress in run.task_progress:  # It may have been ticked in an earlier run.
            if progress.stage == "merged" and not progress.forced:
                closed.setdefault(progress.task.key, progress.task)
    for task in unmerged_tasks(run):
        closed.pop(task.key, None)
    return list(closed.values())


def unmerged_tasks(run: Run) -> list[TaskRef]:
    """The tasks that got a branch and have not passed the gate."""
    latest = {progress.task.key: progress for progress in run.task_progress}
    passed = ("merged", "open")
    return [progress.task for progress in latest.values() if progress.stage not in passed]


def _last_recorded_counts(run: Run) -> TaskCounts:
    for iteration in reversed(run.iterations):
        end = iteration.end
        saw_the_plan = iteration.start.role in ("build", "plan")
        if saw_the_plan and end and end.after and not iteration.undone:
            return TaskCounts(end.tasks_done, end.tasks_total)
    return TaskCounts(run.start.tasks_done, run.start.tasks_total)
