"""One iteration: snapshot, agent, snapshot, verdict, alerts. Every driver is built from this."""

from collections.abc import Sequence

from ralph_tui.loop.agent import AgentResult, run_agent
from ralph_tui.loop.context import Context
from ralph_tui.loop.workspace import Look, Workspace
from ralph_tui.plans.model import PlanChange, Task
from ralph_tui.plans.track import compare, next_task
from ralph_tui.record.events import AlertRaised, IterationEnded, IterationStarted, Role, TaskRef
from ralph_tui.repo.diff import changed_files
from ralph_tui.repo.log import new_commits, recent_commits
from ralph_tui.rules.alerts.facts import Facts
from ralph_tui.rules.alerts.table import alerts_for, lane_history, nudges
from ralph_tui.rules.sentinel import claims_completion, sentinels
from ralph_tui.rules.verdict import closed_tasks, judge
from ralph_tui.setup.prompt import base_prompt, compose, plan_section

_FINAL_KEPT = 2000


def run_iteration(
    context: Context,
    workspace: Workspace,
    *,
    role: Role = "build",
    task: Task | None = None,
    sections: Sequence[str] = (),
) -> IterationEnded:
    setup, folder = workspace.setup, context.journal.folder
    before = workspace.look()
    plan = before.standing.plan
    base = base_prompt(setup)
    commits = recent_commits(workspace.repo, 5, stats=False) if setup.plan_kind == "issues" else []
    told = [plan_section(setup, base, plan, commits), *nudges(context.run, workspace.lane)]
    prompt = compose(base, [*told, *sections])
    expected = task or (next_task(plan) if plan else None)
    with context.numbering:
        number = context.run.last_number + 1
        folder.prompt(number).write_text(prompt, "utf-8", "surrogateescape")
        launch = setup.launch(prompt, folder.prompt(number))
        started = IterationStarted(
            number=number,
            role=role,
            lane=workspace.lane,
            directory=str(workspace.repo.root),
            task=task_ref(expected) if expected else None,
            command=tuple(word[:200] for word in launch.argv),
            before=before.snapshot,
        )
        context.journal.record(started)
    context.secure(before.snapshot)
    variables = {"RALPH_ITERATION": str(number), "RALPH_ROLE": role}
    result = run_agent(context, workspace, number, prompt, launch, variables)

    after = workspace.look_after_agent()
    claimed = claims_completion(result.final, sentinels(base, setup.options.sentinel))
    ended = _judge(context, workspace, number, before, after, result, claimed)
    alerts = []
    if role == "build" and ended.verdict != "aborted":
        facts = Facts(
            history=[*lane_history(context.run, workspace.lane), ended],
            standing=after.standing,
            login_hint=setup.agent.login_hint,
        )
        alerts = alerts_for(facts, setup.options.alerts)
    context.journal.record(ended, *(AlertRaised(number=number, alert=alert) for alert in alerts))
    context.secure(after.snapshot)
    return ended


def task_ref(task: Task) -> TaskRef:
    return TaskRef(task.key, task.title, task.id)


def _judge(
    context: Context,
    workspace: Workspace,
    number: int,
    before: Look,
    after: Look,
    result: AgentResult,
    claimed: bool,
) -> IterationEnded:
    repo, old_plan, plan = workspace.repo, before.last_good_plan, after.last_good_plan
    closed = closed_tasks(compare(old_plan, plan) if old_plan and plan else PlanChange())
    changes = changed_files(repo, before.snapshot.tree, after.snapshot.tree)
    work = [change for change in changes if workspace.is_work(change.path)]
    aborted = context.controls.aborted
    verdict, why = judge(
        aborted=aborted, failure=result.failure, closed=closed, work_files=len(work)
    )
    return IterationEnded(
        number=number,
        verdict=verdict,
        why=why,
        seconds=round(result.seconds, 3),
        exit_code=result.exit_code,
        after=after.snapshot,
        closed=tuple(map(task_ref, closed)),
        commits=tuple(new_commits(repo, before.snapshot, after.snapshot)),
        work_files=len(work),
        added=sum(change.added for change in work),
        removed=sum(change.removed for change in work),
        tasks_total=len(plan.tasks) if plan else 0,
        tasks_done=plan.done_count if plan else 0,
        usage=result.usage,
        final=result.final[-_FINAL_KEPT:],
        claimed=claimed and not result.failure,
        failure=None if aborted else result.failure,
    )
