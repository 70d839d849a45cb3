"""The branch's latest commits, each with the iteration that made it."""

from textual.content import Content

from ralph_tui.git.model import Commit
from ralph_tui.journal.state import Run
from ralph_tui.text import compact
from ralph_tui.ui.pages.page import CommitSubject
from ralph_tui.ui.panes.base import ListPane
from ralph_tui.ui.rows import EMPTY, dotted, inline, line_counts, muted, spaced
from ralph_tui.ui.theme import ACCENT, PRIMARY

_WIDTH_FOR_COUNTS = 40


class CommitsPane(ListPane):
    def __init__(self) -> None:
        super().__init__()
        self._commits: tuple[Commit, ...] = ()
        self._iteration_of: dict[str, int] = {}  # by sha

    def watch_view(self) -> None:
        recent, cursor = self.view.commits or (), self.cursor
        commits = tuple(each for each in recent if self.passes_filter(each.sha[:7], each.subject))
        if cursor:  # At the top it stays on the latest commit; lower down, on its own.
            selected = self._commits[cursor].sha
            cursor = next((at for at, new in enumerate(commits) if new.sha == selected), cursor)
        self._commits = commits
        self._iteration_of = _iterations_by_sha(self.view.run, recent)
        self.set_count(len(commits), cursor)

    @property
    def subject(self) -> CommitSubject | None:
        return CommitSubject(self._commits[self.cursor].sha) if self._commits else None

    def title(self) -> str:
        return self.with_filter(dotted("Commits", self.view.branch))

    def placeholder(self) -> str:
        if self.view.git_error or self.view.commits is None:
            return self.view.git_error or ""
        return "No commits yet. The agent's appear here as it makes them."

    def item(self, index: int, width: int) -> tuple[Content, Content]:
        commit = self._commits[index]
        origin = muted(commit.sha[:7])
        if number := self._iteration_of.get(commit.sha):
            origin = spaced(inline(commit.sha[:7], PRIMARY), inline(f"#{number}", ACCENT))
        counts = EMPTY
        if width >= _WIDTH_FOR_COUNTS:
            counts = line_counts(commit.added, commit.removed, compact)
        return spaced(origin, inline(commit.subject)), counts


def _iterations_by_sha(run: Run, commits: tuple[Commit, ...]) -> dict[str, int]:
    """The number of the iteration that made each of the run's commits."""
    # An iteration that merged lists the commits of earlier ones too, so the earliest must win.
    latest_first = sorted(run.ended, key=lambda end: -end.at)
    numbers = {commit.sha: end.number for end in latest_first for commit in end.commits}
    numbers |= {old.gate_commit: old.number for old in run.iterations if old.gate_commit}
    # The journal lists an iteration's commits only when it ends.
    for iteration in run.open_iterations:
        start = iteration.start
        if start.lane or start.before is None:
            continue
        for commit in commits:
            if commit.sha == start.before.head or commit.time < int(start.at):
                break
            numbers.setdefault(commit.sha, iteration.number)
    return numbers
