"""The system and the toolchains on PATH, which bubblewrap shows read-only."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ralph_tui.engine.sandbox.mounts import real

# A list of what to show, not to hide: sockets and other people's files can be anywhere else.
SYSTEM = tuple(
    map(
        Path,
        (
            *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc", "/opt"),
            *("/sys", "/snap", "/nix/store", "/gnu/store", "/etc/resolv.conf"),
        ),
    )
)
_PROGRAM_FOLDERS = ("bin", "sbin", "shims")
# What programs need from beside their folder. Not all of it: ~/.cargo also holds a token.
_BESIDE = (
    *("bin", "lib", "lib64", "libexec", "include", "pyvenv.cfg", "conda-meta", "ssl"),
    *("versions", "version", "installs", "plugins", "pyenv.d", "rbenv.d"),
)
_IN_HOME = (".rustup/toolchains", ".rustup/settings.toml", ".tool-versions")


def toolchains(path_variable: str, root: Path, home: Path) -> list[Path]:
    folders = [Path(entry) for entry in path_variable.split(os.pathsep) if os.path.isabs(entry)]
    folders += (root / name / "bin" for name in (".venv", "venv"))
    found, seen = [home / name for name in _IN_HOME], set()
    for folder in folders:  # It grows as links lead to other folders.
        place = real(folder)
        # The agent decides where a link in the work tree leads.
        theirs = folder.is_relative_to(root) or place.is_relative_to(root)
        if home.is_relative_to(place) or place == Path("/tmp"):
            continue
        found += [] if theirs else [folder]
        if place in seen or place.is_relative_to("/usr"):
            continue
        seen.add(place)
        found += () if theirs else _installation(place, home)
        for link in _linked_programs(place):
            target = real(link)
            if theirs and not (target.name.startswith("python") and target.parent.name == "bin"):
                continue
            found += (place / os.readlink(link) if theirs else link, target, *_packages(target))
            if target.parent.name in _PROGRAM_FOLDERS:
                folders.append(target.parent)
    return found


def _installation(folder: Path, home: Path) -> Iterator[Path]:
    yield from _packages(folder)
    prefix = folder.parent
    if folder.name in _PROGRAM_FOLDERS and not home.is_relative_to(prefix):
        yield from (prefix / name for name in _BESIDE)
        if prefix != home / ".local":  # whose share/ holds keyrings and logins
            yield prefix / "share"
        if (prefix / "pkg" / "tool").is_dir() or (prefix / "release").is_file():  # Go, a JDK
            yield prefix


def _packages(path: Path) -> list[Path]:
    return [folder for folder in path.parents if folder.name == "node_modules"][-1:]


def _linked_programs(folder: Path) -> Iterator[Path]:
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_symlink() and os.path.isfile(entry) and os.access(entry, os.X_OK):
                yield Path(entry)
