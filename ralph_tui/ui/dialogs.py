"""The modal screens: the help, the command palette, and the questions that actions ask."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeVar

from textual.app import ComposeResult
from textual.binding import Binding
from textual.command import CommandPalette, DiscoveryHit, Hit, Hits, Provider
from textual.containers import VerticalScroll
from textual.content import Content
from textual.screen import ModalScreen
from textual.widget import Widget
from textual.widgets import Input, Static

from ralph_tui.control import commands
from ralph_tui.control.commands import Command
from ralph_tui.journal.events import TaskProgress
from ralph_tui.journal.state import Iteration, Run
from ralph_tui.project.visit import Visit
from ralph_tui.text import one_line, plain, plural
from ralph_tui.ui.editor import EditTarget
from ralph_tui.ui.keys import MAIN_ACTIONS, Key
from ralph_tui.ui.labels import score_label
from ralph_tui.ui.pages.page import BLANK, Line, Page
from ralph_tui.ui.panes.base import ListPane
from ralph_tui.ui.rows import EMPTY, GAP, badge, clip, inline, joined, muted, radio_button
from ralph_tui.ui.state import View
from ralph_tui.ui.theme import ERROR, KEY, MUTED, WARNING
from ralph_tui.ui.viewer.page_view import PageView

if TYPE_CHECKING:
    from ralph_tui.project.undo_history import UndoPreview

Result = TypeVar("Result")
QuitChoice = Literal["finish", "abort", "detach"]

_LONGEST_TITLE = 140
_UNDO_COMMITS_SHOWN = 3
_UNDO_FILES_SHOWN = 10
_UNDO_FACT_CELLS = 66


class DialogBox(VerticalScroll):
    """A dialog's frame, with some lines of text and then any other widgets."""

    BINDINGS = [
        Binding("j", "scroll_down"),
        Binding("k", "scroll_up"),
        Binding("g", "scroll_home"),
        Binding("G", "scroll_end"),
    ]

    def __init__(self, title: str, hint: str, lines: Sequence[Content], *below: Widget) -> None:
        if lines:
            below = (Static(Content("\n").join(lines)), *below)
        super().__init__(*below)
        self.border_title = Content(title)
        self.border_subtitle = Content(hint)


def _key_line(key: str | None, text: str, style: str = "") -> Content:
    return Content.assemble((f"{key:>6}", KEY), "  ", (text, style))


class _HelpPage(PageView):
    def title(self) -> str:
        return "Keys"

    def subtitle(self) -> Content:
        return Content("j/k scroll · esc close")


class HelpDialog(ModalScreen[None]):
    AUTO_FOCUS = "PageView"
    BINDINGS = [Binding("escape,q,question_mark", "dismiss", priority=True)]

    def __init__(self, keys: Sequence[Key]) -> None:
        super().__init__()
        self._keys = [key for key in keys if key.shown]

    def compose(self) -> ComposeResult:
        lines = list(self._lines())
        viewer = _HelpPage()
        viewer.styles.max_height = len(lines) + 2
        viewer.open_page(Page(lines))
        yield viewer

    def on_screen_suspend(self) -> None:
        """It is kept, and opens at its top the next time."""
        for viewer in self.query(_HelpPage):
            viewer.action_first()

    def _lines(self) -> Iterator[Line]:
        by_action = {key.action: key for key in self._keys}
        main = [by_action[action] for action in MAIN_ACTIONS if action in by_action]
        rest = groupby((key for key in self._keys if key not in main), lambda key: key.group)
        groups: list[tuple[str, list[Key]]] = [(name, list(keys)) for name, keys in rest]
        is_replay = groups[0][0] == "Replay"
        groups.insert(is_replay, ("Main", main))
        for heading, keys in groups:
            for key in keys:
                gutter = Content.styled(heading.ljust(8), MUTED) + _key_line(key.shown, "")
                yield Line(Content(key.help), gutter, overflow="wrap")
                heading = ""
            yield BLANK
        statuses = ("done", "progress", "idle", "failed", "aborted", "warning")
        yield Line(joined((badge(status) + status for status in statuses), GAP), overflow="wrap")


class KeyPalette(CommandPalette):
    """Textual's command palette, which finds a key by what it does and presses it."""

    BINDINGS = [Binding("enter", "run_best_match", priority=True)]

    def __init__(
        self, keys: Sequence[Key], view: View, press: Callable[[Key], Awaitable[None]]
    ) -> None:
        class KeyProvider(Provider):
            async def discover(self) -> Hits:
                for key, line in _matching_keys(keys, view, ""):
                    yield DiscoveryHit(line, partial(press, key))

            async def search(self, query: str) -> Hits:
                for key, line in _matching_keys(keys, view, query):
                    yield Hit(1, line, partial(press, key))

        super().__init__([KeyProvider], placeholder="Type what you want to do")

    async def action_run_best_match(self) -> None:
        """Waits for the search. Until that ends, the first command might be one that spends."""
        for worker in list(self.workers):
            if worker.node is self and not worker.is_cancelled:
                await worker.wait()
        await self.query_one(Input).action_submit()


def _matching_keys(keys: Sequence[Key], view: View, query: str) -> list[tuple[Key, Content]]:
    """The keys whose help has every word, with their lines: the best first, the refused dimmed."""
    query = query.lower()
    found = [
        key
        for key in keys
        if all(word in f"{key.help} {key.group} {key.shown}".lower() for word in query.split())
    ]
    found.sort(key=lambda key: (not key.help.lower().startswith(query), bool(key.refusal(view))))
    return [
        (key, _key_line(key.shown, key.help, MUTED if key.refusal(view) else "")) for key in found
    ]


class QuitDialog(ModalScreen[QuitChoice | None]):
    """Asks what to do with the running agent."""

    BINDINGS = [
        Binding("f,enter", "dismiss('finish')"),
        Binding("a", "dismiss('abort')"),
        Binding("d", "dismiss('detach')"),
        Binding("escape", "dismiss"),
    ]

    def compose(self) -> ComposeResult:
        lines = [
            EMPTY,
            Content("An agent is running."),
            EMPTY,
            _key_line("f", "Finish this iteration, then quit"),
            _key_line("a", "Abort it now and quit"),
            _key_line("d", "Detach: the run goes on; ralph-tui comes back to it"),
            EMPTY,
        ]
        yield DialogBox("Quit", "esc stay", lines)


class EditDialog(ModalScreen[EditTarget | None]):
    """Asks which of the two files to edit."""

    BINDINGS = [Binding("e,enter", "plan"), Binding("p", "prompt"), Binding("escape", "dismiss")]

    def __init__(self, plan: EditTarget, prompt: EditTarget) -> None:
        super().__init__()
        self._plan = plan
        self._prompt = prompt

    def compose(self) -> ComposeResult:
        plan = _key_line("e", "The plan    ") + muted(self._plan.name)
        prompt = _key_line("p", "The prompt  ") + muted(self._prompt.name)
        yield DialogBox("Edit", "esc cancel", [EMPTY, plan, prompt, EMPTY])

    def action_plan(self) -> None:
        self.dismiss(self._plan)

    def action_prompt(self) -> None:
        self.dismiss(self._prompt)


class WritingDialog(ModalScreen[Result | None]):
    """A dialog with a box to write in, which `enter` sends."""

    AUTO_FOCUS = "TextArea"
    BINDINGS = [
        Binding("enter", "send", priority=True),
        Binding("ctrl+j,shift+enter", "new_line", priority=True),
        Binding("escape", "dismiss", priority=True),
    ]

    def __init__(self, draft: str = "") -> None:
        from textual.widgets import TextArea  # Too slow for the first frame.

        super().__init__()
        self.box = TextArea(plain(draft), highlight_cursor_line=False)

    def result_for(self, text: str) -> Result | None:
        raise NotImplementedError

    def on_mount(self) -> None:
        self.box.move_cursor(self.box.document.end)

    def action_new_line(self) -> None:
        self.box.insert("\n")

    def action_send(self) -> None:
        self.dismiss(self.result_for(self.box.text.strip()))


class TextChoice(NamedTuple):
    command: Callable[[str], Command]
    label: str


class ChoosingDialog(WritingDialog[Command]):
    """A box to write in, under some choices of what to do with the text."""

    BINDINGS = [
        Binding("tab", "switch_choice(1)", priority=True),
        Binding("shift+tab", "switch_choice(-1)", priority=True),
    ]

    def __init__(self, draft: str, choices: Sequence[TextChoice], chosen: int = 0) -> None:
        super().__init__(draft)
        self._choices = choices
        self._chosen = chosen
        self.choice_rows = Static(self._choices_text())

    def action_switch_choice(self, by: int) -> None:
        self._chosen = (self._chosen + by) % len(self._choices)
        self.choice_rows.update(self._choices_text())

    def result_for(self, text: str) -> Command | None:
        return self._choices[self._chosen].command(text)

    def _choices_text(self) -> Content:
        return Content("\n").join(
            radio_button(choice.label, chosen=index == self._chosen)
            for index, choice in enumerate(self._choices)
        )


class NoteDialog(ChoosingDialog):
    """Takes a note for the next prompt, a sign for all of them, or a note for the running agent."""

    BINDINGS = [Binding("ctrl+t", "send_now", priority=True)]

    def __init__(self, draft: str, sign_file: str, running: Iteration | None, *, now: bool) -> None:
        choices = [
            TextChoice(commands.LeaveNote, "Note  in the next prompt only"),
            TextChoice(commands.AddSign, f"Sign  in {one_line(sign_file)}, for every iteration"),
        ]
        self._tell = partial(commands.TellNow, lane=running.start.lane) if running else None
        if running and self._tell:
            label = f"Now   interrupt #{running.number} and tell it (ctrl+t)"
            choices.append(TextChoice(self._tell, label))
        super().__init__(draft, choices, len(choices) - 1 if now and running else 0)

    def compose(self) -> ComposeResult:
        hint = "enter send · tab choose · ctrl+j new line · esc cancel"
        yield DialogBox("Tell the agent", hint, [], self.choice_rows, self.box)

    def action_send_now(self) -> None:
        if self._tell and (text := self.box.text.strip()):
            self.dismiss(self._tell(text))

    def result_for(self, text: str) -> Command | None:
        return super().result_for(text) if text else None


class RetryDialog(ChoosingDialog):
    """Takes the note, which may be empty, with which an iteration is retried."""

    def __init__(self, iteration: Iteration) -> None:
        retry = partial(commands.Retry, lane=iteration.start.lane)
        choices = [
            TextChoice(retry, "Undo its changes"),
            TextChoice(partial(retry, keep=True), "Keep its changes"),
        ]
        super().__init__("", choices)
        self._iteration = iteration

    def compose(self) -> ComposeResult:
        iteration = self._iteration
        stops = "" if iteration.end else "It will be stopped. "
        lines = [
            inline(iteration.title, "bold", _LONGEST_TITLE),
            muted(f"{stops}A fresh iteration starts, with your note if you write one."),
        ]
        hint = "enter retry · tab undo or keep · ctrl+j new line · esc cancel"
        title = f"Retry #{iteration.number}"
        yield DialogBox(title, hint, list(filter(None, lines)), self.choice_rows, self.box)


class RetryHeldDialog(WritingDialog[str]):
    """Takes the note, which may be empty, with which a held task is retried."""

    def __init__(self, progress: TaskProgress) -> None:
        super().__init__()
        self._progress = progress

    def compose(self) -> ComposeResult:
        lines = [
            inline(self._progress.task.title, "bold", _LONGEST_TITLE),
            muted("The rounds start afresh. A note, if you write one, goes to the agent."),
        ]
        yield DialogBox("Retry", "enter retry · ctrl+j new line · esc cancel", lines, self.box)

    def result_for(self, text: str) -> str:
        return text


class VisitDialog(ModalScreen[Visit | None]):
    """Asks before a take-over that stops an agent, or that leaves the run's sandbox."""

    BINDINGS = [Binding("enter,y", "confirm"), Binding("escape,n", "dismiss")]

    def __init__(self, visit: Visit) -> None:
        super().__init__()
        self._visit = visit

    def compose(self) -> ComposeResult:
        visit = self._visit
        lines = [inline(f"This opens {visit.what}, with the loop paused.")]
        if visit.stops:
            lines.append(
                Content(f"#{visit.stops} is running, and will be stopped. Its work stays.")
            )
        if visit.warning:
            lines.append(badge("warning") + inline(visit.warning, WARNING))
        yield DialogBox("Take over?", "enter open · esc cancel", [EMPTY, *lines, EMPTY])

    def action_confirm(self) -> None:
        self.dismiss(self._visit)


class MergeDialog(ModalScreen[str | None]):
    """Asks before a held task is merged anyway. Its answer is an empty note, or None."""

    BINDINGS = [Binding("y", "dismiss('')"), Binding("escape,n", "dismiss")]

    def __init__(self, run: Run, progress: TaskProgress) -> None:
        super().__init__()
        self._run = run
        self._progress = progress

    def compose(self) -> ComposeResult:
        yield DialogBox("Merge anyway?", "esc cancel", [EMPTY, *self._lines(), EMPTY])

    def _lines(self) -> Iterator[Content]:
        progress = self._progress
        yield inline(progress.task.title, "bold", _LONGEST_TITLE)
        if self._run.start.review is None or progress.private_files or progress.unsaved:
            yield inline(progress.why_held, limit=200)
        else:
            yield Content("It has not passed the gate: ") + score_label(self._run, progress.score)
        yield muted(f"{progress.branch} → {progress.base}")
        if progress.held_at == "build":
            warning = "Unless the agent has ticked it, the task stays open for the next run."
            yield inline(warning, WARNING)
        yield EMPTY
        yield _key_line("y", "Merge it. The report will say “merged anyway”.")


class UndoFileList(ListPane):
    """The files that an undo would change. There may be thousands."""

    BINDINGS = [
        Binding("space", "choose", priority=True),
        Binding("enter", "screen.confirm", priority=True),
    ]

    def __init__(self, preview: "UndoPreview") -> None:
        super().__init__()
        self.left_out: set[str] = set()
        self._preview = preview
        self._changes = {change.path: change for change in preview.files}
        self._paths = list(dict.fromkeys([*preview.conflicts, *self._changes]))
        self.count = len(self._paths)
        self.styles.height = max(1, min(self.count, _UNDO_FILES_SHOWN)) + 2

    def title(self) -> str:
        return plural(self.count, "file")

    def placeholder(self) -> str:
        return "No file changes."

    def item(self, index: int, width: int) -> tuple[Content, Content]:
        path = self._paths[index]
        if path in self.left_out:
            return Content("[ ] ") + muted(path), muted("stays as it is")
        if path in self._preview.conflicts:
            return Content("[x] ") + inline(path, ERROR), inline("conflict", ERROR)
        return Content("[x] ") + inline(path), muted(self._effect_on(path))

    def action_choose(self) -> None:
        """Leaves the file out, or puts it back in."""
        if self._paths:
            self.left_out ^= {self._paths[self.cursor]}
            self.redraw()

    def _effect_on(self, path: str) -> str:
        change = self._changes[path]
        if path in self._preview.staying:
            return "stays on disk, uncommitted"
        if change.status == "A":
            return "comes back"
        if change.status == "D":
            return "is deleted"
        return f"+{change.added} -{change.removed}"


class UndoDialog(ModalScreen[Command | None]):
    """Shows what an undo would change, and lets the user leave files out."""

    AUTO_FOCUS = "UndoFileList"
    BINDINGS = [Binding("enter", "confirm"), Binding("escape,q", "dismiss")]

    def __init__(self, preview: "UndoPreview") -> None:
        super().__init__()
        self._preview = preview
        self._files = UndoFileList(preview)

    def compose(self) -> ComposeResult:
        hint = "enter undo · space leave a file out · esc cancel"
        yield DialogBox(f"Undo #{self._preview.number}", hint, list(self._lines()), self._files)

    def action_confirm(self) -> None:
        left_out = self._files.left_out
        if set(self._preview.conflicts) - left_out:
            self.notify("Leave out each file that conflicts, with space.", severity="warning")
        else:
            self.dismiss(commands.Undo(self._preview.number, keep=tuple(sorted(left_out))))

    def _lines(self) -> Iterator[Content]:
        preview = self._preview
        if preview.reopens:
            yield _undo_fact("Reopens", ", ".join(preview.reopens))
        elif preview.title:
            yield _undo_fact("Task", preview.title)
        for commit in preview.commits[:_UNDO_COMMITS_SHOWN]:
            yield _undo_fact("Reverts", f"{commit.sha[:7]} {commit.subject}")
        unlisted = len(preview.commits) - _UNDO_COMMITS_SHOWN
        if unlisted > 0:
            yield _undo_fact("", f"and {plural(unlisted, 'more commit')}")
        yield EMPTY
        if preview.conflicts:
            yield inline("Later changes conflict. Leave those files out to undo the rest.", ERROR)
        else:
            yield muted("No history is rewritten, and U takes the undo back.")


def _undo_fact(label: str, text: str) -> Content:
    return Content.styled(label.ljust(9), MUTED) + clip(inline(text), _UNDO_FACT_CELLS)
