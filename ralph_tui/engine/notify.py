"""Notifies the user: the `--notify` hook, and a desktop notification where there is one."""

import html
import json
import os
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from ralph_tui.agents.spend import json_fields
from ralph_tui.config.setup import Setup
from ralph_tui.errors import RalphError
from ralph_tui.journal.state import Run
from ralph_tui.journal.store import RunFolder
from ralph_tui.process.keeper_client import Job, Keeper
from ralph_tui.process.system import notification_command
from ralph_tui.text import one_line

_HOOK_SECONDS = 30
_DESKTOP_SECONDS = 3


def notify(
    setup: Setup,
    folder: RunFolder,
    run: Run,
    event: str,
    reason: str,
    give_up: Callable[[], bool] = lambda: False,
) -> str | None:
    """Returns what went wrong with the hook, if anything."""
    title, body = f"ralph-tui: {one_line(setup.root.name)} is {event}", one_line(reason, 500)
    if event in ("limit", "error"):
        title = f"ralph-tui: {one_line(setup.root.name)} stopped ({event})"
    desktop = notification_command(title, body) if setup.options.desktop_notify else None
    if not (desktop or setup.options.notify):
        return None
    log, payload = folder.path / "notify.txt", folder.path / "notify.json"
    with closing(Keeper()) as keeper:
        if desktop:
            with suppress(RalphError):
                _run(
                    keeper,
                    Job(desktop, setup.root, dict(os.environ), log),
                    _DESKTOP_SECONDS,
                    give_up,
                )
        if not setup.options.notify:
            return None
        try:
            described = _describe(run, event, reason, f"{title}. {body}")
            payload.write_text(json.dumps(described) + "\n")
            shell = ("/bin/sh", "-c", setup.options.notify)
            job = Job(shell, setup.directory, dict(os.environ), log, stdin=payload)
            exit_code = _run(keeper, job, _HOOK_SECONDS, give_up)
            return None if give_up() else _complaint(exit_code, log)
        except (RalphError, OSError) as error:
            return f"The --notify hook could not run: {error}"


def _describe(run: Run, event: str, reason: str, message: str) -> dict[str, Any]:
    return {
        "event": event,
        "outcome": run.end.outcome if run.end else None,
        "reason": reason,
        "message": message,
        "text": html.escape(message, quote=False),  # Slack's field, safe from <!channel>
        "repo": run.start.root,
        "run": run.start.run,
        "iteration": run.last_number,
        **json_fields(run.usage),
        "alerts": [{"kind": a.kind, "level": a.level, "evidence": a.evidence} for a in run.stuck],
    }


def _run(keeper: Keeper, job: Job, seconds: float, give_up: Callable[[], bool]) -> int | None:
    """The exit code, or None when it had to be stopped."""
    keeper.start(job)
    if (exit_code := keeper.wait_at_most(seconds, give_up)) is not None:
        return exit_code
    keeper.stop()
    while keeper.wait(1) is None:
        pass
    return None


def _complaint(exit_code: int | None, log: Path) -> str | None:
    if exit_code is None:
        return f"The --notify hook was stopped after {_HOOK_SECONDS} seconds."
    return f"The --notify hook exited with code {exit_code}: see {log}." if exit_code else None
