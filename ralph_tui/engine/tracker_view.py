"""A tracker's list as one work tree sees it."""

from contextlib import suppress

from ralph_tui.engine.tracker_feed import TrackerFeed
from ralph_tui.git.log import messages_since
from ralph_tui.git.repo import GitError, Repo
from ralph_tui.journal.events import TaskProgress
from ralph_tui.plans.model import Plan
from ralph_tui.rules.tracker import on_a_branch, on_the_base


class TrackerView:
    def __init__(self, feed: TrackerFeed, repo: Repo, *, reads_commits: bool) -> None:
        """`reads_commits`: an agent marks its task as done in a commit message."""
        self._feed = feed
        self._repo = repo
        self._reads_commits = reads_commits
        self._branch = ""
        self._at_start: Plan | None = None  # of the work on that branch

    def plan(self) -> Plan:
        self._feed.refresh()
        now, under_way = self._feed.plan, self._feed.task_progress
        branch = self._repo.branch() if under_way else ""
        progress = next((it for it in reversed(under_way) if it.branch == branch), None)
        base = on_the_base(now, under_way, self._feed.closed)
        if progress is None:
            self._at_start = None
            return base
        if self._at_start is None or branch != self._branch:
            self._branch, self._at_start = branch, base
        return on_a_branch(self._at_start, now, progress.task.key, self._messages(progress))

    def _messages(self, progress: TaskProgress) -> str:
        with suppress(GitError):
            if self._reads_commits and progress.base_tip:
                return messages_since(self._repo, progress.base_tip)
        return ""
