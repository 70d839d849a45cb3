"""Runs an iteration's agent, and starts it or another again after a note, a limit or an outage."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from pathlib import Path

from msgspec import Struct, field
from msgspec.structs import replace

from ralph_tui.agents.base import Launch
from ralph_tui.agents.entries import (
    LOCKED_OUT,
    TEMPORARY,
    Entry,
    Failure,
    LimitWarning,
    Note,
    Notice,
    Usage,
)
from ralph_tui.agents.meter import UsageMeter
from ralph_tui.agents.spend import total
from ralph_tui.config.setup import Setup
from ralph_tui.control.client import Activity
from ralph_tui.engine.agent_monitor import AgentMonitor
from ralph_tui.engine.jobs import JobRunner
from ralph_tui.engine.notify import notify
from ralph_tui.errors import RalphError
from ralph_tui.journal.events import AgentExited, AgentRestarted
from ralph_tui.journal.state import Run
from ralph_tui.journal.store import TranscriptWriter
from ralph_tui.process.keeper_client import Job
from ralph_tui.prompts.compose import interruption_message, restart_prompt
from ralph_tui.rules import budget, fallback, waiting
from ralph_tui.rules.alerts.live import Calls
from ralph_tui.text import duration
from ralph_tui.threads import BackgroundTasks

_INTERRUPTED = Failure("other", "It was interrupted for a note.")


class Assignment(Struct, frozen=True):
    """What an agent is started with."""

    number: int
    agents: Mapping[str, Setup]  # by their labels: the usual one, then its fallbacks
    first: str  # the label of the one that begins
    prompt: str
    variables: Mapping[str, str]


class AgentResult(Struct, frozen=True):
    calls: Calls
    exit_code: int | None = None
    seconds: float = 0
    final: str = ""
    usage: Usage = Usage()
    failure: Failure | None = None
    limit_warning: LimitWarning | None = None


class _Conversation(Struct):
    """One agent's conversation. It outlasts a process that is interrupted for a note."""

    setup: Setup
    since: float = field(default_factory=time.time)
    session: str = ""
    usage: Usage = Usage()
    calls: Calls = field(default_factory=Calls)
    # How many of the iteration's notes the model has replied to; None before its first reply.
    # What it has not replied to may never have been saved, and is sent again.
    notes_answered: int | None = None


def with_fallbacks(setup: Setup) -> dict[str, Setup]:
    """The agents that may work in this setup's place, in order and by their labels."""
    agents = {setup.agent_label: setup}
    for choice in setup.options.fallback:
        agents.setdefault(choice, setup.with_agent(choice))
    return agents


class AgentRunner:
    """Runs the agent processes of one iteration, one after another."""

    def __init__(
        self, jobs: JobRunner, assignment: Assignment, is_done: Callable[[], bool]
    ) -> None:
        """`is_done` says whether the work got done before a failure, and needs no second try."""
        self._jobs = jobs
        self._assignment = assignment
        self._number = assignment.number
        self._is_done = is_done
        self._agents = dict(assignment.agents)
        self._conversation = _Conversation(self._agents[assignment.first])
        self._used_earlier = Usage()  # by conversations before the present one
        self._seconds = 0.0
        self._processes = 0
        self._work_has_begun = False
        self._resumed_in_vain = False  # the last process was to resume, and ended with no reply
        self._notes: list[str] = []
        self._waits: list[waiting.Wait] = []
        self._failed_since_wait: set[str] = set()

    def run(self) -> AgentResult:
        usual, first = next(iter(self._agents)), self._assignment.first
        if first != usual:
            self._write(Notice(f"{usual} is not back yet, so {first} does this iteration."))
        with self._jobs.controls.taking_notes(self._jobs.cancel):
            result = self._start_process(self._assignment.prompt)
            while self._needs_another_process(result):
                now = self._jobs.journal.sync_clock()
                if limit := budget.spent(self._run, now, [result.usage]):
                    return replace(result, failure=Failure("budget", limit.reason))
                if failure := self._prepare_next_process(result.failure, now):
                    return replace(result, failure=failure)
                result = self._restart()
        return result

    @property
    def _run(self) -> Run:
        return self._jobs.journal.run

    @property
    def _unsent_notes(self) -> tuple[str, ...]:
        iteration = self._run.iteration(self._number)
        return iteration.unsent_notes if iteration else ()

    def _needs_another_process(self, result: AgentResult) -> bool:
        if self._jobs.cancel.aborted:
            return False
        if self._unsent_notes or self._could_not_resume(result.failure):
            return True
        if not (result.failure and self._may_pass(result.failure)):
            return False
        return not (self._jobs.cancel.ending or self._is_done())

    def _may_pass(self, failure: Failure) -> bool:
        """A fallback that cannot log in is no reason to give up on the usual agent."""
        is_fallback = self._conversation.setup.agent_label != next(iter(self._agents))
        return failure.kind in TEMPORARY or (is_fallback and failure.kind in LOCKED_OUT)

    def _could_not_resume(self, failure: Failure | None) -> bool:
        return bool(failure and failure.kind == "other" and self._resumed_in_vain)

    def _prepare_next_process(self, failure: Failure | None, now: float) -> Failure | None:
        """Settles which conversation goes on. Returns why none can, if so."""
        conversation = self._conversation
        if failure and self._may_pass(failure):
            return self._fall_back_or_wait(failure, now)
        if not conversation.session or self._could_not_resume(failure):
            self._begin_conversation(conversation.setup.agent_label)
            text = "There is no conversation to resume, so the agent starts again with the note."
            self._write(Notice(f"{text} Its work is in place."))
        return None

    def _fall_back_or_wait(self, failure: Failure, now: float) -> Failure | None:
        agent = self._conversation.setup.agent_label
        if failure.kind in LOCKED_OUT:
            self._jobs.journal.notice(f"The fallback {agent} cannot work: {failure.message}")
            del self._agents[agent]
        elif len(self._agents) > 1 and fallback.calls_for_fallback(failure, self._waits):
            self._jobs.journal.record(fallback.unavailable(agent, failure, now))
            self._failed_since_wait.add(agent)
        else:
            return self._wait_for(agent, failure, now)
        agents = list(self._agents)
        if other := fallback.first_available(self._run, agents, now, but=self._failed_since_wait):
            self._write(Notice(f"{other} takes over from {agent}."))
            self._begin_conversation(other)
            return None
        earliest = fallback.first_to_return(self._run, agents)
        return self._wait_for(earliest.agent, earliest.failure, now)

    def _wait_for(self, agent: str, failure: Failure, now: float) -> Failure | None:
        wait = waiting.next_wait(failure, self._waits, now)
        if wait is None:
            message = f"Still failing after {self._processes} tries: {failure.message}"
            return replace(failure, message=message)
        self._waits.append(wait)
        self._failed_since_wait.clear()
        has_fallbacks = len(self._assignment.agents) > 1
        reason = f"{agent}: {failure.message}" if has_fallbacks else failure.message
        _wait(self._jobs, reason, self._waits)
        if self._jobs.cancel.ending:
            return failure
        self._begin_conversation(agent)
        return None

    def _begin_conversation(self, agent: str) -> None:
        self._used_earlier = total([self._used_earlier, self._conversation.usage])
        self._conversation = _Conversation(self._agents[agent])

    def _restart(self) -> AgentResult:
        conversation, new_notes = self._conversation, self._unsent_notes
        self._notes += new_notes
        self._write(*map(Note, new_notes))
        prompt = self._assignment.prompt
        if conversation.notes_answered is not None:
            prompt = interruption_message(self._notes[conversation.notes_answered :])
        elif self._notes or self._work_has_begun:
            prompt = restart_prompt(prompt, self._notes)
        restarted = AgentRestarted(
            number=self._number,
            agent=conversation.setup.agent.name,
            model=conversation.setup.options.model,
            resumed=bool(conversation.session),
            notes=new_notes,
        )
        self._jobs.journal.record(restarted)
        prompt_file = self._jobs.journal.folder.prompt(self._number, self._processes + 1)
        prompt_file.write_text(prompt, "utf-8", "surrogateescape")
        return self._start_process(prompt)

    def _start_process(self, prompt: str) -> AgentResult:
        """Runs the agent once. The result's time and usage are those of the whole iteration."""
        jobs, number, conversation = self._jobs, self._number, self._conversation
        setup, folder = conversation.setup, jobs.journal.folder
        self._processes += 1
        self._resumed_in_vain = False
        prompt_file = folder.prompt(number, self._processes)
        kept = None
        if setup.options.sandbox and setup.agent.needs.conversations:
            kept = folder.conversations(number, setup.agent.name)
        stream = setup.agent.stream(prompt, jobs.worktree.repo.root)
        session_reader = setup.agent.session_reader(conversation.since, kept)
        model = setup.options.model or setup.agent.usual_model
        meter = UsageMeter(stream, session_reader, model, conversation.usage)
        monitor = AgentMonitor(jobs, number, stream, conversation.calls)

        def with_usage(activity: Activity) -> Activity:
            now, has_budget = time.monotonic(), bool(self._run.settings.max_cost)
            usage = total([self._used_earlier, meter.so_far(now, wait=has_budget)])
            return replace(activity, usage=usage, context_window=meter.context_window(now))

        def reason_to_stop(entries: Sequence[Entry], activity: Activity) -> Failure | None:
            failure = monitor.reason_to_stop(entries, activity)
            return failure or (_INTERRUPTED if self._unsent_notes else None)

        dollars = budget.agent_allowance(self._run, [self._usage])
        launch = setup.launch(prompt, prompt_file, dollars, jobs.guards, conversation.session)
        job = self._job(launch, prompt_file)
        with (
            jobs.confined(job, setup.agent.needs, [prompt_file], kept) as job,
            closing(TranscriptWriter(folder.transcript(number))) as transcript,
        ):
            try:
                ran = jobs.run(
                    launch.under_client(job),
                    number=number,
                    stream=stream,
                    transcript=transcript,
                    timeout=setup.options.timeout,
                    stop_rule=reason_to_stop,
                    with_usage=with_usage,
                )
            except RalphError as error:
                not_started = Failure("other", str(error))
                transcript.write([not_started])
                return AgentResult(monitor.calls, usage=self._usage, failure=not_started)
            if ran.exit_code is not None:
                last_entries = stream.close(ran.exit_code, time.time())
                transcript.write([entry for entry in last_entries if self._is_news(entry)])

        failure = stream.failure if monitor.hung_after_result else ran.cut_short or stream.failure
        monitor.tell_of_session()
        self._seconds += ran.seconds
        self._resumed_in_vain = bool(conversation.session) and not (
            stream.model_replied or ran.cut_short or self._unsent_notes
        )
        conversation.usage = meter.final()
        conversation.session = stream.session_id or conversation.session
        if stream.model_replied:
            self._work_has_begun, conversation.notes_answered = True, len(self._notes)
        jobs.journal.record(
            AgentExited(
                number=number, usage=self._usage, limit_use=stream.limit_use, model=stream.model
            )
        )
        return AgentResult(
            calls=monitor.calls,
            exit_code=ran.exit_code,
            seconds=self._seconds,
            final=stream.final,
            usage=self._usage,
            limit_warning=stream.limit_warning,
            failure=failure,
        )

    def _is_news(self, entry: Entry) -> bool:
        """That an agent fails when it is interrupted for a note is not."""
        return not (isinstance(entry, Failure) and entry.kind == "other" and self._unsent_notes)

    @property
    def _usage(self) -> Usage:
        return total([self._used_earlier, self._conversation.usage])

    def _job(self, launch: Launch, prompt_file: Path) -> Job:
        jobs = self._jobs
        inherited = jobs.environment(for_agent=True)
        for name in launch.unset:
            inherited.pop(name, None)
        return Job(
            argv=launch.argv,
            cwd=jobs.worktree.setup.directory,
            env={**inherited, **launch.env, **self._assignment.variables},
            stdout=jobs.journal.folder.stdout(self._number),
            stderr=jobs.journal.folder.stderr(self._number),
            stdin=prompt_file if launch.prompt_on_stdin else None,
            direct=launch.direct,
        )

    def _write(self, *entries: Entry) -> None:
        path = self._jobs.journal.folder.transcript(self._number)
        with closing(TranscriptWriter(path)) as transcript:
            transcript.write(entries)


def _wait(jobs: JobRunner, why: str, waits: Sequence[waiting.Wait]) -> None:
    """Blocks for the last of the waits. The user is notified once they add up to a long one."""
    seconds = waits[-1].seconds
    notifications = BackgroundTasks()
    if waiting.have_just_become_long(waits) and jobs.controls.is_first_to_announce_wait():
        reason = f"The next try is in {duration(seconds)}. {why}"
        notifications.start(_notify_waiting, jobs, reason)
    jobs.controls.count_down(jobs.cancel, seconds, why)
    notifications.wait()


def _notify_waiting(jobs: JobRunner, reason: str) -> None:
    journal = jobs.journal
    # A lane's own setup has its worktree for a root.
    setup = replace(jobs.worktree.setup, root=Path(journal.run.start.root))
    complaint = notify(
        setup, journal.folder, journal.run, "waiting", reason, lambda: bool(jobs.cancel.aborted)
    )
    journal.notice(complaint)
