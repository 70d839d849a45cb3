"""Reads and validates ralph-tui.toml."""

from pathlib import Path
from typing import Any

from ralph_tui.config.options import OPTIONS, find_rivals
from ralph_tui.config.values import InvalidValue, did_you_mean
from ralph_tui.errors import UsageError
from ralph_tui.files import decode_text
from ralph_tui.plans.find import find_file
from ralph_tui.text import one_line

CONFIG_NAME = "ralph-tui.toml"


def read_config(root: Path) -> dict[str, Any]:
    """The options that the file sets, by key; none if there is no file."""
    path = find_file(root, CONFIG_NAME)
    if path is None:
        return {}
    import tomllib

    try:
        table = tomllib.loads(decode_text(path.read_bytes()))
        config = {key: _read_value(key, written) for key, written in table.items()}
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.", "Fix or remove it.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UsageError(
            f"{path.name} is not valid TOML: {error}.",
            "Fix that line; text needs straight quotes.",
        ) from None
    except UsageError as error:
        raise UsageError(f"{path.name}: {error.cause}", error.hint) from None
    if rivals := find_rivals(config):
        raise UsageError(f"{path.name} sets both {' and '.join(rivals)}.", "Remove one of them.")
    return config


def _read_value(key: str, written: object) -> Any:
    if key not in OPTIONS:
        hint = did_you_mean(key, OPTIONS) or f"The keys are: {', '.join(OPTIONS)}."
        raise UsageError(f"unknown key {key}.", hint)
    try:
        return OPTIONS[key].type.read(written)
    except InvalidValue as error:
        shown = one_line(repr(written), 60)
        raise UsageError(f"{key} must be {error.expected}, not {shown}.") from None
