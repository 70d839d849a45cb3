"""When each kind of alert warns and when it says stuck: the `[alerts]` table of the config."""

from collections.abc import Mapping

from msgspec import Struct
from msgspec.structs import replace

from ralph_tui.config import values
from ralph_tui.errors import UsageError


class Threshold(Struct, frozen=True):
    """Zero turns a level off."""

    warning: float = 0
    stuck: float = 0


DEFAULTS = {
    "no-progress": Threshold(2, 3),
    "same-failure": Threshold(2, 3),
    "circling": Threshold(1, 2),
    "task-overrun": Threshold(3, 6),
    "agent-error": Threshold(1, 3),
    "false-completion": Threshold(1),
    "empty-tick": Threshold(1, 5),
    "plan-changed": Threshold(1, 1),
    "placeholder": Threshold(1),
    "tests-weakened": Threshold(1),
    "uncommitted": Threshold(1),
    "question": Threshold(1),
    "denied": Threshold(1),
    "repeating": Threshold(4, 10),
    "silent": Threshold(5 * 60, 20 * 60),  # seconds
}


def threshold(configured: Mapping[str, Threshold], kind: str) -> Threshold:
    return configured.get(kind, DEFAULTS[kind])


def read_thresholds(table: object) -> dict[str, Threshold]:
    if not isinstance(table, dict):
        raise values.Expected("a table, such as [alerts] with no-progress = false")
    read = {}
    for key, value in table.items():
        kind = key.replace("_", "-")
        if kind not in DEFAULTS:
            hint = values.nearest(kind, DEFAULTS) or f"The kinds are {', '.join(DEFAULTS)}."
            raise UsageError(f"there is no alert kind {key}.", hint)
        try:
            read[kind] = _read_threshold(kind, value)
        except values.Expected as expected:
            raise UsageError(f"alerts.{key} must be {expected}.") from None
    return read


def _read_threshold(kind: str, value: object) -> Threshold:
    if isinstance(value, bool):
        return DEFAULTS[kind] if value else Threshold()
    if not isinstance(value, dict) or not value.keys() <= {"warning", "stuck"}:
        raise values.Expected("false, or a table such as { warning = 2, stuck = 3 }")
    read = values.seconds if kind == "silent" else values.count
    levels = {level: 0 if limit is False else read(limit) for level, limit in value.items()}
    if levels.get("stuck") and not DEFAULTS[kind].stuck:
        raise values.Expected("true, false or { warning = 1 }: this kind only warns")
    return replace(DEFAULTS[kind], **levels)
