"""What `open` and `!` start, and where: an agent's own interface, or a shell."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path

from msgspec import Struct

from ralph_tui.agents.base import Launch
from ralph_tui.agents.table import AGENTS
from ralph_tui.control import commands
from ralph_tui.errors import RalphError, UsageError
from ralph_tui.git.repo import Repo, own_environment
from ralph_tui.journal.journal import Follower, runs
from ralph_tui.journal.state import Iteration, Run
from ralph_tui.journal.store import Store
from ralph_tui.process.foreground import run_in_foreground


class Visit(Struct, frozen=True):
    """A program that the user works in while the loop is paused."""

    what: str  # as in "claude, on the conversation of #3"
    launch: Launch
    worktree: Path
    folder: str  # in it, for a monorepo
    sandbox: str  # the one in which the run's agents work; this program does not
    stops: int = 0  # the iteration that is running there

    @property
    def warning(self) -> str:
        if not self.sandbox:
            return ""
        return f"The run's agents work in a {self.sandbox} sandbox. This does not."

    def carry_out(self, request: Callable[[commands.Command], str]) -> str:
        """Blocks, with the terminal, until the user leaves. Says what they changed."""
        request(commands.TakeOver(str(self.worktree)))
        directory = self.worktree / self.folder
        inherited = {k: v for k, v in own_environment().items() if k not in self.launch.unset}
        env = {**inherited, **self.launch.env, "PWD": str(directory)}
        try:
            exit_code = run_in_foreground(self.launch.argv, directory, env)
        finally:
            reply = request(commands.HandBack())
        if exit_code:
            return f"{Path(self.launch.argv[0]).name} exited with code {exit_code}. {reply}"
        return reply


def conversation(repo: Repo, number: int = 0) -> Visit:
    """Of the iteration with that number, in any run; with 0, of the latest."""
    recorded = list(runs(Store(repo.state_dir)))
    follower, iteration = _find(recorded, number)
    agent, launch = AGENTS.get(iteration.agent), None
    if agent and iteration.session:
        kept = follower.folder.conversations(iteration.number, agent.name)
        launch = agent.interactive(iteration.session, kept if kept.is_dir() else None)
    if launch is None:
        raise RalphError(
            f"#{iteration.number} has no conversation to open: its agent names or opens none.",
            "In the dashboard, ! opens a shell in the work tree.",
        )
    if agent and not shutil.which(launch.argv[0]):
        raise RalphError(f"The agent {agent.program} is not on PATH.", agent.install_hint)
    worktree = _worktree(repo, iteration.start.directory if iteration.start.lane else "")
    what = f"{iteration.agent}, on the conversation of #{iteration.number}"
    start, running = follower.run.start, _running_in(recorded[0].run, worktree)
    return Visit(what, launch, worktree, start.folder, start.sandbox, running)


def shell(repo: Repo, run: Run, folder: str, lane_directory: str = "") -> Visit:
    program = os.environ.get("SHELL", "")
    launch = Launch((program if shutil.which(program) else "/bin/sh",))
    worktree = _worktree(repo, lane_directory)
    return Visit("a shell", launch, worktree, folder, run.start.sandbox, _running_in(run, worktree))


def _find(recorded: list[Follower], number: int) -> tuple[Follower, Iteration]:
    latest = 0
    for follower in recorded:
        for iteration in reversed(follower.run.iterations):
            latest = latest or iteration.number
            if number in (0, iteration.number):
                return follower, iteration
    if not latest:
        raise RalphError("No iteration has run yet.", "Start a run with `ralph-tui run`.")
    raise UsageError(f"There is no iteration {number}.", f"The latest is {latest}.")


def _worktree(repo: Repo, lane_directory: str) -> Path:
    """A lane's is removed once its task is merged."""
    return Path(lane_directory) if os.path.isdir(lane_directory) else repo.root


def _running_in(run: Run, worktree: Path) -> int:
    running = (each for each in run.open_iterations if Path(each.start.directory) == worktree)
    return next((each.number for each in running), 0)
