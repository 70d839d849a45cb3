"""The welcome screen: the questions of `init` on one page. It only gathers the answers."""

from collections.abc import Sequence
from typing import Literal

from msgspec.structs import replace
from textual import on
from textual.app import App, ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, VerticalScroll
from textual.content import Content
from textual.message import Message
from textual.widgets import Input, OptionList, Static
from textual.widgets.option_list import Option

from ralph_tui.errors import RalphError
from ralph_tui.project.init_plan import InitPlan, InitStep
from ralph_tui.text import one_line
from ralph_tui.ui.rows import GAP, glyph, inline, joined, key_hint, muted, radio_button
from ralph_tui.ui.run import guarded_terminal
from ralph_tui.ui.theme import ERROR, KEY, MUTED, PRIMARY, WARNING, set_up_theme

WelcomeResult = InitPlan | Literal["skip"] | None  # None quits

_LOGO = """\
┏━┓┏━┓╻  ┏━┓╻ ╻   ╺┳╸╻ ╻╻
┣┳┛┣━┫┃  ┣━┛┣━┫╺━╸ ┃ ┃ ┃┃
╹┗╸╹ ╹┗━╸╹  ╹ ╹    ╹ ┗━┛╹"""


def run_welcome(init: InitPlan) -> WelcomeResult:
    app = Welcome(init)
    with guarded_terminal(lambda: app.call_from_thread(app.exit)):
        result = app.run()
    if app.return_code:
        raise RalphError(
            "The welcome screen crashed. Nothing was changed.", "Use `ralph-tui init`."
        )
    return result


class Checklist(OptionList):
    """The steps of `init`. Those that it offers to take can be ticked and unticked."""

    BORDER_TITLE = "Set-up"
    BORDER_SUBTITLE = "none of your files is overwritten"
    BINDINGS = [
        Binding("space", "select"),
        Binding("enter", "app.accept"),
        Binding("j", "cursor_down"),
        Binding("k", "cursor_up"),
    ]

    def show(self, init: InitPlan) -> None:
        cursor = self.highlighted
        self.set_options(
            Option(_step_row(step, init), id=step.name, disabled=step.state != "offer")
            for step in init.steps()
        )
        self.highlighted = cursor

    def on_focus(self) -> None:
        if self.highlighted is None:
            self.action_first()


def _step_row(step: InitStep, init: InitPlan) -> Content:
    if step.state == "lacking" and step.name == "agent":
        box, style = glyph("warning").center(3), WARNING
    elif step.state != "offer":
        box, style = glyph(step.state).center(3), MUTED
    elif step.name in init.declined:
        box, style = muted("[ ]"), MUTED
    else:
        box, style = inline("[x]", KEY), ""
    name = f"{step.name.capitalize():<9}"
    return Content.assemble(box, " ", (name, "bold"), inline(step.detail, style))


class AgentChoice(Static, can_focus=True):
    """The installed agents in a row, with one of them chosen."""

    BORDER_TITLE = "Agent"
    BINDINGS = [Binding("right,l,space", "move(1)"), Binding("left,h", "move(-1)")]

    class Changed(Message):
        """Another agent is chosen."""

    def __init__(self, names: Sequence[str]) -> None:
        super().__init__()
        self._names = names
        self._index = 0

    @property
    def chosen(self) -> str:
        return self._names[self._index]

    def render(self) -> Content:
        buttons = (radio_button(name, chosen=name == self.chosen) for name in self._names)
        return joined(buttons, GAP + GAP)

    def action_move(self, by: int) -> None:
        self._index = (self._index + by) % len(self._names)
        self.refresh()
        self.post_message(self.Changed())

    def on_click(self) -> None:
        self.action_move(1)


class Welcome(App[WelcomeResult], inherit_bindings=False):
    TITLE = "ralph-tui"
    CSS_PATH = "welcome.tcss"
    ENABLE_COMMAND_PALETTE = False
    AUTO_FOCUS = "#goal, Checklist"
    VERTICAL_BREAKPOINTS = [(0, "-short"), (34, "-tall")]
    BINDINGS = [
        Binding("enter", "accept"),
        Binding("ctrl+c,ctrl+q", "quit", priority=True),
        Binding("q", "quit"),
        Binding("escape", "skip"),
        # With priority, keys typed quickly after a tab reach the box that it moves to.
        Binding("tab", "focus_next", priority=True),
        Binding("shift+tab", "focus_previous", priority=True),
        Binding("down", "focus_next"),
        Binding("up", "focus_previous"),
    ]

    def __init__(self, init: InitPlan) -> None:
        super().__init__()
        init.steps()  # A wrong option is reported here, before the screen opens.
        self.init = init
        self._checklist = Checklist()
        self._outcome = Static(id="outcome")
        self._name_box = Input(id="name")
        self._email_box = Input(id="email")
        self._agent_error: RalphError | None = None  # about the agent that is shown as chosen
        set_up_theme(self)

    def compose(self) -> ComposeResult:
        project = self.init.project
        with VerticalScroll(id="page", can_focus=False):
            yield Static(Content.styled(_LOGO, PRIMARY), id="logo")
            title = Content.styled("Welcome. Let's set up a loop in ", "bold")
            yield Static(title + inline(project.root.name, f"bold {PRIMARY}"), id="title")
            about = "An agent does one small task at a time, and you can stop it with one key."
            yield Static(muted(about), id="about")
            if not self.init.has_tasks:
                yield self._goal_box()
            if not project.identity:
                self._name_box.border_title = "Your name, for commits"
                self._email_box.border_title = "Your email, for commits"
                yield Horizontal(self._name_box, self._email_box, id="author")
            if self.init.can_choose_agent and len(project.installed_agents) > 1:
                yield AgentChoice(project.installed_agents)
            yield self._checklist
            yield self._outcome
        yield Static(self._key_hints(), id="keys")

    def on_mount(self) -> None:
        self._show(self.init)

    @on(Input.Changed, "#goal")
    def _goal_changed(self, message: Input.Changed) -> None:
        self._show(replace(self.init, goal=message.value))

    def on_input_submitted(self) -> None:
        self.action_accept()

    def on_agent_choice_changed(self) -> None:
        self._agent_error = None
        try:
            self._show(replace(self.init, agent_name=self.query_one(AgentChoice).chosen))
        except RalphError as error:
            self._agent_error = error
            self._refuse(str(error))

    def on_option_list_option_selected(self, message: Checklist.OptionSelected) -> None:
        self._show(replace(self.init, declined=self.init.declined ^ {str(message.option_id)}))

    def action_accept(self) -> None:
        name, email = one_line(self._name_box.value), one_line(self._email_box.value)
        init = replace(self.init, author=(name, email))
        if self._agent_error:
            self._refuse(str(self._agent_error))
        elif not (init.project.repo or init.takes("repo")):
            self._refuse("A run needs a git repository. Tick it, or press esc to quit.")
        elif init.takes("identity") and not (name and email):
            empty_box = self._email_box if name else self._name_box
            empty_box.focus()
            self._refuse("git needs a name and an email to commit. Type them, or untick Identity.")
        else:
            self.exit(init)

    def action_skip(self) -> None:
        self.exit("skip" if self.init.project.repo else None)

    def _goal_box(self) -> Input:
        placeholder = "One sentence, such as: a command-line to-do list in Python"
        if self.init.project.has_specs:
            placeholder = "Empty: plan from specs/"
        box = Input(placeholder=placeholder, id="goal", select_on_focus=False)
        box.border_title = "What do you want to build?"
        return box

    def _key_hints(self) -> Content:
        keys = {"enter": "go", "tab": "next", "space": "change", "esc": "quit"}
        if self.init.project.repo:
            keys |= {"esc": "skip", "ctrl+c": "quit"}
        return joined((key_hint(key, meaning) for key, meaning in keys.items()), GAP)

    def _show(self, init: InitPlan) -> None:
        self._checklist.show(init)
        self.init = init
        self._outcome.update(_what_enter_does(init))

    def _refuse(self, reason: str) -> None:
        self._outcome.update(inline(reason, ERROR))


def _what_enter_does(init: InitPlan) -> Content:
    if init.runs_planner:
        warning = ("runs the agent to plan, which spends tokens", WARNING)
        ending = ". You see the tasks before any is built."
        return Content.assemble(("enter", KEY), " sets this up and ", warning, ending)
    text = "sets this up, spends nothing, and opens the dashboard."
    if not init.has_tasks and not init.goal and init.step("agent").state == "found":
        text += " With a goal, the agent spends tokens to write the first tasks."
    return key_hint("enter", text)
