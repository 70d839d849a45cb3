"""What the fold makes of a journal. Every view of a run reads these values."""

from typing import Literal

from msgspec import Struct

from ralph_tui.agents.entries import LimitWarning, Usage
from ralph_tui.agents.spend import total
from ralph_tui.agents.table import agent_label
from ralph_tui.git.model import Snapshot
from ralph_tui.journal.events import (
    AgentUnavailable,
    Alert,
    CheckResult,
    ConfigEdited,
    HoldDecided,
    IterationEnded,
    IterationStarted,
    RetryRequested,
    Reviewed,
    RunEnded,
    RunStarted,
    Settings,
    TakenOver,
    TaskEscalated,
    TaskProgress,
    TaskRef,
    TaskSkipped,
    UserEdited,
    Verdict,
    WaitStarted,
)

State = Literal["idle", "running", "pausing", "paused", "frozen", "waiting"]
ChangeKind = Literal["setting", "note", "retry", "take-over", "fallback", "escalation"]


class Iteration(Struct, frozen=True):
    start: IterationStarted
    end: IterationEnded | None = None
    alerts: tuple[Alert, ...] = ()
    stopped_before: float = 0  # the run's `stopped_seconds` when it began
    undone: bool = False
    edits: tuple[UserEdited, ...] = ()  # what the user changed while it was open
    gate_commit: str = ""  # the commit that the gate made of what it left uncommitted
    spent: Usage = Usage()  # by its agent processes that have exited
    agent: str = ""  # these four are of its latest agent process
    model: str = ""  # the one that was asked for
    reported_model: str = ""
    session: str = ""
    unsent_notes: tuple[str, ...] = ()
    retried: bool = False

    def usage_with(self, live: Usage | None) -> Usage:
        """What it has spent. `live` is the running agent's figure, which may be out of date."""
        if self.end:
            return self.end.usage
        return live if live and live.tokens > self.spent.tokens else self.spent

    @property
    def agent_label(self) -> str:
        return agent_label(self.agent, self.model)

    @property
    def commit_ids(self) -> list[str]:
        """Its agent's commits, and the gate's for it."""
        own = [commit.sha for commit in self.end.commits] if self.end else []
        return [*own, self.gate_commit] if self.gate_commit else own

    @property
    def base(self) -> Snapshot | None:
        """From here to `end.after` is the agent's doing."""
        return (self.end and self.end.base) or self.start.before

    @property
    def changed_files(self) -> bool:
        if not (self.base and self.end and self.end.after):
            return False
        return self.end.after.tree != self.base.tree

    @property
    def number(self) -> int:
        return self.start.number

    @property
    def verdict(self) -> Verdict | None:
        return self.end.verdict if self.end else None

    @property
    def title(self) -> str:
        """The tasks it closed, else the one it was expected to work on."""
        if self.end and self.end.closed:
            return ", ".join(task.title for task in self.end.closed[:5])
        return self.start.task.title if self.start.task else ""


class PendingRetry(Struct, frozen=True):
    """A retry whose fresh iteration has not started."""

    request: RetryRequested
    task: TaskRef | None
    prepared: bool = False


class Change(Struct, frozen=True):
    """Something that the user or the loop changed about a run, for its report."""

    after_iteration: int  # the latest that had begun
    kind: ChangeKind
    key: str  # a setting's, or else empty
    text: str


class Run(Struct, frozen=True):
    start: RunStarted = RunStarted()
    settings: Settings = Settings()  # for the next iteration
    end: RunEnded | None = None
    iterations: tuple[Iteration, ...] = ()
    max_iterations: int = 0
    plan: str = ""
    plan_paths: tuple[str, ...] = ()  # every path that it has had, the latest first
    checks: tuple[CheckResult, ...] = ()  # the latest results
    checking: frozenset[int] = frozenset()  # the numbers for which checks are running
    passed_checks: frozenset[str] = frozenset()  # in this run or an earlier one
    notes: tuple[str, ...] = ()  # for the next prompt
    chosen: TaskRef | None = None  # for the next iteration
    changes: tuple[Change, ...] = ()
    config_edit: ConfigEdited | None = None
    budget_from: int = 0  # the index of the first iteration under the present budgets
    retries: tuple[PendingRetry, ...] = ()
    taken_over: TakenOver | None = None
    unavailable: dict[str, AgentUnavailable] = {}  # the latest of each agent
    escalated: tuple[TaskEscalated, ...] = ()
    escalating: tuple[TaskEscalated, ...] = ()  # those that have not closed or got stuck again
    split: TaskRef | None = None  # for the planner, before the next iteration
    breakpoints: tuple[TaskRef, ...] = ()  # the run pauses before these tasks
    task_progress: tuple[TaskProgress, ...] = ()  # in the order in which they began
    reviews: tuple[Reviewed, ...] = ()
    decisions: tuple[HoldDecided, ...] = ()  # not yet acted on
    fresh_from: dict[int, int] = {}  # for each lane, where its present task's iterations begin
    edited: frozenset[str] = frozenset()  # the files that the user changed through us
    skipped: tuple[TaskSkipped, ...] = ()
    pause: Literal["", "requested", "paused"] = ""
    pause_reason: str = ""
    limit_reached: str = ""  # its config key, while the run is paused to ask about it
    frozen: bool = False
    wait: WaitStarted | None = None
    stuck: tuple[Alert, ...] = ()  # what holds the run until the user resumes it
    count_from: int = 0  # streaks look no further back than this index
    stuck_at: float = 0
    stepping: bool = False  # the pause that is requested ends a step
    limit_use: LimitWarning | None = None  # the latest that an agent reported
    notices: tuple[str, ...] = ()
    ended_before_notice: dict[str, int] = {}  # how many iterations had ended when each was given
    low_limit_notice: str | None = None  # the one of them that a change of the limit outdates
    stopped_at: float | None = None  # since when it has been paused, frozen or waiting
    stopped_seconds: float = 0
    last_event_at: float = 0

    @property
    def state(self) -> State:
        if self.end or not self.start.run:
            return "idle"
        if self.frozen:
            return "frozen"
        if self.pause == "paused":
            return "paused"
        if self.wait:
            return "waiting"
        return "pausing" if self.pause else "running"

    @property
    def plan_name(self) -> str:
        return self.start.tracker or self.plan

    @property
    def own_files(self) -> tuple[str, ...]:
        """The paths of the plan and the prompt file."""
        prompts = dict.fromkeys((self.start.prompt_file, self.settings.prompt_file))
        return tuple(filter(None, (*self.plan_paths, *prompts)))

    @property
    def last_number(self) -> int:
        return self.iterations[-1].number if self.iterations else self.start.first_iteration - 1

    @property
    def open_iterations(self) -> list[Iteration]:
        return [iteration for iteration in self.iterations if iteration.end is None]

    @property
    def ended(self) -> list[IterationEnded]:
        return [iteration.end for iteration in self.iterations if iteration.end]

    @property
    def exposed(self) -> set[str]:
        """The paths by which the content of the user's files has come into snapshots."""
        return {path for end in self.ended for path in end.exposed}

    @property
    def builds(self) -> int:
        """How many iterations count toward the limit. One and its retry count as one."""
        return sum(each.start.role == "build" and not each.retried for each in self.iterations)

    @property
    def good_once(self) -> Iteration | None:
        """For a run of the command `once`, its iteration, if that got somewhere."""
        builds = [it for it in self.iterations if it.start.role == "build" and not it.retried]
        if self.start.once and builds and builds[0].verdict in ("done", "progress"):
            return builds[0]
        return None

    @property
    def usage(self) -> Usage:
        """Of the iterations that have ended."""
        return total(end.usage for end in self.ended)

    def iteration(self, number: int) -> Iteration | None:
        return next(
            (iteration for iteration in reversed(self.iterations) if iteration.number == number),
            None,
        )

    def last_in_lane(self, lane: int) -> Iteration | None:
        """The latest iteration in the user's work tree (0), or of a lane's present task."""
        since = self.fresh_from.get(lane, 0) if lane else 0
        return next(
            (old for old in reversed(self.iterations[since:]) if old.start.lane == lane), None
        )

    def seconds(self, now: float, iteration: Iteration | None = None) -> float:
        """Working time of the run or of one iteration: pauses, freezes and waits do not count."""
        if iteration and iteration.end:
            return iteration.end.seconds
        until = self.stopped_at or (self.end.at if self.end else now)
        since = iteration.start.at - iteration.stopped_before if iteration else self.start.at
        return max(0, until - since - self.stopped_seconds)

    def estimate(self, open_tasks: int) -> tuple[float, float | None] | None:
        """Seconds and dollars to close the open tasks at the pace so far."""
        closed = sum(len(end.closed) for end in self.ended)
        if not closed or not open_tasks:
            return None
        share, cost = open_tasks / closed, self.usage.dollars
        return sum(end.seconds for end in self.ended) * share, cost * share if cost else None
