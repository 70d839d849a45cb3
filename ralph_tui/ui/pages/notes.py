"""The Progress page: the agent's notes, with the lines that the latest iteration added marked."""

import os
import posixpath
from contextlib import suppress

from textual.content import Content

from ralph_tui.config.bookkeeping import NOTES_FILES
from ralph_tui.errors import RalphError
from ralph_tui.git.diff import list_folder, read_files
from ralph_tui.git.repo import Repo, os_name
from ralph_tui.git.status import is_ignored
from ralph_tui.git.text_merge import hunks
from ralph_tui.plans.find import PLACES
from ralph_tui.text import plain, plural
from ralph_tui.ui.pages.page import Copyable, Line, Page, placeholder, prose
from ralph_tui.ui.pages.sources import (
    Tail,
    last_snapshot,
    read_tail,
    tail_of,
    work_tree_reread_seconds,
)
from ralph_tui.ui.rows import GAP
from ralph_tui.ui.state import View
from ralph_tui.ui.theme import ADDED, MUTED, SUCCESS

_USUAL_FOLDERS = [place.rstrip("/") for place in PLACES]
_ADDED_GUTTER = Content.styled("+ ", SUCCESS)


def notes_page(repo: Repo, view: View) -> Page:
    reread_seconds = work_tree_reread_seconds(view)
    found = _find_notes(repo, view)
    if found is None:
        advice = "Create progress.txt, and have the prompt ask the agent to append to it."
        lines = placeholder("There are no progress notes.", advice)
        return Page(lines, reread_seconds=reread_seconds)
    path, notes = found
    texts = notes.text.splitlines()
    number, added = _latest_additions(repo, view, path, texts)
    lines = prose("Only the end is shown.", MUTED) if notes.is_cut else []
    lines += [_note_line(text, is_new=index in added) for index, text in enumerate(texts)]
    advice = "Have the prompt ask the agent to append to it."
    return Page(
        lines or placeholder(f"{path} is empty.", advice),
        title=f"Progress · {path}",
        subtitle=f"{plural(len(added), 'line')} from #{number}" if added else None,
        copyable=Copyable(notes.text, path),
        follows_end=True,
        reread_seconds=reread_seconds,
    )


def _note_line(text: str, *, is_new: bool) -> Line:
    content = Content.styled(plain(text), "bold" if text.startswith("#") else "")
    if is_new:
        return Line(content, _ADDED_GUTTER, overflow="wrap", background=ADDED)
    return Line(content, GAP, overflow="wrap")


def _find_notes(repo: Repo, view: View) -> tuple[str, Tail] | None:
    """The path and the end of the first notes file: on disk or, in a replay, in its snapshot."""
    tree = None
    if view.replay:
        snapshot = last_snapshot(view.run)
        if snapshot is None:
            return None
        tree = snapshot.tree
    plan_folder = posixpath.dirname(view.run.plan or view.plan_name)
    for folder in dict.fromkeys([plan_folder, *_USUAL_FOLDERS]):
        by_lower_case = {name.lower(): name for name in _names_in(repo, tree, folder)}
        for name in NOTES_FILES:
            if name in by_lower_case:
                path = posixpath.join(folder, by_lower_case[name])
                if notes := _read(repo, tree, path):
                    return path, notes
    return None


def _names_in(repo: Repo, tree: str | None, folder: str) -> list[str]:
    with suppress(OSError, RalphError):
        if tree:
            return list_folder(repo, tree, folder)
        return os.listdir(repo.root / os_name(folder))
    return []


def _read(repo: Repo, tree: str | None, path: str) -> Tail | None:
    """A file in a tree or, with no tree, on disk."""
    if tree is None:
        return read_tail(repo.root / os_name(path))
    data = read_files(repo, tree, path).get("")
    return None if data is None else tail_of(data)


def _latest_additions(
    repo: Repo, view: View, path: str, lines: list[str]
) -> tuple[int | None, set[int]]:
    """The latest iteration's number, and the indexes of the lines that it added.

    If it is still open and has written nothing, they are those of the iteration before.
    """
    with suppress(RalphError):  # The snapshots were pruned.
        for iteration in reversed(view.run.iterations[-2:]):
            if iteration.base is None:
                break
            before = _lines_in(repo, iteration.base.tree, path)
            if not before and is_ignored(repo, path):  # No snapshot has it.
                break
            added = _added_lines(before, lines)
            if iteration.end and iteration.end.after:  # Leave out what the user wrote since.
                added -= _added_lines(_lines_in(repo, iteration.end.after.tree, path), lines)
            if added or iteration.end:
                return iteration.number, added
    return None, set()


def _lines_in(repo: Repo, tree: str, path: str) -> list[str]:
    notes = _read(repo, tree, path)
    return notes.text.splitlines() if notes else []


def _added_lines(old: list[str], new: list[str]) -> set[int]:
    added: set[int] = set()
    shift = 0
    for hunk in hunks([line.encode() for line in old], [line.encode() for line in new]):
        added.update(range(hunk.start + shift, hunk.start + shift + len(hunk.new)))
        shift += len(hunk.new) - (hunk.end - hunk.start)
    return added
