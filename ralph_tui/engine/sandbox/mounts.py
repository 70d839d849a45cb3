"""What a sandbox sees of the disk, in a form that bubblewrap and containers share.

A sandbox's own folders. The job can leave anything in them, so no link there is followed.
"""

import os
import shutil
import stat
from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct

_MOST_LINKS = 40


class Mount(Struct, frozen=True):
    source: Path
    target: Path
    writable: bool


def real(path: Path | str) -> Path:
    return Path(os.path.realpath(path))


def links_on_the_way(path: Path) -> dict[Path, str]:
    """Every symbolic link that is followed in opening this path, and what it says."""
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


class View:
    """Nothing is there until it is added. The deepest mount over a path decides."""

    def __init__(self) -> None:
        self._mounts: dict[Path, Mount] = {}
        self._links: dict[Path, str] = {}

    def place(self, source: Path, target: Path, *, writable: bool) -> None:
        self._mounts[target] = Mount(source, target, writable)

    def show(self, paths: Iterable[Path], *, writable: bool = False) -> None:
        """At their own places. One that does not exist is left out."""
        for path in filter(os.path.exists, paths):
            links = links_on_the_way(path)
            if any(self.can_write(link.parent) for link in links):
                continue  # An earlier job may have aimed that link.
            self._links |= links
            if writable or not self._shows(real(path)):
                self.place(real(path), real(path), writable=writable)

    def protect(self, path: Path, cover: Path | None = None) -> None:
        """Makes it read-only, or covers it. This never shows what was hidden."""
        path = real(path)
        if not (os.path.exists(path) and (over := self._shows(path))):
            return
        if over.writable:
            # A mount point cannot be renamed, so the folders above cannot be swapped for others.
            for folder in path.parents:
                if folder.is_relative_to(over.target):
                    self.place(folder, folder, writable=True)
        if over.writable or cover:
            self.place(cover or path, path, writable=False)

    def can_write(self, path: Path) -> bool:
        return bool((over := self._shows(real(path))) and over.writable)

    def over(self, path: Path) -> Mount | None:
        return next((self._mounts[it] for it in (path, *path.parents) if it in self._mounts), None)

    @property
    def mounts(self) -> list[Mount]:
        """Parents first."""
        return [self._mounts[target] for target in sorted(self._mounts)]

    @property
    def links(self) -> dict[Path, str]:
        """Those that no mount brings along."""
        return {link: to for link, to in self._links.items() if not self._shows(link)}

    def _shows(self, path: Path) -> Mount | None:
        over = self.over(path)
        return over if over and over.source == over.target else None


def remove(path: Path) -> None:
    if os.path.islink(path) or os.path.isfile(path) or not os.path.isdir(path):
        path.unlink(missing_ok=True)
        return
    path.chmod(stat.S_IRWXU)
    for folder, inner, _ in os.walk(path):  # Go, for one, makes its cache read-only.
        for name in inner:
            if not os.path.islink(child := os.path.join(folder, name)):
                os.chmod(child, stat.S_IRWXU)
    shutil.rmtree(path, ignore_errors=True)


def make_way(base: Path, relative: Path) -> Path:
    """Every folder above the returned path is a real one."""
    for part in relative.parts[:-1]:
        base /= part
        if base.is_symlink() or not base.is_dir():
            remove(base)
            base.mkdir()
    return base / relative.name


def put(base: Path, relative: Path, content: bytes) -> None:
    remove(path := make_way(base, relative))
    path.write_bytes(content)


def prepare_mount_points(view: View, private: Path) -> None:
    """An engine would follow a link that was left in the way, and Docker would make root's."""
    sources = {mount.target: mount.source for mount in view.mounts}
    for target in (*sources, *view.links):
        over = view.over(target.parent)
        if not (over and over.source.is_relative_to(private)):
            continue
        point = make_way(over.source, target.relative_to(over.target))
        source = sources.get(target)
        if source and source.is_dir() and point.is_dir() and not point.is_symlink():
            continue
        remove(point)
        if source:
            point.mkdir() if source.is_dir() else point.touch()
