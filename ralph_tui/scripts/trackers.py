"""Recognises a loop that keeps its tasks in a tracker, and not in a file."""

import re

TRACKER_NAMES = {"beads": "beads", "github": "GitHub issues", "linear": "Linear", "jira": "Jira"}

_USES = {
    "beads": re.compile(r"\b(?:bd|br) (?:ready|close|list)\b|\b[Uu]se (?:bd|br) to\b"),
    "github": re.compile(r"\bgh issue list\b"),
}


def tracker_in(text: str) -> str:
    """The tracker from which a command or a prompt takes its tasks; empty if none."""
    return next((name for name, use in _USES.items() if use.search(text)), "")
