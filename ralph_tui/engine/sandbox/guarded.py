"""The files within a sandbox's reach that would run or steer things outside it."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from ralph_tui.agents.table import AGENTS
from ralph_tui.config.load import CONFIG_NAME
from ralph_tui.engine.sandbox.mounts import real
from ralph_tui.git.repo import GitError, Repo, os_name

# What stands in for each while it is missing, so that there is something to mount on: a file's
# text, or None for a folder. Git acts as if they were not there.
GIT_CONTROLS = {
    "config": "",
    "config.worktree": "",
    "commondir": ".\n",
    "hooks": None,
    "info": None,
    "modules": None,
    "worktrees": None,
}
LINKED_GIT_CONTROLS = {"config.worktree": "", "commondir": "", "gitdir": "", "modules": None}
SHARED_FOR_COMMITS = ("objects", "refs", "logs", "reftable", "lfs", "rr-cache")
_HABITS = (
    *("user.name", "user.email", "author.", "committer.", "init.defaultbranch", "filter.lfs."),
    *("core.autocrlf", "core.eol", "core.excludesfile", "core.attributesfile", "core.hookspath"),
)


class GitSettings:
    """The user's git config as it applies to one work tree."""

    def __init__(self, repo: Repo) -> None:
        self._repo = repo
        words = os_name(repo.run("config", "--list", "--show-origin", "-z")).split("\0")
        self._entries = [
            (repo.root / origin.removeprefix("file:"), *setting.partition("\n")[::2])
            for origin, setting in zip(words[::2], words[1::2], strict=False)
            if origin.startswith("file:")
        ]

    def controls(self) -> Iterator[Path]:
        """Config files, those that they include or may include, and hooks."""
        for file, key, value in self._entries:
            yield file
            if key.startswith(("include.", "includeif.")) and key.endswith(".path"):
                yield file.parent / os.path.expanduser(value)
            elif key in ("core.hookspath", "core.fsmonitor") and value:
                yield (hooks := self._repo.root / os.path.expanduser(value))
                if hooks.name == "_":  # Husky's stubs run the scripts one folder up.
                    yield hooks.parent
        yield from filter(Path.is_symlink, self._repo.common_dir.glob("hooks/*"))

    def needs(self) -> Iterator[Path]:
        """What the habits name."""
        for _, key, value in self._entries:
            if key in ("core.excludesfile", "core.attributesfile", "core.hookspath"):
                path = Path(os.path.expanduser(value))
                if path.is_absolute() and not path.is_relative_to("/dev"):
                    yield path

    def habits(self) -> str:
        """A config file with the identity and what shapes a commit, and no credentials."""
        lines = []
        for _, key, value in self._entries:
            if key.startswith(_HABITS):
                section, *middle, name = key.split(".")
                heading = " ".join([section, *map(_quoted, middle)])
                lines.append(f"[{heading}]\n\t{name} = {_quoted(value)}\n")
        return "".join(lines)


def in_work_tree(root: Path) -> list[Path]:
    """Those that exist now: settings in any letter case, and nested repositories."""
    settings = _settings_names()
    # With a HEAD of its own, the root could pass for a git directory.
    found = [
        path for path in root.iterdir() if path.name.casefold() in settings or path.name == "HEAD"
    ]
    return found + list(_nested_repositories(root))


def among(repo: Repo, paths: Iterable[str]) -> list[str]:
    """Those of a commit's paths that are guarded. No mount keeps a change out of a commit."""
    settings = _settings_names()
    controls = set(map(real, GitSettings(repo).controls())) - {repo.root, *repo.root.parents}
    return [
        path
        for path in paths
        if path.partition("/")[0].casefold() in settings
        or any((repo.root / os_name(path)).is_relative_to(control) for control in controls)
    ]


def submodule_git_dirs(git_dir: Path) -> Iterator[Path]:
    for folder, inner, files in os.walk(git_dir / "modules"):
        if "HEAD" in files and "config" in files:
            inner.clear()
            yield Path(folder)
            yield from submodule_git_dirs(Path(folder))


def _settings_names() -> set[str]:
    """Not a constant: asking an agent for its needs may read its config."""
    return {CONFIG_NAME, *(name for agent in AGENTS.values() for name in agent.needs.in_project)}


def _nested_repositories(root: Path) -> Iterator[Path]:
    """Git outside looks into these, and obeys their config."""
    with suppress(GitError):
        listing = Repo(root, root, root).run("ls-files", "-z", "-t", "-so", "--exclude-standard")
        for line in os_name(listing).split("\0"):
            if line.startswith("? "):
                name = line[2:] if line.endswith("/") else ""
            else:
                name = line.partition("\t")[2] if line[2:].startswith("160000") else ""
            folder = root / name
            if name and os.path.lexists(folder / ".git") and root in folder.resolve().parents:
                yield folder / ".git"


def _quoted(value: str) -> str:
    return '"' + value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
