"""Where the things that the user names are."""

import os
import shutil
from pathlib import Path

from ralph_tui.plans.find import find_file


def from_root(root: Path, name: str) -> Path:
    return Path(os.path.normpath(root / os.path.expanduser(name)))


def relative_to_root(root: Path, path: Path) -> str:
    """The path as it is shown and stored: relative inside the root, absolute outside it."""
    if path.is_relative_to(root):
        return str(path.relative_to(root))
    return str(path)


def in_any_case(root: Path, name: str) -> Path:
    path = from_root(root, name)
    if path.is_relative_to(root) and not os.path.exists(path):
        return find_file(root, str(path.relative_to(root))) or path
    return path


def specs_folder(root: Path) -> Path | None:
    """If it holds any Markdown."""
    folder = find_file(root, "specs")
    return folder if folder and any(folder.rglob("*.md")) else None


def is_runnable(root: Path, program: str) -> bool:
    """Agents and checks run in the root, so that is where a relative path starts."""
    return bool(shutil.which(root / program if os.sep in program else program))
