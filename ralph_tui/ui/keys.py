"""Every key, once. The bindings, the footer and the help are built from this table."""

from collections.abc import Callable

from textual.binding import BindingType

from ralph_tui.ui.details.keys import DETAIL_KEYS
from ralph_tui.ui.gate import held
from ralph_tui.ui.key import Key, always, bindings
from ralph_tui.ui.output.keys import OUTPUT_KEYS
from ralph_tui.ui.view import View


def _toggle_word(view: View) -> str:
    if view.phase == "plan ready":
        return "go on"
    if not view.busy:
        return "new run" if not view.ready else "" if view.problem else "start"
    if view.run.frozen:
        return ""
    if view.phase == "stuck" and held(view.run):
        return "retry"
    return {"": "pause", "requested": "keep going", "paused": "resume"}[view.run.pause]


def _step_word(view: View) -> str:
    if view.busy:
        return "step" if view.run.state in ("paused", "running", "waiting") else ""
    return "" if (view.ready and view.problem) or view.phase == "plan ready" else "step"


def _when_leaving(view: View) -> str:
    return "The run ends after this iteration. Press x to end it now." if view.leaving else ""


def _needs_run(view: View) -> str:
    return "" if view.busy else "Nothing is running. Press q to quit."


def _needs_agent(view: View) -> str:
    return "" if view.run.frozen or view.run.open_iterations else "No agent is running."


def _needs_setup(view: View) -> str:
    return view.problem.cause if view.ready and view.problem and not view.busy else ""


def _needs_rest(view: View) -> str:
    return "The plan cannot be changed during a run." if view.busy else ""


def _plan_word(view: View) -> str:
    found = view.found
    return "plan" if found and len(found.sources.plans) > 1 else ""


def _needs_wait(view: View) -> str:
    return "" if view.run.wait else "The run is not waiting."


def _needs_suggestion(view: View) -> str:
    offered = view.ready and view.suggested_check and not view.busy
    return "" if offered else "No check is on offer. Set one with --check."


def _needs_no_agent(view: View) -> str:
    working = view.live and (view.run.open_iterations or view.run.checking)
    return "An iteration is running. Pause (space) or abort (x) first." if working else ""


def _split_word(view: View) -> str:
    alerts = (alert for it in view.run.iterations[-2:] for alert in it.alerts)
    return "split" if any(alert.kind == "task-overrun" for alert in alerts) else ""


def _undo_word(view: View) -> str:
    return "undo" if any(it.end and not it.undone for it in view.run.iterations) else ""


def _redo_word(view: View) -> str:
    return "redo" if any(it.undone for it in view.run.iterations) else ""


def _needs_held(view: View) -> str:
    return "" if held(view.run) else "No task is held."


def _needs_gate(view: View) -> str:
    return "" if view.gated or view.in_lanes else "That pane needs --review or --parallel."


def _needs_lanes(view: View) -> str:
    return "" if view.in_lanes and view.live else "No lanes are running."


def _when_live(word: str) -> Callable[[View], str]:
    return lambda view: word if view.live else ""


# fmt: off
KEYS: tuple[Key, ...] = (
    Key("space", "space", "toggle_run", "Start, pause after this iteration, resume", "Run",
        _toggle_word, _when_leaving),
    Key("s", "s", "step", "Step: one iteration, then pause", "Run", _step_word, _when_leaving),
    Key("x,ctrl+c", "x", "abort", "Abort at once (also ctrl+c); files stay as they are", "Run",
        always("abort"), _needs_run, scope="anywhere", essential=True),
    Key("X", "X", "abort_lane", "Abort the selected lane alone; its task is held", "Run",
        refusal=_needs_lanes),
    Key("w", "w", "skip_wait", "Skip a wait: try again now", "Run",
        always("skip wait"), _needs_wait),
    Key("z", "z", "freeze", "Freeze or thaw the agent's processes", "Run",
        lambda view: "thaw" if view.run.frozen else "freeze", _needs_agent),
    Key("plus,equals_sign", "+", "change_limit(1)", "Raise the iteration limit", "Run",
        always("limit"), _needs_setup),
    Key("minus", "-", "change_limit(-1)", "Lower the iteration limit", "Run",
        always("limit"), _needs_setup),
    Key("p", "p", "next_plan", "Choose another plan, before a run", "Run", _plan_word, _needs_rest),
    Key("c", "c", "adopt_check", "Use the suggested check, before a run", "Run",
        always("check"), _needs_suggestion),
    Key("m", "m", "next_contract", "Method: switch to the next built-in contract", "Run",
        refusal=_needs_setup),
    Key("R", "R", "rule('retry')", "Retry the held task, with a note", "Fix",
        refusal=_needs_held),
    Key("M", "M", "rule('merge')", "Merge the held task anyway", "Fix", refusal=_needs_held),
    Key("v", "v", "split", "Have the planner split the current task", "Fix",
        _split_word, _needs_run),
    Key("n", "n", "note", "Leave a note for the next prompt, or a lasting sign", "Fix",
        always("note")),
    Key("u", "u", "undo", "Undo the selected iteration, else the last", "Fix",
        _undo_word, _needs_no_agent),
    Key("U", "U", "redo", "Redo: take the last undo back", "Fix", _redo_word, _needs_no_agent),
    Key("e", "e", "edit", "Edit the plan or the prompt in $EDITOR", "Fix", always("edit")),
    Key("t", "t", "mark_task('choose')", "Take the selected task next", "Fix"),
    Key("S", "S", "mark_task('skip')", "Skip the selected or held task, or bring it back", "Fix"),
    Key("b", "b", "mark_task('breakpoint')", "Breakpoint: pause before this task", "Fix"),
    Key("a", "a", "show_alert", "Alert: show the iteration that raised it", "Look"),
    Key("C", "C", "open('changes')", "Changes that are not committed yet", "Look",
        _when_live("changes")),
    Key("N", "N", "open('now')", "Now: the open call, processes, time and cost", "Look",
        _when_live("now")),
    Key("P", "P", "open('progress')", "Progress: the agent's notes in progress.txt", "Look",
        _when_live("progress")),
    Key("slash", "", "search", "Search the right pane", "Look", moves_focus=True),
    Key("f", "f", "zoom", "Zoom: fill the screen with this pane, or stop", "Look", always("zoom")),
    Key("L", "L", "switch_theme", "Light or dark theme", "Look"),
    Key("1", "1", "go_to(0)", "Go to the plan", "Move", moves_focus=True),
    Key("2", "2", "go_to(1)", "Go to the iterations", "Move", moves_focus=True),
    Key("3", "3", "go_to(2)", "Go to the commits", "Move", moves_focus=True),
    Key("4", "4", "go_to(3)", "Go to the pipeline or the lanes", "Move",
        refusal=_needs_gate, moves_focus=True),
    Key("tab", "tab", "focus_next", "Next pane (shift+tab: the one before)", "Move",
        moves_focus=True),
    Key("j,down", "j/k", "move(1)", "Down, up", "Move", scope="list"),
    Key("k,up", "", "move(-1)", "Up", "Move", scope="list"),
    Key("pagedown,ctrl+d", "pgdn", "page(1)", "A page down (pgup: up)", "Move", scope="list"),
    Key("pageup,ctrl+u", "", "page(-1)", "A page up", "Move", scope="list"),
    Key("g,home", "g", "first", "To the top", "Move", scope="list"),
    Key("G,end", "G", "last", "To the end; the output follows again", "Move", scope="list"),
    Key("enter", "enter", "choose", "Open the selected row, or fold a heading", "Move",
        scope="list"),
    Key("escape", "esc", "go_back", "Back to the output and current task; hide warnings", "Move"),
    *OUTPUT_KEYS,
    *DETAIL_KEYS,
    Key("d", "d", "detach", "Detach: leave, and let the run go on", "Leave",
        always("detach"), lambda view: _needs_run(view) or _when_leaving(view)),
    Key("q,ctrl+q", "q", "quit", "Quit; asks what to do with a running agent", "Leave",
        always("quit")),
    Key("colon,ctrl+p", ":", "palette", "Find a command by name (also ctrl+p)", "Leave",
        always("commands")),
    Key("question_mark", "?", "help", "This help", "Leave", always("help"), essential=True),
)
# fmt: on


def list_bindings() -> list[BindingType]:
    return bindings(key for key in KEYS if key.scope == "list")
