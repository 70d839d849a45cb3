"""The prompt: the user's words, then one short block when the loop has something to say.

What the loop has to tell the agent, beyond the prompt.
"""

import re
from collections.abc import Sequence

from ralph_tui.config.setup import Setup
from ralph_tui.git.model import Commit
from ralph_tui.journal.events import CheckResult
from ralph_tui.journal.state import Run
from ralph_tui.plans.model import Plan, Task
from ralph_tui.prompts.contracts import contract_text
from ralph_tui.prompts.prompt_file import read_prompt_file
from ralph_tui.rules.queries import next_task

MAX_ISSUES_LISTED = 300
_ISSUE_TEXT_BUDGET = 60_000


def base_prompt(setup: Setup) -> str:
    """Read afresh for each iteration, so that the user can tune it while the loop runs."""
    if setup.contract and setup.plan_kind:
        plan, notes = setup.relative(setup.plan), setup.agent.notes_file
        return contract_text(setup.contract, plan, setup.plan_kind, notes, setup.options)
    return read_prompt_file(setup.prompt_file) if setup.prompt_file else setup.options.prompt


def compose(base: str, sections: Sequence[str]) -> str:
    if not (said := [section.strip() for section in sections if section]):
        return base
    gap = "\n" if base.endswith("\n") else "\n\n"
    return base + gap + "\n\n".join(["---\nFrom the loop that runs you:", *said]) + "\n"


def plan_section(setup: Setup, base: str, plan: Plan | None, commits: Sequence[Commit]) -> str:
    if plan is None:
        return ""
    where = setup.relative(setup.plan)
    if plan.kind == "issues":
        return _issues_section(where, plan, commits)
    # A whole name: PLAN.md is not named by IMPLEMENTATION_PLAN.md.
    named = re.search(rf"(?<![\w-]){re.escape(where)}(?![\w-])", base)
    return "" if named or setup.plan == setup.prompt_file else f"The plan is {where}."


def _issues_section(where: str, plan: Plan, commits: Sequence[Commit]) -> str:
    lines, budget = [f"The open issues (finished ones go to {where}/done/):"], _ISSUE_TEXT_BUDGET
    for task in plan.open_tasks[:MAX_ISSUES_LISTED]:
        budget -= len(task.detail)
        lines.append(f"\n## {where}/{task.file}: {task.title}")
        if budget > 0 and task.detail:  # Past that, the agent can read the file.
            lines.append(task.detail.strip())
    if (unlisted := len(plan.open_tasks) - MAX_ISSUES_LISTED) > 0:
        lines.append(f"\nAnd {unlisted:,} more in {where}/.")
    if commits:
        lines.append("\nThe last commits:")
        lines += [f"- {commit.sha[:7]} {commit.subject}" for commit in commits]
    return "\n".join(lines)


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
            breakpoints_section(run, plan, task or next_task(run, plan)),
            *sections,
            notes_section(run.notes),
        ],
    )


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
        "passed before and fails now. Fix that first"
        if result.broken
        else "has not passed yet, and must pass before the work is complete"
    )
    output = "\n".join(f"    {line}" for line in result.excerpt.splitlines() or ["(no output)"])
    return f"The check `{result.command}` {standing}. Its output:\n\n{output}"
