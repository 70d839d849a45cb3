"""A run's last good reading of its tracker. Views show it, and never ask the tracker."""

from pathlib import Path

import msgspec
from msgspec import Struct

from ralph_tui.files import write_atomically
from ralph_tui.journal.store import RunFolder
from ralph_tui.plans.model import Plan, PlanError, Task


class _Saved(Struct):
    name: str
    kind: str
    tasks: tuple[Task, ...]


def save_tracker_list(folder: RunFolder, plan: Plan) -> None:
    saved = _Saved(str(plan.path), plan.kind, plan.tasks)
    write_atomically(folder.tracker_list, msgspec.json.encode(saved))


def read_tracker_list(folder: RunFolder) -> Plan:
    try:
        saved = msgspec.json.decode(folder.tracker_list.read_bytes(), type=_Saved)
    except (OSError, msgspec.DecodeError):
        raise PlanError("The run has kept no list of its tracker's tasks.") from None
    return Plan(Path(saved.name), saved.kind, saved.tasks)
