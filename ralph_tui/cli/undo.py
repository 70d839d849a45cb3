"""`undo` and `redo`."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from ralph_tui.control import commands
from ralph_tui.engine.client import request
from ralph_tui.errors import UsageError
from ralph_tui.git.repo import Repo, decode
from ralph_tui.project.undo_history import UndoPreview, preview_undo
from ralph_tui.text import one_line, plain

_LAST_ITERATION = 0


def undo_iteration(
    directory: Path, number: int | None, keep: Sequence[str], *, dry_run: bool
) -> int:
    repo = Repo.open(directory)
    number = number or _LAST_ITERATION
    kept = tuple(_path_in_repo(repo, directory, path) for path in keep)
    if not dry_run:
        print(plain(request(repo, {}, commands.Undo(number=number, keep=kept))))
        return 0
    preview = preview_undo(repo, number, kept)
    for line in _preview_lines(preview):
        print(plain(line))
    return 1 if preview.conflicts else 0


def redo_iteration(directory: Path) -> None:
    print(plain(request(Repo.open(directory), {}, commands.Redo())))


def _path_in_repo(repo: Repo, directory: Path, path: str) -> str:
    """A path that starts at `directory`, as git names it."""
    folder, name = os.path.split(os.path.normpath(directory / path))
    relative = os.path.relpath(os.path.join(os.path.realpath(folder), name), repo.root)
    if relative.split("/")[0] in (".", ".."):
        raise UsageError(f"--keep {path} is not inside the repo.", "Name a file or folder in it.")
    return decode(os.fsencode(relative))


def _preview_lines(preview: UndoPreview) -> Iterator[str]:
    if title := one_line(preview.title):
        yield f"Undoing iteration {preview.number}: {title}"
    else:
        yield f"Undoing iteration {preview.number}"
    for task_title in preview.reopens:
        yield f"  reopens   {one_line(task_title)}"
    for commit in preview.commits:
        yield f"  reverts   {commit.sha[:7]} {one_line(commit.subject)}"
    for file in preview.files:
        if file.path in preview.staying:
            yield f"  uncommits {file.path}, which stays on disk"
        else:
            yield f"  {file.status}         {file.path}  +{file.added} -{file.removed}"
    for path in preview.conflicts:
        yield f"  conflict  {path}"
    yield "Nothing was changed."
