"""Carries out control commands: in a live engine, or for the offline ones with no run at all."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from pathlib import Path

from ralph_tui.agents.base import Agent
from ralph_tui.agents.table import AGENTS, installed_agents
from ralph_tui.config.live import read_changes
from ralph_tui.config.setup import relative_to_root
from ralph_tui.control import commands
from ralph_tui.engine.jobs import JobRunner
from ralph_tui.engine.recovery import recover
from ralph_tui.engine.server import Watchers
from ralph_tui.engine.settings import LiveSettings
from ralph_tui.engine.steering import Steering
from ralph_tui.engine.take_over import hand_back, take_over
from ralph_tui.engine.undo import redo, undo
from ralph_tui.errors import RalphError, UsageError
from ralph_tui.files import write_atomically
from ralph_tui.git.diff import read_blob, write_blob
from ralph_tui.git.text_merge import merge3
from ralph_tui.journal import events as ev
from ralph_tui.journal.journal import Journal
from ralph_tui.journal.store import Store, locked
from ralph_tui.plans.mark import marked, ticked
from ralph_tui.plans.model import Plan, Task
from ralph_tui.plans.read import read_plan
from ralph_tui.project.signs import sign_file, with_sign
from ralph_tui.project.survey import ProjectSurvey, survey
from ralph_tui.rules.skipping import tasks_stuck_on
from ralph_tui.text import one_line

_DECISION_WORDS: dict[ev.HoldDecision, str] = {
    "retry": "Trying again",
    "merge": "Merging anyway",
    "skip": "Skipped",
}


def carry_out_offline(project: ProjectSurvey, command: commands.Command) -> str:
    """Takes the engine's lock for as long as the command needs."""
    repo = project.require_repo()
    with locked(Store(repo.state_dir)), closing(Journal(recover(repo))) as journal:
        return UserCommands(project, journal).carry_out(command)


class UserCommands:
    """The commands that need no live run: notes, signs, marks on tasks, edits and undo."""

    def __init__(self, project: ProjectSurvey, journal: Journal) -> None:
        self._project = project
        self._repo = project.require_repo()
        self._journal = journal

    def carry_out(self, command: commands.Command) -> str:
        """Returns the answer for the user, or raises RalphError with the refusal."""
        match command:
            case commands.LeaveNote(text):
                return self._leave_note(_not_empty(text))
            case commands.TellNow(text):
                return f"No agent is running. {self._leave_note(_not_empty(text))}"
            case commands.TakeOver(directory):
                take_over(self._repo, self._journal, Path(directory))
                return "No run is live."
            case commands.HandBack():
                return hand_back(self._repo, self._journal)
            case commands.AddSign(text):
                return self._add_sign(_not_empty(text))
            case commands.ChooseTask():
                return self._choose(command)
            case commands.ToggleBreakpoint():
                return self._toggle_breakpoint(command)
            case commands.ToggleSkip():
                return self._toggle_skip(command)
            case commands.TickTask():
                return self._tick(command)
            case commands.SaveEdit():
                return self._save_edit(command)
            case commands.Undo(number, keep):
                with self._no_agent_running():
                    return undo(self._repo, self._journal, [number] if number else [], keep)
            case commands.Redo():
                with self._no_agent_running():
                    return redo(self._repo, self._journal)
        raise RalphError("That command needs a live run.")

    def _agent(self) -> Agent | None:
        options = self._project.options
        name = options.agent or options.own_command or self._journal.run.settings.agent
        return AGENTS.get(name or next(installed_agents(), ""))

    def _plan(self) -> Plan | None:
        return self._project.readable_plan()

    def _directory(self) -> Path:
        return self._project.directory

    def _changing_a_file(self) -> AbstractContextManager[object]:
        return nullcontext()

    def _no_agent_running(self) -> AbstractContextManager[object]:
        return nullcontext()

    def _leave_note(self, text: str) -> str:
        self._journal.record(ev.NoteLeft(text=text))
        if self._journal.run.state == "idle":
            return "The note goes into the next run's first prompt."
        return "The note goes into the next prompt."

    def _add_sign(self, text: str) -> str:
        path = sign_file(self._directory(), self._agent())
        with self._changing_a_file():
            self._write(path, with_sign(_content(path), text), "added a sign")
        return f"The sign is in {path.name}, under Gotchas."

    def _choose(self, command: commands.TaskCommand) -> str:
        _, task = self._open_task(command)
        self._journal.record(ev.TaskChosen(task=ev.TaskRef.of(task)))
        return f"Next: {one_line(task.title, 80)}"

    def _toggle_breakpoint(self, command: commands.TaskCommand) -> str:
        _, task = self._open_task(command)
        was_on = any(old.names(task.key, task.title) for old in self._journal.run.breakpoints)
        self._journal.record(ev.BreakpointSet(task=ev.TaskRef.of(task), on=not was_on))
        pauses = "no longer pauses" if was_on else "pauses"
        return f"The run {pauses} before: {one_line(task.title, 80)}"

    def _toggle_skip(self, command: commands.TaskCommand) -> str:
        with self._changing_a_file():
            plan, task = self._open_task(command)
            was_skipped = task.aside == "skipped"
            verb = "unskipped" if was_skipped else "skipped"
            what = f"{verb} “{one_line(task.title, 80)}”"
            path, content = marked(plan, task, skipped=not was_skipped)
            self._write(path, content, what)
        if not was_skipped:
            self._move_on_from(task, plan)
        return f"You {what}."

    def _tick(self, command: commands.TaskCommand) -> str:
        with self._changing_a_file():
            plan, task = self._open_task(command)
            what = f"ticked “{one_line(task.title, 80)}”"
            tick = ticked(plan, task)
            if tick.moved_from:
                self._move(tick.moved_from, tick.path, what)
            else:
                self._write(tick.path, tick.content, what)
        self._move_on_from(task, plan)
        return f"You {what}."

    def _move_on_from(self, task: Task, plan: Plan) -> None:
        """The user has settled a task. A live run that was stuck on it goes on."""

    def _save_edit(self, command: commands.SaveEdit) -> str:
        """The user edited a copy, so that what the agent wrote meanwhile is not lost."""
        path = self._repo.root / command.path
        opened, saved = (read_blob(self._repo, blob) for blob in command.blobs)
        hint = f"`git show {command.blobs[1][:12]}` prints your version."
        try:
            with self._changing_a_file():
                merged = merge3(opened, _content(path), saved, lenient=True)
                if merged is not None:
                    self._write(path, merged, f"edited {path.name}")
        except (RalphError, OSError) as error:
            raise RalphError(f"Cannot save {path.name}: {error}", hint) from error
        if merged is None:
            cause = f"The agent changed the same lines of {path.name}, so your edit is not in."
            raise RalphError(cause, hint)
        return f"Saved {path.name}."

    def _open_task(self, command: commands.TaskCommand) -> tuple[Plan, Task]:
        plan = self._plan()
        named = [task for task in plan.open_tasks if task.title in command.titles] if plan else []
        if plan is None or not named:
            raise RalphError("That task is not open any more.")
        return plan, next((task for task in named if task.key == command.key), named[0])

    def _move(self, old: Path, new: Path, what: str) -> None:
        if os.path.lexists(new):
            raise RalphError(f"{new} is in the way.", "Move the issue there by hand.")
        content = old.read_bytes()
        new.parent.mkdir(exist_ok=True)
        self._write(new, content, what)
        path, blob = relative_to_root(self._repo.root, old), write_blob(self._repo, content, old)
        old.unlink()
        self._journal.record(ev.UserEdited(what=what, path=path, old_blob=blob, new_blob=""))

    def _write(self, path: Path, content: bytes, what: str) -> None:
        """Changes a file, and journals that as the user's doing."""
        path = Path(os.path.realpath(path))  # CLAUDE.md is often a link to AGENTS.md.
        root = self._repo.root
        filtered_as = path if path.is_relative_to(root) else None  # as snapshots store it
        edit = ev.UserEdited(
            what=what,
            path=relative_to_root(root, path),
            old_blob=write_blob(self._repo, path.read_bytes(), filtered_as)
            if path.exists()
            else "",
            new_blob=write_blob(self._repo, content, filtered_as),
        )
        write_atomically(path, content)
        self._journal.record(edit)


class LiveCommands(UserCommands):
    """All commands, as a live engine carries them out."""

    def __init__(self, jobs: JobRunner, watchers: Watchers, settings: LiveSettings) -> None:
        super().__init__(survey(jobs.worktree.setup.root, {}, jobs.worktree.repo), jobs.journal)
        self._controls = jobs.controls
        self._notifier = jobs.notifier
        self._worktree = jobs.worktree
        self._watchers = watchers
        self._settings = settings
        self._steering = Steering(jobs)

    def carry_out(self, command: commands.Command) -> str:
        controls = self._controls
        match command:
            case commands.Resume() | commands.Step() if key := self._journal.run.limit_reached:
                hint = f"Raise it to go on: `ralph-tui set {key} VALUE`."
                raise RalphError(self._journal.run.pause_reason, hint)
            case commands.Pause():
                return controls.pause()
            case commands.Resume():
                return controls.resume()
            case commands.Step():
                return controls.step()
            case commands.Abort(lane):  # The dispatcher takes an abort of the whole run.
                return controls.abort_lane(lane)
            case commands.Freeze():
                return self._freeze()
            case commands.Thaw():
                return controls.thaw()
            case commands.ChangeLimit(by):
                return self._settings.change_limit(by)
            case commands.Finish():
                return controls.finish()
            case commands.Detach():
                return self._watchers.detach()
            case commands.ChangeSettings(values):
                return self._settings.change(read_changes(values))
            case commands.ApplyConfig():
                return self._settings.apply_config()
            case commands.TellNow(text, lane):
                if reply := self._steering.tell(_not_empty(text), lane):
                    return reply
            case commands.Retry(note, keep, lane):
                return self._steering.retry(note.strip(), keep=keep, lane=lane)
            case commands.TakeOver(directory):
                return self._steering.take_over(Path(directory))
            case commands.SplitTask():
                return self._split_task()
            case commands.DecideHeldTask((decision, key), note):
                return self._decide(decision, key, note.strip())
            case commands.KillProcess(pid):
                return self._kill(pid)
        return super().carry_out(command)

    def _agent(self) -> Agent | None:
        return self._worktree.setup.agent

    def _plan(self) -> Plan | None:
        if self._worktree.feed:
            return self._worktree.feed.plan
        path = self._worktree.setup.plan
        return read_plan(path) if path else None

    def _directory(self) -> Path:
        return self._worktree.setup.directory

    def _changing_a_file(self) -> AbstractContextManager[object]:
        return self._worktree.changing()

    @contextmanager
    def _no_agent_running(self) -> Iterator[None]:
        with self._controls.kept_paused(), self._worktree.changing():
            yield

    def _toggle_skip(self, command: commands.TaskCommand) -> str:
        if not self._worktree.feed:
            return super()._toggle_skip(command)
        plan, task = self._open_task(command)
        if any(skip.task.key == task.key for skip in self._journal.run.skipped):
            raise RalphError("That task is skipped until this run ends.")
        self._move_on_from(
            task, plan, ev.TaskSkipped(task=ev.TaskRef.of(task), why="You skipped it.")
        )
        return f"You skipped “{one_line(task.title, 80)}” for this run. The tracker is unchanged."

    def _tick(self, command: commands.TaskCommand) -> str:
        if not self._worktree.feed:
            return super()._tick(command)
        plan, task = self._open_task(command)
        with self._worktree.open_to_others():
            self._worktree.feed.close(task)
        self._move_on_from(task, plan)
        return f"You closed “{one_line(task.title, 80)}” in the tracker."

    def _move_on_from(self, task: Task, plan: Plan, *events: ev.Event) -> None:
        """`events` are recorded before the run goes on."""
        run = self._journal.run
        for progress in run.task_progress:
            if progress.stage == "held" and progress.task.names(task.key, task.title):
                self._decide("skip", progress.task.key, "")  # Its branch is kept, and not merged.
                return
        self._journal.record(*events)
        if any(stuck.names(task.key, task.title) for stuck in tasks_stuck_on(run, plan)):
            self._controls.resume()

    def _freeze(self) -> str:
        sandbox = self._worktree.setup.options.sandbox
        if sandbox and sandbox != "bwrap":
            raise RalphError(
                f"A {sandbox} container's processes cannot be frozen.", "Pause or abort."
            )
        return self._controls.freeze()

    def _split_task(self) -> str:
        run = self._journal.run
        if run.start.tracker:
            raise RalphError("The planner writes only to files.", "Split the task in the tracker.")
        if run.start.parallel:
            raise RalphError("Tasks cannot be split while lanes run.", "Edit the plan (e) instead.")
        builds = [iteration for iteration in run.iterations if iteration.start.role == "build"]
        task = builds[-1].start.task if builds else None
        if task is None:
            raise RalphError("No task has been tried yet, so there is none to split.")
        self._journal.record(ev.SplitRequested(task=task))
        if self._journal.run.state != "paused":
            return f"After this iteration the planner splits: {one_line(task.title, 80)}"
        self._controls.step()
        return f"The planner is splitting: {one_line(task.title, 80)}"

    def _decide(self, decision: ev.HoldDecision, key: str, note: str) -> str:
        held = [old.task for old in self._journal.run.task_progress if old.stage == "held"]
        task = next((task for task in held if task.key == key), None)
        if task is None:
            raise RalphError("That task is not held.")
        notes = [ev.NoteLeft(text=note)] if note else []
        self._journal.record(*notes, ev.HoldDecided(task=task, decision=decision))
        self._controls.resume()
        return f"{_DECISION_WORDS[decision]}: {one_line(task.title, 80)}"

    def _kill(self, pid: int) -> str:
        from ralph_tui.process.lookup import end_process

        if pid in {activity.pid for activity in self._notifier.activities()}:
            raise RalphError("That is the agent itself.", "Abort the run with x.")
        return f"Ended {end_process(pid, self._controls.keeper_pids())} ({pid})."


def _not_empty(text: str) -> str:
    if not text.strip():
        raise UsageError("The note is empty.", "Say what the agent should know.")
    return text.strip()


def _content(path: Path) -> bytes:
    return path.read_bytes() if path.exists() else b""
