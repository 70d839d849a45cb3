"""Picks what composes a run's iterations. Each is imported only when it is used."""

from collections.abc import Callable

from ralph_tui.config.setup import Setup
from ralph_tui.engine.context import Context
from ralph_tui.engine.worktree import Worktree
from ralph_tui.rules.ending import Ending


def driver_for(setup: Setup) -> Callable[[Context, Worktree], Ending]:
    if setup.planning:
        from ralph_tui.engine.modes.planner import drive
    elif setup.options.parallel:
        from ralph_tui.engine.modes.lanes import drive
    elif setup.options.review is not None:
        from ralph_tui.engine.modes.gate import drive
    else:
        from ralph_tui.engine.modes.plain import drive
    return drive
