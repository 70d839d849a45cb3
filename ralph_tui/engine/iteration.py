"""One iteration: snapshot, agent, snapshot, checks, verdict, alerts. Every driver calls it."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from msgspec import Struct
from msgspec.structs import replace

from ralph_tui.config.setup import Setup
from ralph_tui.engine.agent import AgentResult, Assignment, run_agent
from ralph_tui.engine.alert_facts import assess
from ralph_tui.engine.checks import checks_pass, run_checks
from ralph_tui.engine.context import Context
from ralph_tui.engine.worktree import Worktree, WorktreeState
from ralph_tui.git.diff import changed_files
from ralph_tui.git.log import new_commits, recent_commits
from ralph_tui.git.model import FileChange
from ralph_tui.journal import events as ev
from ralph_tui.plans.compare import compare
from ralph_tui.plans.model import PlanChange, Task
from ralph_tui.prompts.compose import base_prompt, build_prompt, checks_section, compose
from ralph_tui.rules.alerts.table import nudges
from ralph_tui.rules.queries import chosen_task, next_task
from ralph_tui.rules.sentinel import claims_completion, sentinels
from ralph_tui.rules.verdict import closed_tasks, judge, judge_helper
from ralph_tui.text import one_line

_FINAL_KEPT = 2000
_COMMITS_TOLD = 5


class IterationSpec(Struct, frozen=True, kw_only=True):
    """What an iteration is for. By default: build the plan's next task."""

    role: ev.Role = "build"
    task: Task | None = None
    sections: Sequence[str] = ()
    # For the other roles, which close no tasks:
    prompt: str = ""
    setup: Setup | None = None  # another agent or model
    objection: Callable[[WorktreeState, str], str] = lambda look, final: (
        ""
    )  # why the job is not done


def run_iteration(
    context: Context, worktree: Worktree, spec: IterationSpec | None = None
) -> ev.IterationEnded:
    spec = spec or IterationSpec()
    context.services.keep_up()
    base = spec.prompt or base_prompt(replace(context.home.setup, contract=context.run.contract))
    with worktree.editing:
        before = worktree.look()
        assignment = _begin(context, worktree, spec, before, base)
    context.secure(before.snapshot)

    def closed_a_task() -> bool:
        looks = _both_ends(context, worktree, assignment.number, before)
        return spec.role == "build" and bool(_closed(*looks))

    result = run_agent(context, worktree, assignment, closed_a_task)
    claimed = claims_completion(result.final, sentinels(base, worktree.setup.options.sentinel))
    start, after = _both_ends(context, worktree, assignment.number, before)
    ended = _end(context, worktree, assignment.number, spec, (start, after), result, claimed)
    context.secure(start.snapshot)
    context.secure(after.snapshot)
    _give_notices(context, worktree, ended)
    return ended


def task_ref(task: Task) -> ev.TaskRef:
    return ev.TaskRef(task.key, task.title, task.id)


def _begin(
    context: Context, worktree: Worktree, spec: IterationSpec, before: WorktreeState, base: str
) -> Assignment:
    setup, folder, plan = (
        spec.setup or worktree.setup,
        context.journal.folder,
        before.standing.plan,
    )
    told = _COMMITS_TOLD if setup.plan_kind == "issues" else 0
    commits = recent_commits(worktree.repo, told, stats=False) if told else []
    with context.numbering:
        run, task, notes = context.run, spec.task, context.run.notes
        if spec.role == "build":
            task = task or chosen_task(run, plan.open_tasks if plan else ())
            sections = [
                checks_section(worktree.checks),
                *nudges(run, worktree.lane),
                *spec.sections,
            ]
            prompt = build_prompt(
                setup, base, run, plan, task=task, commits=commits, sections=sections
            )
            expected = task or next_task(run, plan)
        else:
            prompt, expected, notes = compose(base, spec.sections), task, ()
        number = run.last_number + 1
        folder.prompt(number).write_text(prompt, "utf-8", "surrogateescape")
        started = ev.IterationStarted(
            number=number,
            role=spec.role,
            lane=worktree.lane,
            directory=str(worktree.repo.root),
            task=task_ref(expected) if expected else None,
            command=tuple(word[:200] for word in setup.launch(prompt, folder.prompt(number)).argv),
            before=before.snapshot,
            notes=notes,
        )
        context.journal.record(started)
    variables = {"RALPH_ITERATION": str(number), "RALPH_ROLE": spec.role}
    if task:
        variables["RALPH_TASK"] = one_line(task.label, 500)
    return Assignment(number, setup, prompt, variables)


def _both_ends(
    context: Context, worktree: Worktree, number: int, before: WorktreeState
) -> tuple[WorktreeState, WorktreeState]:
    """Two looks that differ by the agent's doing alone."""
    with worktree.editing:
        iteration = context.run.iteration(number)
        start = worktree.with_edits(before, iteration.edits if iteration else ())
        return start, worktree.look_after_agent()


def _closed(start: WorktreeState, after: WorktreeState) -> tuple[Task, ...]:
    old, new = start.last_good_plan, after.last_good_plan
    return closed_tasks(compare(old, new) if old and new else PlanChange())


def _end(
    context: Context,
    worktree: Worktree,
    number: int,
    spec: IterationSpec,
    looks: tuple[WorktreeState, WorktreeState],
    result: AgentResult,
    claimed: bool,
) -> ev.IterationEnded:
    repo, controls, (start, after) = worktree.repo, context.controls, looks
    role, plan = spec.role, after.last_good_plan
    closed = _closed(start, after) if role == "build" else ()
    with ThreadPoolExecutor(1) as pool:
        listing = pool.submit(changed_files, repo, start.snapshot.tree, after.snapshot.tree)
        # What a merger brings in was committed by others.
        commits = [] if role == "merge" else new_commits(repo, start.snapshot, after.snapshot)
        changes = listing.result()
    moved = {change.path for change in changes}
    for path, digest in sorted(after.submodules.items() - start.submodules.items()):
        changes += [] if path in moved else [FileChange(path, "M", blob=digest)]
    work = [change for change in changes if worktree.is_work(change.path)]
    # Git does not see all that can fix a check, such as an installed package.
    if role == "build" and (changes or commits or closed or not checks_pass(worktree)):
        context.services.keep_up()
        run_checks(context, worktree, number)
    aborted = controls.aborted or (controls.finishing if result.limit and not closed else "")
    checks = worktree.checks if role == "build" and not aborted else ()
    verdict, why = judge(
        aborted=aborted, checks=checks, failure=result.failure, closed=closed, work_files=len(work)
    )
    if role != "build" and not aborted:
        verdict, why = judge_helper(role, result.failure, spec.objection(after, result.final))
    ended = ev.IterationEnded(
        number=number,
        verdict=verdict,
        why=why,
        seconds=round(result.seconds, 3),
        exit_code=result.exit_code,
        base=start.snapshot,
        after=after.snapshot,
        closed=tuple(map(task_ref, closed)),
        commits=tuple(commits),
        work_files=len(work),
        added=sum(change.added for change in work),
        removed=sum(change.removed for change in work),
        tasks_total=len(plan.tasks) if plan else 0,
        tasks_done=plan.done_count if plan else 0,
        usage=result.usage,
        final=result.final[-_FINAL_KEPT:],
        claimed=claimed and role == "build" and not result.failure,
        failure=None if aborted else result.failure,
        checks=checks,
    )
    alerts: list[ev.Alert] = []
    out_of_budget = result.failure and result.failure.kind == "budget" and not closed
    if role == "build" and not aborted and not out_of_budget:
        ended, alerts = assess(
            context,
            worktree,
            start=start,
            after=after,
            changes=changes,
            ended=ended,
            monitor=result.monitor,
        )
    context.journal.record(ended, *(ev.AlertRaised(number=number, alert=alert) for alert in alerts))
    return ended


def _give_notices(context: Context, worktree: Worktree, ended: ev.IterationEnded) -> None:
    if files := worktree.left_out:
        names = ", ".join(files[:3]) + (" and more" if len(files) > 3 else "")
        context.notice(f"Too large to snapshot, so undo cannot bring it back: {names}.")
    if context.run.start.max_cost and ended.usage.tokens and not ended.usage.cost_usd:
        context.notice("The agent reports no cost for this model, so --max-cost cannot stop it.")
