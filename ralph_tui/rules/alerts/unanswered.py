"""Alerts about an agent that asked for an answer or a permission, and got none."""

import re

from ralph_tui.config.thresholds import Threshold
from ralph_tui.rules.alerts.facts import Facts, Finding
from ralph_tui.rules.alerts.live import call_name
from ralph_tui.text import and_more, one_line, plain

_CHOICE = re.compile(r"\s*(?:[-*•]|\(?\w[.)])\s")
_ASKS = re.compile(r"[^\W\d][^?]*[\w)`'\"”*][?\uff1f][*_\"”)]*$")


def question(facts: Facts, limits: Threshold) -> Finding | None:
    """The final message ends on a question, perhaps followed by a list of choices."""
    latest = facts.latest
    if latest.closed or latest.failure:
        return None
    for line in reversed([line.strip() for line in plain(latest.final).splitlines()]):
        if _ASKS.search(line[-200:]):
            return Finding(
                "warning",
                evidence=f"#{latest.number} ended on a question: “{one_line(line[-200:])}”",
                next_move="Answer it in a note (n).",
                nudge="The last iteration ended on a question. Unless a note here answers it, "
                "nobody will: make the most reasonable choice, write it down, and carry on.",
            )
        if line and not _CHOICE.match(line):
            break
    return None


def denied(facts: Facts, limits: Threshold) -> Finding | None:
    """A tool call was refused."""
    if not facts.denied:
        return None
    call = call_name(facts.denied[0])
    more = and_more(len(facts.denied) - 1)
    allow = "Start again with --permissions all to allow it"
    if facts.permissions == "all":
        allow = "Allow it in the agent's own settings"
    return Finding(
        "warning",
        evidence=f"#{facts.latest.number} was refused {call}{more}.",
        next_move=f"{allow}, or leave a note (n) that names another way.",
        nudge=f"{call} was refused, and will be again. Do without it, or write down what you need.",
    )
