"""The dashboard's connection to a repo and its runs."""

import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from queue import SimpleQueue
from typing import Any, Protocol

from msgspec.structs import replace

from ralph_tui.config.options import with_paths
from ralph_tui.config.setup import Setup, from_root
from ralph_tui.control import commands
from ralph_tui.control.client import NoLiveRun, send
from ralph_tui.control.commands import Command
from ralph_tui.errors import AbortedAtStart, RalphError
from ralph_tui.git.diff import write_blob
from ralph_tui.git.repo import Repo
from ralph_tui.journal.store import Store
from ralph_tui.project.launcher import AwaitStart, Launcher
from ralph_tui.project.visit import Visit
from ralph_tui.ui.dismissed import write_dismissed
from ralph_tui.ui.next_run import NextRun
from ralph_tui.ui.state import ViewStore
from ralph_tui.ui.watchers import (
    CommitWatcher,
    DiskWatcher,
    RunWatcher,
    Threads,
    watch_process_usage,
)


class Session(Protocol):
    """What feeds a dashboard with views: the repo as it is now, or the replay of a past run."""

    repo: Repo
    store: ViewStore

    def start_watching(self) -> None:
        """Starts the background work. It is called after the first frame."""

    def close(self) -> None:
        """Stops the background work."""


class LiveSession:
    """Follows the repo, starts runs and sends them commands.

    Every public method returns at once. Its reply, or its error, arrives through the store.
    """

    def __init__(self, launcher: Launcher) -> None:
        """Reads what the first frame needs, and attaches to a live run."""
        self.repo = launcher.project.require_repo()
        self.store = ViewStore()
        self._launcher = launcher
        self._runs = Store(self.repo.state_dir)
        self._threads = Threads(self.store)
        self._disk = DiskWatcher()
        self._disk_thread: threading.Thread | None = None
        self.next_run = NextRun(launcher, self.store, self._disk, self._threads)
        self._commits = CommitWatcher(
            self.repo, self.store, self._disk, self._threads, self.next_run.reread_if_ready
        )
        self._run = RunWatcher(self._runs, self.store, self._threads, self.next_run.reader.request)
        self._refreshers = (self.next_run.reader, self._commits.reader, self._commits.line_counter)
        self._queue: SimpleQueue[Callable[[], object] | None] = SimpleQueue()
        self._start_cancelled = False

        self._run.open()
        self.next_run.read(with_findings=False)  # They need git, which is too slow.
        if setup := launcher.first_run:
            self.store.update(starting=True)
            self.enqueue(lambda: self._await_start(lambda: launcher.start(setup, False)))

    def start_watching(self) -> None:
        self._threads.start(self._work_through_queue)
        self._commits.reader.request()
        self.next_run.reread_if_ready()
        for refresher in self._refreshers:
            self._threads.start(refresher.serve)
        self._disk_thread = self._threads.start(self._disk.serve)
        self._threads.start(self._run.serve)
        self._threads.start(lambda: watch_process_usage(self.store, self._threads))

    def close(self) -> None:
        self._threads.closed.set()
        self._queue.put(None)
        self._run.disconnect()
        self._disk.close()
        for refresher in self._refreshers:
            refresher.request()
        if self._disk_thread:  # Python can abort if it exits while a thread is in native code.
            self._disk_thread.join(timeout=2)

    def enqueue(self, work: Callable[[], object]) -> None:
        """Does blocking work in order, so that each key acts on the state the last one left."""
        self._queue.put(work)

    def send(self, command: Command) -> None:
        """Sends a command to the live run. The view shows its effect, so the reply is dropped."""
        self.enqueue(lambda: self._send(command))

    def request(self, command: Command) -> None:
        """Carries out a command, with or without a live run, and shows the reply."""
        self.enqueue(lambda: self._request(command))

    def start_run(self, *, step: bool) -> None:
        """Starts a run, which pauses after one iteration if `step` is set."""

        def spawn() -> AwaitStart | None:
            setup = self.next_run.require_setup()
            if self._start_cancelled:
                return None
            # The ready screen has shown them, so the run need not.
            return self._launcher.start(
                replace(setup, not_followed=(), once=self._is_once(setup)), step
            )

        view = self.store.view
        had_other_flags = view.own_run != view.run.start.run or view.run.start.planning
        if had_other_flags and not view.ready:  # The next run may use another agent: show which.
            self.enqueue(self.show_ready_screen)
            return
        self._start_cancelled = False
        self.store.update(starting=True, start_error=None, aborting=False)
        self.enqueue(lambda: self._await_start(spawn))

    def show_ready_screen(self) -> None:
        """It blocks, so it belongs in the queue."""
        with suppress(RalphError):  # The ready screen shows it.
            self.next_run.show_ready_screen()

    def _is_once(self, setup: Setup) -> bool:
        """After `once`, each further run of one iteration is meant in the same way."""
        first_run = self._launcher.first_run
        return bool(first_run and first_run.once and setup.options.max_iterations == 1)

    def dismiss(self, texts: Iterable[str]) -> None:
        """Hides these warnings and notices of the run in view, also for later dashboards."""
        view = self.store.view
        dismissed = view.dismissed.union(texts)
        self.store.update(dismissed=dismissed)
        if folder := view.folder:
            self.enqueue(lambda: write_dismissed(folder, dismissed))

    def toggle_pause(self) -> None:
        def toggle() -> None:
            run = self.store.view.run
            if run.frozen:
                self._send(commands.Thaw())
            elif run.pause:
                self._send(commands.Resume())
            else:
                self._send(commands.Pause())

        self.enqueue(toggle)

    def toggle_freeze(self) -> None:
        def toggle() -> None:
            self._send(commands.Thaw() if self.store.view.run.frozen else commands.Freeze())

        self.enqueue(toggle)

    def abort(self) -> None:
        self._start_cancelled = True
        self.store.update(aborting=True)
        if self.store.view.starting:
            self._bypass_queue(self._abort_start)
            self.enqueue(self._abort)
        else:
            self._bypass_queue(self._abort)

    def abort_lane(self, lane: int) -> None:
        self._bypass_queue(lambda: self._send(commands.Abort(lane)))

    def save_edit(self, name: str, opened: bytes, saved: bytes) -> None:
        """Merges the user's edit of a copy into the file."""

        def save() -> None:
            blobs = write_blob(self.repo, opened), write_blob(self.repo, saved)
            self._request(commands.SaveEdit(name, blobs))

        if opened == saved:
            self.store.on_reply(f"{name} is unchanged.")
        else:
            self.enqueue(save)

    def change_settings(
        self,
        changes: dict[str, Any],
        save: bool = False,
        on_answer: Callable[[RalphError | None], object] | None = None,
    ) -> None:
        """Of the live run, or else of the next. A path in them starts at the root."""

        def change() -> None:
            absolute = with_paths(changes, lambda path: str(from_root(self.repo.root, path)))
            if not self.store.view.live:
                self.next_run.change(absolute)
            elif changes:
                self._request(commands.ChangeSettings(absolute))
            if save:
                self.next_run.save_settings()

        def change_and_answer(answer: Callable[[RalphError | None], object]) -> None:
            try:
                change()
            except RalphError as error:
                answer(error)
            else:
                answer(None)

        self.enqueue(partial(change_and_answer, on_answer) if on_answer else change)

    def visit(self, visit: Visit) -> None:
        """Unlike the rest, this blocks: the user has the terminal."""
        project = self.next_run.new_survey()
        self._attempt(
            lambda: self.store.on_reply(visit.carry_out(partial(self._launcher.request, project)))
        )
        self.enqueue(self._catch_up)

    def close_ready_screen(self) -> None:
        """Goes back to the run that this dashboard last watched, if there is one."""
        if self.store.view.watched and self.store.view.ready:
            self.store.update(ready=False)
            self.next_run.reader.request()

    def finish_and_leave(self) -> None:
        def finish() -> None:
            self._send_if_live(commands.Finish())
            self.store.update(leaving="at-end")

        self.enqueue(finish)

    def abort_and_leave(self) -> None:
        self.abort()
        self.store.update(leaving="at-end")

    def detach(self) -> None:
        def detach() -> None:
            self._send_if_live(commands.Detach())
            self.store.update(leaving="now")

        self.enqueue(detach)

    def _work_through_queue(self) -> None:
        while work := self._queue.get():
            self._attempt(work)

    def _bypass_queue(self, work: Callable[[], object]) -> None:
        self._threads.start(lambda: self._attempt(work))

    def _attempt(self, work: Callable[[], object]) -> None:
        try:
            work()
        except RalphError as error:
            self.store.on_error(error)
        except OSError as error:
            self.store.on_error(RalphError(str(error)))

    def _await_start(self, spawn: Callable[[], AwaitStart | None]) -> None:
        try:
            if await_start := spawn():
                await_start()
                self._run.attach_to_latest(just_started=True)
                self.store.update(own_run=self.store.view.run.start.run)
        except AbortedAtStart as error:
            self.store.update(ready=True, aborting=False)
            self.store.on_reply(error.cause)
        except RalphError as error:
            if error is not self.store.view.problem:
                self.store.update(start_error=error)
            self.store.update(ready=not self.store.view.live)
            if self.store.view.ready:  # The ready screen shows the cause and the fix.
                raise RalphError("The run did not start.") from None
            raise
        finally:
            self.store.update(starting=False)

    def _abort_start(self) -> None:
        """Tells the engine as soon as it listens: its start may be waiting on git."""
        while self.store.view.starting and not self._threads.closed.is_set():
            with suppress(NoLiveRun):
                send(self._runs, commands.Abort())
                return
            time.sleep(0.05)

    def _abort(self) -> None:
        self.store.update(aborting=True)  # Attaching to a run that was starting has cleared it.
        try:
            self._send_if_live(commands.Abort())
        except (RalphError, OSError):
            self.store.update(aborting=False)
            raise

    def _send_if_live(self, command: Command) -> None:
        try:
            self._send(command)
        except NoLiveRun:
            self._run.attach_to_latest()

    def _send(self, command: Command) -> None:
        send(self._runs, command)
        self._run.catch_up()

    def _request(self, command: Command) -> None:
        reply = self._launcher.request(self.next_run.new_survey(), command)
        self._catch_up()
        self.store.on_reply(reply)

    def _catch_up(self) -> None:
        self._run.attach_to_latest()
        self._run.catch_up()
        self.next_run.reader.request()
