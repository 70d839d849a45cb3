"""Has a command carried out: by the live engine, or else here, under the lock."""

from collections.abc import Mapping
from typing import Any

from ralph_tui.control import commands
from ralph_tui.control.client import NoLiveRun, send
from ralph_tui.control.commands import Command
from ralph_tui.errors import UsageError
from ralph_tui.git.repo import Repo
from ralph_tui.journal.store import Store

MAX_NOTE_CHARACTERS = 100_000


def request(repo: Repo, flags: Mapping[str, Any], command: Command) -> str:
    if (
        isinstance(command, commands.LeaveNote | commands.AddSign)
        and len(command.text) > MAX_NOTE_CHARACTERS
    ):
        raise UsageError(
            f"The note is over {MAX_NOTE_CHARACTERS:,} characters.",
            "Put the text in a file, and name the file in the note.",
        )
    try:
        return send(Store(repo.state_dir), command)
    except NoLiveRun:
        if not isinstance(command, commands.OfflineCommand):
            raise
        from ralph_tui.engine.commands import carry_out_offline

        return carry_out_offline(repo, flags, command)
