"""What the detail pane can be asked to show, and the pages and lines that it gets in return."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Literal, NamedTuple

from msgspec import Struct
from textual.content import Content

from ralph_tui.journal.events import TaskProgress
from ralph_tui.journal.state import Run
from ralph_tui.journal.store import RunFolder
from ralph_tui.text import plain
from ralph_tui.ui.markdown_rows import markdown_rows
from ralph_tui.ui.rows import EMPTY, clip, inline, lines_of, spread, wrap
from ralph_tui.ui.theme import MUTED


class IterationSubject(Struct, frozen=True):
    """One iteration, of this run or an earlier one."""

    number: int


class CommitSubject(Struct, frozen=True):
    """One commit."""

    sha: str


class TaskSubject(Struct, frozen=True):
    """One task of the plan."""

    key: str


class BranchSubject(Struct, frozen=True):
    """A task's branch, on its way through the review gate or a lane."""

    key: str
    branch: str

    @classmethod
    def of(cls, progress: TaskProgress) -> "BranchSubject":
        return cls(progress.task.key, progress.branch)

    def progress_in(self, run: Run) -> TaskProgress | None:
        return next((task for task in run.task_progress if self.of(task) == self), None)


class ChangesSubject(Struct, frozen=True):
    """What is not committed yet."""


class StuckSubject(Struct, frozen=True):
    """Why a run is stuck that has had no iteration."""


class NotesSubject(Struct, frozen=True):
    """The agent's progress notes."""


class NowSubject(Struct, frozen=True):
    """What the agent is doing at this moment."""


Subject = (
    IterationSubject
    | CommitSubject
    | TaskSubject
    | BranchSubject
    | ChangesSubject
    | NotesSubject
    | NowSubject
    | StuckSubject
)

ITERATION_TABS = ("Review", "Prompt", "Transcript", "Checks")


class PageAddress(NamedTuple):
    """A subject and, for an iteration, one of its tabs."""

    subject: Subject
    tab: str | None = None


class Line(Struct, frozen=True):
    """One line of a page. It does not know the screen's width, and may take several rows."""

    text: Content = EMPTY
    gutter: Content = EMPTY  # before the text: it is not searched, nor repeated when that wraps
    right: Content = EMPTY  # against the right edge, on a line that is clipped
    overflow: Literal["clip", "wrap", "code"] = "clip"  # code wraps unless the user says not to
    ruled: bool = False  # a rule fills the rest of the row
    background: str = ""
    starts_file: str | None = None  # the path of the file whose diff begins here
    link: str | Subject | None = None  # where a click leads: a file in this page, or another page
    pid: int | None = None  # the process that it stands for
    decorate: "Callable[[], Line] | None" = None  # for a line whose colours are costly to work out
    lay_out: Callable[[int], list[Content]] | None = None  # for text that is laid out by the width
    folded: "Line | None" = None  # takes its place when the user folds the page

    def in_full(self) -> "Line":
        """The line as it is drawn."""
        return self.decorate() if self.decorate else self

    def rows(self, width: int, *, wrap_code: bool) -> list[Content]:
        if self.lay_out:
            return self.lay_out(width) or [EMPTY]
        if self.overflow == "wrap" or (self.overflow == "code" and wrap_code):
            return wrap(self.text, width, self.gutter)
        if self.right or self.ruled:
            return [spread(self.gutter + self.text, self.right, width, ruled=self.ruled)]
        return [self.gutter + clip(self.text, width - self.gutter.cell_length)]


class Copyable(NamedTuple):
    """What `y` copies from a page, and what the notice calls it."""

    text: str
    name: str


class Page(Struct, frozen=True):
    """What is shown for one address."""

    lines: Sequence[Line] = ()
    title: str | None = None  # if it says more than the subject's own
    subtitle: str | None = None
    copyable: Copyable | None = None  # by default, the page's text
    earlier_run: tuple[RunFolder, Run] | None = None  # for a transcript that is not in the view
    follows_end: bool = False  # it opens at its end, and stays there as it grows
    partial: bool = False  # a fuller version is on its way
    reread_seconds: float | None = None  # for a page that can change while the view does not


BLANK = Line()


def prose(text: str, style: str = "", gutter: Content = EMPTY) -> list[Line]:
    """Anyone's text as lines that wrap. Only the first shows the gutter."""
    if not text:
        return []
    lines = []
    for line in lines_of(text):
        lines.append(Line(Content.styled(line, style), gutter, overflow="wrap"))
        gutter = Content.blank(gutter.cell_length)
    return lines


def markdown(text: str) -> list[Line]:
    """An agent's Markdown."""
    if not text.strip():
        return []
    return [Line(Content(plain(text)), lay_out=partial(markdown_rows, text))]


def heading(text: str, right: Content = EMPTY, link: Subject | None = None) -> Line:
    return Line(inline(text, "bold"), right=right, ruled=True, link=link)


def section(title: str, lines: Sequence[Line]) -> list[Line]:
    """Lines under a heading, or nothing if there are none."""
    if not lines:
        return []
    return [BLANK, heading(title), *lines]


def placeholder(title: str, advice: str) -> list[Line]:
    """The lines of a page that has nothing to show."""
    return [*prose(title, "bold"), *prose(advice, MUTED)]


def caption(text: str) -> Content:
    """A gutter that names what follows it."""
    return Content.styled(f"{text} ", MUTED)
