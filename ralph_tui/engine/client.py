"""Reaches an engine from another process: starts one, or has it carry out a command."""

import pickle
import subprocess
import sys
import threading
from contextlib import suppress

from ralph_tui.config.setup import Setup
from ralph_tui.control import commands
from ralph_tui.control.client import NoLiveRun, send
from ralph_tui.control.commands import Command
from ralph_tui.errors import AbortedAtStart, RalphError, UsageError
from ralph_tui.journal.store import Store
from ralph_tui.project.launcher import AwaitStart
from ralph_tui.project.survey import ProjectSurvey

MAX_NOTE_CHARACTERS = 100_000


def request(project: ProjectSurvey, command: Command) -> str:
    if len(_note_in(command)) > MAX_NOTE_CHARACTERS:
        raise UsageError(
            f"The note is over {MAX_NOTE_CHARACTERS:,} characters.",
            "Put the text in a file, and name the file in the note.",
        )
    try:
        return send(Store(project.require_repo().state_dir), command)
    except NoLiveRun:
        if not isinstance(command, commands.OfflineCommand):
            raise
        from ralph_tui.engine.commands import carry_out_offline

        return carry_out_offline(project, command)


def _note_in(command: Command) -> str:
    match command:
        case commands.LeaveNote(text) | commands.TellNow(text) | commands.AddSign(text):
            return text
        case commands.Retry(note):
            return note
    return ""


STARTED = "started"


def spawn_engine(setup: Setup, step: bool = False) -> AwaitStart:
    engine = subprocess.Popen(
        # -P: a `git.py` in the user's repo must not stand in for a library.
        [sys.executable, "-P", "-m", "ralph_tui.engine"],
        cwd=setup.root,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    )
    orders, answers = engine.stdin, engine.stdout
    assert orders and answers
    with suppress(BrokenPipeError):
        pickle.dump((setup, step), orders)
        orders.flush()

    def reap() -> None:
        # Until then the open pipe tells the engine that whoever started it is still here.
        engine.wait()
        with suppress(BrokenPipeError):
            orders.close()

    def await_start() -> None:
        with answers:
            answer = answers.read().decode(errors="replace").strip()
        if answer.endswith(str(AbortedAtStart())):
            raise AbortedAtStart
        if not answer.endswith(STARTED):
            raise RalphError(answer or "The engine did not start.")

    threading.Thread(target=reap, daemon=True).start()
    return await_start
