"""Has a command carried out: by the live engine, or else here, under the lock."""

from collections.abc import Mapping
from typing import Any

from ralph_tui.record.control import Command, NoLiveRun, send
from ralph_tui.record.store import Store
from ralph_tui.repo.git import Repo


def request(repo: Repo, flags: Mapping[str, Any], command: Command) -> str:
    try:
        return send(Store(repo.state_dir), command)
    except NoLiveRun:
        if command.name in ("contract", "split", "rule", "kill"):
            raise
        from ralph_tui.loop.desk import serve_alone

        return serve_alone(repo, flags, command)
