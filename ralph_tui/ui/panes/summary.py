"""Stands in for the lists in a narrow terminal: the current task, and the latest commit."""

from textual.content import Content

from ralph_tui.rules.queries import current_tasks
from ralph_tui.ui.panes.base import Pane
from ralph_tui.ui.rows import EMPTY, badge, inline, joined, key_hint, muted, spaced, spread
from ralph_tui.ui.theme import PRIMARY


class Summary(Pane):
    def rows(self) -> list[Content]:
        view, width = self.view, self.size.width
        task = muted("No task is open." if view.plan else "No plan.")
        if current := current_tasks(view.active_run, view.plan):
            task = badge("current") + joined(inline(each.label, "bold") for each in current)
        commit = EMPTY if view.commits is None else muted("No commits yet.")
        if view.commits:
            latest = view.commits[0]
            commit = spaced(inline(latest.sha[:7], PRIMARY), muted(latest.subject))
        return [
            spread(task, key_hint("1", "plan"), width),
            spread(commit, key_hint("2/3", "more"), width),
        ]
