"""The files that a script names. Only those inside the repo are ever read."""

import glob
import os
from functools import cache
from pathlib import Path

from ralph_tui.files import decode_text
from ralph_tui.scripts.model import Unreadable
from ralph_tui.scripts.values import PLACEHOLDER

MAX_SCRIPT_BYTES = 200_000


def is_inside(root: Path, path: Path) -> bool:
    """Whether a path is in the work tree, once its links are followed."""
    real, real_root = Path(os.path.realpath(path)), os.path.realpath(root)
    return real.is_relative_to(real_root) and ".git" not in real.relative_to(real_root).parts


def matching_files(root: Path, name: str) -> list[Path]:
    """The files in the work tree that have this name or match this glob."""
    names = [name] if os.path.lexists(root / name) else sorted(glob.glob(name, root_dir=root))
    paths = (root / name for name in names)
    return [path for path in paths if os.path.isfile(path) and is_inside(root, path)]


def read_script_text(path: Path) -> str:
    try:
        if not path.is_file():  # Opening a pipe would block.
            raise Unreadable("is not a file")
        with path.open("rb") as file:
            data = file.read(MAX_SCRIPT_BYTES + 1)
    except OSError as error:
        raise Unreadable(f"cannot be read ({error.strerror})") from None
    if len(data) > MAX_SCRIPT_BYTES:
        raise Unreadable(f"is over {MAX_SCRIPT_BYTES // 1000} kB")
    text = decode_text(data)
    if "\0" in text or "\1" in text:
        raise Unreadable("is not a text file")
    return PLACEHOLDER.sub("\ufffd", text)


class RepoFiles:
    """Finds what a script's paths stand for in this clone.

    It works on strings and remembers its answers, because the first frame waits for it.
    """

    def __init__(self, root: Path, script: Path) -> None:
        self.root = root
        self._prefix = os.path.join(root, "")
        self._script_folder = str(script.parent)
        self.locate = cache(self._locate)

    def _locate(self, name: str, cwd: Path) -> str | None:
        """The path relative to the root, whether or not it exists. None if it is outside."""
        if not name or name.startswith("~") or "\n" in name:
            return None
        # A script with relative paths may be meant to be started from its own folder.
        paths = [
            os.path.normpath(os.path.join(start, name)) for start in (cwd, self._script_folder)
        ]
        if not f"{paths[0]}/".startswith(self._prefix):
            return self._in_this_clone(Path(paths[0])) if os.path.isabs(name) else None
        for path in dict.fromkeys(paths):
            if os.path.lexists(path) and is_inside(self.root, Path(path)):
                return os.path.relpath(path, self.root)
        relative = paths[0].removeprefix(self._prefix)
        return None if os.path.lexists(paths[0]) or ".git" in relative.split("/") else relative

    def _in_this_clone(self, path: Path) -> str | None:
        """For a path that starts where the repo was on another machine, or in a container."""
        if os.path.lexists(path) or os.path.isdir(path.parent):
            return None
        for start in range(2, len(path.parts)):
            ending = Path(*path.parts[start:])
            if os.path.exists(self.root / ending) and is_inside(self.root, self.root / ending):
                return str(ending)
        return None
