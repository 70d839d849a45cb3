"""The dialogs that change settings: all of them, the prompt alone, or a limit that is reached."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal
from textual.content import Content
from textual.message import Message
from textual.screen import ModalScreen
from textual.widgets import Input, OptionList, Static, TextArea

from ralph_tui.agents.table import AGENTS, installed_agents
from ralph_tui.config.live import read_changes
from ralph_tui.config.options import CONTRACTS, value_text
from ralph_tui.errors import RalphError
from ralph_tui.journal.events import Settings
from ralph_tui.journal.settings import settings_of
from ralph_tui.text import one_line, plain
from ralph_tui.ui.dialogs import DialogBox
from ralph_tui.ui.rows import EMPTY, GAP, badge, inline, joined, muted, radio_button
from ralph_tui.ui.state import View
from ralph_tui.ui.theme import ERROR

Changes = dict[str, Any]
# Takes the changes and whether to save them. Later it calls back with the refusal, or with None.
Apply = Callable[[Changes, bool, Callable[[RalphError | None], object]], None]

# Each field's label, and what it shows while it is empty.
_FIELDS = {
    "agent": ("Agent", ""),
    "model": ("Model", "the agent's own"),
    "fallback": ("Fallback", "none; for example: codex gemini:MODEL"),
    "escalate": ("Escalate", "none; for example: claude:opus"),
    "contract": ("Prompt", ""),
    "prompt_file": ("Prompt file", "found by name"),
    "check": ("Checks", "none; one command a line (ctrl+j)"),
    "max_iterations": ("Iterations", "no limit"),
    "max_cost": ("Dollars", "no budget"),
    "max_tokens": ("Tokens", "no budget; for example: 5M"),
    "max_time": ("Time", "no budget; for example: 8h"),
}
_ABOUT_CONTRACTS = {
    "orchestrator": "picks the most important task, and keeps the plan current",
    "ticketed": "takes the next story, and meets its acceptance criteria",
    "tdd": "writes a failing test first, then the code",
}


def _settings(view: View) -> Settings:
    """Of the live run, or else of the next."""
    if view.live:
        return view.run.settings
    return settings_of(view.setup) if view.setup else Settings()


def _texts(view: View) -> dict[str, str]:
    """What each field starts with."""
    settings = _settings(view)
    limit = view.setup.options.max_iterations if view.setup else 0
    values = {
        **{key: getattr(settings, key, None) for key in _FIELDS},
        "fallback": " ".join(settings.fallback),
        "check": settings.checks,
        "max_iterations": view.run.max_iterations if view.live else limit,
    }
    return {key: plain(value_text(key, value)) if value else "" for key, value in values.items()}


def _written(key: str, text: str) -> object:
    """A field's text, as a config would have the value."""
    if key == "check":
        return tuple(filter(None, map(str.strip, text.splitlines())))
    if key == "fallback":
        return tuple(text.replace(",", " ").split())
    return text.strip() or (0 if key == "max_iterations" else "")


class RadioRow(Static, can_focus=True):
    """A few choices on one line. Textual's own takes a row for each, and `enter` for itself."""

    BINDINGS = [Binding("right,l,space", "move(1)"), Binding("left,h", "move(-1)")]

    class Changed(Message):
        """Another choice is marked."""

    def __init__(self, labels: Mapping[str, str], value: str, name: str) -> None:
        super().__init__(name=name)
        self.value = value
        self._labels = labels

    def render(self) -> Content:
        """With too many for the line, it scrolls to keep the marked one in view."""
        buttons = [
            radio_button(text, chosen=key == self.value) for key, text in self._labels.items()
        ]
        marked = list(self._labels).index(self.value) if self.value in self._labels else 0
        first = 0
        while (
            first < marked
            and joined(buttons[first : marked + 2], GAP).cell_length >= self.size.width
        ):
            first += 1
        return joined(buttons[first:], GAP).truncate(self.size.width, ellipsis=True)

    def action_move(self, by: int) -> None:
        values = list(self._labels)
        index = values.index(self.value) + by if self.value in values else 0
        self.value = values[index % len(values)]
        self.refresh()
        if self.name == "agent":
            self.post_message(self.Changed())


class SettingsDialog(ModalScreen[None]):
    """It stays open until the changes are accepted, so that a refusal loses no typing."""

    AUTO_FOCUS = "RadioRow, Input"
    BINDINGS = [
        Binding("enter", "apply(False)", priority=True),
        Binding("ctrl+s", "apply(True)", priority=True),
        Binding("ctrl+j,shift+enter", "new_line", priority=True),
        Binding("tab,down", "move(1)", priority=True),
        Binding("shift+tab,up", "move(-1)", priority=True),
        Binding("escape", "dismiss", priority=True),
    ]

    def __init__(self, view: View, apply: Apply, keys: Sequence[str] = tuple(_FIELDS)) -> None:
        super().__init__()
        self._view = view
        self._apply = apply
        self._before = _texts(view)
        self._fields = {key: self._field(key, self.first_text(key)) for key in keys}
        self._error = Static()

    def first_text(self, key: str) -> str:
        return self._before[key]

    def frame(self) -> tuple[str, str, list[Content]]:
        """The title, the keys, and the lines above the fields."""
        when = "from the next iteration on" if self._view.live else "for the next run"
        return f"Settings, {when}", "enter apply · ctrl+s apply and save · esc cancel", [EMPTY]

    def compose(self) -> ComposeResult:
        rows = (
            Horizontal(Static(muted(_FIELDS[key][0]), classes="label"), field)
            for key, field in self._fields.items()
        )
        box = DialogBox(*self.frame(), *rows, self._error)
        box.can_focus = False
        yield box

    def action_move(self, by: int) -> None:
        if by > 0:
            self.focus_next()
        else:
            self.focus_previous()

    def action_new_line(self) -> None:
        if isinstance(self.focused, TextArea):
            self.focused.insert("\n")

    def on_radio_row_changed(self) -> None:
        """A model is meant for one agent."""
        model, agent = self._fields["model"], self._text_of("agent")
        if isinstance(model, Input):
            model.value = self._before["model"] if agent == self._before["agent"] else ""

    def action_apply(self, save: bool) -> None:
        changed = [key for key in self._fields if self._text_of(key) != self._before[key]]
        if "agent" in changed:
            changed.append("model")
        try:
            changes = read_changes({key: _written(key, self._text_of(key)) for key in changed})
        except RalphError as error:
            self._show_answer(error)
            return
        if changes or save:
            self._apply(changes, save, lambda error: self.call_later(self._show_answer, error))
        else:
            self.dismiss()

    def _show_answer(self, error: RalphError | None) -> None:
        if error:
            self._error.update(badge("error") + inline(str(error), ERROR, 300))
        elif self.is_active:
            self.dismiss()

    def _text_of(self, key: str) -> str:
        field = self._fields[key]
        return field.text if isinstance(field, TextArea) else field.value

    def _field(self, key: str, text: str) -> RadioRow | TextArea | Input:
        placeholder = _FIELDS[key][1]
        if key == "agent":
            names = filter(None, (*installed_agents(), text, *AGENTS))
            return RadioRow({name: name for name in names}, text, key)
        if key == "contract":
            return RadioRow({"": "your own", **{name: name for name in CONTRACTS}}, text, key)
        if key == "check":
            box = TextArea(text, compact=True, highlight_cursor_line=False, placeholder=placeholder)
            box.move_cursor(box.document.end)
            return box
        return Input(text, placeholder, compact=True)


class LimitDialog(SettingsDialog):
    """Offers a higher value for the limit that the run has reached."""

    def __init__(self, view: View, apply: Apply) -> None:
        super().__init__(view, apply, [view.run.limit_reached])

    def first_text(self, key: str) -> str:
        run = self._view.run
        if key == "max_iterations":
            more = self._view.waiting_tasks or run.start.max_iterations or 1
            return str(run.builds + more)
        return value_text(key, 2 * getattr(run.settings, key))

    def frame(self) -> tuple[str, str, list[Content]]:
        lines = [EMPTY, inline(f"{self._view.run.pause_reason} Raise it to:"), EMPTY]
        return "Go on?", "enter raise it and go on · esc cancel", lines


class ContractDialog(ModalScreen[Changes | None]):
    """Chooses between the user's own prompt and the built-in ones."""

    AUTO_FOCUS = "OptionList"
    BINDINGS = [Binding("escape,q", "dismiss"), Binding("j", "move(1)"), Binding("k", "move(-1)")]

    def __init__(self, view: View) -> None:
        super().__init__()
        settings = _settings(view)
        own = settings.prompt_file if settings.contract else settings.prompt
        self._current = settings.contract
        self._about = {"": one_line(own) or "PROMPT.md, if there is one", **_ABOUT_CONTRACTS}

    def compose(self) -> ComposeResult:
        rows = (
            radio_button((name or "your own").ljust(14), chosen=name == self._current)
            + muted(about)
            for name, about in self._about.items()
        )
        choices = OptionList(*rows, compact=True)
        choices.highlighted = list(self._about).index(self._current)
        yield DialogBox("Prompt", "enter use it · j/k move · esc cancel", [], choices)

    def action_move(self, by: int) -> None:
        choices = self.query_one(OptionList)
        choices.highlighted = ((choices.highlighted or 0) + by) % choices.option_count

    def on_option_list_option_selected(self, selected: OptionList.OptionSelected) -> None:
        contract = list(self._about)[selected.option_index]
        self.dismiss(None if contract == self._current else {"contract": contract})
