"""Has a command carried out: by the live engine, or else here, under the lock."""

from collections.abc import Mapping
from typing import Any

from ralph_tui.errors import UsageError
from ralph_tui.record.control import Command, NoLiveRun, send
from ralph_tui.record.store import Store
from ralph_tui.repo.git import Repo

MAX_NOTE_CHARACTERS = 100_000


def request(repo: Repo, flags: Mapping[str, Any], command: Command) -> str:
    if len(command.text) > MAX_NOTE_CHARACTERS:
        raise UsageError(
            f"The note is over {MAX_NOTE_CHARACTERS:,} characters.",
            "Put the text in a file, and name the file in the note.",
        )
    try:
        return send(Store(repo.state_dir), command)
    except NoLiveRun:
        if command.name in ("contract", "split", "rule", "kill"):
            raise
        from ralph_tui.loop.desk import serve_alone

        return serve_alone(repo, flags, command)
