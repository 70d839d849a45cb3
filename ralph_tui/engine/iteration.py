"""One iteration: snapshot, agent, snapshot, checks, verdict, alerts. Every mode runs it."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from msgspec import Struct
from msgspec.structs import replace

from ralph_tui.agents.entries import TEMPORARY
from ralph_tui.config.setup import Setup
from ralph_tui.engine.agent import AgentResult, AgentRunner, Assignment, with_fallbacks
from ralph_tui.engine.alert_facts import Evidence, find_alerts
from ralph_tui.engine.checks import Checks
from ralph_tui.engine.jobs import JobRunner
from ralph_tui.engine.losses.finder import LossFinder
from ralph_tui.engine.losses.inventory import Inventory, InventoryTaker, git_trace_file
from ralph_tui.engine.private_files import agents_changes, exposed_paths
from ralph_tui.engine.services import Services
from ralph_tui.engine.snapshot_pins import SnapshotPins
from ralph_tui.engine.work_changes import changes_in_nested_repos, files_in_nested_repos, work_among
from ralph_tui.engine.worktree import Worktree, WorktreeState
from ralph_tui.git.diff import changed_files
from ralph_tui.git.log import new_commits
from ralph_tui.git.model import Commit, FileChange
from ralph_tui.journal import events as ev
from ralph_tui.journal.past_runs import PreviousRun
from ralph_tui.plans.model import Plan, Task
from ralph_tui.prompts.compose import (
    Prompt,
    build_prompt,
    full_context_section,
    retry_sections,
    with_sections,
)
from ralph_tui.rules import budget
from ralph_tui.rules.alerts.destroyed import work_destroyed
from ralph_tui.rules.blocked import blocked_words
from ralph_tui.rules.escalation import escalation_for
from ralph_tui.rules.fallback import first_available
from ralph_tui.rules.retry import retry_for
from ralph_tui.rules.verdict import claims_completion, judge_build, judge_other_role, sentinels
from ralph_tui.rules.work import Request, tasks_closed
from ralph_tui.text import listed, one_line

_FINAL_MESSAGE_KEPT = 2000
_COMMAND_WORD_KEPT = 200


class IterationSpec(Struct, frozen=True, kw_only=True):
    """An iteration that builds nothing: that of a planner, a reviewer or a merger."""

    role: ev.Role
    prompt: str
    # Given the agent's final message, it returns why the job is not done.
    validate: Callable[[str], str | None]
    task: Task | None = None
    setup: Setup | None = None  # another agent or model


class IterationRunner:
    """Runs iterations in one work tree."""

    def __init__(
        self,
        jobs: JobRunner,
        services: Services,
        pins: SnapshotPins,
        previous: PreviousRun,
        home: Worktree | None = None,
    ) -> None:
        """A lane passes the user's work tree as `home`: it has the prompt file that they edit."""
        self.jobs = jobs
        self.journal = jobs.journal
        self.worktree = jobs.worktree
        self.cancel = jobs.cancel
        self.checks = Checks(jobs)
        self.pins = pins
        self._services = services
        self._previous = previous
        self._home = home or jobs.worktree
        self._inventory_taker = InventoryTaker(self.worktree, self.journal.folder, previous)
        self._inventory = Inventory()  # of the present iteration
        self._nested_before: dict[str, str] = {}  # as the present build found them

    def for_lane(self, jobs: JobRunner) -> "IterationRunner":
        return IterationRunner(jobs, self._services, self.pins, self._previous, self.worktree)

    def start_services(self) -> None:
        """The files that a service writes as it starts, such as its log, are no agent's work."""
        if not self.worktree.setup.options.service:
            return
        before = self.worktree.state().snapshot
        with self.worktree.open_to_others():
            self._services.keep_up()
        self.worktree.mark_as_service_output(self.worktree.changed_since(before))

    def build(
        self, progress: ev.TaskProgress | None = None, after_agent: Callable[[], None] | None = None
    ) -> ev.IterationEnded:
        """Has the agent work on the plan: on this task, if it has a branch of its own.

        `after_agent` is called once the agent has exited, before its work is looked at.
        """
        worktree = self.worktree
        self._services.keep_up()
        if progress:  # The plain loop has read it to see whether any work is left.
            worktree.reread_tracker()
        with worktree.unchanging():
            before = worktree.state()
            self._nested_before = files_in_nested_repos(worktree)
            setup = worktree.setup  # Taking the state has followed the plan, if it moved.
            self._inventory = self._inventory_taker.take(before)
            with self.journal.exclusive():  # No other lane takes the same number or notes.
                prompt = build_prompt(
                    self._prompt_setup(),
                    worktree.repo,
                    self.journal.run,
                    before.plan,
                    progress,
                    worktree.check_results,
                    before.plan_status.error if before.plan_status.broken else "",
                )
                if escalation_for(self.journal.run, before.plan, progress):
                    setup = setup.with_agent(self.journal.run.settings.escalate)
                assignment = self._start("build", setup, prompt, before)

        def closed_a_task() -> bool:
            return bool(_closed_between(*self._start_and_end(assignment.number, before)))

        result = AgentRunner(self.jobs, assignment, is_done=closed_a_task).run()
        if after_agent:
            after_agent()
        evidence = self._collect(assignment.number, "build", prompt, before, result)
        ended = evidence.ended
        if not result.failure:
            ended = _with_promise(ended, result.final, prompt, before.plan, setup)
        return self._judge_build(replace(evidence, ended=ended))

    def run(
        self, spec: IterationSpec, after_agent: Callable[[], None] | None = None
    ) -> ev.IterationEnded:
        sections = [full_context_section(self.journal.run, self.worktree.lane, spec.role)]
        if spec.role == "review" and spec.task:
            sections += retry_sections(self.journal.run, ev.TaskRef.of(spec.task))
        prompt = Prompt(
            with_sections(spec.prompt, sections), assigned=spec.task, expected=spec.task
        )
        self._services.keep_up()
        with self.worktree.unchanging():
            before = self.worktree.state()
            self._inventory = self._inventory_taker.take(before)
            with self.journal.exclusive():
                setup = spec.setup or self.worktree.setup
                assignment = self._start(spec.role, setup, prompt, before)
        result = AgentRunner(self.jobs, assignment, is_done=lambda: False).run()
        if after_agent:
            after_agent()
        ended = self._collect(assignment.number, spec.role, prompt, before, result).ended
        if why := self._why_aborted(ended):
            return self._end(replace(ended, why=why, failure=None))
        verdict, why = judge_other_role(spec.role, result.failure, spec.validate(result.final))
        return self._end(replace(ended, verdict=verdict, why=why))

    def _prompt_setup(self) -> Setup:
        """The user's setup, with the plan where it is in this work tree."""
        here, home = self.worktree.setup, self._home.setup
        if here.relative(here.plan) == home.relative(home.plan):
            return home
        return replace(home, plan=home.root / here.relative(here.plan))

    def _start(
        self, role: ev.Role, setup: Setup, prompt: Prompt, before: WorktreeState
    ) -> Assignment:
        run, agents = self.journal.run, with_fallbacks(setup)
        first = first_available(run, list(agents), time.time()) or setup.agent_label
        setup = agents[first]
        number = run.last_number + 1
        task = ev.TaskRef.of(prompt.expected) if prompt.expected else None
        retry = retry_for(run, task) if role in ("build", "review") else None
        prompt_file = self.journal.folder.prompt(number)
        prompt_file.write_text(prompt.text, "utf-8", "surrogateescape")
        command = setup.launch(prompt.text, prompt_file).argv
        started = ev.IterationStarted(
            number=number,
            role=role,
            lane=self.worktree.lane,
            directory=str(self.worktree.repo.root),
            task=task,
            command=tuple(word[:_COMMAND_WORD_KEPT] for word in command),
            before=before.snapshot,
            notes=prompt.notes,
            agent=setup.agent.name,
            model=setup.options.model,
            retry_of=retry.request.number if retry else 0,
        )
        self.journal.record(started)
        self.pins.pin(before.snapshot)
        variables = {"RALPH_ITERATION": str(number), "RALPH_ROLE": role}
        if self.worktree.lane:  # It tells the agent's git commands from the user's.
            variables["GIT_TRACE2"] = str(git_trace_file(self.journal.folder, number))
        if prompt.assigned:
            variables["RALPH_TASK"] = one_line(prompt.assigned.label, 500)
        return Assignment(number, agents, first, prompt.text, variables)

    def _start_and_end(
        self, number: int, before: WorktreeState
    ) -> tuple[WorktreeState, WorktreeState]:
        """Two states that differ only by what the agent did: the user's edits are in both."""
        with self.worktree.unchanging():
            iteration = self.journal.run.iteration(number)
            start = self.worktree.with_edits(before, iteration.edits if iteration else ())
            return start, self.worktree.state_after_agent()

    def _collect(
        self, number: int, role: ev.Role, prompt: Prompt, before: WorktreeState, result: AgentResult
    ) -> Evidence:
        """What the agent did. Until it has been judged, its verdict is `aborted`."""
        start, after = self._start_and_end(number, before)
        changes, commits = self._changes_and_commits(role, start, after)
        seen, changes = changes, agents_changes(self.worktree, changes)
        nested = []
        if role == "build":
            nested = changes_in_nested_repos(self.worktree, self._nested_before, changes)
        plans = start.last_good_plan, after.last_good_plan
        request = Request.of(prompt.base, prompt.expected, *plans)
        work = work_among(self.worktree, [*changes, *nested], request)
        closed = _closed_between(start, after, work) if role == "build" else ()
        plan, trees = after.last_good_plan, (start.snapshot.tree, after.snapshot.tree)
        repo, user_files = self.worktree.repo, self.worktree.user_files
        ended = ev.IterationEnded(
            number=number,
            verdict="aborted",
            seconds=round(result.seconds, 3),
            exit_code=result.exit_code,
            base=start.snapshot,
            after=after.snapshot,
            closed=tuple(map(ev.TaskRef.of, closed)),
            commits=tuple(commits),
            work_files=len(work),
            added=sum(change.added for change in work),
            removed=sum(change.removed for change in work),
            tasks_total=len(plan.tasks) if plan else 0,
            tasks_done=plan.done_count if plan else 0,
            usage=result.usage,
            limit_warning=result.limit_warning,
            final=result.final[-_FINAL_MESSAGE_KEPT:],
            failure=result.failure,
            exposed=exposed_paths(repo, user_files, self.journal.run, self._inventory, trees, seen),
        )
        ended = self._with_losses(ended, seen)
        self._inventory_taker.note_left_by_agent(after)
        return Evidence(ended, start, after, changes, work, result.calls)

    def _with_losses(
        self, ended: ev.IterationEnded, changes: list[FileChange]
    ) -> ev.IterationEnded:
        """The user hears of them before the checks run, which may take long."""
        repo, folder, run = self.worktree.repo, self.journal.folder, self.journal.run
        finder = LossFinder(repo, folder, run, self._inventory, ended, changes)
        ended = finder.find()
        self._inventory_taker.follow(finder.edits)
        if alerts := work_destroyed(run, ended, self._inventory.limits):
            self.journal.record(*alerts)
        return ended

    def _changes_and_commits(
        self, role: ev.Role, start: WorktreeState, after: WorktreeState
    ) -> tuple[list[FileChange], list[Commit]]:
        repo = self.worktree.repo
        with ThreadPoolExecutor(1) as pool:
            listing = pool.submit(changed_files, repo, start.snapshot.tree, after.snapshot.tree)
            # What a merger brings in was committed by others.
            commits = [] if role == "merge" else new_commits(repo, start.snapshot, after.snapshot)
            changes = listing.result()
        known = {change.path for change in changes}
        for path, digest in sorted(after.submodules.items() - start.submodules.items()):
            if path not in known:
                changes.append(FileChange(path, "M", blob=digest))
        return changes, commits

    def _judge_build(self, evidence: Evidence) -> ev.IterationEnded:
        ended = evidence.ended
        did_something = evidence.changes or evidence.work or ended.commits or ended.closed
        # Git does not see all that can fix a check, such as an installed package.
        if did_something or not self.worktree.checks_pass:
            self._services.keep_up()
            if self.checks.run(ended.number) and not self.cancel.aborted:
                self._inventory_taker.note_left_by_agent(self.worktree.state())
        if why := self._why_aborted(ended):
            return self._end(replace(ended, why=why, failure=None))

        ended = replace(ended, checks=self.worktree.check_results)
        verdict, why = judge_build(ended)
        ended = replace(ended, verdict=verdict, why=why)
        if ended.failure and ended.failure.kind == "budget" and not ended.closed:
            return self._end(ended)  # It was stopped by us, and says nothing about the task.
        evidence = replace(evidence, ended=ended)
        ended, alerts = find_alerts(self.journal.run, self._previous, self.worktree, evidence)
        return self._end(ended, *alerts)

    def _why_aborted(self, ended: ev.IterationEnded) -> str | None:
        """A run that is told to finish also cuts short an iteration that waits on a limit."""
        was_waiting = ended.failure and ended.failure.kind in TEMPORARY and not ended.closed
        return self.cancel.ending if was_waiting else self.cancel.aborted

    def _end(self, ended: ev.IterationEnded, *alerts: ev.Alert) -> ev.IterationEnded:
        raised = [ev.AlertRaised(number=ended.number, alert=alert) for alert in alerts]
        self.journal.record(ended, *raised)
        self.jobs.controls.iteration_has_ended(self.cancel)
        self._inventory_taker.save_for_next_run(self._inventory)
        for snapshot in filter(None, (ended.base, ended.after)):
            self.pins.pin(snapshot)
        if too_large := self.worktree.too_large:
            names = listed(too_large, 3)
            self.journal.notice(f"Too large to snapshot, so undo cannot bring it back: {names}.")
        self.journal.notice(budget.blind_spot(self.journal.run, ended.usage))
        return ended


def _with_promise(
    ended: ev.IterationEnded, final: str, prompt: Prompt, plan: Plan | None, setup: Setup
) -> ev.IterationEnded:
    """Notes whether the agent said that it is blocked, or else that all is complete."""
    instructions = f"{prompt.base}\n{plan.text}" if plan else prompt.base  # A PRD may hold both.
    if words := blocked_words(final, instructions, setup.options.sentinel):
        return replace(ended, blocked=words)
    known = sentinels(prompt.base, setup.options.sentinel, setup.script_sentinels)
    return replace(ended, claimed=claims_completion(final, known))


def _closed_between(
    start: WorktreeState, after: WorktreeState, work: Sequence[FileChange] = ()
) -> tuple[Task, ...]:
    return tasks_closed(start.last_good_plan, after.last_good_plan, work)
