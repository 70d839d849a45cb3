"""One iteration: snapshot, agent, snapshot, checks, verdict, alerts. Every driver calls it."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from msgspec import Struct
from msgspec.structs import replace

from ralph_tui.loop.agent import AgentResult, Assignment, run_agent
from ralph_tui.loop.alerting import assess
from ralph_tui.loop.checks import checks_pass, run_checks
from ralph_tui.loop.context import Context
from ralph_tui.loop.workspace import Look, Workspace
from ralph_tui.plans.model import PlanChange, Task
from ralph_tui.plans.track import compare
from ralph_tui.record import events as ev
from ralph_tui.repo.diff import changed_files
from ralph_tui.repo.log import new_commits, recent_commits
from ralph_tui.repo.model import FileChange
from ralph_tui.rules import briefing
from ralph_tui.rules.alerts.table import nudges
from ralph_tui.rules.sentinel import claims_completion, sentinels
from ralph_tui.rules.verdict import closed_tasks, judge, judge_helper
from ralph_tui.setup.model import Setup
from ralph_tui.setup.prompt import base_prompt, compose
from ralph_tui.text import one_line

_FINAL_KEPT = 2000
_COMMITS_TOLD = 5


class Brief(Struct, frozen=True, kw_only=True):
    """What an iteration is for. By default: build the plan's next task."""

    role: ev.Role = "build"
    task: Task | None = None
    sections: Sequence[str] = ()
    # For the other roles, which close no tasks:
    prompt: str = ""
    setup: Setup | None = None  # another agent or model
    objection: Callable[[Look, str], str] = lambda look, final: ""  # why the job is not done


def run_iteration(
    context: Context, workspace: Workspace, brief: Brief | None = None
) -> ev.IterationEnded:
    brief = brief or Brief()
    context.services.keep_up()
    base = brief.prompt or base_prompt(replace(context.home.setup, contract=context.run.contract))
    with workspace.editing:
        before = workspace.look()
        assignment = _begin(context, workspace, brief, before, base)
    context.secure(before.snapshot)

    def closed_a_task() -> bool:
        looks = _both_ends(context, workspace, assignment.number, before)
        return brief.role == "build" and bool(_closed(*looks))

    result = run_agent(context, workspace, assignment, closed_a_task)
    claimed = claims_completion(result.final, sentinels(base, workspace.setup.options.sentinel))
    start, after = _both_ends(context, workspace, assignment.number, before)
    ended = _end(context, workspace, assignment.number, brief, (start, after), result, claimed)
    context.secure(start.snapshot)
    context.secure(after.snapshot)
    _give_notices(context, workspace, ended)
    return ended


def task_ref(task: Task) -> ev.TaskRef:
    return ev.TaskRef(task.key, task.title, task.id)


def _begin(
    context: Context, workspace: Workspace, brief: Brief, before: Look, base: str
) -> Assignment:
    setup, folder, plan = (
        brief.setup or workspace.setup,
        context.journal.folder,
        before.standing.plan,
    )
    told = _COMMITS_TOLD if setup.plan_kind == "issues" else 0
    commits = recent_commits(workspace.repo, told, stats=False) if told else []
    with context.numbering:
        run, task, notes = context.run, brief.task, context.run.notes
        if brief.role == "build":
            task = task or briefing.chosen_task(run, plan)
            sections = [
                briefing.checks_section(workspace.checks),
                *nudges(run, workspace.lane),
                *brief.sections,
            ]
            prompt = briefing.build_prompt(
                setup, base, run, plan, task=task, commits=commits, sections=sections
            )
            expected = task or briefing.expected_task(run, plan)
        else:
            prompt, expected, notes = compose(base, brief.sections), task, ()
        number = run.last_number + 1
        folder.prompt(number).write_text(prompt, "utf-8", "surrogateescape")
        started = ev.IterationStarted(
            number=number,
            role=brief.role,
            lane=workspace.lane,
            directory=str(workspace.repo.root),
            task=task_ref(expected) if expected else None,
            command=tuple(word[:200] for word in setup.launch(prompt, folder.prompt(number)).argv),
            before=before.snapshot,
            notes=notes,
        )
        context.journal.record(started)
    variables = {"RALPH_ITERATION": str(number), "RALPH_ROLE": brief.role}
    if task:
        variables["RALPH_TASK"] = one_line(task.label, 500)
    return Assignment(number, setup, prompt, variables)


def _both_ends(
    context: Context, workspace: Workspace, number: int, before: Look
) -> tuple[Look, Look]:
    """Two looks that differ by the agent's doing alone."""
    with workspace.editing:
        iteration = context.run.iteration(number)
        start = workspace.with_edits(before, iteration.edits if iteration else ())
        return start, workspace.look_after_agent()


def _closed(start: Look, after: Look) -> tuple[Task, ...]:
    old, new = start.last_good_plan, after.last_good_plan
    return closed_tasks(compare(old, new) if old and new else PlanChange())


def _end(
    context: Context,
    workspace: Workspace,
    number: int,
    brief: Brief,
    looks: tuple[Look, Look],
    result: AgentResult,
    claimed: bool,
) -> ev.IterationEnded:
    repo, controls, (start, after) = workspace.repo, context.controls, looks
    role, plan = brief.role, after.last_good_plan
    closed = _closed(start, after) if role == "build" else ()
    with ThreadPoolExecutor(1) as pool:
        listing = pool.submit(changed_files, repo, start.snapshot.tree, after.snapshot.tree)
        # What a merger brings in was committed by others.
        commits = [] if role == "merge" else new_commits(repo, start.snapshot, after.snapshot)
        changes = listing.result()
    moved = {change.path for change in changes}
    for path, digest in sorted(after.submodules.items() - start.submodules.items()):
        changes += [] if path in moved else [FileChange(path, "M", blob=digest)]
    work = [change for change in changes if workspace.is_work(change.path)]
    # Git does not see all that can mend a check, such as an installed package.
    if role == "build" and (changes or commits or closed or not checks_pass(workspace)):
        context.services.keep_up()
        run_checks(context, workspace, number)
    aborted = controls.aborted or (controls.finishing if result.limit and not closed else "")
    checks = workspace.checks if role == "build" and not aborted else ()
    verdict, why = judge(
        aborted=aborted, checks=checks, failure=result.failure, closed=closed, work_files=len(work)
    )
    if role != "build" and not aborted:
        verdict, why = judge_helper(role, result.failure, brief.objection(after, result.final))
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
            workspace,
            start=start,
            after=after,
            changes=changes,
            ended=ended,
            vigil=result.vigil,
        )
    context.journal.record(ended, *(ev.AlertRaised(number=number, alert=alert) for alert in alerts))
    return ended


def _give_notices(context: Context, workspace: Workspace, ended: ev.IterationEnded) -> None:
    if files := workspace.left_out:
        names = ", ".join(files[:3]) + (" and more" if len(files) > 3 else "")
        context.notice(f"Too large to snapshot, so undo cannot bring it back: {names}.")
    if context.run.start.max_cost and ended.usage.tokens and not ended.usage.cost_usd:
        context.notice("The agent reports no cost for this model, so --max-cost cannot stop it.")
