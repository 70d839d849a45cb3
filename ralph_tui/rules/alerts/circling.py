"""The `circling` alert: the work keeps coming back to where it has been."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from hashlib import blake2b

from ralph_tui.config.thresholds import Threshold
from ralph_tui.git.model import FileChange
from ralph_tui.git.patch import Hunk
from ralph_tui.journal.events import IterationEnded
from ralph_tui.rules.alerts.facts import Facts, Finding, level_at, numbers, paths, titles
from ralph_tui.rules.excerpt import without_timestamps

_MODULUS = 2**52  # Readers of the JSON that have only doubles keep it exact.
_LOOK_BACK = 12
_NEXT_MOVE = "Decide between the ways in a note (n), or edit the task (e)."


def drift(work: Sequence[FileChange], hunks: Sequence[Hunk]) -> int:
    """A checksum of a change: the hashes of the lines added, less those of the lines removed.

    Changes that cancel out sum to zero. Spacing and timestamps are ignored.
    """
    net: dict[str, Counter[str]] = defaultdict(Counter)
    for hunk in hunks:
        for line in hunk.lines:
            if line.sign == "+":
                net[hunk.path][line.text] += 1
            elif line.sign == "-":
                net[hunk.path][line.text] -= 1
    total = 0
    for change in work:
        total += {"A": 1, "D": -1}.get(change.status, 0) * _hash(change.path, "")
        if change.path not in net:
            total += _hash(change.path, change.blob)
        for text, times in net[change.path].items():
            if times and (essence := "".join(without_timestamps(text).split())):
                total += times * _hash(change.path, essence)
    return total % _MODULUS


def is_churn(history: Sequence[IterationEnded], iteration: IterationEnded) -> bool:
    """Whether an iteration changed only spacing or timestamps, in the same files as before."""
    if iteration.drift or iteration.closed or not iteration.work_paths:
        return False
    earlier = [other for other in history if other.number < iteration.number and other.work_paths]
    if not earlier or earlier[-1].closed:
        return False
    if iteration.work_paths == earlier[-1].work_paths:
        return True
    churned = {path for other in earlier[-3:] if not other.drift for path in other.work_paths}
    return churned.issuperset(iteration.work_paths)


def circling(facts: Facts, limits: Threshold) -> Finding | None:
    """A task keeps being reopened, or changes keep being taken back."""
    return _reopening(facts, limits) or _returning(facts, limits)


def _returning(facts: Facts, limits: Threshold) -> Finding | None:
    """Iterations undo earlier work, or are churn."""
    history, latest = facts.history, facts.latest

    def returned(iteration: IterationEnded) -> bool:
        return is_churn(history, iteration) or _undoes(history, iteration) is not None

    if not returned(latest):
        return None
    circles = list(filter(returned, facts.since_gain()[-_LOOK_BACK:])) or [latest]
    level = level_at(len(circles), limits)
    if not level or (latest.closed and level == "stuck"):
        return None
    files = paths(latest.work_paths)
    if since := _undoes(history, latest):
        seen = f"put the work back as it was before #{since.number} ({files})"
    else:
        seen = f"changed only spacing, order or timestamps ({files})"
    evidence = f"#{latest.number} {seen}."
    if len(circles) > 1:
        evidence += f" {numbers(circles[:-1])} went in a circle too."
    return Finding(
        level,
        evidence,
        next_move=_NEXT_MOVE,
        nudge=f"The last iteration {seen}. Do not go back and forth: note what was tried and "
        "why it failed, then take another way.",
        file=latest.work_paths[0],
    )


def _undoes(history: Sequence[IterationEnded], iteration: IterationEnded) -> IterationEnded | None:
    """The earliest of the iterations whose changes this one took back, if it did."""
    total = iteration.drift
    if not total:
        return None
    earlier = [other for other in history if other.number < iteration.number]
    for other in reversed(earlier[-_LOOK_BACK:]):
        total += other.drift
        if total % _MODULUS == 0:
            return other
    return None


def _reopening(facts: Facts, limits: Threshold) -> Finding | None:
    """A task is reopened more than once, with no other task closed in between."""
    for task in facts.latest.reopened:
        times = [
            iteration
            for iteration in facts.since_gain()
            if any(other.key == task.key for other in iteration.reopened)
        ]
        if len(times) > 1 and (level := level_at(len(times), limits)):
            return Finding(
                level,
                evidence=f"{titles([task])} keeps being ticked, and reopened ({numbers(times)}).",
                next_move="Edit the task (e) to say when it is done, or leave a note (n).",
                nudge=f"{titles([task])} keeps being ticked and reopened. Settle what is missing.",
            )
    return None


def _hash(path: str, text: str) -> int:
    data = f"{path}\0{text}".encode(errors="replace")
    return int.from_bytes(blake2b(data, digest_size=8).digest())
