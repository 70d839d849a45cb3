"""Reads and validates ralph-tui.toml, and the user's defaults for all repos."""

import os
from pathlib import Path
from typing import Any

from ralph_tui.config.options import OPTIONS, find_rivals, with_paths
from ralph_tui.config.values import InvalidValue, did_you_mean
from ralph_tui.errors import UsageError
from ralph_tui.files import decode_text
from ralph_tui.plans.find import find_file
from ralph_tui.text import one_line

CONFIG_NAME = "ralph-tui.toml"
# The npm package that has our name keeps a config.toml in the same folder, with these keys.
_KEYS_OF_THE_PEER = {"configVersion", "tracker", "defaultAgent", "agents", "maxIterations"}


def user_folder() -> Path:
    config_home = os.environ.get("XDG_CONFIG_HOME", "")
    if not os.path.isabs(config_home):
        config_home = os.path.expanduser("~/.config")
    return Path(config_home, "ralph-tui")


def user_config_path() -> Path | None:
    paths = (user_folder() / name for name in (CONFIG_NAME, "config.toml"))
    return next(filter(os.path.exists, paths), None)


def read_user_config() -> dict[str, Any]:
    """A plan is looked for in each repo. Any other path starts in the file's folder."""
    path = user_config_path()
    if path is None:
        return {}
    config = _read(path, str(path))
    others = {key: value for key, value in config.items() if key != "plan"}
    return config | with_paths(others, lambda name: str(path.parent / os.path.expanduser(name)))


def read_config(folder: Path) -> dict[str, Any]:
    """The options that the file sets, by key; none if there is no file."""
    path = find_file(folder, CONFIG_NAME)
    return _read(path, path.name) if path else {}


def _read(path: Path, name: str) -> dict[str, Any]:
    import tomllib

    try:
        table = tomllib.loads(decode_text(path.read_bytes()))
        if path.name == "config.toml" and table.keys() & _KEYS_OF_THE_PEER:
            return {}
        config = {key: read_value(key, written) for key, written in table.items()}
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.", "Fix or remove it.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UsageError(
            f"{name} is not valid TOML: {error}.",
            "Fix that line; text needs straight quotes.",
        ) from None
    except UsageError as error:
        raise UsageError(f"{name}: {error.cause}", error.hint) from None
    if rivals := find_rivals(config):
        raise UsageError(f"{name} sets both {' and '.join(rivals)}.", "Remove one of them.")
    return config


def read_value(key: str, written: object) -> Any:
    if key not in OPTIONS:
        hint = did_you_mean(key, OPTIONS) or f"The keys are: {', '.join(OPTIONS)}."
        raise UsageError(f"unknown key {key}.", hint)
    try:
        return OPTIONS[key].type.read(written)
    except InvalidValue as error:
        shown = one_line(repr(written), 60)
        raise UsageError(f"{key} must be {error.expected}, not {shown}.") from None
