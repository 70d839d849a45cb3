"""The branch's latest commits, each with the iteration that made it."""

from textual.content import Content

from ralph_tui.git.model import Commit
from ralph_tui.text import compact, one_line
from ralph_tui.ui.details.subjects import CommitSubject
from ralph_tui.ui.lines import EMPTY, joined, words
from ralph_tui.ui.marks import ACCENT, ERROR, MUTED, PRIMARY, SUCCESS
from ralph_tui.ui.panes.base import ListPane, Row
from ralph_tui.ui.view import View

_SPACE = Content(" ")
_ROOM_FOR_COUNTS = 40


class CommitsPane(ListPane):
    def __init__(self) -> None:
        super().__init__()
        self._commits: tuple[Commit, ...] = ()
        self._made_in: dict[str, int] = {}

    def inputs(self, view: View) -> object:
        return view.commits, view.git_error, view.branch, view.run.iterations

    @property
    def subject(self) -> CommitSubject | None:
        return CommitSubject(self._commits[self.cursor].sha) if self._commits else None

    def placeholder(self) -> str:
        if self.view.git_error:
            return one_line(self.view.git_error)
        return (
            ""
            if self.view.commits is None
            else "No commits yet. The agent's appear here as it makes them."
        )

    def rebuild(self) -> None:
        under_cursor = self._commits[self.cursor].sha if self.cursor else ""
        self._commits = self.view.commits or ()
        self._made_in = self._attribute()
        self.border_title = joined([Content("Commits"), words(self.view.branch)], Content(" · "))
        shas = [commit.sha for commit in self._commits]
        at = shas.index(under_cursor) if under_cursor in shas else self.cursor
        self.set_count(len(shas), at)

    def _attribute(self) -> dict[str, int]:
        run = self.view.run
        ends = sorted(run.ended, key=lambda end: -end.at)  # A merger's list repeats others'.
        made_in = {commit.sha: end.number for end in ends for commit in end.commits}
        # The journal lists an iteration's commits only when it ends.
        for it in run.open_iterations:
            if it.start.lane == 0 and it.start.before:
                for commit in self._commits:
                    if commit.sha == it.start.before.head or commit.time < int(it.start.at):
                        break
                    made_in.setdefault(commit.sha, it.number)
        return made_in

    def row(self, index: int) -> Row:
        commit = self._commits[index]
        number = self._made_in.get(commit.sha)
        parts = [
            Content.styled(commit.sha[:7], PRIMARY if number else MUTED),
            Content.styled(f"#{number}", ACCENT) if number else EMPTY,
            words(commit.subject),
        ]
        counts = [
            Content.styled(f"{sign}{compact(lines)}", style)
            for sign, lines, style in (("+", commit.added, SUCCESS), ("-", commit.removed, ERROR))
            if lines and self.size.width >= _ROOM_FOR_COUNTS
        ]
        return joined(parts, _SPACE), joined(counts, _SPACE)
