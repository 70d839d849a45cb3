"""How the next run would begin: its first events, and its first prompts. It changes nothing."""

import os

from msgspec import Struct
from msgspec.structs import asdict

from ralph_tui.agents.base import Launch
from ralph_tui.config.setup import Setup
from ralph_tui.git.repo import Repo
from ralph_tui.journal import events as ev
from ralph_tui.journal.fold import fold_all
from ralph_tui.journal.past_runs import PreviousRun
from ralph_tui.journal.settings import settings_of
from ralph_tui.journal.state import Run
from ralph_tui.journal.store import Store
from ralph_tui.plans.model import Plan
from ralph_tui.project.work_tree import checked_out_task
from ralph_tui.prompts.compose import build_prompt
from ralph_tui.prompts.planner import dependencies_prompt
from ralph_tui.rules import budget, dependencies
from ralph_tui.rules.gate import unfinished_tasks
from ralph_tui.rules.queries import first_of, next_task
from ralph_tui.trackers.table import plan_of


class NextLaunch(Struct, frozen=True):
    """The next run's first build, exactly as the engine would start it."""

    prompt: str
    launch: Launch
    plan: Plan | None
    planner_prompt: str | None = None  # sent before it, when lanes have to ask for dependencies
    resumed: tuple[ev.TaskProgress, ...] = ()  # tasks that are past building, and come before it


def opening_events(
    repo: Repo, setup: Setup, plan: Plan | None, previous: PreviousRun, *, headless: bool
) -> list[ev.Event]:
    options = setup.options
    head, branch = repo.position()
    started = ev.RunStarted(
        run=Store(repo.state_dir).next_run(),
        pid=os.getpid(),
        root=str(setup.root),
        branch=branch,
        head=head,
        headless=headless,
        **asdict(settings_of(setup)),
        plan=setup.relative(setup.plan),
        plan_paths=previous.paths_of_plan(setup.relative(setup.plan)),
        tracker=setup.tracker,
        planning=bool(setup.planning),
        review=options.review,
        review_rounds=options.review_rounds,
        smoke=options.smoke,
        parallel=options.parallel,
        sandbox=options.sandbox,
        pr=options.pr,
        first_iteration=previous.run.last_number + 1,
        max_iterations=options.max_iterations,
        tasks_total=len(plan.tasks) if plan else 0,
        tasks_done=plan.done_count if plan else 0,
        passed_checks=tuple(sorted(previous.run.passed_checks)),
        bookkeeping=options.bookkeeping,
        once=setup.once,
        folder=setup.folder,
        script=setup.script,
        origins=setup.origins,
    )
    return [started, *previous.carried_events()]


def base_branch(repo: Repo, previous: PreviousRun) -> str:
    """The branch from which the next run's tasks branch."""
    progress = checked_out_task(repo, previous)
    return progress.base if progress else repo.branch()


def next_launch(repo: Repo, setup: Setup) -> NextLaunch:
    """No check is run here, so the prompt lacks the output of those that fail at the start."""
    previous = PreviousRun.read(repo)
    plan = plan_of(setup)
    run = fold_all(opening_events(repo, setup, plan, previous, headless=True))

    progress, planner_prompt = None, None
    resumed: list[ev.TaskProgress] = []
    if plan and run.start.hands_out_tasks:
        base = base_branch(repo, previous)
        held = [old.task for old in run.task_progress if old.stage == "held"]
        unfinished = unfinished_tasks(run, base, merging=not setup.options.no_merge, retried=held)
        resumed = [old for old in unfinished if old.stage not in ev.BUILDING]
        building = [old for old in unfinished if old.stage in ev.BUILDING]
        progress = building[0] if building else _first_new_task(run, plan, base)
        if run.start.parallel and (tasks := dependencies.tasks_to_ask_about(run, plan)):
            planner_prompt = dependencies_prompt(setup, tasks)

    prompt = build_prompt(setup, repo, run, plan, progress).text
    number = run.last_number + (2 if planner_prompt else 1)
    prompt_file = Store(repo.state_dir).folder(run.start.run).prompt(number)
    launch = setup.launch(prompt, prompt_file, budget.agent_allowance(run))
    return NextLaunch(prompt, launch, plan, planner_prompt, tuple(resumed))


def _first_new_task(run: Run, plan: Plan, base: str) -> ev.TaskProgress | None:
    if run.start.parallel:
        task = first_of(run, plan, dependencies.ready_tasks(run, plan, proposed={}))
    else:
        task = next_task(run, plan)
    return ev.TaskProgress(task=ev.TaskRef.of(task), branch="", base=base) if task else None
