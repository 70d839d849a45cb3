"""The commands that reach into a running iteration: tell it now, retry it, take it over."""

from pathlib import Path

from ralph_tui.engine.jobs import JobRunner
from ralph_tui.engine.take_over import take_over
from ralph_tui.errors import RalphError
from ralph_tui.journal import events as ev
from ralph_tui.journal.past_runs import read_events
from ralph_tui.journal.state import Run
from ralph_tui.rules import budget
from ralph_tui.rules.retry import branch_of, iteration_to_retry, require_stoppable
from ralph_tui.text import listed

_ANSWER_SECONDS = 15


class Steering:
    def __init__(self, jobs: JobRunner) -> None:
        self._journal = jobs.journal
        self._controls = jobs.controls
        self._repo = jobs.worktree.repo

    @property
    def _run(self) -> Run:
        return self._journal.run

    def tell(self, text: str, lane: int) -> str | None:
        """Tells the agent in that lane, or with 0 every agent. None if none is running."""
        self._require_lane(lane)
        running = [each for each in self._run.open_iterations if lane in (0, each.start.lane)]
        told = [each for each in running if self._controls.tell(each, text)]
        if not told:
            return None
        numbers = listed([f"#{each.number}" for each in told], len(told))
        if self._run.wait:
            return f"The note goes to {numbers}, at the latest when the wait is over."
        if all(each.session for each in told):
            return f"Interrupted {numbers}: the conversation goes on with your note."
        return (
            f"Interrupted {numbers}. An agent that cannot resume its conversation starts again, "
            "with your note and its work in place."
        )

    def retry(self, note: str, *, keep: bool, lane: int) -> str:
        self._require_lane(lane)
        if self._controls.ending:
            raise RalphError("The run is ending.")
        if limit := budget.spent(self._run, self._journal.sync_clock()):
            raise RalphError(limit.reason, f"Raise it first: `ralph-tui set {limit.key} VALUE`.")
        with self._journal.exclusive():
            iteration = iteration_to_retry(self._run, lane)
            number, progress = iteration.number, branch_of(self._run, iteration.start.task)
            events: list[ev.Event] = [ev.RetryRequested(number=number, note=note, keep=keep)]
            if progress and progress.stage == "held":
                events.append(ev.HoldDecided(task=progress.task, decision="retry"))
            self._journal.record(*events)
        self._controls.stop_iteration(number, "You retried it.")
        self._controls.wake_for_retry()

        def is_prepared() -> bool:
            return all(old.prepared for old in self._run.retries if old.request.number == number)

        if not self._controls.wait_at_most(_ANSWER_SECONDS, is_prepared):
            return f"#{number} is retried as soon as the step that is under way has ended."
        return self._outcome_of_retry(number)

    def _require_lane(self, lane: int) -> None:
        if lane > self._run.start.parallel:
            raise RalphError(f"This run has no lane {lane}.")

    def _outcome_of_retry(self, number: int) -> str:
        for event in reversed(read_events(self._journal.folder)):
            if isinstance(event, ev.RetryPrepared) and event.number == number:
                if event.refusal:
                    raise RalphError(event.refusal, "The run is pausing. Retry with --keep.")
                return f"Retrying #{number}. " + (
                    "Its changes are undone." if event.undone else "Nothing was undone."
                )
        raise RalphError("The run ended first.", "The next run's first prompt gets your note.")

    def take_over(self, directory: Path) -> str:
        """Pauses the run, and returns once nothing runs in that work tree."""
        is_home = directory == self._repo.root
        running = [
            each for each in self._run.open_iterations if Path(each.start.directory) == directory
        ]
        for iteration in running:
            require_stoppable(iteration)
        self._controls.pause("you took over")
        for iteration in running:
            self._controls.stop_iteration(iteration.number, "You took over.")
        lanes = [old.lane for old in self._run.task_progress if Path(old.directory) == directory]
        token = self._controls.token(lanes[-1] if lanes and not is_home else 0)

        def is_free() -> bool:
            is_paused = self._run.state in ("paused", "idle") and not self._run.open_iterations
            return is_paused or (bool(self._run.start.parallel) and not token.at_work)

        if not self._controls.wait_at_most(_ANSWER_SECONDS, is_free):
            raise RalphError("The run is still at work there.", "Try again once it has paused.")
        take_over(self._repo, self._journal, directory)
        return "The loop is paused."
