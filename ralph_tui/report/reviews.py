"""How each task fared in the review gate."""

import re
from collections import defaultdict

from msgspec import Struct

from ralph_tui.journal.events import Reviewed, TaskProgress
from ralph_tui.journal.state import Run
from ralph_tui.text import one_line, plain, plural


class GatedTask(Struct, frozen=True):
    """A task that had a branch of its own, with its reviews."""

    progress: TaskProgress
    reviews: list[Reviewed]
    reviewed: bool = True  # False for lanes without --review

    @property
    def title(self) -> str:
        return one_line(self.progress.task.title, 120)

    @property
    def outcome(self) -> str:
        stage = self.progress.stage
        if stage == "merged" and self.progress.forced:
            return "merged anyway"
        if stage in ("merged", "held", "skipped"):
            return stage
        if stage == "open":
            return "left open"
        return f"at {stage}"

    @property
    def kept(self) -> str:
        """The branch that still holds its work; empty once it is merged."""
        if self.progress.stage == "merged":
            return ""
        return one_line(self.progress.branch)

    @property
    def url(self) -> str:
        return one_line(self.progress.url, 500)

    @property
    def figures(self) -> str:
        """Its score and number of rounds; or its lane, in a run with no reviews."""
        if not self.reviewed:
            return f"lane {self.progress.lane}"
        score = "not reviewed"
        if self.reviews or self.progress.score is not None:
            score = score_words(self.progress.score)
        rounds = self.progress.rounds  # only those that failed
        if self.outcome == "merged":
            rounds += 1
        rounds = max(rounds, len(self.reviews))
        if not rounds:
            return score
        return f"{score}, {plural(rounds, 'round')}"

    @property
    def why_held(self) -> list[str]:
        if self.progress.stage not in ("held", "skipped"):
            return []
        return text_lines(self.progress.why_held)


def gated(run: Run) -> list[GatedTask]:
    """Every task of the run that went through the gate or a lane."""
    reviews: dict[str, list[Reviewed]] = defaultdict(list)
    for review in run.reviews:
        reviews[review.task.key].append(review)
    reviewed = run.start.review is not None
    return [
        GatedTask(progress, reviews[progress.task.key], reviewed) for progress in run.task_progress
    ]


def score_words(score: int | None) -> str:
    return "no score" if score is None else f"score {score}"


def result_words(review: Reviewed) -> str:
    """A review's result, as in "score 90, passed"."""
    return f"{score_words(review.score)}, {'passed' if review.passed else 'did not pass'}"


def findings(review: Reviewed) -> list[str]:
    """What the reviewer wrote, and a line about any files that it changed."""
    lines = text_lines(review.findings)
    if review.set_aside:
        paths = one_line(", ".join(review.set_aside), 500)
        lines.append(f"Set aside, never merged: its changes to {paths}")
    return lines


def is_link(url: str) -> bool:
    """Whether a URL is safe to make clickable."""
    return bool(re.fullmatch(r"https?://[\w.:/%~-]+", url))


def text_lines(text: str) -> list[str]:
    return [line.rstrip() for line in plain(text).splitlines() if line.strip()]
