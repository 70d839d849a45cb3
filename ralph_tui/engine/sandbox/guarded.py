"""Lists the guarded files: those within a job's reach that run or steer things outside it."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from ralph_tui.agents.table import AGENTS
from ralph_tui.config.load import CONFIG_NAME
from ralph_tui.engine.sandbox.mounts import real_path
from ralph_tui.git.config import config_entries, config_text
from ralph_tui.git.repo import Repo, os_name
from ralph_tui.git.submodules import nested_repositories

# The guarded names in a git directory. One that is missing gets a stand-in, so that there is
# something to mount on: a file with this text, or for None a folder. Git acts as it did before.
IN_GIT_DIR = {
    "config": "",
    "config.worktree": "",
    "commondir": ".\n",
    "hooks": None,
    "info": None,
    "modules": None,
    "worktrees": None,
}
IN_LINKED_GIT_DIR = {"config.worktree": "", "commondir": "", "gitdir": "", "modules": None}

_PATH_SETTINGS = ("core.excludesfile", "core.attributesfile", "core.hookspath")
_COMMIT_SETTINGS = (
    *("user.name", "user.email", "author.", "committer.", "init.defaultbranch", "filter.lfs."),
    *("core.autocrlf", "core.eol", *_PATH_SETTINGS),
)


class GitSettings:
    """The user's git config as it applies to one work tree."""

    def __init__(self, repo: Repo) -> None:
        self._repo = repo
        self._entries = config_entries(repo)

    def guarded_paths(self) -> Iterator[Path]:
        """Config files, those that they include or may include, and hooks."""
        for file, key, value in self._entries:
            yield file
            if key.startswith(("include.", "includeif.")) and key.endswith(".path"):
                yield file.parent / os.path.expanduser(value)
            elif key in ("core.hookspath", "core.fsmonitor") and value:
                hooks = self._repo.root / os.path.expanduser(value)
                yield hooks
                if hooks.name == "_":  # Husky's stubs run the scripts one folder up.
                    yield hooks.parent
        yield from filter(Path.is_symlink, self._repo.common_dir.glob("hooks/*"))

    def config_for_sandbox(self) -> str:
        """A config file with the identity and what shapes a commit, and no credentials."""
        kept = (entry for entry in self._entries if entry.key.startswith(_COMMIT_SETTINGS))
        return config_text(kept)

    def paths_for_sandbox(self) -> Iterator[Path]:
        """The files that `config_for_sandbox` names, which must be visible inside."""
        for _, key, value in self._entries:
            if key in _PATH_SETTINGS:
                path = Path(os.path.expanduser(value))
                if path.is_absolute() and not path.is_relative_to("/dev"):
                    yield path


def in_work_tree(root: Path) -> list[Path]:
    """The guarded paths that exist now: settings in any letter case, and nested repositories."""
    settings = _settings_names()
    # With a HEAD of its own, the root could pass for a git directory.
    found = [
        path for path in root.iterdir() if path.name.casefold() in settings or path.name == "HEAD"
    ]
    # Git outside the sandbox looks into nested repositories, and obeys their config.
    return [*found, *nested_repositories(root)]


def among(repo: Repo, paths: Iterable[str]) -> list[str]:
    """Those of a commit's paths that are guarded. No mount keeps a change out of a commit."""
    settings = _settings_names()
    git_paths = {real_path(path) for path in GitSettings(repo).guarded_paths()}
    git_paths -= {repo.root, *repo.root.parents}

    def is_guarded(path: str) -> bool:
        if path.partition("/")[0].casefold() in settings:
            return True
        return any((repo.root / os_name(path)).is_relative_to(other) for other in git_paths)

    return list(filter(is_guarded, paths))


def _settings_names() -> set[str]:
    """The names of our config and every agent's. Not a constant: `needs` may read a file."""
    return {CONFIG_NAME, *(name for agent in AGENTS.values() for name in agent.needs.in_project)}
