"""The system and the toolchains on PATH, which bubblewrap shows read-only."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ralph_tui.engine.sandbox.mounts import real_path

# A list of what to show, not to hide: sockets and other people's files can be anywhere else.
SYSTEM_PATHS = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc", "/opt"),
    *("/sys", "/snap", "/nix/store", "/gnu/store", "/etc/resolv.conf"),
)
_PROGRAM_FOLDERS = ("bin", "sbin", "shims")
# What programs need from beside their folder. Not all of it: ~/.cargo also holds a token.
_BESIDE_PROGRAMS = (
    *("bin", "lib", "lib64", "libexec", "include", "pyvenv.cfg", "conda-meta", "ssl"),
    *("versions", "version", "installs", "plugins", "pyenv.d", "rbenv.d"),
)
_IN_HOME = (".rustup/toolchains", ".rustup/settings.toml", ".tool-versions")


def toolchain_paths(path_variable: str, root: Path, home: Path) -> list[Path]:
    """The folders on PATH, and what their programs need from elsewhere in order to run."""
    folders = [Path(entry) for entry in path_variable.split(os.pathsep) if os.path.isabs(entry)]
    folders += (root / name / "bin" for name in (".venv", "venv"))
    found = [home / name for name in _IN_HOME]
    seen = set()
    for folder in folders:  # The list grows as links lead to other folders.
        real = real_path(folder)
        if home.is_relative_to(real) or real == Path("/tmp"):
            continue
        # The agent decides where a link in the work tree leads, so only Python's is followed.
        in_work_tree = folder.is_relative_to(root) or real.is_relative_to(root)
        if not in_work_tree:
            found.append(folder)
        if real in seen or real.is_relative_to("/usr"):
            continue
        seen.add(real)
        if not in_work_tree:
            found += _installation(real, home)
        for link in _linked_programs(real):
            target = real_path(link)
            if not in_work_tree:
                found.append(link)
            elif target.name.startswith("python") and target.parent.name == "bin":
                found.append(real / os.readlink(link))
            else:
                continue
            found += (target, *_node_modules(target))
            if target.parent.name in _PROGRAM_FOLDERS:
                folders.append(target.parent)
    return found


def _installation(folder: Path, home: Path) -> Iterator[Path]:
    """The libraries and data that belong to a folder of programs."""
    yield from _node_modules(folder)
    prefix = folder.parent
    if folder.name in _PROGRAM_FOLDERS and not home.is_relative_to(prefix):
        yield from (prefix / name for name in _BESIDE_PROGRAMS)
        if prefix != home / ".local":  # whose share/ holds keyrings and logins
            yield prefix / "share"
        if (prefix / "pkg" / "tool").is_dir() or (prefix / "release").is_file():  # Go, a JDK
            yield prefix


def _node_modules(path: Path) -> list[Path]:
    """The outermost `node_modules` above a path, if there is one."""
    return [folder for folder in path.parents if folder.name == "node_modules"][-1:]


def _linked_programs(folder: Path) -> Iterator[Path]:
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_symlink() and os.path.isfile(entry) and os.access(entry, os.X_OK):
                yield Path(entry)
