"""The user's own requests: notes, signs, skips, edits and undo. Served with or without a run."""

import os
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from pathlib import Path
from typing import Any

from msgspec import Struct

from ralph_tui.agents.base import Agent
from ralph_tui.agents.table import AGENTS, installed_agents
from ralph_tui.errors import RalphError, UsageError
from ralph_tui.loop.context import Context
from ralph_tui.loop.iteration import task_ref
from ralph_tui.loop.recovery import recover
from ralph_tui.loop.server import Handlers
from ralph_tui.loop.undo import redo, undo
from ralph_tui.loop.workspace import Workspace
from ralph_tui.plans.mark import marked
from ralph_tui.plans.model import Plan, Task
from ralph_tui.plans.read import read_plan
from ralph_tui.record import events as ev
from ralph_tui.record.control import Command
from ralph_tui.record.journal import Journal
from ralph_tui.record.lock import locked
from ralph_tui.record.store import Store
from ralph_tui.repo.git import Repo
from ralph_tui.repo.merge import merge3
from ralph_tui.setup.config import read_config
from ralph_tui.setup.discover import find_sources
from ralph_tui.setup.options import merge
from ralph_tui.setup.signs import sign_file, with_sign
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
            "note": self._note,
            "sign": self._sign,
            "choose": self._choose,
            "breakpoint": self._breakpoint,
            "skip": self._skip,
            "edited": self._edited,
            "undo": self._undo,
            "redo": self._redo,
        }

    def _note(self, command: Command) -> str:
        self.journal.record(ev.NoteLeft(text=_text(command)))
        when = "the next run's first" if self.journal.run.state == "idle" else "the next"
        return f"The note goes into {when} prompt."

    def _sign(self, command: Command) -> str:
        path = sign_file(self.repo.root, self.agent())
        with self.editing():
            self._write(path, with_sign(_content(path), _text(command)), "added a sign")
        return f"The sign is in {path.name}, under Gotchas."

    def _choose(self, command: Command) -> str:
        _, task = self._open_task(command)
        self.journal.record(ev.TaskChosen(task=task_ref(task)))
        return f"Next: {one_line(task.title, 80)}"

    def _breakpoint(self, command: Command) -> str:
        _, task = self._open_task(command)
        on = not any(old.names(task.key, task.title) for old in self.journal.run.breakpoints)
        self.journal.record(ev.BreakpointSet(task=task_ref(task), on=on))
        return (
            f"The run {'pauses' if on else 'no longer pauses'} before: {one_line(task.title, 80)}"
        )

    def _skip(self, command: Command) -> str:
        with self.editing():
            plan, task = self._open_task(command)
            skipped = task.aside != "skipped"
            what = f"{'skipped' if skipped else 'unskipped'} “{one_line(task.title, 80)}”"
            self._write(*marked(plan, task, skipped=skipped), what)
        return f"You {what}."

    def _edited(self, command: Command) -> str:
        """The user edited a copy, so that what the agent wrote meanwhile is not lost."""
        path = self.repo.root / command.text
        opened, saved = (self.repo.run_bytes("cat-file", "blob", blob) for blob in command.words)
        with self.editing():
            merged = merge3(opened, _content(path), saved, lenient=True)
            if merged is None:
                raise RalphError(
                    f"The agent changed the same lines of {path.name}, so your edit is not in.",
                    f"`git show {command.words[1][:12]}` prints your version.",
                )
            self._write(path, merged, f"edited {path.name}")
        return f"Saved {path.name}."

    def _undo(self, command: Command) -> str:
        with self.at_rest():
            numbers = [command.number] if command.number else []
            return undo(self.repo, self.journal, numbers, command.words)

    def _redo(self, _: Command) -> str:
        with self.at_rest():
            return redo(self.repo, self.journal)

    def _open_task(self, command: Command) -> tuple[Plan, Task]:
        if plan := self.plan():
            named = [task for task in plan.open_tasks if task.title in command.words]
            if task := min(named, key=lambda task: task.key != command.text, default=None):
                return plan, task
        raise RalphError("That task is not open any more.")

    def _write(self, path: Path, data: bytes, what: str) -> None:
        path = Path(os.path.realpath(path))  # CLAUDE.md is often a link to AGENTS.md.
        existed, root = path.exists(), self.repo.root
        edit = ev.UserEdited(
            what=what,
            path=str(path.relative_to(root) if path.is_relative_to(root) else path),
            old_blob=self._store(path, path.read_bytes()) if existed else "",
            new_blob=self._store(path, data),
        )
        draft = path.with_name(f".{path.name}.{os.getpid()}.tmp")
        try:
            draft.write_bytes(data)
            if existed:
                shutil.copymode(path, draft)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
        self.journal.record(edit)

    def _store(self, path: Path, data: bytes) -> str:
        as_in_snapshots = [f"--path={path}"] if path.is_relative_to(self.repo.root) else []
        return self.repo.run("hash-object", "-w", "--stdin", *as_in_snapshots, input=data)


def live_desk(context: Context, workspace: Workspace) -> Desk:
    @contextmanager
    def editing() -> Iterator[None]:
        with workspace.editing:
            yield
            workspace.forget()

    def plan() -> Plan | None:
        return read_plan(workspace.setup.plan) if workspace.setup.plan else None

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

        return Desk(repo, journal, agent, plan).handlers[command.name](command)


def _text(command: Command) -> str:
    if not command.text.strip():
        raise UsageError("The note is empty.", "Say what the agent should know.")
    return command.text.strip()


def _content(path: Path) -> bytes:
    return path.read_bytes() if path.exists() else b""
