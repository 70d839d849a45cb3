"""What is put right after a confined job. It is written down first, in case the engine dies.

A mount cannot guard a name that does not exist, short of littering the work tree. So a guarded
file that a job made is moved away before anything outside reads it.

Puts the guarded files out of a job's reach, and leaves git what it needs to commit.
"""

import os
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import mkdtemp

import msgspec
from msgspec import Struct

from ralph_tui.agents.base import Needs
from ralph_tui.engine.sandbox import guarded
from ralph_tui.engine.sandbox.guarded import in_work_tree
from ralph_tui.engine.sandbox.mounts import View, real
from ralph_tui.errors import RalphError
from ralph_tui.files import write_atomically
from ralph_tui.git.repo import Repo

_REMOVAL_SECONDS = 20


class Aftermath(Struct, frozen=True):
    """Paths are bytes, since they need not be UTF-8."""

    remove_container: tuple[str, ...] = ()
    stand_ins: dict[bytes, str | None] = {}
    known: dict[bytes, bytes] | None = None  # each guarded path, and where it leads if a link
    missing: tuple[bytes, ...] = ()

    def save(self, file: Path) -> None:
        file.write_bytes(msgspec.msgpack.encode(self))


def folder_for(repo: Repo) -> Path:
    return repo.state_dir / "sandbox"


def link_text(path: Path) -> bytes:
    return os.readlink(bytes(path)) if os.path.islink(path) else b""


def settle_all(repo: Repo) -> None:
    """As soon as the engine has died. Later, a new file may well be the user's own."""
    for file in folder_for(repo).glob("*.job"):
        settle(repo, file)


def settle(repo: Repo, file: Path, *, move_new: bool = True) -> list[str]:
    """Returns what the user should hear of."""
    try:
        left = msgspec.msgpack.decode(file.read_bytes(), type=Aftermath)
    except (FileNotFoundError, msgspec.DecodeError):
        return []
    if left.remove_container:
        _remove_container(left.remove_container)
    for name, text in left.stand_ins.items():
        with suppress(OSError):
            if text is None:
                _path(name).rmdir()
            elif _path(name).read_bytes() == text.encode():
                _path(name).unlink()
    notices = _move_new(repo, left.known, left.missing) if move_new and left.known else []
    file.unlink(missing_ok=True)
    return notices


def _remove_container(command: tuple[str, ...]) -> None:
    try:  # It fails for one that --rm has already taken away.
        subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_REMOVAL_SECONDS,
            start_new_session=True,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise RalphError(
            "The sandbox's container may still be running.", f"Run `{' '.join(command)}`."
        ) from error


def _move_new(repo: Repo, known: dict[bytes, bytes], missing: tuple[bytes, ...]) -> list[str]:
    notices = []
    for path in dict.fromkeys([*in_work_tree(repo.root), *map(_path, (*missing, *known))]):
        before = known.get(bytes(path))
        if before == link_text(path):
            continue
        if os.path.lexists(path) and not _removed_as_empty(path):
            shelf = repo.common_dir / "ralph-tui" / "set-aside"
            shelf.mkdir(parents=True, exist_ok=True)
            kept = shutil.move(path, Path(mkdtemp(prefix="", dir=shelf)) / path.name)
            name = os.path.relpath(path, repo.root)
            notices.append(f"{name} may not be made in the sandbox. It was moved to {kept}.")
        if before:
            path.symlink_to(_path(before))
    return notices


def _removed_as_empty(path: Path) -> bool:
    with suppress(OSError):
        path.rmdir()
        return True
    return False


def _path(name: bytes) -> Path:
    return Path(os.fsdecode(name))


def guard(
    view: View,
    repo: Repo,
    git: guarded.GitSettings,
    needs: Needs,
    sources: Sequence[Path],
    *,
    commits: bool,
) -> Aftermath:
    """`sources` may be edited, but not turned into links: the engine would read what they name."""
    if repo.git_dir != repo.common_dir or not commits:
        view.protect(repo.common_dir)
    controls = dict(_open_for_commits(view, repo)) if commits else {}
    for name, text in needs.insists_on.items():
        if (folder := (repo.root / name).parent).is_dir() and not folder.is_symlink():
            controls[repo.root / name] = text
    stand_ins = [path for path in controls if not os.path.lexists(path)]
    for path in stand_ins:
        _stand_in(path, controls[path])
    named = [
        path
        for path in git.controls()
        if (view.can_write(path) or view.can_write(path.parent))
        and not repo.root.is_relative_to(real(path))
    ]
    pointer = repo.root / ".git"
    paths = [*controls, *guarded.in_work_tree(repo.root), *named]
    for path in (*paths, *filter(Path.is_file, [pointer])):
        view.protect(path)
    if not commits:  # A service lasts the whole run, in which the user makes files too.
        return Aftermath()
    inside = (path for path in sources if path.is_relative_to(repo.root))
    known = filter(os.path.lexists, (pointer, *paths, *inside))
    return Aftermath(
        stand_ins={bytes(path): controls[path] for path in stand_ins},
        known={bytes(path): link_text(path) for path in known},
        missing=tuple(bytes(path) for path in named if not os.path.lexists(path)),
    )


def hide_records(view: View, repo: Repo, covers: Path) -> None:
    """Read-only would not do: a socket still answers. Lanes that start later are hidden too."""
    writable = view.can_write(repo.git_dir)
    folders = (repo.state_dir, repo.common_dir / "ralph-tui", repo.common_dir / "worktrees")
    for index, folder in enumerate(folders):
        (cover := covers / str(index)).mkdir(exist_ok=True)
        view.protect(folder, cover)
    view.place(repo.git_dir, repo.git_dir, writable=writable)


def _open_for_commits(view: View, repo: Repo) -> Iterator[tuple[Path, str | None]]:
    """Yields the controls in the folders that it opens, each with its stand-in."""
    is_linked = repo.git_dir != repo.common_dir
    if is_linked:
        view.show((repo.common_dir / name for name in guarded.SHARED_FOR_COMMITS), writable=True)
    for git_dir in (repo.git_dir, *guarded.submodule_git_dirs(repo.git_dir)):
        view.show([git_dir], writable=True)
        own = is_linked and git_dir == repo.git_dir
        controls = guarded.LINKED_GIT_CONTROLS if own else guarded.GIT_CONTROLS
        yield from ((git_dir / name, text) for name, text in controls.items())


def _stand_in(path: Path, text: str | None) -> None:
    if text is None:
        path.mkdir()
    else:  # Git, which may be running, dies of an empty commondir.
        write_atomically(path, text.encode())
