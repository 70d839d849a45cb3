"""What a dashboard needs to start runs, without importing the engine."""

from collections.abc import Callable, Mapping
from typing import Any

from msgspec import Struct

from ralph_tui.config.setup import Setup
from ralph_tui.control.commands import Command
from ralph_tui.git.repo import Repo

# Returns once the run is journalled and takes commands, or raises RalphError with the reason.
AwaitStart = Callable[[], None]


class Launcher(Struct, frozen=True):
    repo: Repo
    flags: Mapping[str, Any]  # the options given on the command line
    start: Callable[[Setup, bool], AwaitStart]  # spawns an engine; True pauses after one iteration
    # Asks the live engine, or else takes the lock itself. Gives the answer, or raises RalphError.
    request: Callable[[Repo, Mapping[str, Any], Command], str]
    first_run: Setup | None = None  # to start as soon as the dashboard is on the screen
