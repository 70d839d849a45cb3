"""What to read before merging, as far as the journal alone can tell."""

from msgspec import Struct

from ralph_tui.journal.state import Run
from ralph_tui.text import one_line

# In the order in which they are listed.
LABELS = {
    "merged-anyway": "Merged anyway",
    "placeholder": "Placeholder",
    "tests-weakened": "Weakened tests",
    "empty-tick": "Empty tick",
    "plan-changed": "Plan changed",
    "failing-check": "Failing check",
    "uncommitted": "Uncommitted work",
}


class Concern(Struct, frozen=True):
    kind: str
    evidence: str
    iteration: int | None = None
    file: str | None = None
    line: int | None = None

    @property
    def label(self) -> str:
        return LABELS[self.kind]

    @property
    def text(self) -> str:
        """The evidence, with the place where it does not name that itself."""
        place = one_line(":".join(str(part) for part in (self.file, self.line) if part))
        return self.evidence if place in self.evidence else f"{self.evidence} ({place})"


def concerns(run: Run) -> list[Concern]:
    standing = [it for it in run.iterations if not it.undone]
    last_commit = max((it.number for it in standing if it.end and it.end.commits), default=0)
    found = [
        Concern(
            alert.kind,
            one_line(alert.evidence.removeprefix(f"#{it.number} "), 500),
            it.number,
            alert.file or None,
            alert.line or None,
        )
        for it in standing
        for alert in it.alerts
        if alert.kind in LABELS and (alert.kind != "uncommitted" or it.number >= last_commit)
    ]
    fault = "was held in its lane" if run.start.review is None else "did not pass the gate"
    found += [
        Concern("merged-anyway", f"“{one_line(progress.task.title)}” {fault}.")
        for progress in run.task_progress
        if progress.forced and progress.stage == "merged"
    ]
    return sorted(found + _failing_checks(run), key=lambda it: list(LABELS).index(it.kind))


def _failing_checks(run: Run) -> list[Concern]:
    checked = [it for it in run.iterations if it.end and it.end.checks]
    last = next((it.end for it in reversed(checked) if not it.undone), None)
    results = run.checks
    if checked and checked[-1].undone:  # The latest results judged work that is gone.
        results = last.checks if last else ()
    return [
        Concern(
            "failing-check",
            f"{one_line(check.command)} {'fails' if check.broken else 'has never passed'}.",
            last.number if last else None,
        )
        for check in results
        if not check.passed
    ]
