"""Recognises a loop that keeps its tasks in a tracker, and not in a file."""

import re

TRACKER_NAMES = {"beads": "beads", "github": "GitHub issues", "linear": "Linear", "jira": "Jira"}

_BEADS = re.compile(r"\b(?:bd|br) (?:ready|close|list)\b|\b[Uu]se (?:bd|br) to\b")
_GITHUB = re.compile(r"\bgh issue list\b([^\n|`)]*)")
_LABEL = re.compile(r"""\s(?:--label|-l)[ =]("[^"]*"|'[^']*'|\S+)""")
_NARROWS = re.compile(r"\s(?:--(?:assignee|author|milestone|search|repo|mention)|-[aAmSR])\b")
UNKNOWN_SELECTION = "github?"  # some of the issues, chosen in a way that cannot be followed


def tracker_in(text: str) -> str:
    """The tracker from which a command or a prompt takes its tasks, as --plan names it."""
    if _BEADS.search(text):
        return "beads"
    if not (listing := _GITHUB.search(text)):
        return ""
    labels = [label.strip("\"'") for label in _LABEL.findall(listing[1])]
    if _NARROWS.search(listing[1]) or len(labels) > 1:
        return UNKNOWN_SELECTION
    if not labels:
        return "github"
    return f"github:{labels[0]}" if re.fullmatch(r"[\w :/.-]+", labels[0]) else UNKNOWN_SELECTION
