"""The agent's notes, with the lines that the latest iteration added marked."""

import os
import posixpath
from contextlib import suppress

from ralph_tui.errors import RalphError
from ralph_tui.git.diff import read_files
from ralph_tui.git.repo import Repo, os_name
from ralph_tui.git.text_merge import hunks
from ralph_tui.plans.find import PLACES
from ralph_tui.text import plain, plural
from ralph_tui.ui.details.page import Line, Page, hint, prose
from ralph_tui.ui.details.sources import Sources, end_of, last_snapshot, read_end
from ralph_tui.ui.marks import ADDED, MUTED, SUCCESS
from ralph_tui.ui.view import View

_NAMES = ("progress.txt", "progress.md", "progress.log", "progress", "activity.md")
_FOLDERS = [place.rstrip("/") for place in PLACES]


def progress_page(sources: Sources, view: View) -> Page:
    stale_after = 0 if view.replay else 1 if view.run.open_iterations else 4
    if (found := _find(sources.repo, view)) is None:
        advice = "Create progress.txt, and have the prompt ask the agent to append to it."
        return Page(hint("There are no progress notes.", advice), stale_after=stale_after)
    path, (text, cut) = found
    texts = text.splitlines()
    number, new = _added(sources.repo, view, path, texts)
    lines = prose("Only the end is shown.", MUTED) if cut else []
    for index, line in enumerate(texts):
        row = ((plain(line), "bold" if line.startswith("#") else ""),)
        lead, background = ("+ ", ADDED) if index in new else ("  ", "")
        lines.append(Line(row, ((lead, SUCCESS),), background=background, wraps=True))
    return Page(
        lines or hint(f"{path} is empty.", "Have the prompt ask the agent to append to it."),
        title=f"Progress · {path}",
        note=f"{plural(len(new), 'line')} from #{number}" if new else "",
        copy=(text, path),
        at_end=True,
        stale_after=stale_after,
    )


def _find(repo: Repo, view: View) -> tuple[str, tuple[str, bool]] | None:
    shot = last_snapshot(view.run)
    for folder in dict.fromkeys([posixpath.dirname(view.run.plan or view.plan_name), *_FOLDERS]):
        names: list[str] = []
        with suppress(OSError, RalphError):
            if not view.replay:
                names = os.listdir(repo.root / os_name(folder))
            elif shot:
                names = repo.run("ls-tree", "-z", "--name-only", f"{shot.tree}:{folder}").split(
                    "\0"
                )
        spelled = {name.lower(): name for name in names}
        for path in (posixpath.join(folder, spelled[name]) for name in _NAMES if name in spelled):
            if shot and view.replay:
                data = read_files(repo, shot.tree, path).get("")
                found = None if data is None else end_of(data)
            else:
                found = read_end(repo.root / os_name(path))
            if found:
                return path, found
    return None


def _added(repo: Repo, view: View, path: str, lines: list[str]) -> tuple[int, set[int]]:
    """An iteration that is still open and has written nothing leaves the marks of the last."""
    for it in reversed(view.run.iterations[-2:]):
        try:
            before = _lines(repo, it.base.tree, path) if it.base else None
            after = _lines(repo, it.end.after.tree, path) if it.end and it.end.after else None
        except RalphError:  # The snapshots were pruned.
            break
        if before is None or (not before and _ignored(repo, path)):
            break
        new = _new_lines(before, lines)
        if after is not None:  # What the user wrote since is not the iteration's.
            new -= _new_lines(after, lines)
        if new or it.end:
            return it.number, new
    return 0, set()


def _ignored(repo: Repo, path: str) -> bool:
    """Such a file is in no snapshot, so nothing tells which of its lines are new."""
    with suppress(RalphError):
        return bool(repo.run("ls-files", "--others", "--ignored", "--exclude-standard", "--", path))
    return True


def _lines(repo: Repo, tree: str, path: str) -> list[str]:
    return end_of(read_files(repo, tree, path).get("", b""))[0].splitlines()


def _new_lines(old: list[str], new: list[str]) -> set[int]:
    found: set[int] = set()
    shift = 0
    for hunk in hunks([line.encode() for line in old], [line.encode() for line in new]):
        found.update(range(hunk.start + shift, hunk.start + shift + len(hunk.new)))
        shift += len(hunk.new) - (hunk.end - hunk.start)
    return found
