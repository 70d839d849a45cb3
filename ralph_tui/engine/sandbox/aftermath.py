"""What is put right after a confined job. It is written down first, in case the engine dies.

A mount cannot guard a name that does not exist, short of littering the work tree. So a guarded
file that a job made is moved away before anything outside reads it.
"""

import os
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path
from tempfile import mkdtemp

import msgspec
from msgspec import Struct

from ralph_tui.engine.sandbox.guarded import in_work_tree
from ralph_tui.errors import RalphError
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
