"""What the dashboard can ask for. Every method returns at once; answers arrive on the board."""

import threading
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import TYPE_CHECKING

from ralph_tui.control import commands
from ralph_tui.control.client import NoLiveRun, send
from ralph_tui.control.commands import Command
from ralph_tui.errors import RalphError
from ralph_tui.journal.store import Store
from ralph_tui.project.launcher import AwaitStart, Launcher
from ralph_tui.ui.live.attachment import Attachment
from ralph_tui.ui.live.board import Board
from ralph_tui.ui.live.disk import DiskWatcher
from ralph_tui.ui.live.history import History
from ralph_tui.ui.live.sources import Sources
from ralph_tui.ui.live.threads import Job, Threads

if TYPE_CHECKING:
    from ralph_tui.project.undo_history import UndoPreview

_LOAD_SECONDS = 2


class Session:
    def __init__(self, launcher: Launcher) -> None:
        """Reads what the first frame needs, and attaches to a live run."""
        self.board = board = Board()
        self.repo, self.root = launcher.repo, launcher.repo.root
        self._launcher = launcher
        self._store = Store(launcher.repo.state_dir)
        self._threads = threads = Threads(board.report_crash)
        self._disk = DiskWatcher()
        self._disk_thread: threading.Thread | None = None
        self._sources = Sources(launcher, board, self._disk, threads)
        self._history = History(launcher.repo, board, self._disk, threads)
        self._attachment = Attachment(self._store, board, threads, self._sources.reader.ask)
        history = self._history
        self._refreshers = (self._sources.reader, history.reader, history.counter)
        self._jobs: SimpleQueue[Job | None] = SimpleQueue()
        self._cancelled = False

        self._attachment.open()
        self._sources.read()
        if starting := launcher.starting:
            board.post(starting=True)
            self._jobs.put(lambda: self._await_start(lambda: starting))
        threads.start(self._serve)

    def watch(self) -> None:
        """Begin the work that needs heavy imports: call it after the first frame."""
        self._history.reader.ask()
        for refresher in self._refreshers:
            self._threads.start(refresher.serve)
        self._disk_thread = self._threads.start(self._disk.serve)
        self._threads.start(self._attachment.serve)
        self._threads.start(self._measure_load)

    def close(self) -> None:
        self._threads.closed.set()
        self._jobs.put(None)
        self._attachment.close()
        self._disk.close()
        for refresher in self._refreshers:
            refresher.ask()
        if self._disk_thread:  # Python can abort if it exits around a thread in native code.
            self._disk_thread.join(timeout=2)

    def toggle(self) -> None:
        if self.board.view.busy:
            self._jobs.put(self._pause_or_resume)
        else:
            self._start(step=False)

    def step(self) -> None:
        if self.board.view.busy:
            self._jobs.put(lambda: self._send(commands.Step()))
        else:
            self._start(step=True)

    def abort(self) -> None:
        self._cancelled = True
        self.board.post(aborting=True)
        if self.board.view.starting:
            self._jobs.put(self._abort)
        else:  # It waits behind no other command.
            self._threads.start(lambda: self._attempt(self._abort))

    def abort_lane(self, lane: int) -> None:
        self._threads.start(lambda: self._attempt(lambda: self._send(commands.Abort(lane))))

    def freeze(self) -> None:
        self._jobs.put(
            lambda: self._send(commands.Thaw() if self.board.view.run.frozen else commands.Freeze())
        )

    def change_limit(self, by: int) -> None:
        if self.board.view.busy:
            self._jobs.put(lambda: self._send(commands.ChangeLimit(by)))
        else:
            self._jobs.put(lambda: self._sources.change_limit(by))

    def choose_next_plan(self) -> None:
        self._jobs.put(self._sources.choose_next_plan)

    def choose_next_contract(self) -> None:
        if self.board.view.busy:
            self.request(commands.SwitchContract())
        else:
            self._jobs.put(self._sources.choose_next_contract)

    def adopt_check(self) -> None:
        self._jobs.put(self._sources.adopt_check)

    def skip_wait(self) -> None:
        self._jobs.put(lambda: self._send(commands.Resume()))

    def request(self, command: Command) -> None:
        self._jobs.put(lambda: self._request(command))

    def sign_file(self) -> str:
        from ralph_tui.agents.table import AGENTS
        from ralph_tui.project.signs import sign_file

        view = self.board.view
        agent = view.found.setup.agent if view.found and not view.live else None
        return sign_file(self.root, agent or AGENTS.get(view.run.start.agent)).name

    def save_edit(self, name: str, opened: bytes, saved: bytes) -> None:
        def save() -> None:
            if opened == saved:
                self.board.on_answer(f"{name} is unchanged.")
                return
            run = self._launcher.repo.run
            old, new = (run("hash-object", "-w", "--stdin", input=it) for it in (opened, saved))
            try:
                self._request(commands.SaveEdit(name, (old, new)))
            except RalphError as error:
                if new[:12] in str(error):
                    raise
                raise RalphError(str(error), f"`git show {new[:12]}` prints your edit.") from None

        self._jobs.put(save)

    def preview_undo(self, number: int, show: Callable[["UndoPreview"], object]) -> None:
        def preview() -> None:
            from ralph_tui.project.undo_history import preview_undo

            show(preview_undo(self._launcher.repo, number))

        self._jobs.put(preview)

    def back_to_run(self) -> None:
        if self.board.view.watched and self.board.view.ready:
            self.board.post(ready=False)
            self._sources.reader.ask()

    def finish_and_leave(self) -> None:
        def finish() -> None:
            self._send_if_live(commands.Finish())
            self.board.post(leaving="at-end")

        self._jobs.put(finish)

    def abort_and_leave(self) -> None:
        self.abort()
        self.board.post(leaving="at-end")

    def detach(self) -> None:
        def detach() -> None:
            self._send_if_live(commands.Detach())
            self.board.post(leaving="now")

        self._jobs.put(detach)

    def _serve(self) -> None:
        """One at a time, so that each key acts on the state that the key before it left."""
        while job := self._jobs.get():
            self._attempt(job)

    def _attempt(self, job: Job) -> None:
        try:
            job()
        except RalphError as error:
            self.board.on_refusal(error)
        except OSError as error:
            self.board.on_refusal(RalphError(str(error)))

    def _start(self, *, step: bool) -> None:
        def spawn() -> AwaitStart | None:
            setup = self._sources.discover().setup
            return None if self._cancelled else self._launcher.start(setup, step)

        view = self.board.view
        if not view.ready and (view.own_run != view.run.start.run or view.run.start.planning):
            # That run had flags of its own, so the next may use another agent: show which.
            self._jobs.put(self._show_ready)
            return
        self._cancelled = False
        self.board.post(starting=True, start_error=None, aborting=False)
        self._jobs.put(lambda: self._await_start(spawn))

    def _show_ready(self) -> None:
        with suppress(RalphError):  # The ready screen shows it.
            self._sources.show_ready()

    def _await_start(self, spawn: Callable[[], AwaitStart | None]) -> None:
        try:
            if started := spawn():
                started()
                self._attachment.look(ours=True)
                self.board.post(own_run=self.board.view.run.start.run)
        except RalphError as error:
            if error is not self.board.view.problem:
                self.board.post(start_error=error)
            self.board.post(ready=not self.board.view.live)
            if self.board.view.ready:  # which shows the cause and the fix
                raise RalphError("The run did not start.") from None
            raise
        finally:
            self.board.post(starting=False)

    def _pause_or_resume(self) -> None:
        run = self.board.view.run
        self._send(
            commands.Thaw() if run.frozen else commands.Resume() if run.pause else commands.Pause()
        )

    def _abort(self) -> None:
        self.board.post(aborting=True)
        try:
            self._send_if_live(commands.Abort())
        except (RalphError, OSError):
            self.board.post(aborting=False)
            raise

    def _send_if_live(self, command: Command) -> None:
        try:
            self._send(command)
        except NoLiveRun:
            self._attachment.look()

    def _send(self, command: Command) -> None:
        send(self._store, command)
        self._attachment.catch_up()

    def _request(self, command: Command) -> None:
        answer = self._launcher.request(self._launcher.repo, self._sources.flags, command)
        self._attachment.look()
        self._attachment.catch_up()
        self._sources.reader.ask()
        self.board.on_answer(answer)

    def _measure_load(self) -> None:
        meter = None
        while not self._threads.closed.wait(_LOAD_SECONDS):
            load = None
            if pids := [it.pid for it in self.board.view.activities if it.pid]:
                from ralph_tui.ui.live.load import LoadMeter

                meter = meter or LoadMeter()
                load = meter.measure(pids)
            if load != self.board.view.load:
                self.board.post(load=load)
