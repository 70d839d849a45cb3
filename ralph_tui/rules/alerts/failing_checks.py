"""The alert about a check that keeps failing."""

from collections.abc import Sequence

from ralph_tui.config.thresholds import Threshold
from ralph_tui.journal.events import CheckResult, IterationEnded
from ralph_tui.rules.alerts.facts import Facts, Finding, level_at, numbers
from ralph_tui.rules.excerpt import error_line, failure_size, fingerprint
from ralph_tui.text import one_line

_LOOK_BACK = 12
_OWN_CHECK = ""  # in place of its command, which the agent spells differently each time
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
    failing = {result.command: result for result in iteration.checks if not result.passed}
    if iteration.own_check:
        failing[_OWN_CHECK] = iteration.own_check
    return failing


def _attempts(facts: Facts, command: str, most: int) -> _Attempts:
    """The latest iterations in a row in which a command failed, each with its result."""
    streak = facts.streak(lambda iteration: command in _failing(iteration))[-most:]
    return [(iteration, _failing(iteration)[command]) for iteration in streak]


def _alike(facts: Facts, attempts: _Attempts, limits: Threshold) -> Finding | None:
    """The check's output is the same as before."""
    check = attempts[-1][1]
    alike = [iteration for iteration, result in attempts if _same_way(result, check)]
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


def _same_way(first: CheckResult, second: CheckResult) -> bool:
    """Whether two failures are one. An agent's `| tail` may have cut one of them shorter."""
    shorter, longer = sorted((fingerprint(first.excerpt), fingerprint(second.excerpt)), key=len)
    if shorter == longer and first.command == second.command:
        return True
    if not (first.counts and second.counts and first.counts.problems):
        return False
    return first.counts.problems == second.counts.problems and set(shorter) <= set(longer)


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
