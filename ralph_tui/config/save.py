"""Writes ralph-tui.toml: a new, commented one, or more keys in one that exists."""

import json
import re
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ralph_tui.config.options import OPTIONS, RIVALS
from ralph_tui.errors import RalphError, UsageError
from ralph_tui.files import decode_text, lossless_codec, write_atomically

_HEADER = "# Each key is an option of `ralph-tui run --help`, with underscores. Flags win.\n"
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


def toml_value(value: object) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(toml_value, value))}]"
    if isinstance(value, float):  # The options' readers take no exponent.
        digits = f"{value:.9f}".rstrip("0").rstrip(".")
        return f'"{digits}"' if "e" in repr(value) else digits
    text = json.dumps(value, ensure_ascii=False)
    if re.search("[\ud800-\udfff]", text):
        raise UsageError(f"{value!a} is not UTF-8, so it cannot be saved.", "Type it again.")
    return re.sub("[\x7f-\x9f]", lambda control: f"\\u{ord(control[0]):04x}", text)


def config_text(chosen: Mapping[str, Any]) -> str:
    rivals = {key for pair in RIVALS if chosen.keys() & pair for key in pair}
    examples = {key: it for key, it in _EXAMPLES.items() if key not in {*chosen, *rivals}}
    return _HEADER + _entries(chosen) + _entries(examples, "# ")


def sort_out(
    config: Mapping[str, Any], chosen: Mapping[str, Any]
) -> tuple[dict[str, Any], list[str]]:
    """The chosen keys that the config lacks, and a sentence for each that it contradicts."""
    against = {key: key for key in chosen if key in config and config[key] != chosen[key]}
    for pair in RIVALS:
        against |= {
            one: other for one, other in (pair, pair[::-1]) if one in chosen and other in config
        }
    if other_agent := against.get("agent") or against.get("agent_command"):
        against |= {key: other_agent for key in ("model", "agent_args") if key in chosen}
    conflicts = [
        f"It keeps {theirs} = {toml_value(config[theirs])}, "
        f"so {ours} = {toml_value(chosen[ours])} is not saved."
        for ours, theirs in against.items()
    ]
    return {key: it for key, it in chosen.items() if key not in {*config, *against}}, conflicts


def add_keys(path: Path, new: Mapping[str, Any]) -> None:
    """Every byte that was there stays."""
    old = path.read_bytes()
    codec = lossless_codec(old)
    text = old.decode(*codec)
    entries = _entries(new)
    wanted = tomllib.loads(decode_text(old)) | tomllib.loads(entries)
    # After a [table] header the keys would belong to that table.
    tables = (header.start() for header in re.finditer(r"(?m)(?:^|(?<=\ufeff))[ \t]*\[", text))
    for at in (len(text), *tables):
        added = entries if at == len(text) else entries + "\n"
        added = added.replace("\n", "\r\n") if "\r\n" in text else added
        data = (text[:at] + added + text[at:]).encode(*codec)
        with suppress(tomllib.TOMLDecodeError):
            if tomllib.loads(decode_text(data)) == wanted:
                write_atomically(path, data)
                return
    raise RalphError(f"Cannot add {', '.join(new)} to {path.name}.", "Add them by hand.")


def _entries(chosen: Mapping[str, Any], prefix: str = "") -> str:
    return "".join(
        f"\n# {option.help}\n{prefix}{option.key} = {toml_value(chosen[option.key])}\n"
        for option in OPTIONS
        if option.key in chosen
    )
