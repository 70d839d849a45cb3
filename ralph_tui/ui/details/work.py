"""Pages about the work: a commit, and what is not committed yet."""

import os
import time
from collections.abc import Iterator

from ralph_tui.git.log import commit_details
from ralph_tui.ui.details.diffs import Diff, read_diff
from ralph_tui.ui.details.page import BLANK, Line, Page, badge, facts, hint, prose, span
from ralph_tui.ui.details.sources import Sources, last_snapshot
from ralph_tui.ui.details.subjects import IterationSubject
from ralph_tui.ui.marks import MUTED
from ralph_tui.ui.view import View


def commit_pages(sources: Sources, view: View, sha: str) -> Iterator[Page]:
    commit = commit_details(sources.repo, sha)
    subject, _, body = commit.message.partition("\n")
    lines = prose(subject, "bold") + prose(facts([commit.author, _date(commit.time)]), MUTED)
    for it in view.run.iterations:
        if it.end and any(made.sha == commit.sha for made in it.end.commits):
            row = ((f"Iteration #{it.number} ", ""), span(it.title, MUTED))
            mark = badge("undone" if it.undone else it.end.verdict)
            lines.append(Line(row, mark, link=IterationSubject(it.number)))
    if len(commit.parents) > 1:
        parents = " and ".join(parent[:7] for parent in commit.parents)
        lines += prose(f"Merges {parents}. The diff is against the first.", MUTED)
    if body.strip():
        lines += [BLANK, *prose(body.strip("\n"))]
    yield Page(lines, partial=True)
    parent = commit.parents[0] if commit.parents else ""
    diff = read_diff(sources.repo, parent, commit.sha, view.plan_name)
    yield Page([*lines, BLANK, *(diff.lines or prose("It changes no file.", MUTED))])


def _date(seconds: float) -> str:
    try:
        return time.strftime("%Y-%m-%d %H:%M", time.localtime(seconds))
    except (OverflowError, OSError, ValueError):  # Git takes any number for a date.
        return ""


def changes_page(sources: Sources, view: View) -> Page:
    diff, lines = Diff((), ""), []
    if not view.replay:
        directory = view.followed.directory if view.followed else ""
        if view.followed and not os.path.isdir(directory):
            return Page(hint("This task has no worktree now.", "Press 4 to select a lane."))
        diff, left_out = sources.live_diff(None, view.plan_name, directory)
        for path in left_out:
            lines += prose(f"{path} is untracked and too large to show.", MUTED, badge("notice"))
    elif shot := last_snapshot(view.run):
        diff = read_diff(sources.repo, shot.head, shot.tree, view.run.plan)
    lines += diff.lines
    advice = "Edits and new files show here until they are committed. Press esc to go back."
    return Page(
        lines or hint("Nothing is uncommitted.", advice),
        note="as it was" if view.replay else "live",
        copy=(diff.patch, "the diff") if diff.patch else None,
        stale_after=0 if view.replay else 1 if view.run.open_iterations else 4,
    )
