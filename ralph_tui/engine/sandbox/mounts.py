"""What a sandbox sees of the disk, in a form that bubblewrap and containers share."""

import os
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
