"""The `empty-tick` alert: tasks are closed, and no work changed."""

import re

from msgspec.structs import replace

from ralph_tui.config.thresholds import Threshold
from ralph_tui.journal.events import IterationEnded, Level, TaskRef
from ralph_tui.rules.alerts.facts import Facts, Finding, level_at, numbers, titles

_MOST_EXPLAINED_IN_A_ROW = 2
_ONLY_CHECKS = re.compile(
    r"(?i)(?:^[\W\d]*|[:—–] ?|\d\W+)"
    r"(?:run|check|ensure|validate|verify|verification|confirm|review|audit|test that)\b"
    r"|\bfinal (?:\w+ )?(?:test|check|review|verification|validation)s?\b"
    r"|\b(?:smoke.test|pass(?:es)?$|no changes? needed)"
)
_ALREADY_THERE = re.compile(
    r"(?i)\balready (?:been |fully )?(?:implemented|built|exists?|covered|handled|in place)\b"
)
_NEEDS_A_PERSON = re.compile(
    r"(?i)\b(?:manual(?:ly)?|visual(?:ly)?|by hand|on a (?:real )?device)\b"
)


def empty_tick(facts: Facts, limits: Threshold) -> Finding | None:
    """Iterations in a row close tasks with no work, or the plan is finished mostly that way."""
    facts = replace(facts, history=[*facts.earlier_tasks, *facts.history])
    empty = _empty_ticks(facts)
    if facts.finished and _closed_most_of_the_plan(facts, empty, limits):
        return _finding("stuck", empty)
    if facts.latest not in empty:
        return None
    without_work = facts.streak(lambda iteration: not iteration.work_files)
    in_a_row = [iteration for iteration in without_work if iteration in empty]
    level = level_at(len(in_a_row), limits)
    if not level or (level == "warning" and _is_plausible(facts, len(in_a_row))):
        return None
    return _finding(level, in_a_row)


def _empty_ticks(facts: Facts) -> list[IterationEnded]:
    """The iterations that closed tasks with no work, neither their own nor a neighbour's.

    The neighbour is the nearest that changed work or closed a task, and must have closed none.
    """
    active = [iteration for iteration in facts.history if iteration.closed or iteration.work_files]
    empty = []
    for index, iteration in enumerate(active):
        neighbours = active[max(0, index - 1) : index + 2]
        has_work = iteration.work_files or any(not other.closed for other in neighbours)
        if not (has_work or (facts.takes_over and iteration is facts.latest)):
            empty.append(iteration)
    return empty


def _closed_most_of_the_plan(facts: Facts, empty: list[IterationEnded], limits: Threshold) -> bool:
    count = sum(len(iteration.closed) for iteration in empty)
    return 0 < limits.stuck <= count and 2 * count > facts.closed_in_run


def _is_plausible(facts: Facts, in_a_row: int) -> bool:
    """Whether the tasks needed no change, or the agent wrote down why they needed none."""
    closed = facts.latest.closed
    if any(_NEEDS_A_PERSON.search(task.title) for task in closed):
        return False
    if all(map(_only_checks, closed)):
        return True
    said = (facts.latest.final, *(commit.subject for commit in facts.latest.commits))
    is_explained = facts.wrote_notes or any(map(_ALREADY_THERE.search, said))
    return is_explained and in_a_row <= _MOST_EXPLAINED_IN_A_ROW and not facts.finished


def _only_checks(task: TaskRef) -> bool:
    return bool(_ONLY_CHECKS.search(task.title))


def _finding(level: Level, iterations: list[IterationEnded]) -> Finding:
    ticked = [task for iteration in iterations for task in iteration.closed]
    return Finding(
        level,
        evidence=f"{numbers(iterations)} closed {titles(ticked)} with no work changed.",
        next_move="If the work is not there, undo (u) or reopen the task (e).",
        nudge=f"{titles(iterations[-1].closed)} was closed with no file changed. If the work is "
        "not really there, reopen it and do it.",
    )
