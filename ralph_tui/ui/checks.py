"""How the checks stand, in a few cells."""

from collections.abc import Sequence

from textual.content import Content

from ralph_tui.journal.events import CheckResult
from ralph_tui.journal.state import Run
from ralph_tui.ui.lines import EMPTY
from ralph_tui.ui.marks import MARKS


def check_state(results: Sequence[CheckResult]) -> str:
    """A key of `MARKS`, or nothing when no check ran."""
    if any(result.broken for result in results):
        return "failing"
    if not all(result.passed for result in results):
        return "never passed"
    return "passing" if results else ""


def check_badge(run: Run, *, short: bool) -> Content:
    state = "checking" if run.checking else check_state(run.checks)
    if not state:
        return EMPTY
    glyph, colour = MARKS[state]
    text = state if state == "checking" else "checks" if short else f"checks {state}"
    return Content.styled(f"{glyph} {text}", colour)
