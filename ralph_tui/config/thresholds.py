"""When each kind of alert warns and when it says stuck: the `[alerts]` table of the config."""

from collections.abc import Mapping
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from ralph_tui.config import values
from ralph_tui.config.values import InvalidValue, ValueType, did_you_mean
from ralph_tui.errors import UsageError


class Threshold(Struct, frozen=True):
    """The count, or the seconds, at which an alert reaches each level. Zero turns a level off."""

    warning: float = 0
    stuck: float = 0


DEFAULTS = {
    "needs-you": Threshold(1, 1),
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
    "ignored-committed": Threshold(1),
    "work-destroyed": Threshold(1),
    "question": Threshold(1),
    "denied": Threshold(1),
    "repeating": Threshold(4, 10),
    "silent": Threshold(5 * 60, 20 * 60),  # seconds
}
_STUCK_ON_REQUEST = ("work-destroyed",)


def threshold(configured: Mapping[str, Threshold], kind: str) -> Threshold:
    return configured.get(kind, DEFAULTS[kind])


def read_thresholds(table: Mapping[str, object]) -> dict[str, Threshold]:
    thresholds = {}
    for key, written in table.items():
        kind = key.replace("_", "-")
        if kind not in DEFAULTS:
            hint = did_you_mean(kind, DEFAULTS) or f"The kinds are {', '.join(DEFAULTS)}."
            raise UsageError(f"there is no alert kind {key}.", hint)
        try:
            thresholds[kind] = _read_threshold(kind, _SETTING.read(written))
        except InvalidValue as error:
            raise UsageError(f"alerts.{key} must be {error.expected}.") from None
    return thresholds


def _read_threshold(kind: str, setting: bool | dict[str, object]) -> Threshold:
    if setting is True:
        return DEFAULTS[kind]
    if setting is False:
        return Threshold()
    limit_type = values.DURATION if kind == "silent" else values.COUNT
    limits = {}
    for level, limit in setting.items():
        limits[level] = 0 if limit is False else limit_type.read(limit)
    if limits.get("stuck") and not (DEFAULTS[kind].stuck or kind in _STUCK_ON_REQUEST):
        raise InvalidValue("true, false or { warning = 1 }: this kind only warns")
    return replace(DEFAULTS[kind], **limits)


_SETTING = ValueType(
    "false, or a table such as { warning = 2, stuck = 3 }",
    bool | dict[Literal["warning", "stuck"], Any],
    lambda setting: setting,
)
THRESHOLDS = ValueType(
    "a table, such as [alerts] with no-progress = false", dict[str, Any], read_thresholds
)
