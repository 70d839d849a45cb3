"""The live dashboard: the actions that start, steer, fix and leave a run.

None of them waits for the engine. An action that cannot go ahead raises RalphError, which the
dashboard shows.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from typing import TYPE_CHECKING

from ralph_tui.agents.table import AGENTS
from ralph_tui.control import commands
from ralph_tui.control.commands import Command, TaskCommand
from ralph_tui.errors import RalphError
from ralph_tui.journal.events import HoldDecision, TaskProgress
from ralph_tui.journal.state import Iteration
from ralph_tui.project.signs import sign_file
from ralph_tui.project.visit import Visit, conversation, shell
from ralph_tui.rules.retry import iteration_to_retry
from ralph_tui.rules.skipping import tasks_stuck_on
from ralph_tui.ui import dialogs, editor
from ralph_tui.ui.app import Dashboard
from ralph_tui.ui.editor import EditTarget
from ralph_tui.ui.keys import KEYS, bindings
from ralph_tui.ui.labels import held_tasks, working_lanes
from ralph_tui.ui.panes.details import DetailPane
from ralph_tui.ui.session import LiveSession
from ralph_tui.ui.state import View

if TYPE_CHECKING:
    from ralph_tui.project.undo_history import UndoPreview


class LiveDashboard(Dashboard, inherit_bindings=False):
    KEYS = KEYS
    BINDINGS = bindings(KEYS, "app")
    session: LiveSession

    @property
    def latest_view(self) -> View:
        """The view to act on. It may be newer than the one that is drawn."""
        return self.session.store.view

    def run_changed(self, old: View, view: View) -> None:
        super().run_changed(old, view)
        if not view.busy and isinstance(self.screen, dialogs.QuitDialog):
            self.pop_screen()

    def go_back_from_output(self) -> None:
        self.session.dismiss(self.alerts.shown_warnings)
        self.session.close_ready_screen()

    def _request(self, command: Command | None) -> None:
        """Takes a dialog's answer, which is None if it was cancelled."""
        if command:
            self.session.request(command)

    # Starting and steering

    def action_toggle_run(self) -> None:
        if self.latest_view.run.limit_reached:
            self._ask_about_limit()
        elif self.latest_view.busy:
            self.session.toggle_pause()
        else:
            self.session.start_run(step=False)

    def action_step(self) -> None:
        if self.latest_view.run.limit_reached:
            self._ask_about_limit()
        elif self.latest_view.busy:
            self.session.send(commands.Step())
        else:
            self.session.start_run(step=True)

    def action_abort(self) -> None:
        self.session.abort()
        has_draft = isinstance(self.screen, dialogs.WritingDialog)
        if len(self.screen_stack) > 1 and not has_draft:
            self.pop_screen()

    def action_abort_lane(self) -> None:
        selected = self.body.selected_branch
        # The lane that the selected task had may have passed to another since it was drawn.
        for progress in working_lanes(self.latest_view.run):
            if selected and progress.task == selected.task:
                self.session.abort_lane(progress.lane)
                return
        raise RalphError("Select a lane that is at work first: 4 goes to the lanes.")

    def action_skip_wait(self) -> None:
        self.session.send(commands.Resume())

    def action_freeze(self) -> None:
        self.session.toggle_freeze()

    def action_change_limit(self, by: int) -> None:
        if self.latest_view.busy:
            self.session.send(commands.ChangeLimit(by))
        else:
            self.session.enqueue(partial(self.session.next_run.change_limit, by))

    def action_next_plan(self) -> None:
        self.session.enqueue(self.session.next_run.choose_next_plan)

    def action_use_suggested_check(self) -> None:
        self.session.enqueue(self.session.next_run.use_suggested_check)

    def action_use_other_settings(self) -> None:
        if self.latest_view.busy:
            self.session.request(commands.ApplyConfig())
        else:
            self.session.enqueue(self.session.next_run.use_last_settings)

    def action_save_settings(self) -> None:
        self.session.enqueue(self.session.next_run.save_settings)

    def action_settings(self) -> None:
        from ralph_tui.ui.settings_dialog import SettingsDialog  # Too slow for the first frame.

        apply = self.session.change_settings
        self._with_settings_known(lambda: self.push_screen(SettingsDialog(self.latest_view, apply)))

    def action_choose_contract(self) -> None:
        from ralph_tui.ui.settings_dialog import Changes, ContractDialog

        def use(changes: Changes | None) -> None:
            if changes:
                self.session.change_settings(changes)

        self._with_settings_known(lambda: self.push_screen(ContractDialog(self.latest_view), use))

    def _ask_about_limit(self) -> None:
        from ralph_tui.ui.settings_dialog import LimitDialog

        self.push_screen(LimitDialog(self.latest_view, self.session.change_settings))

    def _with_settings_known(self, open_dialog: Callable[[], object]) -> None:
        """After a run has ended, the next one's settings have to be looked up first."""
        if self.latest_view.live or (self.latest_view.ready and not self.latest_view.starting):
            open_dialog()
            return
        self.session.enqueue(self.session.show_ready_screen)
        self.session.enqueue(lambda: self.call_later(open_dialog))

    def on_detail_pane_kill_requested(self, message: DetailPane.KillRequested) -> None:
        self.session.request(commands.KillProcess(message.pid))

    # Tasks

    def action_choose_task(self) -> None:
        self._request_for_selected_task(commands.ChooseTask)

    def action_toggle_breakpoint(self) -> None:
        self._request_for_selected_task(commands.ToggleBreakpoint)

    def action_skip_task(self) -> None:
        held, task = held_tasks(self.latest_view.run), self.body.selected_task
        if held and task is None:
            self._decide("skip", self._selected_held_task(), "")
            return
        for progress in held:
            if task and progress.task.key == task.key:
                self._decide("skip", progress, "")
                return
        self._request_for_stuck_or_selected_task(commands.ToggleSkip)

    def action_tick_task(self) -> None:
        if held_tasks(self.latest_view.run) and self.body.selected_task is None:
            task = self._selected_held_task().task
            self.session.request(commands.TickTask.on(task.key, task.title))
        else:
            self._request_for_stuck_or_selected_task(commands.TickTask)

    def action_split_task(self) -> None:
        self.session.request(commands.SplitTask())

    def action_retry(self) -> None:
        run, selected = self.latest_view.run, self.body.selected_branch
        is_at_work = selected and any(selected.task == lane.task for lane in working_lanes(run))
        if held_tasks(run) and not (run.start.parallel and is_at_work):
            progress = self._selected_held_task()
            retry = partial(self._decide, "retry", progress)
            self.push_screen(dialogs.RetryHeldDialog(progress), retry)
        else:
            followed = self.body.followed_branch
            iteration = iteration_to_retry(run, followed.lane if followed else 0)
            self.push_screen(dialogs.RetryDialog(iteration), self._request)

    def action_merge_held_task(self) -> None:
        progress = self._selected_held_task()
        dialog = dialogs.MergeDialog(self.latest_view.run, progress)
        self.push_screen(dialog, partial(self._decide, "merge", progress))

    def _request_for_selected_task(self, command: type[TaskCommand]) -> None:
        task = self.body.selected_task
        if task is None and self.body.plan.filter:
            raise RalphError("No task matches the filter: esc clears it.")
        if task is None or task.done:
            raise RalphError("Select an open task in the plan first: tab goes there.")
        self.session.request(command.on(task.key, task.title))

    def _request_for_stuck_or_selected_task(self, command: type[TaskCommand]) -> None:
        """With nothing selected, the task that the run is stuck on, if there is only one."""
        stuck = tasks_stuck_on(self.latest_view.run, self.latest_view.plan)
        if self.body.selected_task is None and len(stuck) == 1:
            self.session.request(command.on(stuck[0].key, stuck[0].title))
        else:
            self._request_for_selected_task(command)

    def _selected_held_task(self) -> TaskProgress:
        """The held task that is selected or, if there can be no doubt, the first."""
        view, selected = self.latest_view, self.body.selected_branch
        held = held_tasks(view.run)
        if selected in held:
            return selected
        if not held or (view.in_lanes and (selected or len(held) > 1)):
            raise RalphError("Select a held task first: 4 goes to the lanes.")
        return held[0]

    def _decide(self, decision: HoldDecision, progress: TaskProgress, note: str | None) -> None:
        """`note` is None if the user cancelled."""
        if note is not None:
            self.session.request(commands.DecideHeldTask((decision, progress.task.key), note))

    # Notes, edits and undo

    def action_note(self) -> None:
        alert = self.alerts.worst_alert
        self._ask_for_note(f"{alert.text}\n" if alert else "", now=False)

    def action_tell_now(self) -> None:
        if self._running_iteration is None:
            raise RalphError("No agent is running in this lane.")
        self._ask_for_note("", now=True)

    def _ask_for_note(self, draft: str, *, now: bool) -> None:
        view = self.latest_view
        agent = AGENTS.get(view.run.settings.agent)
        if view.setup and not view.live:
            agent = view.setup.agent
        signs = sign_file(self.session.repo.root / view.sub_folder, agent).name
        dialog = dialogs.NoteDialog(draft, signs, self._running_iteration, now=now)
        self.push_screen(dialog, self._request)

    @property
    def _running_iteration(self) -> Iteration | None:
        """In lanes, that of the lane whose output is shown."""
        followed = self.body.followed_branch
        for iteration in self.latest_view.run.open_iterations:
            if followed is None or iteration.start.lane == followed.lane:
                return iteration
        return None

    def action_open_conversation(self) -> None:
        running = self._running_iteration
        number = self.body.selected_iteration or (running.number if running else 0)
        self.session.enqueue(
            lambda: self.call_later(self._offer_visit, conversation(self.session.repo, number))
        )

    def action_open_shell(self) -> None:
        view = self.latest_view
        selected = self.body.selected_branch or self.body.followed_branch
        lane_directory = selected.directory if selected else ""
        self._offer_visit(shell(self.session.repo, view.run, view.sub_folder, lane_directory))

    def _offer_visit(self, visit: Visit) -> None:
        if visit.stops or visit.warning:
            self.push_screen(dialogs.VisitDialog(visit), self._visit)
        else:
            self._visit(visit)

    def _visit(self, visit: Visit | None) -> None:
        if visit:
            with self._terminal_given_up():
                print(f"Opening {visit.what}. Leave it to come back to the dashboard.", flush=True)
                self.session.visit(visit)

    @contextmanager
    def _terminal_given_up(self) -> Iterator[None]:
        """An exception that left this block would leave the app suspended."""
        with nullcontext() if self.is_headless else self.suspend():
            yield
        self.refresh(layout=True)

    def action_edit(self) -> None:
        task = self.body.selected_task or self.body.plan.current_task
        plan = editor.plan_target(self.latest_view, task)
        prompt = editor.prompt_target(self.latest_view)
        if plan and prompt:
            self.push_screen(dialogs.EditDialog(plan, prompt), self._edit)
        elif plan or prompt:
            self._edit(plan or prompt)
        else:
            raise RalphError("There is no plan or prompt file to edit.")

    def _edit(self, target: EditTarget | None) -> None:
        if target is None:
            return
        try:
            command = editor.editor_command()
        except RalphError as error:
            self.show_error(error)
            return
        with self._terminal_given_up():
            try:
                opened, saved = editor.edit_copy(command, self.session.repo.root, target)
                self.session.save_edit(target.name, opened, saved)
            except RalphError as error:
                self.show_error(error)

    def action_undo(self) -> None:
        number = self.body.selected_iteration or 0  # 0 is the last
        commit = self.body.selected_commit or ""

        def read_preview() -> None:
            from ralph_tui.project.undo_history import preview_undo  # Too slow for the first frame.

            preview = preview_undo(self.session.repo, number, commit=commit)
            self.call_later(self._confirm_undo, preview)

        self.session.enqueue(read_preview)

    def _confirm_undo(self, preview: "UndoPreview") -> None:
        if len(self.screen_stack) == 1:
            self.push_screen(dialogs.UndoDialog(preview), self._request)

    def action_redo(self) -> None:
        self.session.request(commands.Redo())

    def action_show_live_runs(self) -> None:
        from ralph_tui.ui.live_runs import LiveRunsScreen  # Too slow for the first frame.

        self.push_screen(LiveRunsScreen(self.session.repo.root))

    # Leaving

    def action_detach(self) -> None:
        self.session.detach()

    async def action_quit(self) -> None:
        view = self.latest_view
        if not view.busy:
            self.exit()
        elif view.run.state in ("paused", "waiting") and not view.run.open_iterations:
            self.session.finish_and_leave()
        else:
            self.push_screen(dialogs.QuitDialog(), self._leave)

    def _leave(self, choice: dialogs.QuitChoice | None) -> None:
        if choice == "finish":
            self.session.finish_and_leave()
        elif choice == "abort":
            self.session.abort_and_leave()
        elif choice == "detach":
            self.session.detach()
