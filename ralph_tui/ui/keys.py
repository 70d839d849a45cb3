"""Every key, once. The bindings, the footer, the help and the palette are built from this table."""

from collections.abc import Callable, Iterable
from typing import Literal

from msgspec import Struct
from textual.binding import Binding, BindingType

from ralph_tui.ui.labels import held_tasks
from ralph_tui.ui.state import View

KeyGroup = Literal["Run", "Fix", "Look", "Move", "Output", "Details", "Replay", "Leave"]
# Whose action it is: the app's, any pane's, a list's, the output pane's or the detail pane's.
KeyScope = Literal["app", "pane", "list", "output", "details"]


class Key(Struct, frozen=True):
    """One row of the table of keys."""

    keys: str  # as Textual names them
    shown: str | None  # as the help names them; None if another row's help covers this one
    action: str
    help: str
    group: KeyGroup
    footer: str | Callable[[View], str | None] | None = None  # its word in the footer, if any
    refusal: Callable[[View], str | None] = lambda view: None  # why it can do nothing now
    scope: KeyScope = "app"
    essential: bool = False  # it stays in the footer, however narrow that is
    mode: Literal["gate", "lanes"] | None = None  # the help lists it only when that is on
    from_lists: bool = False  # it also acts on the right pane while a list has the focus

    def footer_word(self, view: View) -> str | None:
        if callable(self.footer):
            return self.footer(view)
        return self.footer


def bindings(keys: Iterable[Key], *scopes: KeyScope) -> list[BindingType]:
    """The bindings of these scopes.

    All have priority, which makes Textual run a key's action before it routes the next key.
    Otherwise an `x` typed quickly after `/` would abort the run, and never reach the search box.
    """
    return [
        Binding(key.keys, key.action, key.help, priority=True)
        for key in keys
        if key.scope in scopes
    ]


def _toggle_word(view: View) -> str | None:
    if view.phase == "plan ready":
        return "go on"
    if not view.busy:
        if not view.ready:
            return "new run"
        return None if view.problem else "start"
    if view.run.frozen:
        return None
    if view.run.limit_reached:
        return "raise limit"
    if view.phase == "stuck" and held_tasks(view.run):
        return "retry"
    if view.run.pause == "paused":
        return "resume"
    return "keep going" if view.run.pause == "requested" else "pause"


def _can_step(view: View) -> bool:
    if view.busy:
        return view.run.state in ("paused", "running", "waiting") and not view.run.limit_reached
    return not (view.ready and view.problem) and view.phase != "plan ready"


def _freeze_word(view: View) -> str:
    return "thaw" if view.run.frozen else "freeze"


def _task_overran(view: View) -> bool:
    alerts = (alert for iteration in view.run.iterations[-2:] for alert in iteration.alerts)
    return not view.run.start.tracker and any(alert.kind == "task-overrun" for alert in alerts)


def _can_undo(view: View) -> bool:
    return any(
        (iteration.changed_files or iteration.commit_ids) and not iteration.undone
        for iteration in view.run.iterations
    )


def _can_redo(view: View) -> bool:
    return any(iteration.undone for iteration in view.run.iterations)


def _is_live(view: View) -> bool:
    return view.live


def _when(condition: Callable[[View], object], text: str) -> Callable[[View], str | None]:
    """A footer word or a refusal that applies only while a condition holds."""
    return lambda view: text if condition(view) else None


def _unless(condition: Callable[[View], object], text: str) -> Callable[[View], str | None]:
    return _when(lambda view: not condition(view), text)


_not_when_leaving = _when(
    lambda view: view.leaving, "The run ends after this iteration. Press x to end it now."
)
_not_during_run = _when(lambda view: view.busy, "The plan cannot be changed during a run.")
_not_during_iteration = _when(
    lambda view: view.live and (view.run.open_iterations or view.run.checking),
    "An iteration is running. Pause (space) or abort (x) first.",
)
_needs_run = _unless(lambda view: view.busy, "Nothing is running. Press q to quit.")
_needs_agent = _unless(
    lambda view: view.run.frozen or view.run.open_iterations, "No agent is running."
)
_needs_wait = _unless(lambda view: view.run.wait, "The run is not waiting.")
_needs_suggested_check = _unless(
    lambda view: view.ready and view.suggested_check and not view.busy,
    "No check is on offer. Set one with --check.",
)
_needs_held_task = _unless(lambda view: held_tasks(view.run), "No task is held.")
_needs_gate = _unless(
    lambda view: view.gated or view.in_lanes, "That pane needs --review or --parallel."
)
_needs_lanes = _unless(lambda view: view.in_lanes and view.live, "No lanes are running.")


def _needs_setup(view: View) -> str | None:
    if view.ready and view.problem and view.setup is None and not view.busy:
        return view.problem.cause
    return None


def _needs_run_to_go_on(view: View) -> str | None:
    return _needs_run(view) or _not_when_leaving(view)


# fmt: off
KEYS: tuple[Key, ...] = (
    Key("space", "space", "toggle_run", "Start, pause after this iteration, resume", "Run",
        _toggle_word, _not_when_leaving),
    Key("s", "s", "step", "Step: one iteration, then pause", "Run",
        _when(_can_step, "step"), _not_when_leaving),
    Key("x,ctrl+c", "x", "abort", "Abort at once (also ctrl+c); files stay as they are", "Run",
        "abort", _needs_run, essential=True),
    Key("X", "X", "abort_lane", "Abort the selected lane alone; its task is held", "Run",
        refusal=_needs_lanes, mode="lanes"),
    Key("w", "w", "skip_wait", "Skip a wait: try again now", "Run", "skip wait", _needs_wait),
    Key("z", "z", "freeze", "Freeze or thaw the agent's processes", "Run",
        _freeze_word, _needs_agent),
    Key("plus,equals_sign", "+", "change_limit(1)", "Raise the iteration limit", "Run",
        "limit", _needs_setup),
    Key("minus", "-", "change_limit(-1)", "Lower the iteration limit", "Run",
        "limit", _needs_setup),
    Key("p", "p", "next_plan", "Choose another plan, before a run", "Run",
        _when(lambda view: view.other_plans, "plan"), _not_during_run),
    Key("c", "c", "use_suggested_check", "Use the suggested check, before a run", "Run",
        "check", _needs_suggested_check),
    Key("comma", ",", "settings", "Settings: agent, model, prompt, checks and limits", "Run",
        "settings"),
    Key("A", "A", "use_other_settings", "Use the last run's settings; in a run, the edited config",
        "Run"),
    Key("ctrl+s", "ctrl+s", "save_settings", "Save the settings to ralph-tui.toml", "Run"),
    Key("m", "m", "choose_contract", "Method: choose your prompt or a built-in contract", "Run",
        refusal=_needs_setup),

    Key("i", "i", "tell_now", "Interrupt the agent, and tell it something now", "Fix",
        "tell now", _needs_agent),
    Key("R", "R", "retry", "Retry the iteration or the held task, with a note", "Fix",
        refusal=_needs_run_to_go_on),
    Key("O", "O", "open_conversation", "Open the iteration in the agent's own interface", "Fix"),
    Key("exclamation_mark", "!", "open_shell", "Open a shell in the work tree", "Fix"),
    Key("M", "M", "merge_held_task", "Merge the held task anyway", "Fix",
        refusal=_needs_held_task, mode="gate"),
    Key("v", "v", "split_task", "Have the planner split the current task", "Fix",
        _when(_task_overran, "split"), _needs_run),
    Key("n", "n", "note", "Leave a note for the next prompt, or a lasting sign", "Fix", "note"),
    Key("u", "u", "undo", "Undo the selected iteration or commit, else the last", "Fix",
        _when(_can_undo, "undo"), _not_during_iteration),
    Key("U", "U", "redo", "Redo: take the last undo back", "Fix",
        _when(_can_redo, "redo"), _not_during_iteration),
    Key("e", "e", "edit", "Edit the plan or the prompt in $EDITOR", "Fix", "edit"),
    Key("t", "t", "choose_task", "Take the selected task next", "Fix"),
    Key("S", "S", "skip_task", "Skip the selected or stuck task, or bring it back", "Fix"),
    Key("D", "D", "tick_task", "Done: tick the selected or stuck task, which you did", "Fix"),
    Key("b", "b", "toggle_breakpoint", "Breakpoint: pause before this task", "Fix"),

    Key("a", "a", "show_alert", "Alert: show the iteration that raised it", "Look"),
    Key("C", "C", "show_changes", "Changes that are not committed yet", "Look",
        _when(_is_live, "changes")),
    Key("N", "N", "show_now", "Now: the open call, processes, time and cost", "Look",
        _when(_is_live, "now")),
    Key("P", "P", "show_notes", "Progress: the agent's notes in progress.txt", "Look",
        _when(_is_live, "progress")),
    Key("f", "f", "zoom", "Zoom: fill the screen with this pane, or stop", "Look", "zoom"),
    Key("F", "F", "filter_list", "Filter the plan, or the list that has the focus", "Look"),
    Key("E", "E", "show_live_runs", "Every live run of yours, in any repo", "Look"),
    Key("L", "L", "switch_theme", "Light or dark theme", "Look"),

    Key("1", "1", "focus_list(0)", "Go to the plan", "Move"),
    Key("2", "2", "focus_list(1)", "Go to the iterations", "Move"),
    Key("3", "3", "focus_list(2)", "Go to the commits", "Move"),
    Key("4", "4", "focus_list(3)", "Go to the pipeline or the lanes", "Move",
        refusal=_needs_gate, mode="gate"),
    Key("tab", "tab", "next_pane(1)", "Next pane (shift+tab: the one before)", "Move"),
    Key("shift+tab", None, "next_pane(-1)", "The pane before", "Move"),
    Key("j,down", "j/k", "move(1)", "Down, up", "Move", scope="pane"),
    Key("k,up", None, "move(-1)", "Up", "Move", scope="pane"),
    Key("pagedown,ctrl+d", "pgdn", "page(1)", "A page down (pgup: up)", "Move", scope="pane"),
    Key("pageup,ctrl+u", None, "page(-1)", "A page up", "Move", scope="pane"),
    Key("g,home", "g", "first", "To the top", "Move", scope="pane"),
    Key("G,end", "G", "last", "To the end; the output follows again", "Move", scope="pane"),
    Key("enter", "enter", "choose", "Open the selected row, or fold a heading", "Move",
        scope="list"),
    Key("escape", "esc", "go_back", "Back to the output and current task; hide warnings", "Move"),

    Key("enter", "enter", "toggle_call", "Open or close the tool call (j/k select one)", "Output",
        "open", scope="output"),
    Key("o", "o", "toggle_all_calls", "Open or close all tool calls", "Output", scope="output"),
    Key("slash", "/", "search", "Search this iteration or the whole run", "Output",
        "search", scope="output"),
    Key("right_square_bracket", "]", "jump(1)", "Next match", "Output", scope="output"),
    Key("left_square_bracket", "[", "jump(-1)", "Previous match", "Output", scope="output"),
    Key("V", "V", "toggle_compact", "View: compact, or with diffs and thinking", "Output",
        "view", scope="output"),
    Key("T", "T", "toggle_thinking", "Hide or show thinking", "Output", scope="output"),
    Key("r", "r", "toggle_raw", "Raw view: what the agent itself printed", "Output",
        scope="output"),
    Key("W", "W", "toggle_wrap", "Wrap long lines, or not", "Output", scope="output"),
    Key("l,right", "h/l", "pan(1)", "Scroll sideways, when lines are not wrapped", "Output",
        scope="output"),
    Key("h,left", None, "pan(-1)", "Scroll left", "Output", scope="output"),
    Key("y", "y", "copy", "Copy the selected text or entry", "Output", scope="output"),

    Key("l,right", "h/l", "switch_tab(1)", "An iteration's review, prompt, transcript, checks",
        "Details", scope="details", from_lists=True),
    Key("h,left", None, "switch_tab(-1)", "The tab before", "Details",
        scope="details", from_lists=True),
    Key("slash", "/", "search", "Search the page", "Details",
        "search", scope="details", from_lists=True),
    Key("right_square_bracket", "]", "jump(1)", "Next match; with no search, next file", "Details",
        scope="details", from_lists=True),
    Key("left_square_bracket", "[", "jump(-1)", "Previous match or file", "Details",
        scope="details", from_lists=True),
    Key("y", "y", "copy", "Copy the diff, the commit's hash or the page", "Details",
        scope="details", from_lists=True),
    Key("W", "W", "toggle_wrap", "Wrap long lines, or not", "Details",
        scope="details", from_lists=True),
    Key("enter", "enter", "toggle_fold", "Fold or unfold the agent's final message", "Details",
        scope="details"),
    Key("K", "K", "kill_process", "Now: end the process under the cursor, and its children",
        "Details", scope="details"),

    Key("d", "d", "detach", "Detach: leave, and let the run go on", "Leave",
        "detach", _needs_run_to_go_on),
    Key("q,ctrl+q", "q", "quit", "Quit; asks what to do with a running agent", "Leave", "quit"),
    Key("colon,ctrl+p", ":", "command_palette", "Find a command by name (also ctrl+p)", "Leave",
        "commands"),
    Key("question_mark", "?", "help", "This help", "Leave", "help", essential=True),
)
# fmt: on

# The help opens with these, by their actions.
MAIN_ACTIONS = (
    *("toggle_run", "step", "abort", "note", "tell_now", "undo", "next_pane(1)", "toggle_call"),
    *("toggle_compact", "go_back", "detach", "quit", "command_palette"),
)
