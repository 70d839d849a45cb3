"""The alert about work that comes back to where it has been."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from hashlib import blake2b

from ralph_tui.config.thresholds import Threshold
from ralph_tui.git.model import FileChange
from ralph_tui.git.patch import Hunk
from ralph_tui.journal.events import IterationEnded
from ralph_tui.rules.alerts.command_output import without_moments
from ralph_tui.rules.alerts.facts import Facts, Finding, level_at, numbers, paths, titles

_MODULUS = 2**52  # Readers of the JSON that have only doubles keep it exact.
_LOOK_BACK = 12
_NEXT_MOVE = "Decide between the ways in a note (n), or edit the task (e)."


def drift(work: Sequence[FileChange], hunks: Sequence[Hunk]) -> int:
    """Lines added less lines removed, as a sum of hashes blind to spacing and timestamps."""
    net: dict[str, Counter[str]] = defaultdict(Counter)
    for hunk in hunks:
        for line in hunk.lines:
            if line.sign != " ":
                net[hunk.path][line.text] += 1 if line.sign == "+" else -1
    total = 0
    for change in work:
        total += {"A": 1, "D": -1}.get(change.status, 0) * _hash(change.path, "")
        if change.path not in net:
            total += _hash(change.path, change.blob)
        for text, times in net[change.path].items():
            if times and (essence := "".join(without_moments(text).split())):
                total += times * _hash(change.path, essence)
    return total % _MODULUS


def churned(history: Sequence[IterationEnded], iteration: IterationEnded) -> bool:
    """It changed only spacing or timestamps, in the same files as last time."""
    if iteration.drift or iteration.closed or not iteration.work_paths:
        return False
    earlier = [it for it in history if it.number < iteration.number and it.work_paths]
    if not earlier or earlier[-1].closed:
        return False
    polished = {path for it in earlier[-3:] if not it.drift for path in it.work_paths}
    return iteration.work_paths == earlier[-1].work_paths or polished >= set(iteration.work_paths)


def circling(facts: Facts, limits: Threshold) -> Finding | None:
    return _reopening(facts, limits) or _returning(facts, limits)


def _returning(facts: Facts, limits: Threshold) -> Finding | None:
    history, latest = facts.history, facts.latest

    def returned(it: IterationEnded) -> bool:
        return churned(history, it) or _undoes(history, it) is not None

    if not returned(latest):
        return None
    circles = [it for it in facts.since_gain()[-_LOOK_BACK:] if returned(it)] or [latest]
    if not (level := level_at(len(circles), limits)) or (latest.closed and level == "stuck"):
        return None
    files = paths(latest.work_paths)
    if since := _undoes(history, latest):
        seen = f"put the work back as it was before #{since.number} ({files})"
    else:
        seen = f"changed only spacing, order or timestamps ({files})"
    also = f" {numbers(circles[:-1])} went in a circle too." if circles[:-1] else ""
    return Finding(
        level,
        evidence=f"#{latest.number} {seen}.{also}",
        next_move=_NEXT_MOVE,
        nudge=f"The last iteration {seen}. Do not go back and forth: note what was tried and "
        "why it failed, then take another way.",
        file=latest.work_paths[0],
    )


def _undoes(history: Sequence[IterationEnded], iteration: IterationEnded) -> IterationEnded | None:
    """The iteration before which the work stood as this one left it."""
    if not (total := iteration.drift):
        return None
    for earlier in reversed([it for it in history if it.number < iteration.number][-_LOOK_BACK:]):
        total += earlier.drift
        if total % _MODULUS == 0:
            return earlier
    return None


def _reopening(facts: Facts, limits: Threshold) -> Finding | None:
    """Reopening a task once is honest. Doing so again, with nothing else closed, is a circle."""
    for task in facts.latest.reopened:
        times = [it for it in facts.since_gain() if any(t.key == task.key for t in it.reopened)]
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
