"""What a sandbox sees of the disk: a table of mounts, and the private folders under them.

A job can leave anything in its private folders, so no link there is ever followed.
"""

import os
import shutil
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from ralph_tui.process.containers import Mount

_MOST_LINKS = 40


def real_path(path: Path | str) -> Path:
    """The path with every link resolved. Unlike `Path.resolve`, it accepts a loop of links."""
    return Path(os.path.realpath(path))


class MountTable:
    """The mounts and links of a sandbox. It starts empty; the deepest mount over a path decides."""

    def __init__(self) -> None:
        self._mounts: dict[Path, Mount] = {}
        self._links: dict[Path, str] = {}

    def mount(self, source: Path, target: Path, *, writable: bool) -> None:
        self._mounts[target] = Mount(source, target, writable)

    def show(self, paths: Iterable[Path], *, writable: bool = False) -> None:
        """Mounts each path that exists at its own place, with the links that lead to it."""
        for path in filter(os.path.exists, paths):
            links = _links_on_the_way(path)
            if any(self.can_write(link.parent) for link in links):
                continue  # An earlier job may have pointed that link anywhere.
            self._links |= links
            real = real_path(path)
            if writable or not self._mount_showing(real):
                self.mount(real, real, writable=writable)

    def protect(self, path: Path, cover: Path | None = None) -> None:
        """Makes a path read-only, or mounts `cover` over it. A hidden path stays hidden."""
        path = real_path(path)
        mount = self._mount_showing(path)
        if not (mount and os.path.exists(path)):
            return
        if mount.writable:
            # A mount point cannot be renamed, so the folders above cannot be swapped for others.
            for folder in path.parents:
                if folder.is_relative_to(mount.target):
                    self.mount(folder, folder, writable=True)
        if mount.writable or cover:
            self.mount(cover or path, path, writable=False)

    def can_write(self, path: Path) -> bool:
        mount = self._mount_showing(real_path(path))
        return mount is not None and mount.writable

    def mount_over(self, path: Path) -> Mount | None:
        """The deepest mount at or above a path."""
        for target in (path, *path.parents):
            if target in self._mounts:
                return self._mounts[target]
        return None

    @property
    def mounts(self) -> list[Mount]:
        """Every mount, parents first."""
        return [self._mounts[target] for target in sorted(self._mounts)]

    @property
    def links(self) -> dict[Path, str]:
        """The links that must be created inside, because no mount shows them."""
        return {link: to for link, to in self._links.items() if not self._mount_showing(link)}

    def _mount_showing(self, path: Path) -> Mount | None:
        """The mount through which this machine's own file is seen at that path."""
        mount = self.mount_over(path)
        if mount and mount.source == mount.target:
            return mount
        return None


def _links_on_the_way(path: Path) -> dict[Path, str]:
    """Every symbolic link that is followed in opening this path, with its target."""
    links: dict[Path, str] = {}
    here, ahead = Path("/"), list(path.parts[1:])
    for _ in range(_MOST_LINKS):
        while ahead and not os.path.islink(here / ahead[0]):
            here = Path(os.path.normpath(here / ahead.pop(0)))
        if not ahead:
            break
        link = here / ahead.pop(0)
        links[link] = os.readlink(link)
        ahead[:0] = Path(links[link]).parts
    return links


def prepare_private_folders(table: MountTable, private: Path) -> None:
    """Creates the mount points and the links that lie in the private folders.

    Otherwise a link that a job left there would be followed, Docker would create the mount
    points as root, and a container would have no links.
    """
    sources = {mount.target: mount.source for mount in table.mounts}
    links = table.links
    for target in (*sources, *links):
        parent = table.mount_over(target.parent)
        if not (parent and parent.source.is_relative_to(private)):
            continue
        point = make_parents(parent.source, target.relative_to(parent.target))
        source = sources.get(target)
        if source is None:
            remove_tree(point)
            point.symlink_to(links[target])
        elif not source.is_dir():
            remove_tree(point)
            point.touch()
        else:
            _make_real_folder(point)


def write_private_file(base: Path, relative: Path, content: bytes) -> None:
    path = make_parents(base, relative)
    remove_tree(path)
    path.write_bytes(content)


def make_parents(base: Path, relative: Path) -> Path:
    """Returns `base / relative`, once every folder between the two is a real folder."""
    for part in relative.parts[:-1]:
        base /= part
        _make_real_folder(base)
    return base / relative.name


def remove_tree(path: Path) -> None:
    """Removes a file, a link or a folder, if it exists, even with read-only folders inside."""
    if os.path.islink(path) or not os.path.isdir(path):
        path.unlink(missing_ok=True)
        return
    path.chmod(stat.S_IRWXU)
    for folder, subfolders, _ in os.walk(path):  # Go, for one, makes its cache read-only.
        for name in subfolders:
            subfolder = os.path.join(folder, name)
            if not os.path.islink(subfolder):
                os.chmod(subfolder, stat.S_IRWXU)
    shutil.rmtree(path, ignore_errors=True)


def _make_real_folder(path: Path) -> None:
    if path.is_symlink() or not path.is_dir():
        remove_tree(path)
        path.mkdir()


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
