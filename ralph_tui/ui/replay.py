"""The dashboard over a past run: its steps, the session that shows one at a time, and its keys."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from ralph_tui.errors import RalphError
from ralph_tui.git.log import recent_commits
from ralph_tui.git.model import Commit, Snapshot
from ralph_tui.git.repo import Repo
from ralph_tui.journal import events as ev
from ralph_tui.journal.fold import crash_events, fold
from ralph_tui.journal.journal import Follower
from ralph_tui.journal.past_runs import plan_at, read_events, snapshots
from ralph_tui.journal.state import Run
from ralph_tui.plans.compare import follow_keys
from ralph_tui.plans.model import Plan
from ralph_tui.ui.app import Dashboard
from ralph_tui.ui.keys import KEYS, Key, bindings
from ralph_tui.ui.state import ReplayPosition, ViewStore
from ralph_tui.ui.watchers import COMMITS_SHOWN, Refresher, Threads

_REFUSAL = "This is a replay: it changes nothing. Press q, then run `ralph-tui` to act."
_MILESTONES = (ev.IterationEnded, ev.Undone, ev.Redone)
_STEPS_BETWEEN_FRAMES = 50  # during a long jump


class ReplayStep(Struct, frozen=True):
    """A moment that a replay stops at."""

    run: Run
    snapshot: Snapshot | None  # of the user's work tree


def replay_steps(events: Sequence[ev.Event], *, live: bool) -> list[ReplayStep]:
    """The start, then each iteration, undo and redo, together with what followed from it."""
    steps: list[ReplayStep] = []
    run, snapshot = Run(), _base_snapshot(events)
    step_is_open = True
    for event in events:
        if step_is_open and isinstance(event, (ev.IterationStarted, *_MILESTONES)):
            steps.append(ReplayStep(_with_clock_stopped(run), snapshot))
            step_is_open = False
        run = fold(run, event)
        snapshot = _snapshot_after(event, run) or snapshot
        step_is_open |= isinstance(event, _MILESTONES)
    if not live:
        for event in crash_events(run):
            run = fold(run, event)
    return [*steps, ReplayStep(_with_clock_stopped(run), snapshot)]


def _base_snapshot(events: Sequence[ev.Event]) -> Snapshot | None:
    for snapshot in snapshots(events):
        return snapshot
    # With lanes the journal has no snapshot of the base, but each lane starts as a copy of it.
    base = next((event.branch for event in events if isinstance(event, ev.RunStarted)), "")
    for event in events:
        if isinstance(event, ev.IterationStarted) and event.before:
            return replace(event.before, branch=base)
    return None


def _snapshot_after(event: ev.Event, run: Run) -> Snapshot | None:
    """The user's work tree after an event, if that changed it."""
    match event:
        case ev.IterationEnded():
            iteration = run.iteration(event.number)
            return None if iteration and iteration.start.lane else event.after
        case ev.Undone() | ev.Redone():
            return event.after
        case ev.TaskProgressed(progress=progress) if progress.lane and progress.last_snapshot:
            if progress.stage == "merged":  # The base has moved up to the task's branch.
                return replace(progress.last_snapshot, branch=progress.base)
    return None


def _with_clock_stopped(run: Run) -> Run:
    if run.end:
        return run
    return replace(run, stopped_at=run.last_event_at, wait=None)


class _PlanAtStep(NamedTuple):
    plan: Plan | None
    error: str | None = None


class ReplaySession:
    """A `Session` that puts one step of a past run in the store. It never contacts an engine."""

    def __init__(self, repo: Repo, follower: Follower) -> None:
        self.repo = repo
        self.store = ViewStore()
        self._steps = replay_steps(read_events(follower.folder), live=follower.run.end is None)
        self.step, self.last_step = 0, len(self._steps) - 1
        self._plans: list[_PlanAtStep] = []  # for each step that has been reached
        self._threads = Threads(self.store)
        self._reader = Refresher(self._threads, self._catch_up)
        self.store.update(ready=False, watched=True, folder=follower.folder)
        self._show(0)

    def start_watching(self) -> None:
        self._threads.start(self._reader.serve)

    def close(self) -> None:
        self._threads.closed.set()
        self._reader.request()

    def go_to(self, step: int) -> None:
        self.step = max(0, min(step, self.last_step))
        self._reader.request()

    def _catch_up(self) -> None:
        """Tasks' keys are followed through every plan on the way, so a long jump takes a while."""
        while len(self._plans) < self.step and not self._threads.closed.is_set():
            if len(self._plans) % _STEPS_BETWEEN_FRAMES:
                self._read_next_plan()
            else:
                self._show(len(self._plans))
        self._show(min(self.step, len(self._plans)))

    def _show(self, index: int) -> None:
        if index == len(self._plans):
            self._read_next_plan()
        step = self._steps[index]
        branch = (step.snapshot or step.run.start).branch
        self.store.update(
            replay=ReplayPosition(index, self.last_step),
            run=step.run,
            plan=self._plans[index].plan,
            plan_name=step.run.plan_name,
            plan_error=self._plans[index].error,
            commits=self._commits_at(step),
            branch=branch or "detached HEAD",
        )

    def _read_next_plan(self) -> None:
        self._plans.append(self._plan_at(self._steps[len(self._plans)]))

    def _plan_at(self, step: ReplayStep) -> _PlanAtStep:
        if step.run.start.tracker:
            return _PlanAtStep(None, "A tracker's list is in no snapshot.")
        if not step.run.plan:
            return _PlanAtStep(None)
        if step.snapshot is None:
            return _PlanAtStep(None, "This run took no snapshot of the plan.")
        try:
            plan = plan_at(self.repo, step.snapshot, step.run.plan_paths)
        except RalphError as error:
            return _PlanAtStep(None, error.cause)
        earlier = next((old for old, _ in reversed(self._plans) if old and old.tasks), None)
        if earlier and plan:
            plan = follow_keys(earlier, plan)
        return _PlanAtStep(plan)

    def _commits_at(self, step: ReplayStep) -> tuple[Commit, ...]:
        """The journal has the run's own, with their line counts, even once git has lost them."""
        own = {commit.sha: commit for end in step.run.ended for commit in end.commits}
        head = (step.snapshot or step.run.start).head
        with suppress(RalphError):
            listed = recent_commits(self.repo, COMMITS_SHOWN, head, stats=False)
            return tuple(own.get(commit.sha, commit) for commit in listed)
        return tuple(reversed(own.values()))[:COMMITS_SHOWN]


# fmt: off
_STEPPING_KEYS = (
    Key("left", "←", "step_by(-1)", "A step back", "Replay", "step", essential=True),
    Key("right,space", "→", "step_by(1)", "A step forward (also space)", "Replay", "step",
        essential=True),
    Key("home", "home", "first_step", "To the start of the run", "Replay", "first/last"),
    Key("end", "end", "last_step", "To the end of the run", "Replay", "first/last"),
)
# fmt: on


def _replay_keys() -> Iterator[Key]:
    """The stepping keys, the dashboard's keys for looking, and a refusal for all that would act."""
    yield from _STEPPING_KEYS
    for key in KEYS:
        if key.action == "toggle_run":  # Space steps forward.
            continue
        if key.action == "quit":
            yield replace(key, keys=f"{key.keys},ctrl+c", help="Quit")
        elif key.group in ("Run", "Fix") or key.action == "detach":
            names = key.keys.removesuffix(",ctrl+c")
            yield replace(key, keys=names, shown=None, refusal=lambda view: _REFUSAL)
        else:
            yield key


class ReplayDashboard(Dashboard, inherit_bindings=False):
    KEYS = tuple(_replay_keys())
    BINDINGS = bindings(KEYS, "app")
    session: ReplaySession

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action == "quit" or super().check_action(action, parameters)

    def action_step_by(self, steps: int) -> None:
        self.session.go_to(self.session.step + steps)

    def action_first_step(self) -> None:
        self.session.go_to(0)

    def action_last_step(self) -> None:
        self.session.go_to(self.session.last_step)
