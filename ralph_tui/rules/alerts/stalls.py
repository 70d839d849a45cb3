"""Alerts about iterations that lead nowhere.

The alert about a check that keeps failing.
"""

import re
from collections.abc import Sequence
from itertools import dropwhile

from ralph_tui.agents.entries import LOCKED_OUT
from ralph_tui.config.thresholds import Threshold
from ralph_tui.journal.events import CheckResult, IterationEnded
from ralph_tui.rules.alerts.circling import churned
from ralph_tui.rules.alerts.command_output import failure_size, gist, telling_line
from ralph_tui.rules.alerts.facts import Facts, Finding, level_at, numbers
from ralph_tui.rules.alerts.live import call_name
from ralph_tui.text import one_line, plain

_CHOICE = re.compile(r"\s*(?:[-*•]|\(?\w[.)])\s")
_ASKS = re.compile(r"[^\W\d][^?]*[\w)`'\"”*][?\uff1f][*_\"”)]*$")


def no_progress(facts: Facts, limits: Threshold) -> Finding | None:
    """Failures, churn and ticking a task anew do not break a streak of idle iterations."""

    def fruitless(it: IterationEnded) -> bool:
        return (not it.work_files or churned(facts.history, it)) and not facts.gained(it)

    streak = facts.streak(fruitless)
    idle = [it for it in streak if not (it.failure or it.work_files or it.closed)]
    level = level_at(len(streak), limits)
    if not (idle and level) or facts.latest.closed:
        return None
    if level == "warning" and len(idle) < limits.warning:
        return None
    real = "" if len(idle) == len(streak) else " that counts"
    return Finding(
        level,
        evidence=f"{numbers(streak)} changed no work and closed no task{real}.",
        next_move="Read the output, then leave a note (n), or reword or split the task (e).",
        nudge="The last iterations changed nothing. Pick one open task and make a real change. "
        "If something blocks you, try another way or another task, and write down why.",
    )


def task_overrun(facts: Facts, limits: Threshold) -> Finding | None:
    if not facts.standing.expected or facts.latest.closed:
        return None
    attempts = list(dropwhile(lambda it: not it.work_files, facts.since_gain()))
    working = sum(bool(it.work_files) for it in attempts)
    level = level_at(len(attempts), limits)
    if not level or (level == "warning" and working < limits.warning):
        return None
    return Finding(
        level,
        evidence=f"{numbers(attempts)} changed work and closed no new task.",
        next_move="Have the planner split the task (v), or say in a note (n) what is enough.",
        nudge=f"{len(attempts)} iterations have closed no task. Finish the one in hand and mark "
        "it done, or split it into smaller tasks in the plan.",
    )


def agent_error(facts: Facts, limits: Threshold) -> Finding | None:
    failed = facts.streak(lambda it: it.failure and not it.closed)
    if not failed or not (failure := facts.latest.failure):
        return None
    evidence = f"The agent failed in {numbers(failed)}: {one_line(failure.message)}"
    if limits.stuck and failure.kind in LOCKED_OUT:
        billing = "Check the account's billing. " if failure.kind == "billing" else ""
        return Finding("stuck", evidence, f"{billing}{facts.login_hint} Then resume (space).")
    if not (level := level_at(len(failed), limits)):
        return None
    then = "resume (space)" if level == "stuck" else "abort (x) if it will not pass by itself"
    return Finding(level, evidence, f"Read the end of its output for the cause, then {then}.")


def question(facts: Facts, limits: Threshold) -> Finding | None:
    latest = facts.latest
    if latest.closed or latest.failure:
        return None
    for line in reversed([line.strip() for line in plain(latest.final).splitlines()]):
        if _ASKS.search(line[-200:]):
            return Finding(
                "warning",
                evidence=f"#{latest.number} ended on a question: “{one_line(line[-200:])}”",
                next_move="Answer it in a note (n).",
                nudge="The last iteration ended on a question. Unless a note here answers it, "
                "nobody will: make the most reasonable choice, write it down, and carry on.",
            )
        if line and not _CHOICE.match(line):
            break
    return None


def denied(facts: Facts, limits: Threshold) -> Finding | None:
    if not facts.denied:
        return None
    call = call_name(facts.denied[0])
    more = f" and {len(facts.denied) - 1} more" if len(facts.denied) > 1 else ""
    allow = (
        "Allow it in the agent's own settings"
        if facts.permissions == "all"
        else "Start again with --permissions all to allow it"
    )
    return Finding(
        "warning",
        evidence=f"#{facts.latest.number} was refused {call}{more}.",
        next_move=f"{allow}, or leave a note (n) that names another way.",
        nudge=f"{call} was refused, and will be again. Do without it, or write down what you need.",
    )


_LOOK_BACK = 12
_FAILURE_NEXT_MOVE = "Leave a note (n) with a hint, or undo (u) the iteration that caused it."

_Attempts = Sequence[tuple[IterationEnded, CheckResult]]


def same_failure(facts: Facts, limits: Threshold) -> Finding | None:
    findings = []
    for command in _failing(facts.latest):
        attempts = _attempts(facts, command, max(_LOOK_BACK, int(limits.stuck) * 2))
        findings += [_alike(facts, attempts, limits), _left_broken(attempts, limits)]
    return min(filter(None, findings), key=lambda found: found.level != "stuck", default=None)


def _failing(iteration: IterationEnded) -> dict[str, CheckResult]:
    results = (*iteration.checks, iteration.own_check)
    return {result.command: result for result in results if result and not result.passed}


def _attempts(facts: Facts, command: str, most: int) -> _Attempts:
    streak = facts.streak(lambda it: command in _failing(it))[-most:]
    return [(it, _failing(it)[command]) for it in streak]


def _alike(facts: Facts, attempts: _Attempts, limits: Threshold) -> Finding | None:
    check = attempts[-1][1]
    alike = [it for it, result in attempts if gist(result.excerpt) == gist(check.excerpt)]
    level = level_at(len(alike), limits)
    still_closing = len(facts.since_gain()) < min(limits.stuck, len(facts.history))
    if level == "stuck" and not check.broken and still_closing:
        level = "warning" if limits.warning else None
    if not level:
        return None
    command, error = one_line(check.command, 80), telling_line(check.excerpt)
    return Finding(
        level,
        evidence=f"`{command}` failed the same way in {numbers(alike)}: {error}",
        next_move=_FAILURE_NEXT_MOVE,
        nudge=f"`{command}` has failed the same way {len(alike)} times: {error}\n"
        "What was tried does not reach the cause. Find it before you change more.",
    )


def _left_broken(attempts: _Attempts, limits: Threshold) -> Finding | None:
    """The failure keeps changing and gets no smaller. Each tick over it counts double."""
    broken = [it for it, result in attempts if result.broken]
    sizes = [failure_size(result.excerpt) for _, result in attempts[-3:]]
    if len(broken) < 2 or sizes[-1] < max(sizes[:-1]):
        return None
    ticking = sum(bool(it.closed) for it in broken)
    if not (level := level_at((len(broken) + ticking) / 2, limits)):
        return None
    check = attempts[-1][1]
    command, meanwhile = one_line(check.command, 80), ", while tasks were ticked" * bool(ticking)
    return Finding(
        level,
        evidence=f"`{command}` stayed broken in {numbers(broken)}{meanwhile}: "
        + telling_line(check.excerpt),
        next_move=_FAILURE_NEXT_MOVE,
        nudge=f"`{command}` has been broken for {len(broken)} iterations. Close no task until "
        "it passes.",
    )
