"""Git's configuration: its settings, and whose name goes on a commit."""

from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from ralph_tui.git.repo import GitError, Repo, os_name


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


@lru_cache(maxsize=32)
def commit_identity(repo: Repo) -> dict[str, str]:
    """Ours, where git knows none."""
    env: dict[str, str] = {}
    for role in ("AUTHOR", "COMMITTER"):
        try:
            repo.run("var", f"GIT_{role}_IDENT")
        except GitError:
            env |= {f"GIT_{role}_NAME": "ralph-tui", f"GIT_{role}_EMAIL": "ralph-tui@localhost"}
    return env


def identity(directory: Path) -> str:
    """`Name <email>`, or nothing where git would refuse to commit. Needs no repo."""
    try:
        Repo.at(directory).run("var", "GIT_COMMITTER_IDENT")
        return Repo.at(directory).run("var", "GIT_AUTHOR_IDENT").rsplit(" ", 2)[0]
    except GitError:
        return ""


def set_identity(repo: Repo, name: str, email: str) -> None:
    repo.run("config", "--local", "--", "user.name", name)
    repo.run("config", "--local", "--", "user.email", email)


def hooks_folder(repo: Repo, home: Repo) -> Path:
    """Where the user's hooks are. A lane lacks a folder that is ignored, and uses `home`'s."""
    settings = [entry.value for entry in config_entries(repo) if entry.key == "core.hookspath"]
    if not settings:
        return repo.common_dir / "hooks"
    folder = Path(settings[-1]).expanduser()
    return repo.root / folder if (repo.root / folder).is_dir() else home.root / folder
