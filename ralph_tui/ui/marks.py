"""Every status as a glyph and a colour, so that it reads without colour too."""

MUTED = "$foreground 60%"
FAINT = "$foreground 25%"
SUCCESS = "$text-success"
WARNING = "$text-warning"
ERROR = "$text-error"
ACCENT = "$text-accent"
PRIMARY = "$text-primary"
ADDED, ADDED_WORD = "on $success 13%", "on $success 25%"
REMOVED, REMOVED_WORD = "on $error 15%", "on $error 30%"
# Among 256 colours, the nearest to those tints of a dark pane is black.
COARSE_TINTS = {
    ADDED: "on #005f00",
    ADDED_WORD: "on #008700",
    REMOVED: "on #5f0000",
    REMOVED_WORD: "on #870000",
}

MARKS: dict[str, tuple[str, str]] = {
    # Verdicts
    "done": ("✓", SUCCESS),
    "progress": ("◐", PRIMARY),
    "idle": ("○", WARNING),
    "failed": ("✗", ERROR),
    "aborted": ("■", ERROR),
    # Tasks
    "open": ("·", MUTED),
    "current": ("▶", ACCENT),
    "aside": ("~", MUTED),
    "chosen": ("»", ACCENT),
    "breakpoint": ("◆", ERROR),
    "undone": ("↶", MUTED),
    # Checks
    "checking": ("◌", PRIMARY),
    "passing": ("✓", SUCCESS),
    "failing": ("✗", ERROR),
    "never passed": ("✗", ERROR),
    # The run's states and outcomes
    "ready": ("○", PRIMARY),
    "starting": ("◌", PRIMARY),
    "running": ("●", SUCCESS),
    "aborting": ("◌", ERROR),
    "pausing": ("◐", WARNING),
    "paused": ("‖", WARNING),
    "frozen": ("*", PRIMARY),
    "waiting": ("◌", WARNING),
    "complete": ("✓", SUCCESS),
    "plan ready": ("✓", SUCCESS),
    "limit": ("■", WARNING),
    "error": ("✗", ERROR),
    # Alerts
    "stuck": ("!", ERROR),
    "warning": ("!", WARNING),
    "notice": ("i", PRIMARY),
}
