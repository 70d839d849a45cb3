"""Keeps the plan, and what the next run would use, on the board."""

import os
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from ralph_tui.config.load import read_config
from ralph_tui.config.options import merge
from ralph_tui.config.paths import relative_to_root
from ralph_tui.errors import RalphError
from ralph_tui.plans.compare import follow_keys
from ralph_tui.plans.model import Plan
from ralph_tui.plans.read import read_plan
from ralph_tui.project.check_commands import suggest_checks
from ralph_tui.project.discover import Found, discover, find_sources
from ralph_tui.project.launcher import Launcher
from ralph_tui.prompts.contracts import next_contract
from ralph_tui.ui.live.board import Board
from ralph_tui.ui.live.disk import DiskWatcher, Interest
from ralph_tui.ui.live.threads import Refresher, Threads


class Sources:
    def __init__(
        self, launcher: Launcher, board: Board, disk: DiskWatcher, threads: Threads
    ) -> None:
        self._repo = launcher.repo
        self._flags = dict(launcher.flags)
        self._board = board
        self._disk = disk
        self._lock = threading.RLock()
        self._path: Path | None = None
        self._chosen: Path | None = None  # on the ready screen
        self.reader = Refresher(threads, self.read)

    @property
    def flags(self) -> dict[str, Any]:
        """With what was chosen on the ready screen."""
        return self._flags | self._choice()

    def read(self) -> None:
        with self._lock:
            view = self._board.view
            if view.ready:
                self._follow(self._path, top=True)
                with suppress(RalphError):
                    self.discover()
                return
            # A run with only a prompt may still have a text plan worth showing.
            path = self._repo.root / view.run.plan if view.run.plan else self._path
            self._follow(path, top=False)
            self._read_plan(path)

    def discover(self) -> Found:
        with self._lock:
            try:
                found = discover(self._repo, self.flags)
                if self._chosen:  # Naming a plan hides the others, which stay on offer here.
                    found = replace(found, sources=replace(found.sources, plans=self._plans()))
            except RalphError as error:
                self._board.post(found=None, problem=error, suggested_check="")
                self._read_plan(self._path or self._any_plan())
                raise
            else:
                checks = [] if found.setup.options.check else suggest_checks(self._repo.root)
                self._board.post(found=found, problem=None, suggested_check="".join(checks[:1]))
                if found.sources.plan:
                    self._show(found.sources.plan)
                elif self._path and os.path.exists(self._path):
                    self._read_plan(self._path)
                else:
                    self._read_plan(None)
                return found
            finally:
                self._follow(self._path, top=True)

    def _plans(self) -> list[Plan]:
        """Every plan that could be chosen, whichever is chosen now."""
        flags = self._flags | {"plan": ""}
        return find_sources(self._repo.root, merge(read_config(self._repo.root), flags)).plans

    def choose_next_plan(self) -> None:
        with self._lock:
            paths = [plan.path for plan in self._plans()]
            if not set(paths) - {self._path}:
                raise RalphError("No other plan was found.", "Name one with --plan.")
            at = paths.index(self._path) if self._path in paths else -1
            self._chosen = paths[(at + 1) % len(paths)]
            self.show_ready()

    def choose_next_contract(self) -> None:
        with self._lock:
            setup = self.show_ready().setup
            if setup.plan is None:
                raise RalphError("A contract needs a plan with tasks.")
            self._flags["contract"] = next_contract(setup.contract, setup)
            self.show_ready()

    def change_limit(self, by: int) -> None:
        with self._lock:
            limit = self.show_ready().setup.options.max_iterations
            if not limit and by > 0:
                raise RalphError("There is no limit to raise.")
            limit = limit + by if limit else self._board.view.open_tasks
            self._flags["max_iterations"] = max(1, limit)
            self.show_ready()

    def adopt_check(self) -> None:
        with self._lock:
            if check := self._board.view.suggested_check:
                self._flags["check"] = (check,)
                self.show_ready()

    def _choice(self) -> dict[str, Any]:
        if self._chosen and os.path.exists(self._chosen):
            return {"plan": str(self._chosen)}
        return {}

    def show_ready(self) -> Found:
        try:
            return self.discover()
        finally:
            self._board.post(ready=not self._board.view.live)

    def _any_plan(self) -> Path | None:
        """A missing agent is no reason to hide the plan."""
        with suppress(RalphError):
            options = merge(read_config(self._repo.root), self._flags)
            if options.plan:
                return self._repo.root / options.plan
            if plan := find_sources(self._repo.root, options).plan:
                return plan.path
        return None

    def _read_plan(self, path: Path | None) -> None:
        if path is None:
            self._path = None
            return self._board.post(plan=None, plan_name="", plan_error="")
        try:
            return self._show(read_plan(path))
        except RalphError as error:
            kept = self._board.view.plan if path == self._path else None
            self._path = path
            return self._board.post(plan=kept, plan_name=self._name(path), plan_error=error.cause)

    def _show(self, plan: Plan) -> None:
        old = self._board.view.plan if plan.path == self._path else None
        self._path, name = plan.path, self._name(plan.path)
        if old and old.tasks and not plan.tasks:
            return self._board.post(plan_error=f"{name} has no tasks now.")
        if old:
            plan = follow_keys(old, plan)
        return self._board.post(plan=old if plan == old else plan, plan_name=name, plan_error="")

    def _name(self, path: Path) -> str:
        root = self._repo.root
        return relative_to_root(root, path)

    def _follow(self, path: Path | None, *, top: bool) -> None:
        root = self._repo.root
        folders, files = [root], [root] if top else []
        # An editor renames over the file, so its folder is watched; and a link's target too.
        for place in dict.fromkeys((path, Path(os.path.realpath(path)))) if path else ():
            folders += [folder for folder in place.parents if root in folder.parents]
            folders.append(place.parent)
            files.append(place)
            for folder, _, names in os.walk(place):
                folders.append(Path(folder))
                files += [Path(folder), *(Path(folder, name) for name in names)]
        existing = tuple(filter(os.path.isdir, dict.fromkeys(folders)))
        self._disk.follow("sources", Interest(existing, tuple(files), self.reader.ask))
