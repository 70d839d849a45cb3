"""What a dashboard needs to start runs, without importing the engine."""

from collections.abc import Callable

from msgspec import Struct

from ralph_tui.config.setup import Setup
from ralph_tui.control.commands import Command
from ralph_tui.project.survey import ProjectSurvey

# Returns once the run is journalled and takes commands, or raises RalphError with the reason.
AwaitStart = Callable[[], None]


class Launcher(Struct, frozen=True):
    project: ProjectSurvey  # with the options given on the command line
    start: Callable[[Setup, bool], AwaitStart]  # spawns an engine; True pauses after one iteration
    # Asks the live engine, or else takes the lock itself. Gives the answer, or raises RalphError.
    request: Callable[[ProjectSurvey, Command], str]
    first_run: Setup | None = None  # to start as soon as the dashboard is on the screen
