"""How each task fared in the review gate."""

import re
from collections import defaultdict

from msgspec import Struct

from ralph_tui.journal.events import Reviewed, TaskProgress
from ralph_tui.journal.state import Run
from ralph_tui.text import one_line, plain, plural


class Gated(Struct, frozen=True):
    progress: TaskProgress
    reviews: list[Reviewed]
    reviewed: bool = True  # False for lanes without --review

    @property
    def title(self) -> str:
        return one_line(self.progress.task.title, 120)

    @property
    def outcome(self) -> str:
        progress = self.progress
        if progress.stage == "merged":
            return "merged anyway" if progress.forced else "merged"
        if progress.stage == "open":
            return "left open"
        return progress.stage if progress.stage in ("held", "skipped") else f"at {progress.stage}"

    @property
    def kept(self) -> str:
        """The branch that still holds its work."""
        return "" if self.progress.stage == "merged" else one_line(self.progress.branch)

    @property
    def url(self) -> str:
        return one_line(self.progress.url, 500)

    @property
    def figures(self) -> str:
        if not self.reviewed:
            return f"lane {self.progress.lane}"
        scored = self.reviews or self.progress.score is not None
        score = score_words(self.progress.score) if scored else "not reviewed"
        rounds = max(len(self.reviews), self.progress.rounds + (self.outcome == "merged"))
        return f"{score}, {plural(rounds, 'round')}" if rounds else score

    @property
    def why_held(self) -> list[str]:
        return (
            text_lines(self.progress.why_held) if self.progress.stage in ("held", "skipped") else []
        )


def gated(run: Run) -> list[Gated]:
    reviews: dict[str, list[Reviewed]] = defaultdict(list)
    for review in run.reviews:
        reviews[review.task.key].append(review)
    return [
        Gated(it, reviews[it.task.key], run.start.review is not None) for it in run.task_progress
    ]


def score_words(score: int | None) -> str:
    return "no score" if score is None else f"score {score}"


def result_words(review: Reviewed) -> str:
    return f"{score_words(review.score)}, {'passed' if review.passed else 'did not pass'}"


def findings(review: Reviewed) -> list[str]:
    aside = f"Set aside, never merged: its changes to {one_line(', '.join(review.set_aside), 500)}"
    return text_lines(review.findings) + [aside] * bool(review.set_aside)


def is_link(url: str) -> bool:
    """Safe to make clickable."""
    return bool(re.fullmatch(r"https?://[\w.:/%~-]+", url))


def text_lines(text: str) -> list[str]:
    return [line.rstrip() for line in plain(text).splitlines() if line.strip()]
