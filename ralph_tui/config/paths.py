"""Turns the names that the user gives into paths, and paths into names to show."""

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
    """The path of this name, or of the file that differs from it only in letter case."""
    path = from_root(root, name)
    if path.is_relative_to(root) and not os.path.exists(path):
        return find_file(root, str(path.relative_to(root))) or path
    return path


def existing_path(root: Path, name: str) -> Path | None:
    """Whatever has this name, in any letter case. A broken link counts."""
    path = root
    for part in Path(name).parts:
        if os.path.lexists(path / part):
            path /= part
            continue
        if not path.is_dir():
            return None
        matches = [entry for entry in os.listdir(path) if entry.casefold() == part.casefold()]
        if not matches:
            return None
        path /= min(matches)
    return path


def specs_folder(root: Path) -> Path | None:
    """The project's specs/ folder, if it holds any Markdown."""
    folder = find_file(root, "specs")
    if folder and any(folder.rglob("*.md")):
        return folder
    return None


def is_runnable(root: Path, program: str) -> bool:
    """Agents and checks run in the root, so that is where a relative path starts."""
    return bool(shutil.which(root / program if os.sep in program else program))
