"""A stand-in for the live session, which puts one step of a past run on the board."""

from contextlib import suppress

from ralph_tui.control.commands import Command
from ralph_tui.errors import RalphError
from ralph_tui.git.log import recent_commits
from ralph_tui.git.model import Commit
from ralph_tui.git.repo import Repo
from ralph_tui.journal.journal import Follower
from ralph_tui.journal.past_runs import plan_at, read_events
from ralph_tui.plans.compare import follow_keys
from ralph_tui.plans.model import Plan
from ralph_tui.ui.live.board import Board
from ralph_tui.ui.live.history import COMMITS_SHOWN
from ralph_tui.ui.live.session import Session
from ralph_tui.ui.live.threads import Refresher, Threads
from ralph_tui.ui.replay.keys import REFUSAL
from ralph_tui.ui.replay.steps import Step, steps


class ReplaySession(Session):
    def __init__(self, repo: Repo, follower: Follower) -> None:
        # Not the live session's set-up: an engine would take this for a dashboard that watches it.
        self.board = Board()
        self.repo, self.root = repo, repo.root
        self._threads = Threads(self.board.report_crash)
        self._steps = steps(read_events(follower.folder), live=follower.run.end is None)
        self._plans: list[tuple[Plan | None, str]] = []  # for each step so far, with its error
        self._reader = Refresher(self._threads, self._read)
        self.position, self.last = 0, len(self._steps) - 1
        self.board.post(ready=False, watched=True, folder=follower.folder)
        self._post(0)

    def watch(self) -> None:
        self._threads.start(self._reader.serve)

    def close(self) -> None:
        self._threads.closed.set()
        self._reader.ask()

    def request(self, command: Command) -> None:
        self.board.on_refusal(RalphError(REFUSAL))

    def back_to_run(self) -> None:
        """A replay has no ready screen to come back from."""

    def go_to(self, position: int) -> None:
        self.position = max(0, min(position, self.last))
        self._reader.ask()

    def _read(self) -> None:
        # Keys are followed through every plan between, so a long jump shows its progress.
        while (known := len(self._plans)) < self.position and not self._threads.closed.is_set():
            if known % 50:
                self._read_next_plan()
            else:
                self._post(known)
        self._post(min(self.position, len(self._plans)))

    def _post(self, position: int) -> None:
        if position == len(self._plans):
            self._read_next_plan()
        step, (plan, plan_error) = self._steps[position], self._plans[position]
        branch = step.snapshot.branch if step.snapshot else step.run.start.branch
        self.board.post(
            replay=f"REPLAY {position} of {self.last}",
            run=step.run,
            plan=plan,
            plan_name=step.run.plan,
            plan_error=plan_error,
            commits=self._commits(step),
            branch=branch or "detached HEAD",
        )

    def _read_next_plan(self) -> None:
        step = self._steps[len(self._plans)]
        plan, problem = None, ""
        if step.run.plan and step.snapshot:
            try:
                plan = plan_at(self.repo, step.snapshot, step.run.plan)
            except RalphError as error:
                problem = error.cause
        elif step.run.plan:
            problem = "This run took no snapshot of the plan."
        before = next((old for old, _ in reversed(self._plans) if old and old.tasks), None)
        self._plans.append((follow_keys(before, plan) if before and plan else plan, problem))

    def _commits(self, step: Step) -> tuple[Commit, ...]:
        """The journal has the run's own, with their line counts, even once git has lost them."""
        own = {commit.sha: commit for end in step.run.ended for commit in end.commits}
        head = step.snapshot.head if step.snapshot else step.run.start.head
        with suppress(RalphError):
            listed = recent_commits(self.repo, COMMITS_SHOWN, head, stats=False)
            return tuple(own.get(commit.sha, commit) for commit in listed)
        return tuple(reversed(own.values()))[:COMMITS_SHOWN]
