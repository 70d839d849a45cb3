"""Picks what composes a run's iterations. Each is imported only when it is used."""

from collections.abc import Callable

from ralph_tui.loop.context import Context
from ralph_tui.loop.workspace import Workspace
from ralph_tui.rules.ending import Ending
from ralph_tui.setup.model import Setup


def driver_for(setup: Setup) -> Callable[[Context, Workspace], Ending]:
    if setup.planning:
        from ralph_tui.loop.planner import drive
    elif setup.options.parallel:
        from ralph_tui.loop.lanes.driver import drive
    elif setup.options.review is not None:
        from ralph_tui.loop.gate.driver import drive
    else:
        from ralph_tui.loop.plain import drive
    return drive
