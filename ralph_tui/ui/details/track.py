"""A task's way through the review gate: its stages, its pull request and its reviews."""

from ralph_tui.journal.events import Reviewed, TaskProgress
from ralph_tui.journal.state import Run
from ralph_tui.ui import gate
from ralph_tui.ui.details.page import (
    BLANK,
    Line,
    Page,
    badge,
    facts,
    heading,
    hint,
    prose,
    section,
    span,
)
from ralph_tui.ui.details.subjects import IterationSubject, TrackSubject
from ralph_tui.ui.marks import ACCENT, MARKS, MUTED
from ralph_tui.ui.output.rows import Span


def track_page(run: Run, subject: TrackSubject) -> Page:
    task_progress = (
        it for it in run.task_progress if TrackSubject(it.task.key, it.branch) == subject
    )
    if (progress := next(task_progress, None)) is None:
        return Page(hint("This task has no branch here.", "Choose one in the pipeline."))
    glyph, stage, colour = gate.standing(run, progress)
    rounds = f"round {gate.round_of(run, progress)} of {run.start.review_rounds}"
    about = facts([rounds, f"pass mark {run.start.review}"]) * (run.start.review is not None)
    where = f"{progress.branch} → {progress.base}"
    kept = progress.stage in ("held", "open", "skipped")
    lines = [
        *prose(progress.task.title, "bold"),
        Line(((f"{glyph} {stage}", f"bold {colour}"), (f"  {about}", MUTED)), wraps=True),
        Line(_steps(run, progress), wraps=True),
        *prose(where + " (kept)" * kept, "", (("Branch ", MUTED),)),
        *prose(progress.url, ACCENT, (("Pull request ", MUTED),)),
    ]
    if progress.directory and progress.stage not in ("merged", "open"):
        lines += prose(progress.directory, "", (("Worktree ", MUTED),))
    reviews = gate.reviews_of(run, progress)
    if progress.why_held:
        lines += section("Why it was held", prose(progress.why_held))
    last = reviews[-1].findings.strip() if reviews else ""
    if progress.feedback and not progress.settled and not (last and last in progress.feedback):
        lines += section("To fix", prose(progress.feedback))
    for number, review in reversed(list(enumerate(reviews, 1))):
        rule = heading(f"Review {number} · #{review.number}", (gate.score_of(run, review.score),))
        link = IterationSubject(review.number)
        lines += [BLANK, Line(rule.row, right=rule.right, fill=rule.fill, link=link)]
        lines += finding_lines(review)
    if not reviews and run.start.review is not None:
        lines += [BLANK, *prose("No review yet.", MUTED)]
    copy = (progress.url, "the pull request's link") if progress.url else None
    return Page(lines, copy=copy)


def finding_lines(review: Reviewed) -> list[Line]:
    lines = prose(review.findings.strip()) or prose("It gave no findings.", MUTED)
    if review.set_aside:
        changed = f"Set aside, never merged: its changes to {', '.join(review.set_aside)}"
        lines += prose(changed, "", badge("warning"))
    return lines


def _steps(run: Run, progress: TaskProgress) -> tuple[Span, ...]:
    return tuple(
        part
        for name, state in gate.steps(run, progress)
        for part in (span(MARKS[state][0] + name, MARKS[state][1]), (" ", ""))
    )[:-1]
