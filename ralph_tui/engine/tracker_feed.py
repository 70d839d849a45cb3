"""A run's readings of its tracker: when it is read, and what holds when that fails."""

import json
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from ralph_tui.config.setup import Setup
from ralph_tui.errors import RalphError
from ralph_tui.files import write_atomically
from ralph_tui.journal.events import TaskProgress
from ralph_tui.journal.journal import Journal
from ralph_tui.journal.tracker_list import save_tracker_list
from ralph_tui.plans.model import Plan, Task
from ralph_tui.rules.tracker import Outage, is_suspiciously_empty, with_states
from ralph_tui.trackers.base import TrackerError
from ralph_tui.trackers.table import READ_INTERVAL_SECONDS, tracker_for


class TrackerFeed:
    """Shared by the user's work tree and the lanes."""

    def __init__(
        self,
        setup: Setup,
        state_dir: Path,
        unfinished: Sequence[TaskProgress],
        is_aborted: Callable[[], bool],
    ) -> None:
        """Raises if the tracker cannot be read: there is no last good list yet."""
        self._tracker = tracker_for(setup.tracker, setup.directory, setup.options)
        self._tracker.give_up = self._is_aborted = is_aborted
        self._closes_on_merge = setup.options.closes_on_merge
        self.outage: Outage | None = None
        self._journal: Journal | None = None
        self._lock = threading.RLock()
        self._closed: set[str] = set()
        self._unconfirmed: set[str] = set()  # A tracker's search may list them for a while yet.
        self._to_close = _TasksToClose(state_dir, setup.tracker)
        self._plan = self._tracker.read()
        keys = {task.key for task in self._plan.tasks}
        if closed_since := [old.task for old in unfinished if old.task.key not in keys]:
            known = [Task(ref.key, ref.title, done=False, id=ref.id) for ref in closed_since]
            self._plan = self._tracker.read([it for it in known if self._tracker.may_be_its(it)])
        self._read_at = time.monotonic()

    @property
    def plan(self) -> Plan:
        """The last good list."""
        return with_states(self._plan, dict.fromkeys(self._unconfirmed | self.to_close, True))

    @property
    def to_close(self) -> frozenset[str]:
        """The keys of the tasks that are merged, and that it has failed to close."""
        return self._to_close.keys

    @property
    def closed(self) -> frozenset[str]:
        """The keys of the tasks that were closed from here, or are about to be."""
        return self._to_close.keys | self._closed

    @property
    def task_progress(self) -> Sequence[TaskProgress]:
        return self._journal.run.task_progress if self._journal else ()

    def report_to(self, journal: Journal) -> None:
        self._journal = journal
        self._publish()
        self._close_merged_tasks()

    def refresh(
        self, older_than: float = READ_INTERVAL_SECONDS, *, is_judged: bool = False
    ) -> None:
        """`is_judged`: the alert rules will see what has changed."""
        with self._lock:
            if time.monotonic() - self._read_at < older_than or self._is_aborted():
                return
            self._close_merged_tasks()
            try:
                self._plan, self.outage = self._read(is_judged), None
                self._unconfirmed -= {task.key for task in self._plan.tasks if task.done}
            except RalphError as error:
                builds = self._journal.run.builds if self._journal else 0
                self.outage = Outage(
                    self.outage.since_build if self.outage else builds, error.cause
                )
                self._notice(f"The last good list of tasks stays in use. {error.cause}")
            self._read_at = time.monotonic()
            self._publish()

    def close(self, task: Task) -> None:
        with self._lock:
            done = {it.key for it in self._plan.tasks if it.done}
            if task.key not in done | self._unconfirmed:
                self._tracker.close(task)
                self._unconfirmed.add(task.key)
            self._closed.add(task.key)
            self._publish()

    def close_merged(self, task: Task) -> None:
        """If that fails, it is tried again with each reading, in later runs too."""
        if self._closes_on_merge:
            with self._lock:
                self._to_close.add(task.key)
                self._close_merged_tasks()
                self._publish()

    def _read(self, is_judged: bool) -> Plan:
        plan = self._tracker.read(self._plan.tasks)
        with_branch = {progress.task.key for progress in self.task_progress}
        if not is_judged and is_suspiciously_empty(self._plan, plan, with_branch):
            raise TrackerError("All the open tasks left the list at once.")
        return plan

    def _close_merged_tasks(self) -> None:
        listed = {task.key: task for task in self._plan.tasks}
        for key in sorted(self._to_close.keys) if self._closes_on_merge else ():
            try:
                if key in listed:
                    self.close(listed[key])
            except RalphError as error:
                self._notice(f"{key} is merged, and still to be closed. {error.cause}")
            else:
                self._to_close.remove(key)

    def _publish(self) -> None:
        if self._journal:
            self._journal.notice(self._plan.warning)
            save_tracker_list(self._journal.folder, self.plan)

    def _notice(self, text: str) -> None:
        if self._journal and not self._is_aborted():
            self._journal.notice(text)


class _TasksToClose:
    """The keys of the tasks that are merged and not yet closed. They outlast the run."""

    def __init__(self, state_dir: Path, tracker: str) -> None:
        self._file = state_dir / f"to-close-{tracker.partition(':')[0].replace(' ', '-')}.json"
        self.keys: frozenset[str] = frozenset()
        with suppress(OSError, ValueError):
            self.keys = frozenset(json.loads(self._file.read_bytes()))

    def add(self, key: str) -> None:
        self._save(self.keys | {key})

    def remove(self, key: str) -> None:
        self._save(self.keys - {key})

    def _save(self, keys: frozenset[str]) -> None:
        self.keys = keys
        write_atomically(self._file, json.dumps(sorted(keys)).encode())
