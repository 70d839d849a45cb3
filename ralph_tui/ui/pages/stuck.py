"""Why the run is stuck, since when, and what the user can do about it."""

from textual.content import Content

from ralph_tui.rules.alerts.needs_you import NEEDS_YOU
from ralph_tui.rules.skipping import tasks_stuck_on
from ralph_tui.text import clock_time
from ralph_tui.ui.labels import held_tasks
from ralph_tui.ui.pages.page import Line, prose
from ralph_tui.ui.rows import GAP, badge, inline, muted
from ralph_tui.ui.state import View
from ralph_tui.ui.theme import ERROR, KEY

_MOVE_CELLS = 7


def stuck_lines(view: View) -> list[Line]:
    """Empty unless the run is stuck."""
    run = view.run
    if view.phase != "stuck" or not run.stuck:
        return []
    title = inline(f"Stuck: {', '.join(dict.fromkeys(alert.kind for alert in run.stuck))}")
    since = muted(f"since {clock_time(run.stuck_at)}")
    lines = [Line(title.stylize(f"bold {ERROR}"), badge("stuck"), since)]
    for alert in run.stuck:
        lines += prose(alert.evidence, gutter=GAP)
    if not view.replay:
        for key, move in _moves(view).items():
            gutter = GAP + Content.styled(key.ljust(_MOVE_CELLS), KEY)
            lines.append(Line(Content(move), gutter, overflow="wrap"))
    return lines


def _moves(view: View) -> dict[str, str]:
    go_on = "go on" if view.live else "start a new run"
    if any(alert.kind == NEEDS_YOU for alert in view.run.stuck):
        return {"D": "Tick the task, once you have done it", "S": "Skip it", "space": "Go on"}
    if held_tasks(view.run) and view.live:
        return {"R": "Retry the task, with a note", "M": "Merge it anyway", "S": "Skip it"}
    if tasks_stuck_on(view.run, view.plan):
        first, second = ("n", "Tell the agent what to do differently"), ("S", "Skip this task")
    elif any(iteration.changed_files for iteration in view.run.iterations[-1:]):
        first, second = ("u", "Undo the last iteration"), ("e", "Edit the plan or the prompt")
    else:
        first, second = ("n", "Leave the agent a note"), ("e", "Edit the plan or the prompt")
    return dict([first, second, ("space", f"Then {go_on}")])
