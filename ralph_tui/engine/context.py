"""What every driver and iteration of one run shares."""

import threading
from collections.abc import Callable
from contextlib import suppress

from ralph_tui.config.setup import Setup
from ralph_tui.engine.controls import Controls
from ralph_tui.engine.notifier import ChangeNotifier
from ralph_tui.engine.services import Services
from ralph_tui.engine.worktree import Worktree
from ralph_tui.git.branches import fast_forward
from ralph_tui.git.model import Snapshot
from ralph_tui.git.repo import GitError
from ralph_tui.git.snapshot_refs import keep_for_run
from ralph_tui.journal.events import Alert, Noticed
from ralph_tui.journal.journal import Journal
from ralph_tui.journal.state import Run
from ralph_tui.threads import in_background


class Context:
    def __init__(
        self,
        setup: Setup,
        home: Worktree,
        journal: Journal,
        notifier: ChangeNotifier,
        keepers_lock: int,
        earlier: Run,
    ) -> None:
        self.setup = setup
        self.home = home  # the work tree where the run was started
        self.repo = home.repo
        # The last run's final iteration in each work tree. Home may have moved since.
        self.earlier_iterations = {
            it.start.directory if it.start.lane else str(home.repo.root): it
            for it in earlier.iterations
        }
        self.earlier_left = next(
            (it.last_snapshot for it in reversed(earlier.task_progress) if not it.lane), None
        )
        self.earlier_edits = earlier.edited
        self.branching = threading.Lock()  # git cannot add and remove worktrees at once
        self.merging = threading.RLock()  # the merge queue: one branch lands at a time
        self.journal = journal
        self.notifier = notifier
        self.controls = Controls(journal)
        self.keepers_lock = keepers_lock
        self.numbering = threading.Lock()  # held from choosing a number until it is journalled
        self.services = Services(setup, journal, self.controls, keepers_lock)
        self._errands_lock = threading.Lock()
        self._kept: set[Snapshot] = set()
        self._errands: list[threading.Thread] = []  # the run ends only after these
        self.paused_as_asked = False  # by --pause-after
        self.announced_stuck: tuple[Alert, ...] = ()

    @property
    def run(self) -> Run:
        self.journal.mind_clock()
        return self.journal.run

    def last_number_in(self, lane: int) -> int:
        """Whose transcript gets the output of what runs between iterations; 0 before the first."""
        run = self.run
        own = run.iterations[run.fresh_from.get(lane, 0) if lane else 0 :]  # not an earlier task's
        return next((it.number for it in reversed(own) if it.start.lane == lane), 0)

    def move_base(self, base: str, commit: str) -> None:
        with self.home.editing:
            fast_forward(self.repo, base, commit)
            self.home.forget()

    def notice(self, text: str) -> None:
        if text and text not in self.run.notices:
            self.journal.record(Noticed(text=text))

    def secure(self, snapshot: Snapshot) -> None:
        """Make a snapshot outlast `git gc`, and the journal a power cut, while the loop goes on."""
        if snapshot not in self._kept:
            self._kept.add(snapshot)
            self.run_errand(lambda: self._secure(snapshot))

    def run_errand(self, errand: Callable[[], None]) -> None:
        with self._errands_lock:
            unfinished = [thread for thread in self._errands if thread.is_alive()]
            self._errands = [*unfinished, in_background(errand)]

    def finish_errands(self) -> None:
        for thread in self._errands:
            thread.join()

    def _secure(self, snapshot: Snapshot) -> None:
        try:
            keep_for_run(self.repo, self.run.start.run, snapshot)
            self.journal.sync()
        except (GitError, OSError) as error:
            with suppress(OSError):  # The loop meets the same full disk, and says so.
                self.notice(f"A snapshot may not outlast `git gc`: {error}")
