"""The user's own requests: notes, signs, skips, edits and undo. Served with or without a run.

The commands that only a live run can carry out.
"""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from pathlib import Path
from typing import Any

from msgspec import Struct

from ralph_tui.agents.base import Agent
from ralph_tui.agents.table import AGENTS, installed_agents
from ralph_tui.config.load import read_config
from ralph_tui.config.options import merge
from ralph_tui.config.paths import relative_to_root
from ralph_tui.control import commands
from ralph_tui.control.commands import Command
from ralph_tui.engine.children import kill_child
from ralph_tui.engine.context import Context
from ralph_tui.engine.iteration import task_ref
from ralph_tui.engine.recovery import recover
from ralph_tui.engine.server import Handlers, Watchers
from ralph_tui.engine.undo import redo, undo
from ralph_tui.engine.worktree import Worktree
from ralph_tui.errors import RalphError, UsageError
from ralph_tui.files import write_atomically
from ralph_tui.git.repo import Repo
from ralph_tui.git.text_merge import merge3
from ralph_tui.journal import events as ev
from ralph_tui.journal.events import (
    ContractChosen,
    HoldDecided,
    NoteLeft,
    SplitRequested,
)
from ralph_tui.journal.journal import Journal
from ralph_tui.journal.lock import locked
from ralph_tui.journal.store import Store
from ralph_tui.plans.mark import marked
from ralph_tui.plans.model import Plan, Task
from ralph_tui.plans.read import read_plan
from ralph_tui.project.discover import find_sources
from ralph_tui.project.signs import sign_file, with_sign
from ralph_tui.prompts.contracts import next_contract
from ralph_tui.text import one_line

Guard = Callable[[], AbstractContextManager[object]]


class Desk(Struct, frozen=True):
    repo: Repo
    journal: Journal
    agent: Callable[[], Agent | None]
    plan: Callable[[], Plan | None]
    editing: Guard = nullcontext  # around a change to one file
    at_rest: Guard = nullcontext  # around a change that no agent may see half done

    @property
    def handlers(self) -> Handlers:
        return {
            commands.LeaveNote: self._note,
            commands.AddSign: self._sign,
            commands.ChooseTask: self._choose,
            commands.ToggleBreakpoint: self._breakpoint,
            commands.ToggleSkip: self._skip,
            commands.SaveEdit: self._edited,
            commands.Undo: self._undo,
            commands.Redo: self._redo,
        }

    def _note(self, command: commands.LeaveNote) -> str:
        self.journal.record(ev.NoteLeft(text=_text(command)))
        when = "the next run's first" if self.journal.run.state == "idle" else "the next"
        return f"The note goes into {when} prompt."

    def _sign(self, command: commands.AddSign) -> str:
        path = sign_file(self.repo.root, self.agent())
        with self.editing():
            self._write(path, with_sign(_content(path), _text(command)), "added a sign")
        return f"The sign is in {path.name}, under Gotchas."

    def _choose(self, command: commands.ChooseTask) -> str:
        _, task = self._open_task(command)
        self.journal.record(ev.TaskChosen(task=task_ref(task)))
        return f"Next: {one_line(task.title, 80)}"

    def _breakpoint(self, command: commands.ToggleBreakpoint) -> str:
        _, task = self._open_task(command)
        on = not any(old.names(task.key, task.title) for old in self.journal.run.breakpoints)
        self.journal.record(ev.BreakpointSet(task=task_ref(task), on=on))
        return (
            f"The run {'pauses' if on else 'no longer pauses'} before: {one_line(task.title, 80)}"
        )

    def _skip(self, command: commands.ToggleSkip) -> str:
        with self.editing():
            plan, task = self._open_task(command)
            skipped = task.aside != "skipped"
            what = f"{'skipped' if skipped else 'unskipped'} “{one_line(task.title, 80)}”"
            self._write(*marked(plan, task, skipped=skipped), what)
        return f"You {what}."

    def _edited(self, command: commands.SaveEdit) -> str:
        """The user edited a copy, so that what the agent wrote meanwhile is not lost."""
        path = self.repo.root / command.path
        opened, saved = (self.repo.run_bytes("cat-file", "blob", blob) for blob in command.blobs)
        with self.editing():
            merged = merge3(opened, _content(path), saved, lenient=True)
            if merged is None:
                raise RalphError(
                    f"The agent changed the same lines of {path.name}, so your edit is not in.",
                    f"`git show {command.blobs[1][:12]}` prints your version.",
                )
            self._write(path, merged, f"edited {path.name}")
        return f"Saved {path.name}."

    def _undo(self, command: commands.Undo) -> str:
        with self.at_rest():
            numbers = [command.number] if command.number else []
            return undo(self.repo, self.journal, numbers, command.keep)

    def _redo(self, _: Command) -> str:
        with self.at_rest():
            return redo(self.repo, self.journal)

    def _open_task(self, command: commands.TaskCommand) -> tuple[Plan, Task]:
        if plan := self.plan():
            named = [task for task in plan.open_tasks if task.title in command.titles]
            if task := min(named, key=lambda task: task.key != command.key, default=None):
                return plan, task
        raise RalphError("That task is not open any more.")

    def _write(self, path: Path, data: bytes, what: str) -> None:
        path = Path(os.path.realpath(path))  # CLAUDE.md is often a link to AGENTS.md.
        existed, root = path.exists(), self.repo.root
        edit = ev.UserEdited(
            what=what,
            path=relative_to_root(root, path),
            old_blob=self._store(path, path.read_bytes()) if existed else "",
            new_blob=self._store(path, data),
        )
        write_atomically(path, data)
        self.journal.record(edit)

    def _store(self, path: Path, data: bytes) -> str:
        as_in_snapshots = [f"--path={path}"] if path.is_relative_to(self.repo.root) else []
        return self.repo.run("hash-object", "-w", "--stdin", *as_in_snapshots, input=data)


def live_desk(context: Context, worktree: Worktree) -> Desk:
    @contextmanager
    def editing() -> Iterator[None]:
        with worktree.editing:
            yield
            worktree.forget()

    def plan() -> Plan | None:
        return read_plan(worktree.setup.plan) if worktree.setup.plan else None

    agent = context.setup.agent
    return Desk(
        context.repo, context.journal, lambda: agent, plan, editing, context.controls.at_rest
    )


def serve_alone(repo: Repo, flags: Mapping[str, Any], command: Command) -> str:
    store = Store(repo.state_dir)
    with locked(store), closing(Journal(recover(repo))) as journal:

        def agent() -> Agent | None:
            options = merge(read_config(repo.root), flags)
            installed = next(installed_agents(), "")
            name = options.agent or options.agent_command or journal.run.start.agent or installed
            return AGENTS.get(name)

        def plan() -> Plan | None:
            return find_sources(repo.root, merge(read_config(repo.root), flags)).plan

        return Desk(repo, journal, agent, plan).handlers[type(command)](command)


def _text(command: commands.LeaveNote | commands.AddSign) -> str:
    if not command.text.strip():
        raise UsageError("The note is empty.", "Say what the agent should know.")
    return command.text.strip()


def _content(path: Path) -> bytes:
    return path.read_bytes() if path.exists() else b""


def live_handlers(context: Context, watchers: Watchers) -> Handlers:
    controls = context.controls
    return {
        commands.Pause: lambda _: controls.pause(),
        commands.Resume: lambda _: controls.resume(),
        commands.Step: lambda _: controls.step(),
        commands.Abort: lambda command: (
            controls.abort_lane(command.lane) if command.lane else controls.abort()
        ),
        commands.Freeze: lambda _: _freeze(context),
        commands.Thaw: lambda _: controls.thaw(),
        commands.ChangeLimit: lambda command: controls.change_limit(command.by),
        commands.KillProcess: lambda command: kill_child(
            command.pid, controls.keeper_pids(), [it.pid for it in context.notifier.activities()]
        ),
        commands.SwitchContract: lambda _: _switch_contract(context),
        commands.DecideHeldTask: lambda command: _rule(context, command),
        commands.SplitTask: lambda _: _ask_for_split(context),
        commands.Finish: lambda _: controls.finish(),
        commands.Detach: lambda _: watchers.detach(),
    }


def _switch_contract(context: Context) -> str:
    setup = context.setup
    if not context.run.plan or setup.planning:
        raise RalphError("A contract needs a plan with tasks.")
    contract = next_contract(context.run.contract, setup)
    context.journal.record(ContractChosen(contract=contract))
    named = f"the {contract} contract" if contract else "your own prompt"
    return f"The next iteration uses {named}."


def _ask_for_split(context: Context) -> str:
    if context.setup.options.parallel:
        raise RalphError("Tasks cannot be split while lanes run.", "Edit the plan (e) instead.")
    builds = [it for it in context.run.iterations if it.start.role == "build"]
    if not builds or not (task := builds[-1].start.task):
        raise RalphError("No task has been tried yet, so there is none to split.")
    context.journal.record(SplitRequested(task=task))
    if context.run.state != "paused":
        return f"After this iteration the planner splits: {one_line(task.title, 80)}"
    context.controls.step()
    return f"The planner is splitting: {one_line(task.title, 80)}"


def _rule(context: Context, command: commands.DecideHeldTask) -> str:
    decision, key = command.decision_and_key
    held = [progress for progress in context.run.task_progress if progress.stage == "held"]
    if not (progress := next((progress for progress in held if progress.task.key == key), None)):
        raise RalphError("That task is not held.")
    notes = [NoteLeft(text=command.note.strip())] if command.note.strip() else []
    context.journal.record(*notes, HoldDecided(task=progress.task, decision=decision))
    context.controls.resume()
    doing = {"retry": "Trying again", "merge": "Merging anyway", "skip": "Skipped"}[decision]
    return f"{doing}: {one_line(progress.task.title, 80)}"


def _freeze(context: Context) -> str:
    if (kind := context.setup.options.sandbox) not in ("", "bwrap"):
        raise RalphError(f"A {kind} container's processes cannot be frozen.", "Pause or abort.")
    return context.controls.freeze()
