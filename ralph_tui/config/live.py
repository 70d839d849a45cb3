"""The options that can change during a run."""

from collections.abc import Mapping
from typing import Any

from msgspec.structs import asdict

from ralph_tui.config.load import read_value
from ralph_tui.config.options import (
    AGENT_KEYS,
    BUDGET_KEYS,
    OPTIONS,
    PROMPT_KEYS,
    Options,
    find_rivals,
    overlay,
    value_text,
)
from ralph_tui.config.values import did_you_mean
from ralph_tui.errors import UsageError
from ralph_tui.text import one_line

LIMIT_KEYS = ("max_iterations", *BUDGET_KEYS)
LIVE_KEYS = (
    *AGENT_KEYS,
    *("model", "fallback", "escalate"),
    *PROMPT_KEYS,
    *("check", "check_timeout"),
    *LIMIT_KEYS,
    *("timeout", "delay", "on_stuck"),
)
_UNSET = Options()


def read_changes(written: Mapping[str, object]) -> dict[str, Any]:
    """Values as a person or a config gave them. An empty one takes the setting off."""
    changes = {}
    for key, value in written.items():
        if key not in LIVE_KEYS:
            raise _not_live(key)
        default = getattr(_UNSET, key)
        is_off = value in ("", (), []) and not default
        changes[key] = default if is_off else read_value(key, value)
    if rivals := find_rivals(changes):
        raise UsageError(f"{' and '.join(rivals)} exclude each other.", "Set one of them.")
    return changes


def with_changes(options: Options, changes: Mapping[str, Any]) -> Options:
    return Options(**flags_with(asdict(options), changes))


def flags_with(flags: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Another agent drops the model. A contract only hides the user's own prompt."""
    replacing = {key: value for key, value in changes.items() if value and key != "contract"}
    return {**overlay(flags, replacing), **changes}


def changes_in_words(changes: Mapping[str, Any]) -> dict[str, str]:
    """Each value on one line; "none" for a setting that is off."""
    return {
        key: one_line(value_text(key, value).replace("\n", "; ")) if value else "none"
        for key, value in changes.items()
    }


def list_changes(words: Mapping[str, str]) -> str:
    return ", ".join(f"{key} = {value}" for key, value in words.items())


def _not_live(key: str) -> UsageError:
    known = f"These can be set: {', '.join(LIVE_KEYS)}."
    if key in OPTIONS:
        return UsageError(f"{key} cannot change during a run.", known)
    return UsageError(
        f"There is no setting {one_line(key)}.", did_you_mean(key, LIVE_KEYS) or known
    )
