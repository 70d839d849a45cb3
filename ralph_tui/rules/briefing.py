"""What the loop has to tell the agent, beyond the prompt."""

from collections.abc import Sequence

from ralph_tui.plans.model import Plan, Task
from ralph_tui.plans.track import next_task
from ralph_tui.record.events import CheckResult
from ralph_tui.record.state import Run
from ralph_tui.repo.model import Commit
from ralph_tui.rules.skipping import remaining
from ralph_tui.setup.model import Setup
from ralph_tui.setup.prompt import compose, plan_section


def build_prompt(
    setup: Setup,
    base: str,
    run: Run,
    plan: Plan | None,
    *,
    task: Task | None,
    commits: Sequence[Commit],
    sections: Sequence[str] = (),
) -> str:
    return compose(
        base,
        [
            plan_section(setup, base, plan, commits),
            task_section(task),
            skipped_section(run),
            breakpoints_section(run, plan, task or expected_task(run, plan)),
            *sections,
            notes_section(run.notes),
        ],
    )


def chosen_task(run: Run, plan: Plan | None) -> Task | None:
    if not (plan and (chosen := run.chosen)):
        return None
    return next((task for task in plan.open_tasks if chosen.names(task.key, task.title)), None)


def expected_task(run: Run, plan: Plan | None) -> Task | None:
    if plan and run.skipped:
        plan = Plan(plan.path, plan.kind, tuple(remaining(run, plan.open_tasks)))
    return next_task(plan) if plan else None


def task_section(task: Task | None) -> str:
    return f"Work on this task, and only this one: {task.label}" if task else ""


def notes_section(notes: Sequence[str]) -> str:
    return "\n\n".join(f"A note from the user: {note}" for note in notes)


def skipped_section(run: Run) -> str:
    if not run.skipped:
        return ""
    listed = "\n".join(f"- {skip.task.title}" for skip in run.skipped)
    return (
        "These tasks were skipped because the loop got stuck on them, and their changes were "
        f"taken back. Leave them open and work on others:\n{listed}"
    )


def breakpoints_section(run: Run, plan: Plan | None, expected: Task | None) -> str:
    """The agent picks its own task, and could pick one before the run has paused for it."""
    held = [
        f"- {task.label}"
        for task in (plan.open_tasks if plan and run.breakpoints else ())
        if task != expected and any(mark.names(task.key, task.title) for mark in run.breakpoints)
    ]
    return "\n".join(["Do not start these tasks yet:", *held]) if held else ""


def checks_section(results: Sequence[CheckResult]) -> str:
    return "\n\n".join(_failing(result) for result in results if not result.passed)


def _failing(result: CheckResult) -> str:
    standing = (
        "passed before and fails now. Mend that first"
        if result.broken
        else "has not passed yet, and must pass before the work is complete"
    )
    output = "\n".join(f"    {line}" for line in result.excerpt.splitlines() or ["(no output)"])
    return f"The check `{result.command}` {standing}. Its output:\n\n{output}"
