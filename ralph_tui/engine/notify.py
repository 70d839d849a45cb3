"""Calls the user back: the `--notify` hook, and a desktop notification where there is one."""

import html
import json
import os
import shutil
import sys
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

from ralph_tui.config.setup import Setup
from ralph_tui.errors import RalphError
from ralph_tui.journal.state import Run
from ralph_tui.journal.store import RunFolder
from ralph_tui.process.keeper_client import Job, Keeper
from ralph_tui.text import one_line

_HOOK_SECONDS = 30
_DESKTOP_SECONDS = 3
_APPLESCRIPT = (
    "on run a",
    "display notification (item 2 of a) with title (item 1 of a)",
    "end run",
)


def notify(setup: Setup, folder: RunFolder, run: Run, event: str, reason: str) -> str:
    """Returns what went wrong with the hook, if anything."""
    title, body = f"ralph-tui: {one_line(setup.root.name)} is {event}", one_line(reason, 500)
    if event in ("limit", "error"):
        title = f"ralph-tui: {one_line(setup.root.name)} stopped ({event})"
    desktop = _desktop_command(title, body) if setup.options.desktop_notify else ()
    if not (desktop or setup.options.notify):
        return ""
    log, payload = folder.path / "notify.txt", folder.path / "notify.json"
    with closing(Keeper()) as keeper:
        if desktop:
            with suppress(RalphError):
                _run(keeper, Job(desktop, setup.root, dict(os.environ), log), _DESKTOP_SECONDS)
        if not setup.options.notify:
            return ""
        try:
            described = _describe(run, event, reason, f"{title}. {body}")
            payload.write_text(json.dumps(described) + "\n")
            shell = ("/bin/sh", "-c", setup.options.notify)
            job = Job(shell, setup.root, dict(os.environ), log, stdin=payload)
            return _complaint(_run(keeper, job, _HOOK_SECONDS), log)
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
        "cost_usd": run.cost_usd,
        "alerts": [{"kind": a.kind, "level": a.level, "evidence": a.evidence} for a in run.stuck],
    }


def _desktop_command(title: str, body: str) -> tuple[str, ...]:
    if sys.platform == "darwin":
        return ("osascript", *(word for line in _APPLESCRIPT for word in ("-e", line)), title, body)
    has_desktop = os.environ.keys() & {"DISPLAY", "WAYLAND_DISPLAY", "DBUS_SESSION_BUS_ADDRESS"}
    if has_desktop and shutil.which("notify-send"):
        return ("notify-send", "--app-name=ralph-tui", "--", title, html.escape(body, quote=False))
    return ()


def _run(keeper: Keeper, job: Job, seconds: float) -> int | None:
    """The exit code, or None when it had to be stopped."""
    keeper.start(job)
    if (exit_code := keeper.wait_at_most(seconds)) is not None:
        return exit_code
    keeper.stop()
    while keeper.wait(1) is None:
        pass
    return None


def _complaint(exit_code: int | None, log: Path) -> str:
    if exit_code is None:
        return f"The --notify hook was stopped after {_HOOK_SECONDS} seconds."
    return f"The --notify hook exited with code {exit_code}: see {log}." if exit_code else ""
