"""What an alert rule is given: plain values about the iteration that has just ended."""

from collections.abc import Callable, Sequence
from itertools import takewhile

from msgspec import Struct

from ralph_tui.record.events import IterationEnded, Level
from ralph_tui.rules.ending import Standing
from ralph_tui.setup.thresholds import Threshold


class Facts(Struct, frozen=True, kw_only=True):
    history: Sequence[IterationEnded]  # this lane's builds since counts began afresh, latest last
    standing: Standing
    login_hint: str = ""

    @property
    def latest(self) -> IterationEnded:
        return self.history[-1]

    def streak(self, holds: Callable[[IterationEnded], object]) -> list[IterationEnded]:
        """The unbroken run of iterations, up to the latest, of which something holds."""
        return list(takewhile(holds, reversed(self.history)))[::-1]


class Finding(Struct, frozen=True):
    """An alert, less its kind."""

    level: Level
    evidence: str
    next_move: str
    nudge: str = ""
    file: str = ""
    line: int = 0


Rule = Callable[[Facts, Threshold], Finding | None]


def level_at(count: float, limits: Threshold) -> Level | None:
    if 0 < limits.stuck <= count:
        return "stuck"
    return "warning" if 0 < limits.warning <= count else None


def numbers(iterations: Sequence[IterationEnded]) -> str:
    if len(iterations) > 3:
        return f"#{iterations[0].number} to #{iterations[-1].number}"
    *earlier, last = (f"#{it.number}" for it in iterations)
    return f"{', '.join(earlier)} and {last}" if earlier else last
