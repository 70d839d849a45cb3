"""A sandbox's own folders. The job can leave anything in them, so no link there is followed."""

import os
import shutil
import stat
from pathlib import Path

from ralph_tui.engine.sandbox.mounts import View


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
