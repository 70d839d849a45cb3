"""A live run's settings: the user's changes to them, and edits to the config that await a key."""

import threading
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from msgspec.structs import asdict, replace

from ralph_tui.config.live import (
    LIVE_KEYS,
    changes_in_words,
    flags_with,
    list_changes,
    with_changes,
)
from ralph_tui.config.load import CONFIG_NAME, read_config
from ralph_tui.config.options import PROMPT_KEYS, Options
from ralph_tui.config.sandbox import uses_image
from ralph_tui.config.setup import Setup, in_any_case
from ralph_tui.engine.jobs import JobRunner
from ralph_tui.errors import RalphError
from ralph_tui.journal import events as ev
from ralph_tui.journal.settings import remember_settings, settings_of
from ralph_tui.plans.find import find_file
from ralph_tui.project.check_commands import missing_script
from ralph_tui.project.discover import with_agents
from ralph_tui.project.prompt_choice import find_prompt_file
from ralph_tui.prompts.compose import base_prompt
from ralph_tui.threads import in_background

_CONFIG_POLL_SECONDS = 1


class LiveSettings:
    """Each work tree takes `latest` over between its iterations."""

    def __init__(self, jobs: JobRunner) -> None:
        self.latest = jobs.worktree.setup
        self._home = jobs.worktree
        self._journal = jobs.journal
        self._controls = jobs.controls
        self._lock = threading.RLock()
        self._closed = threading.Event()
        self._config: dict[str, Any] = {}  # as the run's settings last took it into account
        self._edits: dict[str, Any] = {}  # since then, as the user has been told of them
        self._config_stamp = self._stamp()
        with suppress(RalphError):
            self._config = read_config(self.latest.directory)
        in_background(self._watch_config)

    def close(self) -> None:
        with self._lock:
            self._closed.set()

    def change(self, changes: Mapping[str, Any]) -> str:
        """All of them, or none."""
        with self._lock:
            old = self._home.setup.with_settings_of(self.latest)
            new = _changed_setup(old, changes)
            before, after = asdict(old.options), asdict(new.options)
            before["contract"], after["contract"] = old.contract, new.contract
            words = changes_in_words({k: after[k] for k in LIVE_KEYS if after[k] != before[k]})
            if not words:
                return "Nothing changed: the run has those settings already."
            self.latest = new
            remember_settings(self._journal.folder, new)
            self._record(new, words)
            self._tell_of_edits({k: v for k, v in self._edits.items() if k not in changes})
        if self._journal.run.limit_reached in words:
            self._controls.resume()
        return f"From the next iteration on: {list_changes(words)}."

    def change_limit(self, by: int) -> str:
        """Lowering no limit at all sets it to the iterations that have begun."""
        with self._lock:
            run = self._journal.run
            if not run.max_iterations and by > 0:
                raise RalphError("This run has no iteration limit.")
            limit = max(run.max_iterations + by, run.builds, 1)
            self.change({"max_iterations": limit})
        return f"The limit is now {limit}."

    def apply_config(self) -> str:
        """Exactly the edits that the notice named."""
        with self._lock:
            if not self._edits:
                if (edit := self._journal.run.config_edit) and edit.problem:
                    raise RalphError(edit.problem)
                raise RalphError(f"{CONFIG_NAME} has no edits that this run could take.")
            return self.change(self._edits)

    def _record(self, setup: Setup, words: dict[str, str]) -> None:
        events: list[ev.Event] = [ev.SettingsChanged(changes=words, settings=settings_of(setup))]
        if "max_iterations" in words:
            events.append(ev.LimitChanged(max_iterations=setup.options.max_iterations))
        self._journal.record(*events)

    def _stamp(self) -> bytes | None:
        with suppress(OSError):
            if path := find_file(self.latest.directory, CONFIG_NAME):
                return path.read_bytes()
        return None

    def _watch_config(self) -> None:
        while not self._closed.wait(_CONFIG_POLL_SECONDS):
            if (stamp := self._stamp()) == self._config_stamp:
                continue
            self._config_stamp = stamp
            with self._lock, suppress(OSError):  # The loop meets the same full disk, and says so.
                if not self._closed.is_set():
                    self._read_edits()

    def _read_edits(self) -> None:
        try:
            config = read_config(self.latest.directory)
        except RalphError as error:
            self._tell_of_edits({}, error.cause)
            return
        in_force, written = asdict(self.latest.options), asdict(Options(**config))
        edited = [key for key in written if config.get(key) != self._config.get(key)]
        edits = {key: written[key] for key in edited if written[key] != in_force[key]}
        fixed = ", ".join(key for key in edits if key not in LIVE_KEYS)
        live = {key: value for key, value in edits.items() if key in LIVE_KEYS}
        self._tell_of_edits(live, f"Only a new run can change {fixed}." if fixed else "")

    def _tell_of_edits(self, edits: dict[str, Any], problem: str = "") -> None:
        self._edits = edits
        edited = ev.ConfigEdited(changes=changes_in_words(edits), problem=problem)
        told = self._journal.run.config_edit or ev.ConfigEdited()
        if edited != replace(told, at=0):
            self._journal.record(edited)


def _changed_setup(old: Setup, changes: Mapping[str, Any]) -> Setup:
    """Raises RalphError for whatever would keep a new run from starting with these changes."""
    options = with_agents(with_changes(old.options, changes), old.directory)
    if "check" in changes and not uses_image(options):
        for check in options.check:
            missing_script(check, old.directory)
    new = replace(old, options=options, flags=flags_with(old.flags, changes))
    if changes.keys() & PROMPT_KEYS:
        new = _with_prompt(new, changes)
        base_prompt(new)
    return new


def _with_prompt(setup: Setup, changes: Mapping[str, Any]) -> Setup:
    if contract := changes.get("contract"):
        if setup.plan_kind is None or setup.planning:
            raise RalphError("A contract needs a plan with tasks.")
        return replace(setup, contract=contract)
    setup, options = replace(setup, contract=""), setup.options
    if changes.keys() & {"prompt", "prompt_file"}:
        path = in_any_case(setup.directory, options.prompt_file) if options.prompt_file else None
        setup = replace(setup, prompt_file=path, script_prompt=(), script_sentinels=None)
    if setup.prompt_file or setup.script_prompt or options.prompt:
        return setup
    if path := find_prompt_file(setup.directory, options.agent):
        return replace(setup, prompt_file=path)
    raise RalphError("There is no prompt of your own.", "Write PROMPT.md, or set prompt_file.")
