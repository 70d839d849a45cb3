"""Keeps the branch and its latest commits on the board."""

from pathlib import Path

from ralph_tui.errors import RalphError
from ralph_tui.git.log import recent_commits
from ralph_tui.git.model import Commit
from ralph_tui.git.repo import Repo, os_name
from ralph_tui.ui.live.board import Board
from ralph_tui.ui.live.disk import DiskWatcher, Interest
from ralph_tui.ui.live.threads import Refresher, Threads

COMMITS_SHOWN = 100


class History:
    def __init__(self, repo: Repo, board: Board, disk: DiskWatcher, threads: Threads) -> None:
        self._repo = repo
        self._board = board
        self._disk = disk
        self._counted: dict[str, Commit] = {}
        self._followed: str | None = None
        self.reader = Refresher(threads, self._read)
        # Counting a huge commit's lines takes seconds, and must not hold up the next commit.
        self.counter = Refresher(threads, self._count_lines)
        self._listed: list[Commit] = []

    def _read(self) -> None:
        try:
            self._list()
            branch = self._repo.branch()
            self._board.post(branch=branch or "detached HEAD")
            if branch != self._followed:
                self._follow(branch)
                self._list()  # HEAD may have moved before the watch was there.
        except RalphError as error:
            self._board.post(git_error=error.cause)
            self._follow_files((self._repo.git_dir,), self._followed or "")
            self._followed = None

    def _list(self) -> None:
        self._listed = recent_commits(self._repo, COMMITS_SHOWN, stats=False)
        self._post()
        self.counter.ask()

    def _count_lines(self) -> None:
        listed = self._listed
        new = [index for index, commit in enumerate(listed) if commit.sha not in self._counted]
        if not new:
            return
        try:
            counted = recent_commits(self._repo, new[-1] + 1, listed[0].sha)
        except RalphError:
            return  # The commits are shown without their counts.
        known = self._counted | {commit.sha: commit for commit in counted}
        self._counted = {commit.sha: known.get(commit.sha, commit) for commit in listed}
        self._post()

    def _post(self) -> None:
        while True:
            listed, counted = self._listed, self._counted
            commits = tuple(counted.get(commit.sha, commit) for commit in listed)
            self._board.post(commits=commits, git_error="")
            if listed is self._listed and counted is self._counted:
                return  # Else the other thread's newer post may have been overwritten.

    def _follow(self, branch: str) -> None:
        self._follow_files(tuple(self._repo.watch_dirs()), branch)
        self._followed = branch if self._listed else None  # The first commit makes new folders.

    def _follow_files(self, folders: tuple[Path, ...], branch: str) -> None:
        own, common = self._repo.git_dir, self._repo.common_dir
        files = (
            own / "HEAD",
            own / "logs" / "HEAD",
            own / "reftable" / "tables.list",
            common / "reftable" / "tables.list",
            common / "packed-refs",
            common / "refs" / "heads" / os_name(branch),
        )
        self._disk.follow("history", Interest(folders, files, self.reader.ask))
