"""Whether the agent claimed that the whole plan is finished."""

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
_NEVER = re.compile(
    r"\b(block|stuck|fail|error|abort|help|gutter|continu|next|decide|incomplete|not\b|need|retry)"
)
_UNIT = r"(task|story|issue|item|ticket|iteration|step|feature|phase)"
_WHOLE = re.compile(r"\b(all|every\w*|entire|whole|no more|no open|none|nothing|remain\w*|left)\b")
_ONE = re.compile(rf"\b(this|the|your|one|a|each|current|single|that) {_UNIT}\b")


def sentinels(prompt: str, configured: str) -> frozenset[str]:
    if configured.strip():
        return frozenset({configured.strip()})
    for_plan: set[str] = set()
    for_less: set[str] = set()
    previous_end = 0
    for match in _PROMISE.finditer(prompt):
        lead = prompt[max(previous_end, match.start() - 200) : match.start()]
        previous_end = match.end()
        name = re.sub(r"[\W_]+", " ", match[1].lower())
        if _NEVER.search(name) or (re.search(rf"\b{_UNIT}\b", name) and not _WHOLE.search(name)):
            continue
        sentence = re.split(r"[.!?]\s", lead.lower())[-1]
        one_task = _ONE.search(sentence) and not _WHOLE.search(f"{sentence} {name}")
        (for_less if one_task else for_plan).add(match[0])
    # A promise for "the task" is for the whole job unless the prompt has another for that.
    return (USUAL - for_less) | for_plan if for_plan else USUAL | for_less


def claims_completion(final_message: str, known: frozenset[str]) -> bool:
    lines = (line.strip() for line in plain(final_message).splitlines())
    return any(line in known or line.strip("*`") in known for line in lines)
