"""Gathers the facts about an iteration that has just ended, and runs the alert rules on them."""

from collections.abc import Sequence

from ralph_tui.loop.context import Context
from ralph_tui.loop.vigil import Vigil
from ralph_tui.loop.workspace import Look, Workspace
from ralph_tui.record.events import Alert, IterationEnded
from ralph_tui.repo.model import FileChange
from ralph_tui.rules.alerts.facts import Facts
from ralph_tui.rules.alerts.table import alerts_for, lane_history


def assess(
    context: Context,
    workspace: Workspace,
    *,
    start: Look,
    after: Look,
    changes: Sequence[FileChange],
    ended: IterationEnded,
    vigil: Vigil,
) -> tuple[IterationEnded, list[Alert]]:
    facts = Facts(
        history=[*lane_history(context.run, workspace.lane), ended],
        standing=after.standing,
        login_hint=workspace.setup.agent.login_hint,
    )
    return ended, alerts_for(facts, workspace.setup.options.alerts)
