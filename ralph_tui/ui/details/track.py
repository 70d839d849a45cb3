"""A task's way through the review gate: its stages, its pull request and its reviews."""

from ralph_tui.record.events import Reviewed, Track
from ralph_tui.record.state import Run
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
    tracks = (it for it in run.tracks if TrackSubject(it.task.key, it.branch) == subject)
    if (track := next(tracks, None)) is None:
        return Page(hint("This task has no branch here.", "Choose one in the pipeline."))
    glyph, stage, colour = gate.standing(run, track)
    rounds = f"round {gate.round_of(run, track)} of {run.start.review_rounds}"
    about = facts([rounds, f"pass mark {run.start.review}"]) * (run.start.review is not None)
    where = f"{track.branch} → {track.base}"
    kept = track.stage in ("held", "open", "skipped")
    lines = [
        *prose(track.task.title, "bold"),
        Line(((f"{glyph} {stage}", f"bold {colour}"), (f"  {about}", MUTED)), wraps=True),
        Line(_steps(run, track), wraps=True),
        *prose(where + " (kept)" * kept, "", (("Branch ", MUTED),)),
        *prose(track.url, ACCENT, (("Pull request ", MUTED),)),
    ]
    if track.directory and track.stage not in ("merged", "open"):
        lines += prose(track.directory, "", (("Worktree ", MUTED),))
    reviews = gate.reviews_of(run, track)
    if track.why_held:
        lines += section("Why it was held", prose(track.why_held))
    last = reviews[-1].findings.strip() if reviews else ""
    if track.feedback and not track.settled and not (last and last in track.feedback):
        lines += section("To fix", prose(track.feedback))
    for number, review in reversed(list(enumerate(reviews, 1))):
        rule = heading(f"Review {number} · #{review.number}", (gate.score_of(run, review.score),))
        link = IterationSubject(review.number)
        lines += [BLANK, Line(rule.row, right=rule.right, fill=rule.fill, link=link)]
        lines += finding_lines(review)
    if not reviews and run.start.review is not None:
        lines += [BLANK, *prose("No review yet.", MUTED)]
    copy = (track.url, "the pull request's link") if track.url else None
    return Page(lines, copy=copy)


def finding_lines(review: Reviewed) -> list[Line]:
    lines = prose(review.findings.strip()) or prose("It gave no findings.", MUTED)
    if review.set_aside:
        changed = f"Set aside, never merged: its changes to {', '.join(review.set_aside)}"
        lines += prose(changed, "", badge("warning"))
    return lines


def _steps(run: Run, track: Track) -> tuple[Span, ...]:
    return tuple(
        part
        for name, state in gate.steps(run, track)
        for part in (span(MARKS[state][0] + name, MARKS[state][1]), (" ", ""))
    )[:-1]
