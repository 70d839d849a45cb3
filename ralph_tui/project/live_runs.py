"""This user's live runs in any repo, for `ps` and its live list."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec import Struct

from ralph_tui.agents.entries import Usage
from ralph_tui.agents.spend import cost_text, json_fields, tokens_text, total
from ralph_tui.errors import RalphError
from ralph_tui.journal.events import Alert
from ralph_tui.journal.journal import Follower
from ralph_tui.journal.registry import registrations, unregister
from ralph_tui.journal.state import Run
from ralph_tui.journal.store import RunFolder, is_locked
from ralph_tui.rules.queries import task_counts
from ralph_tui.text import one_line

HEADINGS = ("State", "Repo", "Iteration", "Tasks", "Spent", "Agent", "Now")


class LiveRun(Struct, frozen=True):
    folder: RunFolder
    run: Run

    @property
    def root(self) -> Path:
        return Path(self.run.start.root)

    @property
    def needs_person(self) -> bool:
        return bool(self.run.stuck or self.run.limit_reached)

    @property
    def status(self) -> str:
        """A key of `MARKS`."""
        if self.run.limit_reached:
            return "limit"
        return "stuck" if self.run.stuck else self.run.state

    @property
    def usage(self) -> Usage:
        """Without what a running agent has spent, which only its engine knows."""
        return total(iteration.usage_with(None) for iteration in self.run.iterations)

    @property
    def alerts(self) -> list[Alert]:
        """Those that hold the run, and the warnings since the last iteration that ended."""
        run = self.run
        last_ended = run.ended[-1].number if run.ended else 0
        recent = (it for it in run.iterations if it.number >= last_ended and not it.undone)
        return [*run.stuck, *(a for it in recent for a in it.alerts if a.level == "warning")]

    @property
    def task(self) -> str:
        return ", ".join(filter(None, (it.title for it in self.run.open_iterations)))

    @property
    def cells(self) -> tuple[str, ...]:
        """One for each of `HEADINGS`."""
        run, (done, tasks) = self.run, task_counts(self.run)
        cells = (
            self.status,
            _short_path(self.root / run.start.folder),
            f"#{run.last_number}" if run.iterations else "",
            f"{done:,}/{tasks:,}" if tasks else "",
            cost_text(self.usage) or tokens_text(self.usage) or "",
            run.settings.agent,
            self._now(),
        )
        return tuple(one_line(cell, 300) for cell in cells)

    def as_json(self) -> dict[str, Any]:
        """The fields are a contract: add, never rename."""
        run, counts = self.run, task_counts(self.run)
        return {
            "repo": run.start.root,
            "state": run.state,
            "iteration": run.last_number,
            "pid": run.start.pid,
            "run": run.start.run,
            "agent": run.settings.agent,
            "task": self.task or None,
            "tasks_done": counts.done,
            "tasks_total": counts.total,
            **json_fields(self.usage),
            "needs_person": self.needs_person,
            "alerts": [
                {"kind": alert.kind, "level": alert.level, "evidence": alert.evidence}
                for alert in self.alerts
            ],
        }

    def _now(self) -> str:
        run = self.run
        if run.limit_reached:
            return run.pause_reason
        if run.stuck:
            return f"{run.stuck[0].kind}: {run.stuck[0].evidence}"
        kinds = ", ".join(dict.fromkeys(alert.kind for alert in self.alerts))
        waits_for = run.wait.reason if run.wait else ""
        return " · ".join(filter(None, (kinds and f"! {kinds}", waits_for, self.task)))


class LiveRuns:
    """Each look reads only what the journals have gained since the last."""

    def __init__(self) -> None:
        self._followers: dict[Path, Follower] = {}

    def look(self) -> list[LiveRun]:
        """Those that need a person first, then those that are paused."""
        earlier, self._followers = self._followers, {}
        for link, folder in registrations().items():
            with suppress(RalphError, OSError):  # It is a newer release's, or cannot be read.
                if follower := _if_live(folder, earlier.get(link)):
                    self._followers[link] = follower
                else:
                    unregister(link)
        runs = (LiveRun(follower.folder, follower.run) for follower in self._followers.values())
        return sorted(runs, key=lambda it: (not it.needs_person, it.status != "paused", it.root))


def _if_live(folder: RunFolder, follower: Follower | None) -> Follower | None:
    """Whoever takes a dead run's lock records its end first."""
    if not is_locked(folder.store):
        return None
    follower = follower or Follower(folder)
    follower.poll()
    return None if follower.run.state == "idle" else follower


def _short_path(path: Path) -> str:
    home = os.path.realpath(os.path.expanduser("~"))
    return f"~/{path.relative_to(home)}" if path.is_relative_to(home) else str(path)
