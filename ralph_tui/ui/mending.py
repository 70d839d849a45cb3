"""The keys that fix a run: notes, edits, the choice of task, rulings, and undo."""

from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

from textual.app import App

from ralph_tui.control import commands
from ralph_tui.control.commands import Command
from ralph_tui.errors import RalphError
from ralph_tui.journal.events import HoldDecision, TaskProgress
from ralph_tui.ui.body import Body
from ralph_tui.ui.gate import held
from ralph_tui.ui.lanes import at_work
from ralph_tui.ui.live.session import Session
from ralph_tui.ui.panes.alerts import AlertBar

if TYPE_CHECKING:
    from ralph_tui.project.undo_history import UndoPreview
    from ralph_tui.ui.editor import Place


class Mending:
    def __init__(self, app: App[Any], session: Session, body: Body, alerts: AlertBar) -> None:
        self._app = app
        self._session = session
        self._body = body
        self._alerts = alerts

    def note(self) -> None:
        from ralph_tui.ui.note_box import NoteScreen

        box = NoteScreen(self._alerts.evidence, self._session.sign_file())
        self._app.push_screen(box, self._request)

    def edit(self) -> None:
        from ralph_tui.ui.dialogs import EditScreen
        from ralph_tui.ui.editor import places

        found = places(
            self._session.board.view, self._body.selected_task or self._body.plan.current
        )
        if not found:
            raise RalphError("There is no plan or prompt file to edit.")
        if len(found) == 1:
            self._open(*found.values())
        else:
            question = EditScreen(found["plan"].name, found["prompt"].name)
            self._app.push_screen(question, lambda which: self._open(found.get(which or "")))

    def mark_task(self, name: str) -> None:
        task = self._body.selected_task
        if name == "skip" and (progress := self._held(task.key if task else "")):
            self._send_ruling("skip", progress, "")
            return
        if task is None or task.done:
            raise RalphError("Select an open task in the plan first: tab goes there.")
        kinds: dict[str, type[commands.TaskCommand]] = {
            "choose": commands.ChooseTask,
            "skip": commands.ToggleSkip,
            "breakpoint": commands.ToggleBreakpoint,
        }
        self._request(kinds[name].on(task.key, task.title))

    def rule(self, decision: HoldDecision) -> None:
        from ralph_tui.ui.ruling_box import MergeScreen, RetryScreen

        if progress := self._held():
            run = self._session.board.view.run
            box = RetryScreen(progress) if decision == "retry" else MergeScreen(run, progress)
            self._app.push_screen(box, lambda note: self._send_ruling(decision, progress, note))

    def _held(self, key: str = "") -> TaskProgress | None:
        """The held task with that key; with none, the selected one, else the only one."""
        task_progress = [
            it for it in held(self._session.board.view.run) if key in ("", it.task.key)
        ]
        if key or not task_progress:
            return next(iter(task_progress), None)
        selected = self._body.selected_track
        if selected in task_progress:
            return selected
        if self._session.board.view.in_lanes and (selected or len(task_progress) > 1):
            raise RalphError("Select a held task first: 4 goes to the lanes.")
        return task_progress[0]

    def abort_lane(self) -> None:
        progress = self._body.selected_track
        working = at_work(self._session.board.view.run)  # Its lane may have passed to another.
        lane = next((it.lane for it in working if progress and it.task == progress.task), 0)
        if not lane:
            raise RalphError("Select a lane that is at work first: 4 goes to the lanes.")
        self._session.abort_lane(lane)

    def _send_ruling(
        self, decision: HoldDecision, progress: TaskProgress, note: str | None
    ) -> None:
        if note is not None:
            self._request(commands.DecideHeldTask((decision, progress.task.key), note))

    def undo(self) -> None:
        self._session.preview_undo(
            self._body.selected_iteration,
            lambda preview: self._app.call_later(self._confirm_undo, preview),
        )

    def _confirm_undo(self, preview: "UndoPreview") -> None:
        from ralph_tui.ui.undo_box import UndoScreen

        if len(self._app.screen_stack) == 1:
            self._app.push_screen(UndoScreen(preview), self._request)

    def _request(self, command: Command | None) -> None:
        if command:
            self._session.request(command)

    def _open(self, place: "Place | None") -> None:
        from ralph_tui.ui.editor import edit, editor_command

        if place is None:
            return
        try:
            command = editor_command()
        except RalphError as error:
            self._session.board.on_refusal(error)
            return
        # An exception that left this block would leave the app suspended.
        with nullcontext() if self._app.is_headless else self._app.suspend():
            try:
                done = edit(command, self._session.root, place)
                self._session.save_edit(done.name, done.opened, done.saved)
            except RalphError as error:
                self._session.board.on_refusal(error)
        self._app.refresh(layout=True)
