"""Keeps a run's own agents and checks from steering it by accident.

It rests on a variable that they could unset, so it is no defence against one that means to.
"""

import os

from ralph_tui.errors import RalphError
from ralph_tui.git.repo import Repo

_VARIABLE = "RALPH_INSIDE"


def inside_marker(repo: Repo) -> dict[str, str]:
    """For the environment of a run's jobs. All of a repo's lanes have the same one."""
    return {_VARIABLE: os.path.realpath(repo.common_dir)}


def refuse_inside_run(repo: Repo, command: str) -> None:
    if os.environ.get(_VARIABLE) == inside_marker(repo)[_VARIABLE]:
        raise RalphError(
            f"`{command}` is for the user, and this is one of the run's own agents or checks.",
            "Run it from another terminal.",
        )
