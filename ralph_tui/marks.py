"""The glyph and tone of every status, shared by the dashboard, the log and the reports.

A tone is not a colour: each view maps it to its own. A status must read without colour too.
"""

from typing import Literal, NamedTuple

Tone = Literal["success", "warning", "error", "primary", "accent", "muted"]


class Mark(NamedTuple):
    glyph: str
    tone: Tone


MARKS = {
    # Verdicts of iterations
    "done": Mark("✓", "success"),
    "progress": Mark("◐", "primary"),
    "idle": Mark("○", "warning"),
    "failed": Mark("✗", "error"),
    "aborted": Mark("■", "error"),
    "undone": Mark("↶", "muted"),
    # Tasks
    "open": Mark("·", "muted"),
    "current": Mark("▶", "accent"),
    "aside": Mark("~", "muted"),
    "chosen": Mark("»", "accent"),
    "breakpoint": Mark("◆", "error"),
    "merged": Mark("✓", "success"),
    "left open": Mark("↗", "primary"),
    "skipped": Mark("~", "warning"),
    "stopped": Mark("■", "warning"),
    # Checks
    "checking": Mark("◌", "primary"),
    "passing": Mark("✓", "success"),
    "failing": Mark("✗", "error"),
    "never passed": Mark("✗", "error"),
    # States and outcomes of a run
    "ready": Mark("○", "primary"),
    "starting": Mark("◌", "primary"),
    "running": Mark("●", "success"),
    "aborting": Mark("◌", "error"),
    "pausing": Mark("◐", "warning"),
    "stepping": Mark("●", "primary"),
    "paused": Mark("‖", "warning"),
    "frozen": Mark("*", "primary"),
    "waiting": Mark("◌", "warning"),
    "retrying": Mark("↻", "warning"),
    "complete": Mark("✓", "success"),
    "plan ready": Mark("✓", "success"),
    "limit": Mark("■", "warning"),
    "error": Mark("✗", "error"),
    # Alert levels
    "stuck": Mark("!", "error"),
    "warning": Mark("!", "warning"),
    "notice": Mark("i", "primary"),
    "note": Mark("»", "accent"),
    # What `doctor`, `init` and the welcome screen find in a folder
    "found": Mark("✓", "success"),
    "missing": Mark("-", "muted"),
    "blocking": Mark("✗", "error"),
    "offer": Mark("+", "accent"),
    "lacking": Mark("·", "muted"),
}

# An agent's tool calls and to-do items have their own tables: "running" means something else here.
TOOL_MARKS = {
    "running": Mark("▸", "accent"),
    "ok": Mark("✓", "success"),
    "failed": Mark("✗", "error"),
    "denied": Mark("⊘", "warning"),
    "interrupted": Mark("■", "warning"),
}

TODO_MARKS = {
    "completed": Mark("✓", "success"),
    "in_progress": Mark("▶", "accent"),
    "pending": Mark("○", "muted"),
}
