"""Runs an iteration's agent. A usage limit is waited out, and the agent is started again."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from itertools import count

from msgspec import Struct
from msgspec.structs import replace

from ralph_tui.agents.entries import Entry, Failure, Retry, Usage
from ralph_tui.config.setup import Setup
from ralph_tui.control.client import Activity
from ralph_tui.engine.context import Context
from ralph_tui.engine.jobs import pump
from ralph_tui.engine.monitor import AgentMonitor
from ralph_tui.engine.worktree import Worktree
from ralph_tui.errors import RalphError
from ralph_tui.journal.store import TranscriptWriter
from ralph_tui.process.keeper_client import Job
from ralph_tui.rules import budget

# An agent that sleeps on a limit for longer is stopped, so that the wait is ours to show and skip.
_OWN_WAIT_SECONDS = 45
_GRACE_SECONDS = 0.9  # An agent that has just reported its last figures is about to exit.


class Assignment(Struct, frozen=True):
    number: int
    setup: Setup
    prompt: str
    variables: Mapping[str, str]


class AgentResult(Struct, frozen=True):
    monitor: AgentMonitor
    exit_code: int | None = None
    seconds: float = 0
    final: str = ""
    usage: Usage = Usage()
    failure: Failure | None = None

    @property
    def limit(self) -> Failure | None:
        return self.failure if self.failure and self.failure.kind == "limit" else None


def run_agent(
    context: Context, worktree: Worktree, assignment: Assignment, finished: Callable[[], bool]
) -> AgentResult:
    """`finished` says whether the job got done before a limit struck, so needs no second go."""
    controls = context.controls
    result = _attempt(context, worktree, assignment, Usage())
    for waits in count():
        if not (limit := result.limit) or controls.ending or finished():
            break
        if reason := budget.spent(context.run, time.time(), [result.usage]):
            return replace(result, failure=Failure("budget", reason))
        controls.wait(budget.limit_wait(limit, min(waits, 20), time.time()), limit.message)
        if not controls.ending:
            again = _attempt(context, worktree, assignment, result.usage)
            result = replace(again, seconds=result.seconds + again.seconds)
    return result


def _attempt(
    context: Context, worktree: Worktree, assignment: Assignment, used: Usage
) -> AgentResult:
    folder, number, setup = context.journal.folder, assignment.number, assignment.setup
    dollars = budget.cost_left(context.run, [used]) if setup.options.max_cost else 0
    dollars /= max(1, setup.options.parallel)  # so that lanes together cannot overspend
    launch = setup.launch(assignment.prompt, folder.prompt(number), dollars)
    inherited = worktree.environment(for_agent=True)
    job = Job(
        argv=launch.argv,
        cwd=worktree.repo.root,
        env={
            **{name: value for name, value in inherited.items() if name not in launch.unset},
            **launch.env,
            **assignment.variables,
        },
        stdout=folder.stdout(number),
        stderr=folder.stderr(number),
        stdin=folder.prompt(number) if launch.prompt_on_stdin else None,
        direct=launch.direct,
    )
    stream = setup.agent.stream(assignment.prompt, worktree.repo.root)
    guard = _Guard(context, number, used)
    with (
        worktree.confine(job, context.notice, setup.agent, folder.prompt(number)) as job,
        closing(TranscriptWriter(folder.transcript(number))) as transcript,
    ):
        try:
            ran = pump(
                context,
                worktree,
                job,
                number=number,
                stream=stream,
                transcript=transcript,
                timeout=setup.options.timeout,
                guard=guard,
            )
        except RalphError as error:
            transcript.write([failure := Failure("other", str(error))])
            return AgentResult(guard.monitor, usage=used, failure=failure)
        if ran.exit_code is not None:
            transcript.write(stream.close(ran.exit_code, time.time()))
    return AgentResult(
        guard.monitor,
        ran.exit_code,
        ran.seconds,
        stream.final,
        budget.added(used, stream.usage),
        ran.cut_short or stream.failure,
    )


class _Guard:
    """The reasons to stop an agent that is still running."""

    def __init__(self, context: Context, number: int, used: Usage) -> None:
        self.monitor = AgentMonitor(context, number)
        self._context = context
        self._used = used
        self._limited_since: float | None = None
        self._over_since: float | None = None

    def __call__(self, entries: Sequence[Entry], activity: Activity) -> Failure | None:
        return (
            self.monitor.see(entries, activity)
            or self._over_budget()
            or self._sleeping_on_limit(activity.retry)
        )

    def _over_budget(self) -> Failure | None:
        live = [self._used, *(activity.usage for activity in self._context.notifier.activities())]
        if not (reason := budget.spent(self._context.run, time.time(), live)):
            return None
        now = self._context.controls.clock()
        self._over_since = self._over_since or now
        return Failure("budget", reason) if now - self._over_since >= _GRACE_SECONDS else None

    def _sleeping_on_limit(self, retry: Retry | None) -> Failure | None:
        if retry is None or retry.kind != "limit":
            self._limited_since = None
            return None
        now = self._context.controls.clock()
        self._limited_since = self._limited_since or now
        if max(retry.delay, now - self._limited_since) < _OWN_WAIT_SECONDS:
            return None
        return Failure("limit", retry.reason, time.time() + retry.delay if retry.delay else None)
