"""What reaches a user who is in another window: the terminal's title and its bell."""

from ralph_tui.text import one_line
from ralph_tui.ui.marks import MARKS
from ralph_tui.ui.view import View

_WORTH_A_BELL = ("stuck", "complete", "plan ready", "limit")


def window_title(view: View, project: str) -> str:
    state = f"{MARKS[view.phase][0]} {view.phase}"
    if view.live and view.run.iterations:
        state += f" #{view.run.last_number}"
    plan = view.plan
    tasks = f"{view.done_tasks}/{len(plan.tasks)}" if plan and plan.tasks else ""
    parts = ("replay" if view.replay else state, tasks, one_line(project, 40), "ralph-tui")
    return " · ".join(filter(None, parts))


def rings(old: View, view: View) -> bool:
    """Only for news: not for a run that ended earlier, coming back into view."""
    changed = old.phase != view.phase or old.run.start.run != view.run.start.run
    news = old.busy or old.run.start.run != view.run.start.run
    return view.phase in _WORTH_A_BELL and changed and news and not view.replay
