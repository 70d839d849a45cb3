"""The commands that take iterations back, and the one that forgets old runs."""

import os
from argparse import Namespace

from ralph_tui.control import commands
from ralph_tui.engine.prune import prune as prune_runs
from ralph_tui.engine.request import request
from ralph_tui.errors import UsageError
from ralph_tui.git.repo import Repo, decode
from ralph_tui.project.undo_history import UndoPreview, preview_undo
from ralph_tui.text import one_line, plain

_RUNS_KEPT = 10


def undo(arguments: Namespace) -> int:
    given = arguments.number
    number = 0 if given is None else _count(given.removeprefix("#"), "N", least=1)
    repo = Repo.open(arguments.directory)
    kept = tuple(_in_repo(repo, arguments, path) for path in arguments.keep or ())
    if not arguments.dry_run:
        print(plain(request(repo, {}, commands.Undo(number=number, keep=kept))))
        return 0
    preview = preview_undo(repo, number, kept)
    print("\n".join(plain(line) for line in _lines(preview)))
    return 1 if preview.conflicts else 0


def redo(arguments: Namespace) -> int:
    print(plain(request(Repo.open(arguments.directory), {}, commands.Redo())))
    return 0


def prune(arguments: Namespace) -> int:
    keep = _RUNS_KEPT if arguments.keep is None else _count(arguments.keep, "--keep", least=0)
    print(prune_runs(Repo.open(arguments.directory), keep))
    return 0


def _count(text: str, name: str, least: int) -> int:
    if not text.isdecimal() or len(text) > 9 or int(text) < least:
        raise UsageError(f"{name} must be a whole number from {least} up, not {text!r}.")
    return int(text)


def _in_repo(repo: Repo, arguments: Namespace, path: str) -> str:
    """On the command line, paths start where the user stands."""
    folder, name = os.path.split(os.path.normpath(arguments.directory / path))
    relative = os.path.relpath(os.path.join(os.path.realpath(folder), name), repo.root)
    if relative.split("/")[0] in (".", ".."):
        raise UsageError(f"--keep {path} is not inside the repo.", "Name a file or folder in it.")
    return decode(os.fsencode(relative))


def _lines(preview: UndoPreview) -> list[str]:
    return [
        f"Undoing iteration {preview.number}: {one_line(preview.title)}".removesuffix(": "),
        *(f"  reopens   {one_line(title)}" for title in preview.reopens),
        *(f"  reverts   {c.sha[:7]} {one_line(c.subject)}" for c in preview.commits),
        *(
            f"  uncommits {f.path}, which stays on disk"
            if f.path in preview.staying
            else f"  {f.status}         {f.path}  +{f.added} -{f.removed}"
            for f in preview.files
        ),
        *(f"  conflict  {path}" for path in preview.conflicts),
        "Nothing was changed.",
    ]
