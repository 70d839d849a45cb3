"""The concerns that a report lists under "What to read before merging"."""

from collections.abc import Iterator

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
    """Something that a person should look at before merging the run's work."""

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
        """The evidence, followed by the file and line unless it names them already."""
        place = one_line(":".join(str(part) for part in (self.file, self.line) if part))
        if place in self.evidence:
            return self.evidence
        return f"{self.evidence} ({place})"


def concerns(run: Run) -> list[Concern]:
    """The concerns that the journal alone shows, in the order of `LABELS`."""
    found = [*_from_alerts(run), *_merged_anyway(run), *_failing_checks(run)]
    return sorted(found, key=lambda concern: list(LABELS).index(concern.kind))


def _from_alerts(run: Run) -> Iterator[Concern]:
    kept = [iteration for iteration in run.iterations if not iteration.undone]
    committing = (iteration.number for iteration in kept if iteration.end and iteration.end.commits)
    last_commit = max(committing, default=0)
    for iteration in kept:
        for alert in iteration.alerts:
            committed_later = alert.kind == "uncommitted" and iteration.number < last_commit
            if alert.kind in LABELS and not committed_later:
                evidence = one_line(alert.evidence.removeprefix(f"#{iteration.number} "), 500)
                yield Concern(
                    alert.kind, evidence, iteration.number, alert.file or None, alert.line or None
                )


def _merged_anyway(run: Run) -> Iterator[Concern]:
    fault = "was held in its lane" if run.start.review is None else "did not pass the gate"
    for progress in run.task_progress:
        if progress.forced and progress.stage == "merged":
            yield Concern("merged-anyway", f"“{one_line(progress.task.title)}” {fault}.")


def _failing_checks(run: Run) -> Iterator[Concern]:
    checked = [iteration for iteration in run.iterations if iteration.end and iteration.end.checks]
    last = next((iteration.end for iteration in reversed(checked) if not iteration.undone), None)
    results = run.checks
    if checked and checked[-1].undone:  # The latest results judged work that is gone.
        results = last.checks if last else ()
    number = last.number if last else None
    for check in results:
        if not check.passed:
            state = "fails" if check.broken else "has never passed"
            yield Concern("failing-check", f"{one_line(check.command)} {state}.", number)
