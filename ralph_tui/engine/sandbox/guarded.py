"""Lists and protects the files within a job's reach that run or steer things outside it.

A guarded file that exists is mounted read-only. One that does not exist cannot be mounted on, so
if the job creates it, it is moved away before anything outside the sandbox reads it.
"""

import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import product
from pathlib import Path
from tempfile import mkdtemp

import msgspec
from msgspec import Struct

from ralph_tui.agents.base import Needs
from ralph_tui.agents.table import AGENTS
from ralph_tui.config.load import CONFIG_NAME
from ralph_tui.config.sandbox import can_commit_in_sandbox
from ralph_tui.engine.sandbox.mounts import MountTable, real_path
from ralph_tui.files import write_atomically
from ralph_tui.git.config import config_entries, config_text
from ralph_tui.git.repo import Repo, os_name
from ralph_tui.git.submodules import nested_repositories, submodule_git_dirs
from ralph_tui.process.containers import remove_container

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


def in_work_tree(root: Path, folder: str) -> list[Path]:
    """The guarded paths that exist now: settings in any letter case, and nested repositories.

    `folder` is where the job runs. Agents read settings there, and in each folder above it.
    """
    settings = _settings_names()
    # With a HEAD of its own, the root could pass for a git directory.
    found = [
        path
        for place in _folder_and_parents(folder)
        for path in (root / place).glob("*")
        if path.name.casefold() in settings or path.name == "HEAD"
    ]
    # Git outside the sandbox looks into nested repositories, and obeys their config.
    return [*found, *nested_repositories(root)]


def _folder_and_parents(folder: str) -> list[Path]:
    return [Path(folder), *Path(folder).parents]


def among(repo: Repo, paths: Iterable[str], folder: str) -> list[str]:
    """Those of a commit's paths that are guarded. No mount keeps a change out of a commit."""
    settings = _settings_names()
    git_paths = {real_path(path) for path in GitSettings(repo).guarded_paths()}
    git_paths -= {repo.root, *repo.root.parents}

    def is_guarded(path: str) -> bool:
        for place in filter(Path(path).is_relative_to, _folder_and_parents(folder)):
            if "".join(Path(path).relative_to(place).parts[:1]).casefold() in settings:
                return True
        return any((repo.root / os_name(path)).is_relative_to(other) for other in git_paths)

    return list(filter(is_guarded, paths))


def _settings_names() -> set[str]:
    """The names of our config and every agent's. Not a constant: `needs` may read a file."""
    return {CONFIG_NAME, *(name for agent in AGENTS.values() for name in agent.needs.in_project)}


# What a commit in a linked worktree writes to in the main git directory.
_SHARED_FOR_COMMITS = ("objects", "refs", "logs", "reftable", "lfs", "rr-cache")


class Cleanup(Struct, frozen=True):
    """What to do after a job. It is saved before the job starts, in case the engine dies.

    Paths are bytes, since they need not be UTF-8.
    """

    remove_container: tuple[str, ...] = ()  # the command
    stand_ins: dict[bytes, str | None] = {}  # a file's text, or None for a folder
    known: dict[bytes, bytes] | None = None  # each guarded path, and its target if it is a link
    missing: tuple[bytes, ...] = ()  # guarded paths that did not exist
    folder: bytes = b""  # in which the job ran, relative to the root

    def save(self, file: Path) -> None:
        file.write_bytes(msgspec.msgpack.encode(self))


def sandbox_folder(repo: Repo) -> Path:
    """Holds each sandbox's private folders and its saved `Cleanup`."""
    return repo.state_dir / "sandbox"


def protect_guarded_files(
    table: MountTable,
    repo: Repo,
    git: GitSettings,
    needs: Needs,
    sources: Sequence[Path],
    *,
    commits: bool,
    folder: str,
) -> Cleanup:
    """Makes the guarded files read-only. With `commits`, opens what git needs to commit.

    `sources` may be edited, but not turned into links: the engine would read what they name.
    """
    if repo.git_dir != repo.common_dir or not commits:
        table.protect(repo.common_dir)
    required: dict[Path, str | None] = {}  # guarded paths that must exist, with their stand-ins
    if commits:
        required.update(_open_for_commits(table, repo))
    for place, (name, text) in product(_folder_and_parents(folder), needs.insists_on.items()):
        path = repo.root / place / name
        if path.parent.is_dir() and not path.parent.is_symlink():
            required[path] = text
    stand_ins = [path for path in required if not os.path.lexists(path)]
    for path in stand_ins:
        _create_stand_in(path, required[path])
    from_git_config = [
        path
        for path in git.guarded_paths()
        if (table.can_write(path) or table.can_write(path.parent))
        and not repo.root.is_relative_to(real_path(path))
    ]
    paths = [*required, *in_work_tree(repo.root, folder), *from_git_config]
    for path in paths:
        table.protect(path)
    dot_git = repo.root / ".git"
    if dot_git.is_file():  # It names the git directory.
        table.protect(dot_git)
    if not commits:  # A service lasts the whole run, in which the user makes files too.
        return Cleanup()
    sources_inside = (path for path in sources if path.is_relative_to(repo.root))
    existing = filter(os.path.lexists, (dot_git, *paths, *sources_inside))
    return Cleanup(
        stand_ins={bytes(path): required[path] for path in stand_ins},
        known={bytes(path): _link_target(path) for path in existing},
        missing=tuple(bytes(path) for path in from_git_config if not os.path.lexists(path)),
        folder=os.fsencode(folder),
    )


def hide_state_dirs(table: MountTable, repo: Repo, covers: Path) -> None:
    """Mounts empty folders from `covers` over our own state, that of later lanes included.

    Read-only would not do: the control socket would still answer.
    """
    writable = table.can_write(repo.git_dir)
    folders = (repo.state_dir, repo.common_dir / "ralph-tui", repo.common_dir / "worktrees")
    for index, folder in enumerate(folders):
        cover = covers / str(index)
        cover.mkdir(exist_ok=True)
        table.protect(folder, cover)
    table.mount(repo.git_dir, repo.git_dir, writable=writable)


def _open_for_commits(table: MountTable, repo: Repo) -> Iterator[tuple[Path, str | None]]:
    """Makes the git directories writable, and yields each guarded path there with its stand-in."""
    is_linked = repo.git_dir != repo.common_dir
    if is_linked:
        table.show((repo.common_dir / name for name in _SHARED_FOR_COMMITS), writable=True)
    for git_dir in (repo.git_dir, *submodule_git_dirs(repo.git_dir)):
        if not can_commit_in_sandbox(git_dir):
            table.protect(git_dir)
            continue
        table.show([git_dir], writable=True)
        names = IN_GIT_DIR
        if is_linked and git_dir == repo.git_dir:
            names = IN_LINKED_GIT_DIR
        yield from ((git_dir / name, text) for name, text in names.items())


def _create_stand_in(path: Path, text: str | None) -> None:
    if text is None:
        path.mkdir()
    else:  # Atomically, because a running git would die of an empty commondir.
        write_atomically(path, text.encode())


def settle_all(repo: Repo) -> None:
    """Cleans up after every job of an engine that has died.

    Call it at once: later, a new guarded file may well be the user's own.
    """
    for file in sandbox_folder(repo).glob("*.job"):
        settle(repo, file)


def settle(repo: Repo, file: Path, *, move_new: bool = True) -> list[str]:
    """Carries out the `Cleanup` saved in a file, if there is one. Returns notices for the user."""
    try:
        cleanup = msgspec.msgpack.decode(file.read_bytes(), type=Cleanup)
    except (FileNotFoundError, msgspec.DecodeError):
        return []
    if cleanup.remove_container:
        remove_container(cleanup.remove_container)
    for name, text in cleanup.stand_ins.items():
        _remove_stand_in(_path(name), text)
    notices = _move_new_files(repo, cleanup) if move_new and cleanup.known else []
    file.unlink(missing_ok=True)
    return notices


def _remove_stand_in(path: Path, text: str | None) -> None:
    """Keeps one that has been given real content meanwhile."""
    with suppress(OSError):
        if text is None:
            path.rmdir()
        elif path.read_bytes() == text.encode():
            path.unlink()


def _move_new_files(repo: Repo, cleanup: Cleanup) -> list[str]:
    """Moves away the guarded files that the job created, and restores the links that it changed."""
    notices = []
    known, existing = cleanup.known or {}, in_work_tree(repo.root, os.fsdecode(cleanup.folder))
    for path in dict.fromkeys([*existing, *map(_path, (*cleanup.missing, *known))]):
        old_target = known.get(bytes(path))
        if old_target == _link_target(path):
            continue
        if os.path.lexists(path) and not _remove_if_empty(path):
            folder = repo.common_dir / "ralph-tui" / "set-aside"
            folder.mkdir(parents=True, exist_ok=True)
            moved_to = shutil.move(path, Path(mkdtemp(prefix="", dir=folder)) / path.name)
            name = os.path.relpath(path, repo.root)
            notices.append(f"{name} may not be made in the sandbox. It was moved to {moved_to}.")
        if old_target:
            path.symlink_to(_path(old_target))
    return notices


def _remove_if_empty(path: Path) -> bool:
    try:
        path.rmdir()
    except OSError:
        return False
    return True


def _link_target(path: Path) -> bytes:
    """What a symbolic link says; empty for anything else."""
    if os.path.islink(path):
        return os.readlink(bytes(path))
    return b""


def _path(name: bytes) -> Path:
    return Path(os.fsdecode(name))
