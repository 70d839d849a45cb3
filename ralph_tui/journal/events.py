"""The journal's events. Each is a past fact that carries its time, so the fold needs no clock.

Users keep journals: add events, and fields with defaults, but never rename or retype one.
"""

import re
from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from ralph_tui.agents.entries import Counts, Failure, LimitWarning, Usage
from ralph_tui.git.model import Commit, Snapshot
from ralph_tui.plans.model import Task

JOURNAL_VERSION = 1

Outcome = Literal["complete", "error", "stuck", "limit", "aborted"]
Verdict = Literal["aborted", "failed", "done", "progress", "idle"]
Role = Literal["build", "review", "plan", "merge"]
Level = Literal["warning", "stuck"]
# A task's way through the gate. It stops at "held" (stuck), and ends as one of the last three.
Stage = Literal[
    "build", "fix", "smoke", "review", "ci", "merge", "held", "merged", "open", "skipped"
]
BUILDING = ("build", "fix")  # the stages that spend an iteration of the limit
HoldDecision = Literal["retry", "merge", "skip"]
LossKind = Literal[
    "commit", "edit", "staged", "untracked", "stash", "ignored", "large", "repository", "submodule"
]
# Where a copy is: undo restores from a snapshot, and a ref of ours only keeps it from `git gc`.
KeptIn = Literal["snapshot", "ref", "stash", "nothing"]
# A line with a time that no calendar can show is damaged, and is passed over.
Seconds = Annotated[float, Meta(ge=-1e11, le=1e11)]

EXIT_CODES: dict[Outcome, int] = {"complete": 0, "error": 1, "stuck": 3, "limit": 4, "aborted": 130}


class TaskRef(Struct, frozen=True):
    key: str
    title: str
    id: str = ""

    @classmethod
    def of(cls, task: Task) -> "TaskRef":
        return cls(task.key, task.title, task.id)

    @property
    def label(self) -> str:
        return Task(self.key, self.title, done=False, id=self.id).label

    def names(self, key: str, title: str) -> bool:
        """True for the same key or title: a reworded task may be known by different keys."""
        return key == self.key or title == self.title


class Alert(Struct, frozen=True):
    kind: str
    level: Level
    evidence: str
    next_move: str  # for the user
    nudge: str = ""  # for the agent, in its next prompt
    file: str = ""
    line: int = 0
    persons_tasks: tuple[TaskRef, ...] = ()  # those that a run with nothing else left waits for


class Loss(Struct, frozen=True):
    """Something of the user's that an iteration wiped out."""

    kind: LossKind
    name: str  # a path, a commit's subject or a stash's message
    kept_in: KeptIn
    sha: str = ""  # of a commit or a stash
    branch: str = ""


class CheckResult(Struct, frozen=True):
    command: str
    passed: bool
    broken: bool = False  # it fails now and has passed before
    seconds: float = 0
    exit_code: int | None = None  # None when it timed out
    excerpt: str = ""  # of a failure: the output, trimmed to what matters
    counts: Counts | None = None  # only of a command that the agent ran, which has no exit code


class TaskProgress(Struct, frozen=True, kw_only=True):
    """A task on a branch of its own."""

    task: TaskRef
    branch: str
    base: str
    stage: Stage = "build"
    lane: int = 0
    directory: str = ""  # of its lane's worktree
    prepared: bool = False  # --setup has run there
    rounds: int = 0  # that have failed since it began or was retried
    score: int | None = None  # of the latest review
    feedback: str = ""  # what the next fix must fix
    why_held: str = ""
    agent_failed: bool = False  # it is held for its agent's work, which another might do better
    held_at: Stage = "build"  # where a retry takes it up
    uncommitted: tuple[str, ...] = field(default=(), name="loose")  # by an aborted agent
    url: str = ""  # of its pull request
    forced: bool = False  # the user said to merge it anyway
    origin: str = ""  # the snapshot's tree when it began
    last_snapshot: Snapshot | None = field(default=None, name="left")  # as the gate left it
    base_tip: str = ""  # before its latest iteration
    own_tip: str = ""  # of its branch, before its latest iteration
    inspected: str = ""  # the latest commit in which `find_flaw` found nothing
    approved: str = ""  # the commit that passed
    base_snapshot: Snapshot | None = None  # the user's work tree, before it left the base
    foreign_commits: tuple[str, ...] = ()  # on its branch, but not made by its agents
    private_files: tuple[str, ...] = ()  # the user's, which a retry takes out of its commits
    unsaved: tuple[str, ...] = ()  # its large files, nested repos and edited submodules

    @property
    def working_stage(self) -> Stage:
        """Its stage; for a held task, the one at which a retry takes it up."""
        return self.held_at if self.stage == "held" else self.stage

    @property
    def merged_commit(self) -> str:
        """Of a task that is merged: the tip that its branch had then."""
        return self.last_snapshot.head if self.last_snapshot else self.approved

    @property
    def settled(self) -> bool:
        """True once it has left the gate: merged, left for a person to merge, or skipped."""
        return self.stage in ("merged", "open", "skipped")


class Settings(Struct, frozen=True, kw_only=True):
    """Those of a run that the user can change while it lasts, but for the iteration limit."""

    agent: str = ""
    model: str = ""
    fallback: tuple[str, ...] = ()
    escalate: str = ""
    prompt: str = ""  # where it comes from, in words
    prompt_file: str = ""
    contract: str = ""
    checks: tuple[str, ...] = ()
    max_cost: float = 0
    max_tokens: int = 0
    max_time: float = 0


def _kebab_case(name: str) -> str:
    return re.sub(r"(?<=.)(?=[A-Z])", "-", name).lower()


class Event(Struct, frozen=True, kw_only=True, tag_field="event", tag=_kebab_case):
    at: Seconds = 0  # epoch seconds, set when it is journalled


class RunStarted(Event, frozen=True, kw_only=True):
    version: int = JOURNAL_VERSION
    run: int = 0
    pid: int = 0
    root: str = ""
    branch: str = ""
    head: str = ""
    headless: bool = False
    agent: str = ""
    model: str = ""
    plan: str = ""  # relative to the root when inside it; empty when there is none
    plan_paths: tuple[str, ...] = ()  # with those through which earlier runs followed it
    prompt: str = ""  # where the prompt comes from, in words
    prompt_file: str = ""
    contract: str = ""
    planning: bool = False  # it only writes the plan
    review: int | None = None  # the pass mark, under the gate
    review_rounds: int = 0
    smoke: tuple[str, ...] = ()
    pr: bool = False
    parallel: int = 0
    sandbox: str = ""
    first_iteration: int = 1
    max_iterations: int = 0
    tasks_total: int = 0
    tasks_done: int = 0
    checks: tuple[str, ...] = ()
    passed_checks: tuple[str, ...] = ()  # those that have passed in an earlier run
    bookkeeping: tuple[str, ...] = ()
    max_cost: float = 0
    max_tokens: int = 0
    max_time: float = 0
    once: bool = False  # it was started by the command `once`
    folder: str = ""  # of a monorepo, in which it works
    script: str = ""  # the user's own loop, which it follows
    origins: dict[str, str] = {}  # where each setting comes from, in words, by its key
    fallback: tuple[str, ...] = ()
    escalate: str = ""
    tracker: str = ""  # the name of the one that has the tasks; `plan` is then empty

    @property
    def settings(self) -> Settings:
        return Settings(**{name: getattr(self, name) for name in Settings.__struct_fields__})

    @property
    def hands_out_tasks(self) -> bool:
        """True under the gate and in lanes, where each task gets a branch of its own."""
        return self.review is not None or self.parallel > 0


class PlanFound(Event, frozen=True, kw_only=True):
    """A run that began with no plan now has one."""

    plan: str


class PlanMoved(Event, frozen=True, kw_only=True):
    """The plan was renamed or archived, or has been moved back."""

    plan: str
    lane: int = 0


class IterationStarted(Event, frozen=True, kw_only=True):
    number: int
    role: Role = "build"
    lane: int = 0  # 0 is the work tree where the run was started
    directory: str = ""
    task: TaskRef | None = None  # the one it was given, else the plan's next
    command: tuple[str, ...] = ()
    before: Snapshot | None = None
    notes: tuple[str, ...] = ()  # the user's notes that its prompt carried
    agent: str = ""  # empty in the journals of the first release
    model: str = ""
    retry_of: int = 0  # the iteration whose place it takes


class AgentRestarted(Event, frozen=True, kw_only=True):
    """An iteration goes on with a new agent process: after a note, a wait or a fallback."""

    number: int
    agent: str
    model: str = ""
    resumed: bool = False  # it continues the same conversation
    notes: tuple[str, ...] = ()  # those that it is the first to get


class SessionNamed(Event, frozen=True, kw_only=True):
    """The agent has said by which id its conversation can be resumed."""

    number: int
    session: str


class AgentUnavailable(Event, frozen=True, kw_only=True):
    """An agent has met a limit or an overload. Until then, a fallback comes first."""

    agent: str  # as AGENT[:MODEL]
    until: Seconds
    failure: Failure


class AgentExited(Event, frozen=True, kw_only=True):
    """One of an iteration's agent processes has ended. The iteration itself may go on."""

    number: int
    usage: Usage = Usage()  # of the whole iteration so far
    limit_use: LimitWarning | None = None
    model: str = ""  # as the agent itself named it


class IterationEnded(Event, frozen=True, kw_only=True):
    number: int
    verdict: Verdict
    why: str = ""
    seconds: Seconds = 0
    exit_code: int | None = None
    after: Snapshot | None = None
    closed: tuple[TaskRef, ...] = ()
    commits: tuple[Commit, ...] = ()
    work_files: int = 0  # changed files that are not bookkeeping, and their lines
    added: int = 0
    removed: int = 0
    tasks_total: int = 0
    tasks_done: int = 0
    usage: Usage = Usage()
    limit_warning: LimitWarning | None = None  # the last that the agent gave
    final: str = ""  # the end of the agent's final message
    claimed: bool = False  # it gave the sentinel
    blocked: str = ""  # its words, if it ended on the prompt's promise for being blocked
    failure: Failure | None = None
    # Its start, plus what the user edited meanwhile. From here to `after` is the agent's doing.
    base: Snapshot | None = None
    checks: tuple[CheckResult, ...] = ()
    own_check: CheckResult | None = None  # with no checks: its last failing test, build or lint
    reopened: tuple[TaskRef, ...] = ()
    recorded: bool = False  # it closed no task, but its edit of the plan records new code
    work_paths: tuple[str, ...] = ()  # the first few
    drift: int = 0  # a hash of how it moved the work; those of changes that cancel add up to zero
    losses: tuple[Loss, ...] = ()
    made_aside: tuple[str, ...] = ()  # its stashes, and its commits on other branches
    rewritten: tuple[str, ...] = ()  # its commits that are the user's, amended or rebased
    # New to snapshots, with the content of a user's file: one no longer ignored, moved or copied.
    exposed: tuple[str, ...] = ()


class ChecksStarted(Event, frozen=True, kw_only=True):
    number: int  # whose transcript gets the output; 0 before a run's first iteration


class ChecksEnded(Event, frozen=True, kw_only=True):
    number: int
    results: tuple[CheckResult, ...] = ()  # up to the first that is broken
    smoke: bool = False  # the gate's smoke tests


class TaskProgressed(Event, frozen=True, kw_only=True, tag="track-changed"):
    progress: TaskProgress = field(name="track")


class GateCommitted(Event, frozen=True, kw_only=True):
    """The gate has committed what an iteration left uncommitted."""

    number: int
    commit: str


class Reviewed(Event, frozen=True, kw_only=True):
    task: TaskRef
    number: int  # the reviewer's iteration
    score: int | None  # None: it gave none, crashed or timed out
    passed: bool
    findings: str = ""
    set_aside: tuple[str, ...] = ()  # files that the reviewer changed


class HoldDecided(Event, frozen=True, kw_only=True, tag="ruled"):
    """The user's answer to a held task."""

    task: TaskRef
    decision: HoldDecision = field(name="ruling")


class NoteLeft(Event, frozen=True, kw_only=True):
    text: str


class NoteSent(Event, frozen=True, kw_only=True):
    """A note for an iteration's running agent. If it never arrives, the next prompt has it."""

    number: int
    text: str


class RetryRequested(Event, frozen=True, kw_only=True):
    """The user wants a fresh iteration in place of this one."""

    number: int
    note: str = ""
    keep: bool = False  # its changes


class RetryPrepared(Event, frozen=True, kw_only=True):
    """The work tree is ready for the fresh iteration, or else there will be none."""

    number: int
    undone: bool = False
    refusal: str = ""  # why its changes cannot be undone


class TakenOver(Event, frozen=True, kw_only=True):
    """The user works in a work tree, in an agent's own interface or a shell."""

    directory: str
    before: Snapshot


class HandedBack(Event, frozen=True, kw_only=True):
    after: Snapshot
    summary: str  # of the files that changed


class SettingsChanged(Event, frozen=True, kw_only=True):
    changes: dict[str, str]  # in words, by their config keys
    settings: Settings


class ConfigEdited(Event, frozen=True, kw_only=True):
    """How ralph-tui.toml has come to differ from the run's settings. Nothing is applied."""

    changes: dict[str, str] = {}  # in words, by their keys
    problem: str = ""  # a mistake in it, or keys that cannot change during a run


class TaskEscalated(Event, frozen=True, kw_only=True):
    """A stuck task goes to the agent of --escalate."""

    task: TaskRef
    agent: str  # as AGENT[:MODEL]
    why: str = ""


class TaskChosen(Event, frozen=True, kw_only=True):
    """The user wants this one next."""

    task: TaskRef


class ContractChosen(Event, frozen=True, kw_only=True):
    """Only in the journals of the first release. `SettingsChanged` has taken its place."""

    contract: str  # empty for the user's own prompt


class SplitRequested(Event, frozen=True, kw_only=True):
    task: TaskRef | None  # None drops the request


class BreakpointSet(Event, frozen=True, kw_only=True):
    task: TaskRef
    on: bool = True


class UserEdited(Event, frozen=True, kw_only=True):
    """A sign, a skip or an edit made through us: the user's doing, never an iteration's."""

    what: str  # in words
    path: str  # relative to the root
    old_blob: str = ""  # empty for a new file
    new_blob: str = ""


class TaskSkipped(Event, frozen=True, kw_only=True):
    """The loop set aside a task on which it was stuck."""

    task: TaskRef
    why: str = ""
    iterations: tuple[int, ...] = ()  # whose changes were undone


class Undone(Event, frozen=True, kw_only=True):
    numbers: tuple[int, ...]  # they may belong to earlier runs
    before: Snapshot
    after: Snapshot


class Redone(Event, frozen=True, kw_only=True):
    numbers: tuple[int, ...]
    before: Snapshot
    after: Snapshot


class AlertRaised(Event, frozen=True, kw_only=True):
    number: int
    alert: Alert


class PauseRequested(Event, frozen=True, kw_only=True):
    reason: str = ""  # empty when the user asked
    step: bool = False  # the run was started for one iteration


class Paused(Event, frozen=True, kw_only=True):
    reason: str = ""
    limit: str = ""  # the config key of the limit that the user is asked to raise


class Resumed(Event, frozen=True, kw_only=True):
    step: bool = False  # it pauses again after one iteration


class Frozen(Event, frozen=True):
    pass


class Thawed(Event, frozen=True):
    pass


class WaitStarted(Event, frozen=True, kw_only=True):
    until: Seconds
    reason: str


class WaitEnded(Event, frozen=True):
    pass


class ClockJumped(Event, frozen=True, kw_only=True):
    """The wall clock was set, or the machine slept. Neither is working time."""

    by: Seconds
    slept: Seconds = 0  # the part that really passed


class LimitChanged(Event, frozen=True, kw_only=True):
    max_iterations: int


class Noticed(Event, frozen=True, kw_only=True):
    """Something the user should know that is no alert."""

    text: str
    about_limit: bool = False  # it says that the iteration limit is too low for the plan


class RunEnded(Event, frozen=True, kw_only=True):
    outcome: Outcome
    reason: str = ""
    left_open: tuple[TaskRef, ...] = ()  # the first hundred
    skipped: tuple[TaskRef, ...] = ()  # those that the plan marks as skipped
    left_running: tuple[int, ...] = ()  # the pids that could not be stopped; `reason` names them
