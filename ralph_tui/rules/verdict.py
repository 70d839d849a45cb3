"""What an iteration achieved, from evidence alone, and whether its agent claimed completion."""

import re
from collections.abc import Collection, Sequence

from ralph_tui.agents.entries import CUT_OFF, Failure
from ralph_tui.journal.events import IterationEnded, Role, Verdict
from ralph_tui.plans.compare import compare
from ralph_tui.plans.model import Plan, PlanChange, Task
from ralph_tui.rules.ending import PlanStatus
from ralph_tui.text import listed, one_line, plain, plural


def plan_change(old: Plan | None, new: Plan | None) -> PlanChange:
    return compare(old, new) if old and new else PlanChange()


def was_cut_off_at_work(ended: IterationEnded) -> bool:
    """Whether it changed work and then ran out of time, turns or context."""
    return bool(ended.work_files and ended.failure and ended.failure.kind in CUT_OFF)


def judge_build(ended: IterationEnded) -> tuple[Verdict, str]:
    """The verdict, and why in a sentence."""
    if broken := [check.command for check in ended.checks if check.broken]:
        return "failed", f"A check is broken: {one_line(broken[0], 120)}"
    if ended.closed:
        return "done", f"It closed {plural(len(ended.closed), 'task')}."
    changed = f"It changed {plural(ended.work_files, 'file')}"
    if ended.failure and was_cut_off_at_work(ended):
        return "failed", f"{changed} and was cut off: {one_line(ended.failure.message, 300)}"
    if ended.failure:
        return "failed", one_line(ended.failure.message, 300)
    if ended.work_files:
        return "progress", f"{changed} and closed no task."
    return "idle", "It changed no work and closed no task."


def judge_other_role(
    role: Role, failure: Failure | None, problem: str | None
) -> tuple[Verdict, str]:
    """A planner, reviewer or merger closes no task. It does its job, or fails."""
    if failure:
        return "failed", one_line(failure.message, 300)
    if problem:
        return "failed", problem
    return "progress", f"It gave a usable {role}."


def planner_problem(old: Plan | None, new: PlanStatus, split: Task | None) -> str | None:
    """Why a planner's result is unusable, if it is. `split` is a task that it was to replace."""
    if damage := plan_damage(old, new, split):
        return damage
    if new.plan is None:
        return new.error
    name = new.plan.path.name
    if not new.plan.tasks:
        return f"{name} holds no task in the format that was asked for."
    if old and not compare(old, new.plan).added:
        return f"No open task was added to {name}."
    if not new.plan.open_tasks:
        return f"{name} holds no open task."
    return None


def plan_damage(old: Plan | None, new: PlanStatus, split: Task | None) -> str | None:
    """What a planner did to the tasks that were already there, if anything."""
    if not (old and old.tasks):
        return None
    if new.plan is None:
        return new.error
    accounted_for = {task.key for task in new.plan.tasks}
    if split:
        accounted_for.add(split.key)
    if lost := [task for task in old.tasks if task.key not in accounted_for]:
        return f"Tasks that were in the plan are gone: {_titles(lost)}."
    change = compare(old, new.plan)
    known = {task.key for task in old.tasks}
    if flipped := [task for task in change.ticked + change.reopened if task.key in known]:
        return f"The marks of existing tasks were changed: {_titles(flipped)}."
    return None


def _titles(tasks: Sequence[Task]) -> str:
    return listed([f"“{one_line(task.title, 60)}”" for task in tasks], 3)


USUAL = frozenset(
    {
        "<promise>COMPLETE</promise>",
        "<promise>NO MORE TASKS</promise>",
        "<promise>DONE</promise>",
        "<promise>ALL_DONE</promise>",
        "<promise>ALL_TASKS_COMPLETE</promise>",
        "<ralph>COMPLETE</ralph>",
        "<<<RALPHEX:ALL_TASKS_DONE>>>",
        "EXIT_SIGNAL: true",
        "ALL_TASKS_COMPLETE",
        "IMPLEMENTATION_COMPLETE",
        "LOOP_COMPLETE",
        "RALPH_COMPLETE",
        "RALPH_DONE",
    }
)

_PROMISE = re.compile(r"<promise>([^<>\n]{1,80})</promise>")
_NOT_COMPLETION = re.compile(
    r"\b(block|stuck|fail|error|abort|help|gutter|continu|next|decide|incomplete|not\b|need|retry)"
)
_TASK_WORD = r"(task|story|issue|item|ticket|iteration|step|feature|phase)"
_WHOLE_PLAN = re.compile(
    r"\b(all|every\w*|entire|whole|no more|no open|none|nothing|remain\w*|left)\b"
)
_CONDITION_AFTER = re.compile(r"[`*\"']* (?:only )?(?:when|if|once|after) [^.!?\n<]{0,200}")
_ONE_TASK = re.compile(rf"\b(this|the|your|one|a|each|current|single|that) {_TASK_WORD}\b")


def sentinels(
    prompt: str, configured: str, of_script: Collection[str] | None = None
) -> frozenset[str]:
    """The configured sentinel; or else the usual ones, and the promises that the prompt names.

    For a prompt from a loop script, `of_script` holds the phrases on which that script stops.
    """
    if configured.strip():
        return frozenset({configured.strip()})
    for_plan: set[str] = set()
    for_one_task: set[str] = set()
    previous_end = 0
    for match in _PROMISE.finditer(prompt):
        lead = prompt[max(previous_end, match.start() - 200) : match.start()]
        previous_end = match.end()
        name = re.sub(r"[\W_]+", " ", match[1].lower())
        names_one_task = re.search(rf"\b{_TASK_WORD}\b", name) and not _WHOLE_PLAN.search(name)
        if names_one_task or _NOT_COMPLETION.search(name):
            continue
        sentence = re.split(r"[.!?]\s", lead.lower())[-1]
        if rest := _CONDITION_AFTER.match(prompt, match.end()):
            sentence += rest[0].lower()
        if _ONE_TASK.search(sentence) and not _WHOLE_PLAN.search(f"{sentence} {name}"):
            for_one_task.add(match[0])
        else:
            for_plan.add(match[0])
    if for_plan or of_script is not None:
        return (USUAL - for_one_task).union(for_plan, of_script or ())
    # With no promise for the whole plan, one for "the task" is meant for the whole job.
    return USUAL | for_one_task


def claims_completion(final_message: str, known: frozenset[str]) -> bool:
    """Whether a sentinel stands on a line of its own in the agent's final message."""
    lines = (line.strip() for line in plain(final_message).splitlines())
    return any(line in known or line.strip("*`") in known for line in lines)
