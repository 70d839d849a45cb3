"""The background threads that keep the view up to date with the engine, git and the disk."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from ralph_tui.control.client import NoLiveRun, UpdateStream
from ralph_tui.errors import RalphError
from ralph_tui.git.log import recent_commits
from ralph_tui.git.model import Commit
from ralph_tui.git.repo import Repo, os_name
from ralph_tui.journal.journal import Follower, latest_run, read_run
from ralph_tui.journal.state import Iteration, Run
from ralph_tui.journal.store import Store, is_locked
from ralph_tui.threads import in_background
from ralph_tui.ui.dismissed import read_dismissed
from ralph_tui.ui.state import View, ViewStore

COMMITS_SHOWN = 100

_UNCONNECTED_POLL_SECONDS = 0.25
_CONNECTED_POLL_SECONDS = 1  # The engine reports everything but a lost connection.
_USAGE_SECONDS = 2
# watchfiles wakes at every step, even when nothing happens. This step keeps a quiet dashboard
# under 1% of a core, and a change is still reported within two steps.
_STEP_MS = 30
_DEBOUNCE_MS = 50
_RECHECK_MS = 1000  # Network and virtual-machine mounts accept a watch and then send nothing.
_DISK_POLL_SECONDS = 0.08  # when the system has no watch to give


class Threads:
    """Starts a session's threads. A bug in one crashes the app, so that no pane goes stale."""

    def __init__(self, store: ViewStore) -> None:
        self.closed = threading.Event()
        self._store = store

    def start(self, work: Callable[[], object]) -> threading.Thread:
        def guarded() -> None:
            try:
                work()
            except Exception as error:
                if not self.closed.is_set():  # Closing may have ended its git.
                    self._store.report_crash(error)

        return in_background(guarded)


class Refresher:
    """Does some work on request. All requests made while it is busy cause one more round."""

    def __init__(self, threads: Threads, work: Callable[[], None]) -> None:
        self._threads = threads
        self._work = work
        self._requested = threading.Event()

    def request(self) -> None:
        self._requested.set()

    def serve(self) -> None:
        """Runs until the first request after the threads were closed."""
        while self._requested.wait() and not self._threads.closed.is_set():
            self._requested.clear()
            self._work()


class RunWatcher:
    """Follows the repo's latest run, whoever started it."""

    def __init__(
        self, runs: Store, store: ViewStore, threads: Threads, on_new_plan: Callable[[], None]
    ) -> None:
        self._runs = runs
        self._store = store
        self._threads = threads
        self._on_new_plan = on_new_plan
        self._lock = threading.RLock()
        self._follower: Follower | None = None
        self._watch: UpdateStream | None = None
        self._runs_mtime = 0

    def open(self) -> None:
        """Attaches to a live run. One that is over is only history for the ready screen."""
        self._runs_changed()
        follower = self._follower = latest_run(self._runs)
        if follower is None:
            self._read_pending_requests()
            return
        dismissed = read_dismissed(follower.folder)
        self._store.update(run=follower.run, folder=follower.folder, dismissed=dismissed)
        if follower.run.state != "idle":
            self._store.update(ready=False, watched=True)
            self._connect(follower)

    def attach_to_latest(self, *, just_started: bool = False) -> None:
        """Switches to the latest run if it is new. One that we just started may already be over."""
        with self._lock:
            latest = latest_run(self._runs)
            missed = just_started and not self._store.view.watched
            if latest is None:
                self._read_pending_requests()
            elif missed or self._follower is None or self._follower.folder != latest.folder:
                self._switch_to(latest)
            if self._follower and self._watch is None and self._store.view.live:
                self._connect(self._follower)

    def catch_up(self) -> None:
        """Reads what the journal has gained."""
        with self._lock:
            if self._follower and self._follower.poll():
                self._publish(self._follower.run)

    def serve(self) -> None:
        while not self._threads.closed.wait(self._poll_seconds):
            if self._watch is None and self._may_have_new_run():
                self.attach_to_latest()
            if self._store.view.run.end:  # A note or an undo can come from another terminal.
                self.catch_up()

    def disconnect(self) -> None:
        watch, self._watch = self._watch, None
        if watch:
            watch.close()

    @property
    def _poll_seconds(self) -> float:
        return _CONNECTED_POLL_SECONDS if self._watch else _UNCONNECTED_POLL_SECONDS

    def _read_pending_requests(self) -> None:
        """Shows the notes and the chosen task that are waiting for the first run."""
        self._store.update(run=read_run(self._runs.folder(0)))

    def _switch_to(self, follower: Follower) -> None:
        self._follower = follower
        self._store.update(
            earlier=_iterations_to_keep_in_view(self._store.view, follower.run),
            run=follower.run,
            folder=follower.folder,
            dismissed=read_dismissed(follower.folder),
            activities=(),
            ready=False,
            watched=True,
            start_error=None,
            aborting=False,
        )
        self._on_new_plan()
        self.disconnect()

    def _publish(self, run: Run, **other_changes: object) -> None:
        has_new_plan = run.plan_name != self._store.view.run.plan_name
        self._store.update(run=run, **other_changes)
        if has_new_plan or self._store.view.ready:  # An undo or a sign has changed the folder.
            self._on_new_plan()

    def _may_have_new_run(self) -> bool:
        # A short run can come and go between two checks of the lock.
        return self._store.view.live or is_locked(self._runs) or self._runs_changed()

    def _runs_changed(self) -> bool:
        """True if a run's folder was added or removed since the last call."""
        old_mtime = self._runs_mtime
        with suppress(OSError):
            self._runs_mtime = os.stat(self._runs.path / "runs").st_mtime_ns
        return self._runs_mtime != old_mtime

    def _connect(self, follower: Follower) -> None:
        try:
            watch = self._watch = UpdateStream(self._runs)
        except NoLiveRun:
            if is_locked(self._runs):
                self.catch_up()  # The engine is starting or ending, and `serve` tries again.
            else:
                self._show_as_ended(follower)
        else:
            self._threads.start(lambda: self._listen(watch, follower))

    def _listen(self, watch: UpdateStream, follower: Follower) -> None:
        self.catch_up()
        for update in watch:
            with self._lock:
                if watch is self._watch:
                    follower.poll()
                    self._publish(follower.run, activities=update.activities)
        with self._lock:
            if watch is self._watch:
                self._watch = None
                follower.poll()
                # A live engine may drop a watcher that fell behind, and `serve` connects again.
                if follower.run.end or not is_locked(self._runs):
                    self._show_as_ended(follower)

    def _show_as_ended(self, follower: Follower) -> None:
        follower.settle()
        self._publish(follower.run, activities=(), process_usage=None)


def _iterations_to_keep_in_view(view: View, new: Run) -> tuple[Iteration, ...]:
    """To the user, going on after an abort is the same piece of work."""
    old = view.run
    if old.start.run == new.start.run:
        return view.earlier
    if view.watched and old.end and old.end.outcome == "aborted":
        return (*view.earlier, *old.iterations)
    return ()


def watch_process_usage(store: ViewStore, threads: Threads) -> None:
    """Measures the agents' processes every few seconds, until the threads are closed."""
    from ralph_tui.process.usage import TotalMeter  # psutil is too slow for the first frame.

    meter = TotalMeter()
    while not threads.closed.wait(_USAGE_SECONDS):
        usage = None
        if pids := [activity.pid for activity in store.view.activities if activity.pid]:
            usage = meter.measure(pids)
        if usage != store.view.process_usage:
            store.update(process_usage=usage)


class WatchedFiles(Struct, frozen=True):
    """Some files, and what to call when they may have changed."""

    folders: tuple[Path, ...]  # watched without recursion
    files: tuple[Path, ...]  # what matters in them; a folder here stands for its entries too
    on_change: Callable[[], None]


class DiskWatcher:
    """Notices changes to files: by the system's events where it has them, else by polling."""

    def __init__(self) -> None:
        self._watched: dict[str, WatchedFiles] = {}
        self._fingerprints: dict[str, object] = {}
        self._restart = threading.Event()
        self._closed = False

    def watch(self, name: str, watched: WatchedFiles) -> None:
        """Replaces the watch of this name. Call it before reading, so that no change is missed."""
        old = self._watched.get(name)
        # An earlier fingerprint stays, because the files may have changed since it was checked.
        self._fingerprints.setdefault(name, _fingerprint(watched.files))
        self._watched = {**self._watched, name: watched}  # The other thread may be iterating.
        if old is None or old.folders != watched.folders:
            self._restart.set()

    def close(self) -> None:
        self._closed = True
        self._restart.set()

    def serve(self) -> None:
        while True:
            self._restart.clear()
            if self._closed:
                return
            for paths in self._events():
                self._notify(paths)

    def _events(self) -> Iterator[set[Path]]:
        """The paths in each batch of events, until a restart. An empty batch asks for a check."""
        from watchfiles import watch

        yield set()
        folders = {folder for watched in self._watched.values() for folder in watched.folders}
        # It fails when too many watches are in use, or a folder has just gone.
        with suppress(OSError, RuntimeError, ValueError):
            for changes in watch(
                *filter(os.path.isdir, folders),
                watch_filter=None,
                debounce=_DEBOUNCE_MS,
                step=_STEP_MS,
                stop_event=self._restart,
                rust_timeout=_RECHECK_MS,
                yield_on_timeout=True,
                recursive=False,
            ):
                paths = {Path(path) for _, path in changes}
                if paths & folders and any(change.name != "modified" for change, _ in changes):
                    self._restart.set()  # A watch dies with its folder, even if that comes back.
                yield paths
        while not self._restart.wait(_DISK_POLL_SECONDS):
            yield set()

    def _notify(self, paths: set[Path]) -> None:
        touched = paths | {path.parent for path in paths}
        for name, watched in self._watched.items():
            fingerprint = _fingerprint(watched.files)
            if fingerprint != self._fingerprints[name] or not touched.isdisjoint(watched.files):
                self._fingerprints[name] = fingerprint
                watched.on_change()


def _fingerprint(files: tuple[Path, ...]) -> object:
    """A value that changes when any of the files does."""
    found = {}
    for file in files:
        with suppress(OSError):
            status = file.stat()
            found[file] = status.st_ino, status.st_size, status.st_mtime_ns
    return found


class CommitWatcher:
    """Follows the checked-out branch and its latest commits."""

    def __init__(
        self,
        repo: Repo,
        store: ViewStore,
        disk: DiskWatcher,
        threads: Threads,
        on_new_head: Callable[[], None],
    ) -> None:
        self.reader = Refresher(threads, self._read)
        # Counting a huge commit's lines takes seconds, and must not hold up the next commit.
        self.line_counter = Refresher(threads, self._count_lines)
        self._repo = repo
        self._store = store
        self._disk = disk
        self._on_new_head = on_new_head
        self._lock = threading.Lock()
        self._commits: list[Commit] = []
        self._with_counts: dict[str, Commit] = {}
        self._watched_branch: str | None = None

    def _read(self) -> None:
        try:
            self._list_commits()
            branch = self._repo.branch()
            self._store.update(branch=branch or "detached HEAD")
            if branch != self._watched_branch:
                self._watch(tuple(self._repo.watch_dirs()), branch)
                # The first commit makes new folders, which will have to be watched too.
                self._watched_branch = branch if self._commits else None
                self._list_commits()  # HEAD may have moved before the watch was there.
        except RalphError as error:
            self._store.update(git_error=error.cause)
            self._watch((self._repo.git_dir,), self._watched_branch or "")
            self._watched_branch = None

    def _list_commits(self) -> None:
        old_head = self._commits[:1]
        self._commits = recent_commits(self._repo, COMMITS_SHOWN, stats=False)
        self._publish()
        if self._commits[:1] != old_head:
            self._on_new_head()
        self.line_counter.request()

    def _count_lines(self) -> None:
        commits, known = self._commits, self._with_counts
        uncounted = [index for index, commit in enumerate(commits) if commit.sha not in known]
        if not uncounted:
            return
        try:
            counted = recent_commits(self._repo, uncounted[-1] + 1, commits[0].sha)
        except RalphError:
            return  # The commits are shown without their counts.
        known = known | {commit.sha: commit for commit in counted}
        self._with_counts = {commit.sha: known.get(commit.sha, commit) for commit in commits}
        self._publish()

    def _publish(self) -> None:
        with self._lock:
            commits = tuple(self._with_counts.get(commit.sha, commit) for commit in self._commits)
            self._store.update(commits=commits, git_error=None)

    def _watch(self, folders: tuple[Path, ...], branch: str) -> None:
        own, common = self._repo.git_dir, self._repo.common_dir
        files = (
            own / "HEAD",
            own / "logs" / "HEAD",
            own / "reftable" / "tables.list",
            common / "reftable" / "tables.list",
            common / "packed-refs",
            common / "refs" / "heads" / os_name(branch),
        )
        self._disk.watch("commits", WatchedFiles(folders, files, self.reader.request))
