"""The page of a commit, and that of the changes which are not committed yet."""

import os
import time
from collections.abc import Iterator

from textual.content import Content

from ralph_tui.git.log import commit_details
from ralph_tui.git.model import Commit
from ralph_tui.ui.pages.diff import Diff, read_diff
from ralph_tui.ui.pages.page import (
    BLANK,
    CommitSubject,
    IterationSubject,
    Line,
    Page,
    placeholder,
    prose,
)
from ralph_tui.ui.pages.sources import PageSources, last_snapshot, work_tree_reread_seconds
from ralph_tui.ui.rows import badge, dotted, inline, line_counts, muted, spaced
from ralph_tui.ui.state import View
from ralph_tui.ui.theme import ACCENT, MUTED


def commit_pages(sources: PageSources, view: View, sha: str) -> Iterator[Page]:
    """The page without its diff, then with it."""
    commit = commit_details(sources.repo, sha)
    subject, _, body = commit.message.partition("\n")
    lines = prose(subject, "bold") + prose(dotted(commit.author, _date(commit.time)), MUTED)
    for iteration in view.run.iterations:
        if iteration.end and commit.sha in iteration.commit_ids:
            text = spaced(inline(f"Iteration #{iteration.number}"), muted(iteration.title))
            status = "undone" if iteration.undone else iteration.end.verdict
            lines.append(Line(text, badge(status), link=IterationSubject(iteration.number)))
    if len(commit.parents) > 1:
        parents = " and ".join(parent[:7] for parent in commit.parents)
        lines += prose(f"Merges {parents}. The diff is against the first.", MUTED)
    if body.strip():
        lines += [BLANK, *prose(body.strip("\n"))]
    yield Page(lines, partial=True)
    first_parent = next(iter(commit.parents), "")
    diff = read_diff(sources.repo, first_parent, commit.sha, view.plan_name)
    yield Page([*lines, BLANK, *(diff.lines or prose("It changes no file.", MUTED))])


def commit_line(commit: Commit) -> Line:
    """A line for another page, which links to the commit's."""
    return Line(
        inline(commit.subject),
        Content.styled(f"{commit.sha[:7]} ", ACCENT),
        line_counts(commit.added, commit.removed),
        link=CommitSubject(commit.sha),
    )


def changes_page(sources: PageSources, view: View) -> Page:
    if view.followed and not view.replay and not os.path.isdir(view.followed.directory):
        return Page(placeholder("This task has no worktree now.", "Press 4 to select a lane."))
    diff, too_large = _uncommitted_diff(sources, view)
    lines = []
    for path in too_large:
        lines += prose(f"{path} is untracked and too large to show.", MUTED, badge("notice"))
    lines += diff.lines
    advice = "Edits and new files show here until they are committed. Press esc to go back."
    return Page(
        lines or placeholder("Nothing is uncommitted.", advice),
        subtitle="as it was" if view.replay else "live",
        copyable=diff.copyable,
        reread_seconds=work_tree_reread_seconds(view),
    )


def _uncommitted_diff(sources: PageSources, view: View) -> tuple[Diff, tuple[str, ...]]:
    if not view.replay:
        directory = view.followed.directory if view.followed else ""
        return sources.live_diff(None, view.plan_name, directory)
    if snapshot := last_snapshot(view.run):
        return read_diff(sources.repo, snapshot.head, snapshot.tree, view.run.plan), ()
    return Diff(), ()


def _date(seconds: float) -> str | None:
    try:
        return time.strftime("%Y-%m-%d %H:%M", time.localtime(seconds))
    except (OverflowError, OSError, ValueError):  # Git takes any number for a date.
        return None
