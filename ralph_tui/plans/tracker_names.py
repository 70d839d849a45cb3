"""The names by which a tracker is given in place of a plan's path."""

import re

BEADS = "beads"
COMMAND = "plan command"  # stands for --plan-command


def is_tracker_name(name: str) -> bool:
    """`github`, `github:LABEL` or `beads`. A file or folder of that name still wins."""
    return bool(re.fullmatch(r"beads|github(:.+)?", name))
