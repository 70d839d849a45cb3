"""Writes ralph-tui.toml: a new, commented one, or more keys in one that exists."""

import re
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import Item

from ralph_tui.config.load import CONFIG_NAME, read_config
from ralph_tui.config.options import (
    AGENT_KEYS,
    AGENT_SETTINGS,
    OPTIONS,
    RIVALS,
    overlay,
    with_paths,
    with_rivals,
)
from ralph_tui.config.setup import relative_to_root
from ralph_tui.errors import RalphError, UsageError
from ralph_tui.files import lossless_codec, write_atomically
from ralph_tui.plans.find import find_file

_HEADER = "# Each key is an option of `ralph-tui run --help`, with underscores. Flags win."
_EXAMPLES: dict[str, object] = {
    "max_iterations": 10,
    "agent": "claude",
    "model": "NAME",
    "permissions": "edits",
    "check": ("make test",),
    "timeout": "45m",
    "max_cost": 5,
    "max_time": "8h",
    "on_stuck": "stop",
}

Write = Callable[[Path, bytes], object]


def config_text(chosen: Mapping[str, Any]) -> str:
    """A new config: the chosen options, then some common others as comments."""
    lines = [_HEADER]
    for key, spec in OPTIONS.items():
        if key in chosen:
            lines += ["", f"# {spec.help.text}", _assignment(key, chosen[key])]
    settled = with_rivals(chosen)
    for key, example in _EXAMPLES.items():
        if key not in settled:
            lines += ["", f"# {OPTIONS[key].help.text}", f"# {_assignment(key, example)}"]
    return "\n".join(lines) + "\n"


def unsaved_keys(config: Mapping[str, Any], chosen: Mapping[str, Any]) -> dict[str, Any]:
    """The chosen options that the config lacks and does not contradict."""
    conflicts = _conflicts(config, chosen)
    return {key: chosen[key] for key in chosen if key not in config and key not in conflicts}


def describe_conflicts(config: Mapping[str, Any], chosen: Mapping[str, Any]) -> list[str]:
    return [
        f"{CONFIG_NAME} keeps {_assignment(kept, config[kept])}, "
        f"so {_assignment(dropped, chosen[dropped])} is not saved."
        for dropped, kept in _conflicts(config, chosen).items()
    ]


def _conflicts(config: Mapping[str, Any], chosen: Mapping[str, Any]) -> dict[str, str]:
    """For each chosen key that the config contradicts, the config's key that does so."""
    conflicts = {key: key for key in chosen if key in config and config[key] != chosen[key]}
    for pair in RIVALS:
        for key, rival in (pair, reversed(pair)):
            if key in chosen and rival in config:
                conflicts[key] = rival
    if agent_key := next(filter(None, map(conflicts.get, AGENT_KEYS)), None):
        for key in AGENT_SETTINGS:
            if key in chosen:
                conflicts[key] = agent_key
    return conflicts


def save_settings(
    folder: Path, settings: Mapping[str, Any], write: Write = write_atomically
) -> str:
    """Makes a folder's config say this, whatever it said of these options before."""
    try:
        _save(
            folder, with_paths(settings, lambda path: relative_to_root(folder, Path(path))), write
        )
    except OSError as error:
        raise RalphError(f"Cannot write {CONFIG_NAME}: {error.strerror}.") from None
    return f"Saved {', '.join(settings)} to {CONFIG_NAME}."


def _save(folder: Path, settings: Mapping[str, Any], write: Write) -> None:
    given = {key: value for key, value in settings.items() if value != ""}  # "" is no setting.
    if given.get("contract"):  # It has been chosen over them, and a config cannot have both.
        given = overlay(given, {"contract": given["contract"]})
    path = find_file(folder, CONFIG_NAME)
    if path is None:
        write(folder / CONFIG_NAME, config_text(given).encode())
        return
    config = read_config(folder)
    changed = {key: value for key, value in given.items() if config.get(key, ...) != value}
    kept = overlay(config, given).keys() - (settings.keys() - given.keys())
    add_keys(path.resolve(), changed, config.keys() - kept, write)


def add_keys(
    path: Path,
    new: Mapping[str, Any],
    without: Collection[str] = (),
    write: Write = write_atomically,
) -> None:
    """Sets and removes keys in a config. Its encoding, comments and line ends stay as they are."""
    old = path.read_bytes()
    codec = lossless_codec(old)
    try:
        text = old.decode(*codec)
        body = text.removeprefix("\ufeff")
        bom = text.removesuffix(body)
        write(path, (bom + _with_keys(body, new, without)).encode(*codec))
    except (UnicodeError, TOMLKitError):
        raise RalphError(
            f"Cannot add {', '.join(new)} to {path.name}.", "Add them by hand."
        ) from None


def _with_keys(text: str, new: Mapping[str, Any], without: Collection[str]) -> str:
    document = tomlkit.parse(text)
    for key in without:
        del document[key]
    for key, value in new.items():
        item = _toml_value(value)
        document[key] = item if key in document else item.comment(OPTIONS[key].help.text)
    written = tomlkit.dumps(document)
    if "\r\n" in text and "\n" not in text.replace("\r\n", ""):  # tomlkit adds lines with LF.
        return re.sub(r"\r?\n", "\r\n", written)
    return written


def _assignment(key: str, value: object) -> str:
    return f"{key} = {_toml_value(value).as_string()}"


def _toml_value(value: object) -> Item:
    if value is None:  # `review = false`
        return tomlkit.item(False)
    if isinstance(value, tuple):
        return tomlkit.item([_toml_value(element) for element in value])
    if isinstance(value, float) and value.is_integer():
        return tomlkit.item(int(value))
    if isinstance(value, str) and re.search("[\ud800-\udfff]", value):
        raise UsageError(f"{value!a} is not UTF-8, so it cannot be saved.", "Type it again.")
    return tomlkit.item(value)
