"""The first events of a run: how it is set up, and what it takes over from the last one."""

import os

from msgspec.structs import replace

from ralph_tui.engine.worktree import Worktree
from ralph_tui.git.branches import branch_names, tip
from ralph_tui.git.repo import Repo
from ralph_tui.journal import events as ev
from ralph_tui.journal.state import Run


def run_started(worktree: Worktree, run: int, earlier: Run, headless: bool) -> ev.RunStarted:
    setup, look = worktree.setup, worktree.look()
    plan = look.standing.plan
    return ev.RunStarted(
        run=run,
        pid=os.getpid(),
        root=str(setup.root),
        branch=look.snapshot.branch,
        head=look.snapshot.head,
        headless=headless,
        agent=setup.agent.name,
        model=setup.options.model,
        plan=setup.relative(setup.plan),
        prompt=setup.prompt_source,
        prompt_file=setup.relative(setup.prompt_file),
        contract=setup.contract,
        planning=bool(setup.planning),
        review=setup.options.review,
        review_rounds=setup.options.review_rounds,
        smoke=setup.options.smoke,
        parallel=setup.options.parallel,
        sandbox=setup.options.sandbox,
        pr=setup.options.pr,
        first_iteration=earlier.last_number + 1,
        max_iterations=setup.options.max_iterations,
        tasks_total=len(plan.tasks) if plan else 0,
        tasks_done=plan.done_count if plan else 0,
        checks=setup.options.check,
        passed_checks=tuple(sorted(earlier.passed_checks)),
        bookkeeping=setup.options.bookkeeping,
        max_cost=setup.options.max_cost,
        max_tokens=setup.options.max_tokens,
        max_time=setup.options.max_time,
    )


def wishes_left(earlier: Run) -> list[ev.Event]:
    """What the user asked for between runs, or too late for the last one."""
    chosen = [ev.TaskChosen(task=earlier.chosen)] if earlier.chosen else []
    breakpoints = (ev.BreakpointSet(task=task) for task in earlier.breakpoints)
    return [*(ev.NoteLeft(text=note) for note in earlier.notes), *chosen, *breakpoints]


def tracks_left(earlier: Run, repo: Repo) -> list[ev.Event]:
    """Tasks whose branch is still to be merged or removed, and their latest reviews."""
    task_progress = [it for it in earlier.task_progress if it.stage != "skipped"]
    existing = branch_names(repo) if task_progress else set()
    task_progress = [it for it in task_progress if it.branch in existing and tip(repo, it.branch)]
    latest = {it.task: it for it in earlier.reviews}
    reviews = (replace(latest[it.task], at=0) for it in task_progress if it.task in latest)
    return [*(ev.TaskProgressed(progress=progress) for progress in task_progress), *reviews]
