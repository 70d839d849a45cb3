"""Sentinels: the lines with which an agent claims that the whole plan is finished."""

import re

from ralph_tui.text import plain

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
_ONE_TASK = re.compile(rf"\b(this|the|your|one|a|each|current|single|that) {_TASK_WORD}\b")


def sentinels(prompt: str, configured: str) -> frozenset[str]:
    """The configured sentinel; or else the usual ones, and the promises that the prompt names."""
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
        if _ONE_TASK.search(sentence) and not _WHOLE_PLAN.search(f"{sentence} {name}"):
            for_one_task.add(match[0])
        else:
            for_plan.add(match[0])
    if for_plan:
        return (USUAL - for_one_task) | for_plan
    # With no promise for the whole plan, one for "the task" is meant for the whole job.
    return USUAL | for_one_task


def claims_completion(final_message: str, known: frozenset[str]) -> bool:
    """Whether a sentinel stands on a line of its own in the agent's final message."""
    lines = (line.strip() for line in plain(final_message).splitlines())
    return any(line in known or line.strip("*`") in known for line in lines)
