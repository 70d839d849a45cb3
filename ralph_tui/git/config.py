"""Reads git's configuration with the file that each setting comes from, and writes a copy."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from ralph_tui.git.repo import Repo, os_name


class ConfigEntry(NamedTuple):
    """One setting. Git gives its section and name in lower case."""

    file: Path
    key: str
    value: str


def config_entries(repo: Repo) -> list[ConfigEntry]:
    """Every setting that a file makes for this work tree, in the order in which git reads them."""
    fields = os_name(repo.run("config", "--list", "--show-origin", "-z")).split("\0")
    entries = []
    for origin, setting in zip(fields[::2], fields[1::2], strict=False):
        if origin.startswith("file:"):
            key, _, value = setting.partition("\n")
            entries.append(ConfigEntry(repo.root / origin.removeprefix("file:"), key, value))
    return entries


def config_text(entries: Iterable[ConfigEntry]) -> str:
    """A config file that makes these settings."""
    lines = []
    for entry in entries:
        section, *subsections, name = entry.key.split(".")
        heading = " ".join([section, *map(_quoted, subsections)])
        lines.append(f"[{heading}]\n\t{name} = {_quoted(entry.value)}\n")
    return "".join(lines)


def _quoted(value: str) -> str:
    return '"' + value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
