"""Alerts about iterations that lead nowhere: idle, failing, refused or waiting for an answer."""

import re
from collections.abc import Sequence
from itertools import dropwhile

from ralph_tui.agents.entries import LOCKED_OUT
from ralph_tui.config.thresholds import Threshold
from ralph_tui.journal.events import CheckResult, IterationEnded
from ralph_tui.rules.alerts.circling import is_churn
from ralph_tui.rules.alerts.facts import Facts, Finding, level_at, numbers
from ralph_tui.rules.alerts.live import call_name
from ralph_tui.rules.excerpt import error_line, failure_size, fingerprint
from ralph_tui.text import and_more, one_line, plain

_CHOICE = re.compile(r"\s*(?:[-*•]|\(?\w[.)])\s")
_ASKS = re.compile(r"[^\W\d][^?]*[\w)`'\"”*][?\uff1f][*_\"”)]*$")


def no_progress(facts: Facts, limits: Threshold) -> Finding | None:
    """Iterations in a row changed no work. Failures, churn and re-ticks do not end the streak."""

    def fruitless(iteration: IterationEnded) -> bool:
        return (
            not iteration.work_files or is_churn(facts.history, iteration)
        ) and not facts.gained(iteration)

    streak = facts.streak(fruitless)
    idle = [
        iteration
        for iteration in streak
        if not (iteration.failure or iteration.work_files or iteration.closed)
    ]
    level = level_at(len(streak), limits)
    if not (idle and level) or facts.latest.closed:
        return None
    if level == "warning" and len(idle) < limits.warning:
        return None
    evidence = f"{numbers(streak)} changed no work and closed no task"
    if len(idle) < len(streak):
        evidence += " that counts"
    return Finding(
        level,
        evidence=f"{evidence}.",
        next_move="Read the output, then leave a note (n), or reword or split the task (e).",
        nudge="The last iterations changed nothing. Pick one open task and make a real change. "
        "If something blocks you, try another way or another task, and write down why.",
    )


def task_overrun(facts: Facts, limits: Threshold) -> Finding | None:
    """Iterations keep changing the work and close no task."""
    if not facts.standing.expected or facts.latest.closed:
        return None
    attempts = list(dropwhile(lambda iteration: not iteration.work_files, facts.since_gain()))
    working = sum(bool(iteration.work_files) for iteration in attempts)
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
    """The agent itself keeps failing. A login or billing error is stuck at once."""
    failed = facts.streak(lambda iteration: iteration.failure and not iteration.closed)
    failure = facts.latest.failure
    if not (failed and failure):
        return None
    evidence = f"The agent failed in {numbers(failed)}: {one_line(failure.message)}"
    if limits.stuck and failure.kind in LOCKED_OUT:
        next_move = f"{facts.login_hint} Then resume (space)."
        if failure.kind == "billing":
            next_move = f"Check the account's billing. {next_move}"
        return Finding("stuck", evidence, next_move)
    level = level_at(len(failed), limits)
    if not level:
        return None
    then = "resume (space)" if level == "stuck" else "abort (x) if it will not pass by itself"
    return Finding(level, evidence, f"Read the end of its output for the cause, then {then}.")


def question(facts: Facts, limits: Threshold) -> Finding | None:
    """The final message ends on a question, perhaps followed by a list of choices."""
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
    """A tool call was refused."""
    if not facts.denied:
        return None
    call = call_name(facts.denied[0])
    more = and_more(len(facts.denied) - 1)
    allow = "Start again with --permissions all to allow it"
    if facts.permissions == "all":
        allow = "Allow it in the agent's own settings"
    return Finding(
        "warning",
        evidence=f"#{facts.latest.number} was refused {call}{more}.",
        next_move=f"{allow}, or leave a note (n) that names another way.",
        nudge=f"{call} was refused, and will be again. Do without it, or write down what you need.",
    )


# --- Checks that keep failing ---

_LOOK_BACK = 12
_FAILURE_NEXT_MOVE = "Leave a note (n) with a hint, or undo (u) the iteration that caused it."

_Attempts = Sequence[tuple[IterationEnded, CheckResult]]


def same_failure(facts: Facts, limits: Threshold) -> Finding | None:
    """A check keeps failing: in the same way, or without getting any better."""
    findings = []
    for command in _failing(facts.latest):
        attempts = _attempts(facts, command, max(_LOOK_BACK, int(limits.stuck) * 2))
        findings += [_alike(facts, attempts, limits), _left_broken(attempts, limits)]
    return min(filter(None, findings), key=lambda found: found.level != "stuck", default=None)


def _failing(iteration: IterationEnded) -> dict[str, CheckResult]:
    """The failing checks of an iteration, by command. The agent's own last test counts too."""
    results = (*iteration.checks, iteration.own_check)
    return {result.command: result for result in results if result and not result.passed}


def _attempts(facts: Facts, command: str, most: int) -> _Attempts:
    """The latest iterations in a row in which a command failed, each with its result."""
    streak = facts.streak(lambda iteration: command in _failing(iteration))[-most:]
    return [(iteration, _failing(iteration)[command]) for iteration in streak]


def _alike(facts: Facts, attempts: _Attempts, limits: Threshold) -> Finding | None:
    """The check's output is the same as before."""
    check = attempts[-1][1]
    latest = fingerprint(check.excerpt)
    alike = [iteration for iteration, result in attempts if fingerprint(result.excerpt) == latest]
    level = level_at(len(alike), limits)
    still_closing = len(facts.since_gain()) < min(limits.stuck, len(facts.history))
    if level == "stuck" and not check.broken and still_closing:
        level = "warning" if limits.warning else None
    if not level:
        return None
    command, error = one_line(check.command, 80), error_line(check.excerpt)
    return Finding(
        level,
        evidence=f"`{command}` failed the same way in {numbers(alike)}: {error}",
        next_move=_FAILURE_NEXT_MOVE,
        nudge=f"`{command}` has failed the same way {len(alike)} times: {error}\n"
        "What was tried does not reach the cause. Find it before you change more.",
    )


def _left_broken(attempts: _Attempts, limits: Threshold) -> Finding | None:
    """The failure keeps changing and gets no smaller. An iteration that ticks counts double."""
    broken = [iteration for iteration, result in attempts if result.broken]
    sizes = [failure_size(result.excerpt) for _, result in attempts[-3:]]
    if len(broken) < 2 or sizes[-1] < max(sizes[:-1]):
        return None
    ticking = sum(bool(iteration.closed) for iteration in broken)
    level = level_at((len(broken) + ticking) / 2, limits)
    if not level:
        return None
    check = attempts[-1][1]
    command, when = one_line(check.command, 80), numbers(broken)
    if ticking:
        when += ", while tasks were ticked"
    return Finding(
        level,
        evidence=f"`{command}` stayed broken in {when}: {error_line(check.excerpt)}",
        next_move=_FAILURE_NEXT_MOVE,
        nudge=f"`{command}` has been broken for {len(broken)} iterations. Close no task until "
        "it passes.",
    )
