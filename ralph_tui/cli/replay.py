"""`replay`: a past run in the dashboard."""

from argparse import Namespace

from ralph_tui.cli.running import has_terminal
from ralph_tui.errors import RalphError
from ralph_tui.git.repo import Repo
from ralph_tui.journal.past_runs import find_run
from ralph_tui.journal.store import Store
from ralph_tui.ui.run import run_replay


def replay(arguments: Namespace) -> int:
    repo = Repo.open(arguments.directory)
    follower = find_run(Store(repo.state_dir), arguments.run)
    if not has_terminal():
        raise RalphError("A replay needs a terminal.", "`ralph-tui report` prints the run instead.")
    run_replay(repo, follower)
    return 0
