"""The welcome screen: `init`'s questions on one page. It only gathers the answers."""

from typing import Literal

from msgspec.structs import replace
from textual import on
from textual.app import App, ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, VerticalScroll
from textual.content import Content
from textual.widgets import Input, Static

from ralph_tui.errors import RalphError
from ralph_tui.project.init_plan import InitPlan
from ralph_tui.text import one_line
from ralph_tui.ui import themes
from ralph_tui.ui.lines import joined, words
from ralph_tui.ui.marks import ACCENT, ERROR, MUTED, PRIMARY, WARNING
from ralph_tui.ui.run import guarded_terminal
from ralph_tui.ui.welcome.widgets import AgentChoice, Checklist

Answer = InitPlan | Literal["skip"] | None

_LOGO = """\
┏━┓┏━┓╻  ┏━┓╻ ╻   ╺┳╸╻ ╻╻
┣┳┛┣━┫┃  ┣━┛┣━┫╺━╸ ┃ ┃ ┃┃
╹┗╸╹ ╹┗━╸╹  ╹ ╹    ╹ ┗━┛╹"""


def run_welcome(offers: InitPlan) -> Answer:
    app = Welcome(offers)
    with guarded_terminal(lambda: app.call_from_thread(app.exit)):
        answer = app.run()
    if app.return_code:
        raise RalphError(
            "The welcome screen crashed. Nothing was changed.", "Use `ralph-tui init`."
        )
    return answer


class Welcome(App[Answer], inherit_bindings=False):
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
        # With priority, keys typed fast behind a tab reach the box that it moves to.
        Binding("tab", "focus_next", priority=True),
        Binding("shift+tab", "focus_previous", priority=True),
        Binding("down", "focus_next"),
        Binding("up", "focus_previous"),
    ]

    def __init__(self, offers: InitPlan) -> None:
        super().__init__()
        self.offers = offers
        offers.steps()  # A wrong option is reported here, before the screen opens.
        self._checklist, self._outcome = Checklist(), Static(id="outcome")
        self._author = (Input(id="name"), Input(id="email"))
        self._refusal = ""  # of the agent that is shown as chosen
        self.animation_level = "none"
        self.register_theme(themes.LIGHT)
        if themes.prefers_light():
            self.theme = themes.LIGHT.name

    def compose(self) -> ComposeResult:
        project = self.offers.project
        with VerticalScroll(id="page", can_focus=False):
            yield Static(Content.styled(_LOGO, PRIMARY), id="logo")
            title = Content.styled("Welcome. Let's set up a loop in ", "bold")
            yield Static(title + words(project.root.name, f"bold {PRIMARY}"), id="title")
            about = "An agent does one small task at a time, and you can stop it with one key."
            yield Static(Content.styled(about, MUTED), id="about")
            if not self.offers.has_tasks:
                hint = (
                    "Empty: plan from specs/"
                    if project.has_specs
                    else "One sentence, such as: a command-line to-do list in Python"
                )
                goal = Input(placeholder=hint, id="goal", select_on_focus=False)
                goal.border_title = "What do you want to build?"
                yield goal
            if not project.identity:
                with Horizontal(id="author"):
                    for box, label in zip(self._author, ("name", "email"), strict=True):
                        box.border_title = f"Your {label}, for commits"
                        yield box
            if self.offers.can_choose_agent and len(project.installed_agents) > 1:
                yield AgentChoice(project.installed_agents)
            yield self._checklist
            yield self._outcome
        yield Static(self._keys(), id="keys")

    def on_mount(self) -> None:
        self._answer(self.offers)

    def _keys(self) -> Content:
        keys = {"enter": "go", "tab": "next", "space": "change"}
        keys |= {"esc": "skip", "ctrl+c": "quit"} if self.offers.project.repo else {"esc": "quit"}
        pairs = (Content.assemble((key, f"bold {ACCENT}"), " ", it) for key, it in keys.items())
        return joined(pairs, Content("  "))

    def _answer(self, offers: InitPlan) -> None:
        self._checklist.show(offers)
        self.offers = offers
        self._outcome.update(_outcome(offers))

    @on(Input.Changed, "#goal")
    def _goal_changed(self, message: Input.Changed) -> None:
        self._answer(replace(self.offers, goal=message.value))

    def on_input_submitted(self) -> None:
        self.action_accept()

    def on_agent_choice_changed(self) -> None:
        chosen = replace(self.offers, agent_name=self.query_one(AgentChoice).chosen)
        self._refusal = ""
        try:
            self._answer(chosen)
        except RalphError as error:
            self._refusal = str(error)
            self._refuse(self._refusal)

    def on_option_list_option_selected(self, message: Checklist.OptionSelected) -> None:
        self._answer(replace(self.offers, declined=self.offers.declined ^ {str(message.option_id)}))

    def action_accept(self) -> None:
        name, email = (one_line(box.value) for box in self._author)
        offers = replace(self.offers, author=(name, email))
        if self._refusal:
            self._refuse(self._refusal)
        elif not (offers.project.repo or offers.takes("repo")):
            self._refuse("A run needs a git repository. Tick it, or press esc to quit.")
        elif offers.takes("identity") and not (name and email):
            self._author[bool(name)].focus()
            self._refuse("git needs a name and an email to commit. Type them, or untick Identity.")
        else:
            self.exit(offers)

    def action_skip(self) -> None:
        self.exit("skip" if self.offers.project.repo else None)

    def _refuse(self, reason: str) -> None:
        self._outcome.update(words(reason, ERROR))


def _outcome(offers: InitPlan) -> Content:
    enter = ("enter", f"bold {ACCENT}")
    if offers.runs_planner:
        warning = ("runs the agent to plan, which spends tokens", WARNING)
        return Content.assemble(
            enter, " sets this up and ", warning, ". You see the tasks before any is built."
        )
    then = "opens the dashboard"
    if not offers.has_tasks and offers.step("agent").state == "found" and not offers.goal:
        then += ". With a goal, the agent spends tokens to write the first tasks"
    return Content.assemble(enter, f" sets this up, spends nothing, and {then}.")
