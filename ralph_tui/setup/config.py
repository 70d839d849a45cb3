"""Reads ralph-tui.toml."""

from pathlib import Path
from typing import Any

from ralph_tui.errors import UsageError
from ralph_tui.plans.encoding import decode
from ralph_tui.plans.find import find_file
from ralph_tui.setup.options import OPTIONS, RIVALS
from ralph_tui.setup.values import Expected, nearest
from ralph_tui.text import one_line

CONFIG_NAME = "ralph-tui.toml"


def read_config(root: Path) -> dict[str, Any]:
    path = find_file(root, CONFIG_NAME)
    if path is None:
        return {}
    import tomllib

    try:
        table = tomllib.loads(decode(path.read_bytes()))
        config = dict(_read_key(key, value) for key, value in table.items())
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.", "Mend or remove it.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UsageError(
            f"{path.name} is not valid TOML: {error}.",
            "Mend that line; text needs straight quotes.",
        ) from None
    except UsageError as error:
        raise UsageError(f"{path.name}: {error.cause}", error.mend) from None
    for one, other in RIVALS:
        if config.get(one) and config.get(other):
            raise UsageError(f"{path.name} sets both {one} and {other}.", "Remove one of them.")
    return config


def _read_key(key: str, value: object) -> tuple[str, Any]:
    options = {option.key: option for option in OPTIONS}
    if key not in options:
        mend = nearest(key, options) or f"The keys are: {', '.join(options)}."
        raise UsageError(f"unknown key {key}.", mend)
    try:
        return key, options[key].read(value)
    except Expected as expected:
        raise UsageError(f"{key} must be {expected}, not {one_line(repr(value), 60)}.") from None
