"""Puts a build's prompt together: the user's words, then what the loop has to add."""

import re
from collections.abc import Sequence

from msgspec import Struct

from ralph_tui.config.setup import Setup
from ralph_tui.git.log import recent_commits
from ralph_tui.git.repo import Repo
from ralph_tui.journal.events import CheckResult, Role, TaskEscalated, TaskProgress, TaskRef
from ralph_tui.journal.state import Run
from ralph_tui.plans.model import Plan, Task
from ralph_tui.prompts.contracts import contract_text
from ralph_tui.prompts.prompt_file import read_prompt_file
from ralph_tui.prompts.script_prompt import fill_script_prompt
from ralph_tui.prompts.tracker import tracker_section
from ralph_tui.rules.alerts.table import nudges
from ralph_tui.rules.escalation import escalation_for
from ralph_tui.rules.queries import chosen_task, find_task, for_agents, next_task, task_of
from ralph_tui.rules.retry import retry_for
from ralph_tui.text import and_more

MAX_ISSUES_LISTED = 300
_ISSUE_TEXT_BUDGET = 60_000
_COMMITS_LISTED = 5
_TASKS_LISTED = 50
_ON_A_BRANCH = "You are on this task's own branch. Commit there, and do not switch or merge."


class Prompt(Struct, frozen=True):
    text: str
    base: str = ""  # the part that the user or a contract wrote, which names the sentinels
    assigned: Task | None = None  # the task that it tells the agent to do
    expected: Task | None = None  # that one, or else the one that the agent is likely to pick
    notes: tuple[str, ...] = ()  # the user's notes that it carries


def build_prompt(
    setup: Setup,
    repo: Repo,
    run: Run,
    plan: Plan | None,
    progress: TaskProgress | None = None,
    checks: Sequence[CheckResult] = (),
    plan_error: str = "",
) -> Prompt:
    """The prompt of the run's next build. `progress` is given for a task on its own branch."""
    base = base_prompt(setup, run.builds + 1)
    escalated = escalation_for(run, plan, progress)
    if progress:
        assigned: Task | None = task_of(progress, plan)
    elif escalated:
        assigned = find_task(plan, escalated.task)
    else:
        assigned = chosen_task(run, plan.open_tasks if plan else ())
    expected = assigned or next_task(run, plan)

    sections = [_plan_error_section(plan_error)]
    if setup.tracker and plan:
        others = [] if assigned else for_agents(run, plan)
        sections.append(tracker_section(setup, plan, expected, others))
    else:
        sections.append(_plan_section(setup, repo, base, plan))
    if assigned:
        sections.append(f"Work on this task, and only this one: {assigned.label}")
    elif expected and plan and any(task.parallel_group for task in plan.open_tasks):
        sections.append(
            f"A lower `parallel_group` comes first, so the next task is: {expected.label}"
        )
    sections += [
        _persons_section(plan, assigned),
        _skipped_section(run),
        _breakpoints_section(run, plan, expected),
    ]
    sections += [_failing_check(check) for check in checks if not check.passed]
    lane = progress.lane if progress else 0
    sections += [*nudges(run, lane), full_context_section(run, lane, "build")]
    if progress:
        sections += [_ON_A_BRANCH, progress.feedback]
    sections.append(_escalation_section(escalated))
    sections += retry_sections(run, TaskRef.of(expected) if expected else None)
    sections += map(note_section, run.notes)
    return Prompt(with_sections(base, sections), base, assigned, expected, run.notes)


def base_prompt(setup: Setup, iteration: int = 1) -> str:
    """Read afresh for each iteration, so that the user can tune it while the loop runs."""
    if setup.contract and setup.plan_kind:
        plan, notes = setup.for_agent(setup.plan), setup.agent.notes_file
        return contract_text(setup.contract, plan, setup.plan_kind, notes, setup.options)
    if setup.script_prompt:
        limit = setup.options.max_iterations
        return fill_script_prompt(setup.root, setup.script_prompt, iteration, limit)
    if setup.prompt_file:
        return read_prompt_file(setup.prompt_file)
    return setup.options.prompt


def with_sections(base: str, sections: Sequence[str]) -> str:
    """The base prompt, followed by one block with the sections that are not empty."""
    said = [section.strip() for section in sections if section]
    if not said:
        return base
    block = "\n\n".join(["---\nFrom the loop that runs you:", *said])
    return base.removesuffix("\n") + f"\n\n{block}\n"


def note_section(note: str) -> str:
    return f"A note from the user: {note}"


def retry_sections(run: Run, task: TaskRef | None) -> list[str]:
    """For an iteration on this task, if it takes the place of one that the user retried."""
    retry = retry_for(run, task)
    if retry is None:
        return []
    work = "is in the work tree" if retry.request.keep else "has been taken back"
    sections = [f"The user asked for a fresh try. What the last one did {work}."]
    return [*sections, note_section(retry.request.note)] if retry.request.note else sections


def interruption_message(notes: Sequence[str]) -> str:
    """The next message in a conversation that the user has interrupted."""
    advice = "You were interrupted for this. Take it into account, and finish the iteration."
    return "\n\n".join([*map(note_section, notes), advice]) + "\n"


def restart_prompt(prompt: str, notes: Sequence[str]) -> str:
    """For an agent that takes up an iteration whose conversation it does not have."""
    advice = (
        "An agent began this iteration and was stopped. Its work is in place: see `git status` "
        "and `git log`, and go on from there."
    )
    return with_sections(prompt, [advice, *map(note_section, notes)])


def _escalation_section(escalated: TaskEscalated | None) -> str:
    if escalated is None:
        return ""
    return (
        f"Another agent got stuck on this task, so it comes to you. The evidence: {escalated.why}\n"
        "Its attempts are in the work tree and the git log. Find the cause before you go on."
    )


def full_context_section(run: Run, lane: int, role: Role) -> str:
    """Advice for an agent whose predecessor, in the same lane and role, ran out of context."""
    last = run.last_in_lane(lane)
    if not (last and last.end and last.end.failure and last.start.role == role):
        return ""
    if last.end.failure.kind != "context":
        return ""
    advice = (
        "The last iteration failed because its context window filled up. Use less: search "
        "instead of reading whole files, and cut long output with `head` or `tail`."
    )
    if role == "build":
        advice += " See what it left in the work tree, then do one small part and commit it."
    return advice


def _plan_error_section(error: str) -> str:
    if not error:
        return ""
    return (
        f"The plan cannot be read: {error}\n"
        "Repair it first, keeping every task and its state. The run stops if it stays unreadable."
    )


def _plan_section(setup: Setup, repo: Repo, base: str, plan: Plan | None) -> str:
    if plan is None:
        return ""
    where = setup.for_agent(setup.plan)
    if plan.kind == "issues":
        return _issues_section(where, plan, repo)
    # A whole name: PLAN.md is not named by IMPLEMENTATION_PLAN.md.
    is_named = re.search(rf"(?<![\w-]){re.escape(where)}(?![\w-])", base)
    if is_named or setup.plan == setup.prompt_file:
        return ""
    return f"The plan is {where}."


def _issues_section(where: str, plan: Plan, repo: Repo) -> str:
    lines = [f"The open issues (finished ones go to {where}/done/):"]
    characters_left = _ISSUE_TEXT_BUDGET
    for task in plan.open_tasks[:MAX_ISSUES_LISTED]:
        characters_left -= len(task.detail)
        lines.append(f"\n## {where}/{task.file}: {task.title}")
        if characters_left > 0 and task.detail:  # Past that, the agent can read the file.
            lines.append(task.detail.strip())
    unlisted = len(plan.open_tasks) - MAX_ISSUES_LISTED
    if unlisted > 0:
        lines.append(f"\nAnd {unlisted:,} more in {where}/.")
    if commits := recent_commits(repo, _COMMITS_LISTED, stats=False):
        lines.append("\nThe last commits:")
        lines += [f"- {commit.sha[:7]} {commit.subject}" for commit in commits]
    return "\n".join(lines)


def _persons_section(plan: Plan | None, assigned: Task | None) -> str:
    if plan is None or not (held_up := plan.held_up_by_person):
        return ""
    keys = held_up - {assigned.key} if assigned else held_up
    lines = [
        f"- {task.label}" if task.needs_person else f"- {task.label} (it waits for one of these)"
        for task in plan.open_tasks
        if task.key in keys
    ]
    listed = "\n".join(lines[:_TASKS_LISTED]) + and_more(len(lines) - _TASKS_LISTED)
    rule = "These tasks need a person. Leave them open: do not work on, tick or remove them:"
    return f"{rule}\n{listed}" if lines else ""


def _skipped_section(run: Run) -> str:
    if not run.skipped:
        return ""
    listed = "\n".join(f"- {skip.task.title}" for skip in run.skipped)
    return (
        "These tasks were skipped because the loop got stuck on them, and their changes were "
        f"taken back. Leave them open and work on others:\n{listed}"
    )


def _breakpoints_section(run: Run, plan: Plan | None, expected: Task | None) -> str:
    """The agent picks its own task, and could pick one before the run has paused for it."""
    if plan is None or not run.breakpoints:
        return ""
    marked = [
        f"- {task.label}"
        for task in plan.open_tasks
        if task != expected and any(mark.names(task.key, task.title) for mark in run.breakpoints)
    ]
    return "\n".join(["Do not start these tasks yet:", *marked]) if marked else ""


def _failing_check(check: CheckResult) -> str:
    if check.broken:
        state = "passed before and fails now. Fix that first"
    else:
        state = "has not passed yet, and must pass before the work is complete"
    output = "\n".join(f"    {line}" for line in check.excerpt.splitlines() or ["(no output)"])
    return f"The check `{check.command}` {state}. Its output:\n\n{output}"
