"""Keeps the plan and the next run's settings in the view, with the ready screen's choices."""

import os
import shlex
import threading
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from ralph_tui.config.live import flags_with
from ralph_tui.config.options import as_command_line, overlay
from ralph_tui.config.setup import Setup, relative_to_root
from ralph_tui.control.edits import write_as_the_user
from ralph_tui.errors import RalphError
from ralph_tui.journal.past_runs import plan_path_now
from ralph_tui.journal.settings import RunSettings, last_settings
from ralph_tui.journal.store import RunFolder, Store
from ralph_tui.journal.tracker_list import read_tracker_list
from ralph_tui.plans.compare import follow_keys
from ralph_tui.plans.model import Plan
from ralph_tui.plans.read import read_plan
from ralph_tui.plans.tracker_names import is_tracker_name
from ralph_tui.project.launcher import Launcher
from ralph_tui.project.survey import ProjectSurvey, survey
from ralph_tui.trackers.table import forget_recent_plans
from ralph_tui.ui.state import ViewStore
from ralph_tui.ui.watchers import DiskWatcher, Refresher, Threads, WatchedFiles


class NextRun:
    """What the next run would use. All of its methods read the disk, and may block."""

    def __init__(
        self, launcher: Launcher, store: ViewStore, disk: DiskWatcher, threads: Threads
    ) -> None:
        self.reader = Refresher(threads, self.read)
        self._repo = launcher.project.require_repo()
        self._start = self._directory = launcher.project.start
        self._flags = dict(launcher.project.flags)
        self._first_survey: ProjectSurvey | None = launcher.project  # spares the first frame one
        self._store = store
        self._disk = disk
        self._lock = threading.RLock()
        self._shown_plan: Path | None = None
        self._chosen_plan: Path | None = None
        self._followed_run = 0

    @property
    def flags(self) -> dict[str, Any]:
        """The command line's flags, with what was chosen on the ready screen."""
        chosen = self._chosen_plan
        if chosen and (os.path.exists(chosen) or _is_tracker(chosen)):
            return overlay(self._flags, {"plan": str(chosen)})
        return dict(self._flags)

    def new_survey(self) -> ProjectSurvey:
        self._keep_changes_made_during_run()
        return survey(self._start, self.flags, self._repo)

    def read(self, *, with_findings: bool = True) -> None:
        """Surveys the folder for the ready screen, and otherwise reads only the run's plan."""
        with self._lock:
            view = self._store.view
            first_survey, self._first_survey = self._first_survey, None
            if view.ready:
                self._watch(self._shown_plan, and_root=True)
                with suppress(RalphError):  # The ready screen shows it.
                    # While our own run is starting, the findings would say that one is live.
                    self._survey(first_survey, with_findings=with_findings and not view.busy)
                return
            if view.run.start.tracker and view.folder:
                self._follow_tracker(view.folder)
                return
            path = self._shown_plan  # A run with only a prompt may have a text worth showing.
            if view.run.plan:
                root = self._repo.root
                path = plan_path_now(root, view.run) or root / view.run.plan
            self._watch(path, and_root=False)
            self._read_plan(path)

    def reread_if_ready(self) -> None:
        if self._store.view.ready:
            self.reader.request()

    def require_setup(self) -> Setup:
        """Looks everything up again, for a run that is about to start."""
        with self._lock:
            return self._survey(with_findings=False)

    def show_ready_screen(self) -> Setup:
        with self._lock:
            try:
                return self._survey(with_findings=True)
            finally:
                self._store.update(ready=not self._store.view.live)

    def choose_next_plan(self) -> None:
        with self._lock:
            paths = self._all_plans()
            if not (set(paths) - {self._shown_plan} or any(map(_is_tracker, paths))):
                raise RalphError("No other plan was found.", "Name one with --plan.")
            index = paths.index(self._shown_plan) + 1 if self._shown_plan in paths else 0
            self._chosen_plan = paths[index % len(paths)]
            self.show_ready_screen()

    def change(self, changes: Mapping[str, Any]) -> None:
        """Refuses changes that would bring a new reason why no run can start."""
        with self._lock:
            old = self.new_survey()
            new = old.again(flags_with(self.flags, changes))
            known = {error.cause for error in old.setup_errors.values()}
            for error in new.setup_errors.values():
                if error.cause not in known:
                    raise error
            if changes.get("contract") == "" and not new.own_prompt:
                raise RalphError("There is no prompt of your own.", "Write PROMPT.md first.")
            self._flags = flags_with(self._flags, changes)
            with suppress(RalphError):  # The ready screen shows it.
                self.show_ready_screen()

    def change_limit(self, by: int) -> None:
        with self._lock:
            limit = self.show_ready_screen().options.max_iterations
            if limit:
                limit += by
            elif by > 0:
                raise RalphError("There is no limit to raise.")
            else:
                limit = self._store.view.waiting_tasks
            self._set_flag("max_iterations", max(1, limit))

    def use_suggested_check(self) -> None:
        with self._lock:
            if check := self._store.view.suggested_check:
                self._set_flag("check", (check,))

    def use_last_settings(self) -> None:
        with self._lock:
            last = self._last_settings()
            self._start = self._repo.root / last.folder
            self._flags, self._chosen_plan = overlay(self._flags, last.flags), None
            self.show_ready_screen()
            self._store.on_reply("The last run's settings are in use.")

    def save_settings(self) -> None:
        """Saves the live run's flags; or else the last run's, and over them those in use now."""
        from ralph_tui.config.save import save_settings  # tomlkit is too slow for the first frame.

        with self._lock:
            last = last_settings(Store(self._repo.state_dir), self._repo.root)
            if last and self._store.view.live:
                directory, flags = self._repo.root / last.folder, last.flags
            else:
                directory = self.new_survey().directory
                is_from_here = last and self._repo.root / last.folder == directory
                flags = overlay(last.flags if last and is_from_here else {}, self.flags)
            if not flags:
                raise RalphError("There are no flags or choices to save.")
            self._store.on_reply(
                save_settings(directory, flags, partial(write_as_the_user, self._repo))
            )
            if not self._store.view.live:
                self.show_ready_screen()

    def _keep_changes_made_during_run(self) -> None:
        """The next run from this dashboard goes on with them."""
        view = self._store.view
        if not (view.watched and view.run.end) or view.run.start.run == self._followed_run:
            return
        self._followed_run = view.run.start.run
        if last := last_settings(Store(self._repo.state_dir), self._repo.root):
            keys = {change.key for change in view.run.changes} & last.flags.keys()
            self._flags = flags_with(self._flags, {key: last.flags[key] for key in keys})

    def _last_settings(self) -> RunSettings:
        last = last_settings(Store(self._repo.state_dir), self._repo.root)
        if last is None:
            raise RalphError("There is no earlier run whose settings were kept.")
        return last

    def _last_command_line(self, project: ProjectSurvey) -> str:
        last = last_settings(Store(self._repo.state_dir), self._repo.root)
        if last is None:
            return ""
        words = as_command_line(last.relative_to(self._repo.root / last.folder))
        if last.folder != project.settings.folder:
            return f"-C {shlex.quote(last.folder or '.')} {words}".strip()
        return words

    def _set_flag(self, name: str, value: object) -> None:
        self._flags[name] = value
        self.show_ready_screen()

    def _survey(self, project: ProjectSurvey | None = None, *, with_findings: bool) -> Setup:
        """Shows a new survey. Raises RalphError if it finds nothing that a run could use."""
        project = project or self.new_survey()
        try:
            project.options  # noqa: B018 - raises for a mistake in the config
        except RalphError as error:
            self._store.update(setup=None, problem=error, findings=(), suggested_check=None)
            self._read_plan(self._shown_plan)
            raise
        else:
            self._show_survey(project, with_findings)
            return project.require_setup()
        finally:
            self._watch(self._shown_plan, and_root=True)

    def _show_survey(self, project: ProjectSurvey, with_findings: bool) -> None:
        plan, self._directory = project.shown_plan, project.directory
        if plan:
            self._show_plan(plan)
        elif project.sources.choice.tracker:
            self._read_plan(None)
        elif project.sources.plan_error and project.options.plan:
            self._read_plan(self._shown_plan or project.directory / project.options.plan)
        elif self._shown_plan and os.path.exists(self._shown_plan):
            self._read_plan(self._shown_plan)
        else:
            self._read_plan(None)
        # Naming a plan hides the others from the survey, but they stay on offer here.
        paths = self._all_plans() if self._chosen_plan else _plan_paths(project)
        others = [
            relative_to_root(project.root, path) for path in paths if path != self._shown_plan
        ]
        suggested_check = None
        if project.setup and not project.options.check:
            suggested_check = next(iter(project.suggested_checks), None)
        self._store.update(
            setup=project.setup,
            other_plans=tuple(others),
            suggested_check=suggested_check,
            last_settings=self._last_command_line(project),
        )
        if with_findings:
            self._store.update(problem=project.refusal, findings=tuple(project.findings))
        else:
            self._store.update(problem=next(iter(project.setup_errors.values()), None))

    def _all_plans(self) -> list[Path]:
        """Every plan that could be chosen, whichever is chosen now."""
        return _plan_paths(survey(self._start, self._flags | {"plan": ""}, self._repo))

    def _follow_tracker(self, folder: RunFolder) -> None:
        """Shows what the engine has read."""
        forget_recent_plans()
        self._watch(folder.tracker_list, and_root=False)
        with suppress(RalphError):  # It is about to be written.
            self._show_plan(read_tracker_list(folder))

    def _read_plan(self, path: Path | None) -> None:
        if path is None or _is_tracker(path):
            self._shown_plan = None
            self._store.update(plan=None, plan_name="", plan_error=None)
            return
        try:
            self._show_plan(read_plan(path))
        except RalphError as error:
            last_good = self._last_good_state(path)
            self._shown_plan = path
            name = relative_to_root(self._repo.root, path)
            self._store.update(plan=last_good, plan_name=name, plan_error=error.cause)

    def _show_plan(self, plan: Plan) -> None:
        old = self._last_good_state(plan.path)
        self._shown_plan = plan.path
        name = relative_to_root(self._repo.root, plan.path)
        if old and old.tasks and not plan.tasks and not _is_tracker(plan.path):
            self._store.update(plan_error=f"{name} has no tasks now.")
            return
        if old:
            plan = follow_keys(old, plan)
            if plan == old:  # With the same object, the panes need not compare every task.
                plan = old
        self._store.update(plan=plan, plan_name=name, plan_error=None)

    def _last_good_state(self, path: Path) -> Plan | None:
        view = self._store.view
        run_paths = {self._repo.root / name for name in view.run.plan_paths}
        has_moved = {path, self._shown_plan} <= run_paths
        return view.plan if path == self._shown_plan or has_moved else None

    def _watch(self, plan: Path | None, *, and_root: bool) -> None:
        """Watches the plan and, if asked, the entries at the top of the repo."""
        root = self._repo.root
        folders = [root]
        files: list[Path] = []
        if and_root:
            folders.append(self._directory)
            files += dict.fromkeys((root, self._directory))
        places = [plan, Path(os.path.realpath(plan))] if plan and not _is_tracker(plan) else []
        for place in dict.fromkeys(places):
            # An editor renames a new file over the old one, so it is the folders that are watched.
            folders += [folder for folder in place.parents if root in folder.parents]
            folders.append(place.parent)
            files.append(place)
            for folder, _, names in os.walk(place):
                folders.append(Path(folder))
                files += [Path(folder), *(Path(folder, name) for name in names)]
        existing = tuple(filter(os.path.isdir, dict.fromkeys(folders)))
        self._disk.watch("plan", WatchedFiles(existing, tuple(files), self.reader.request))


def _plan_paths(project: ProjectSurvey) -> list[Path]:
    choice = project.sources.choice
    trackers = [Path(choice.tracker)] if is_tracker_name(choice.tracker) else []
    return [*trackers, *(plan.path for plan in choice.plans)]


def _is_tracker(plan: Path) -> bool:
    """A tracker's plan has its name in place of a path."""
    return not plan.is_absolute()
