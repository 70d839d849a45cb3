"""The questions asked before a held task is retried or merged anyway."""

from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content

from ralph_tui.journal.events import TaskProgress
from ralph_tui.journal.state import Run
from ralph_tui.ui import gate
from ralph_tui.ui.dialogs import Dialog, key_line
from ralph_tui.ui.lines import EMPTY, words
from ralph_tui.ui.marks import MUTED, WARNING
from ralph_tui.ui.overlay import Overlay
from ralph_tui.ui.writing_box import WritingScreen

_UNTICKED = "Unless the agent has ticked it, the task stays open for the next run."


class RetryScreen(WritingScreen[str]):
    """Gives the note, which may be empty; None cancels."""

    def __init__(self, progress: TaskProgress) -> None:
        super().__init__()
        self._track = progress

    def compose(self) -> ComposeResult:
        lines = [
            words(self._track.task.title, "bold", 140),
            words("The rounds start afresh. A note, if you write one, goes to the agent.", MUTED),
        ]
        yield Dialog("Retry", "enter retry · ctrl+j new line · esc cancel", lines, self.box)

    def answer(self, text: str) -> str:
        return text


class MergeScreen(Overlay[str | None]):
    """Gives an empty note when confirmed; None cancels."""

    BINDINGS = [Binding("y", "dismiss('')"), Binding("escape,n", "dismiss")]

    def __init__(self, run: Run, progress: TaskProgress) -> None:
        super().__init__()
        self._run, self._track = run, progress

    def compose(self) -> ComposeResult:
        progress = self._track
        why = Content.assemble(
            "It has not passed the gate: ", gate.score_of(self._run, progress.score)
        )
        lines = [
            EMPTY,
            words(progress.task.title, "bold", 140),
            words(progress.why_held, limit=200) if self._run.start.review is None else why,
            words(f"{progress.branch} → {progress.base}", MUTED),
            *[words(_UNTICKED, WARNING)] * (progress.held_at == "build"),
            EMPTY,
            key_line("y", "Merge it. The report will say “merged anyway”."),
            EMPTY,
        ]
        yield Dialog("Merge anyway?", "esc cancel", lines)
