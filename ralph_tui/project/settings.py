"""Settles what a run would use, and where each value comes from.

From the weakest to the strongest: the user's defaults, what is found in the folder, the user's loop
script, the root's config, a sub-folder's config, and flags.
"""

import os
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from ralph_tui.config.load import CONFIG_NAME, read_config, read_user_config, user_config_path
from ralph_tui.config.options import AGENT_KEYS, PROMPT_KEYS, Options, merge, overlay
from ralph_tui.config.setup import origin_of, relative_to_root
from ralph_tui.git.repo import Repo
from ralph_tui.plans.find import find_file
from ralph_tui.plans.tracker_names import is_tracker_name
from ralph_tui.project import adoption
from ralph_tui.project.discover import Sources, look_for_sources
from ralph_tui.project.sub_folder import has_own_loop, inherited_config
from ralph_tui.scripts.model import NotFollowed, OwnLoop

_KEYS_OF_FINDING = {"agent": (*AGENT_KEYS, "model"), "checks": ("check",)}


def find_settings(
    root: Path, start: Path, flags: Mapping[str, Any], repo: Repo | None
) -> "Settings":
    of_root = Settings(root, root, flags, repo)
    if start == root or not start.is_relative_to(root):
        return of_root
    if has_own_loop(root, start, flags, Settings(root, root, {}, repo).files()):
        return Settings(root, start, flags, repo)
    for folder in start.parents:
        if folder == root:
            break
        if has_own_loop(root, folder, flags, of_root.files()) and "plan" not in flags:
            name = relative_to_root(root, folder)
            why = (
                f"{name} has its own plan or prompt, and the root's is used. Start there to use it."
            )
            return Settings(root, root, flags, repo, NotFollowed("directory", why))
    return of_root


class Settings:
    """Raises UsageError from whatever needs a config that has a mistake."""

    def __init__(
        self,
        root: Path,
        directory: Path,
        flags: Mapping[str, Any],
        repo: Repo | None,
        *doubts: NotFollowed,
    ) -> None:
        self.directory = directory
        self.folder = "" if directory == root else relative_to_root(root, directory)
        self._root = root
        self._flags = flags
        self._repo = repo
        self._doubts = doubts

    @cached_property
    def config(self) -> dict[str, Any]:
        """Of the directory itself."""
        return read_config(self.directory)

    @cached_property
    def _root_config(self) -> dict[str, Any]:
        """For a sub-folder."""
        return read_config(self._root) if self.folder else {}

    @cached_property
    def _inherited(self) -> dict[str, Any]:
        return inherited_config(self._root, self._root_config)

    @cached_property
    def _given(self) -> dict[str, Any]:
        """All that wins over a script."""
        return overlay(self._inherited, self.config, self._flags)

    @cached_property
    def _user_config(self) -> dict[str, Any]:
        return read_user_config()

    @cached_property
    def loop(self) -> OwnLoop | None:
        options = merge(self._user_config, self._given)
        return adoption.own_loop(self._root, self.directory, options, merge(self._given))

    @property
    def script(self) -> str:
        return self.loop.script if self.loop else ""

    @property
    def script_sentinels(self) -> tuple[str, ...] | None:
        if self.loop and (self.loop.sentinels or self.sources.prompt_is_scripts):
            return self.loop.sentinels
        return None

    @cached_property
    def _defaults_and_sources(self) -> tuple[dict[str, Any], Sources]:
        """A plan or prompt among the user's defaults applies only where the repo has none."""
        held_back = ("plan", "plan_command", *PROMPT_KEYS)
        defaults = {key: value for key, value in self._user_config.items() if key not in held_back}
        sources = self._look_for_sources(defaults)
        lacking = [] if sources.prompt or sources.prompt_error else [*PROMPT_KEYS]
        usual_plan = self.directory / os.path.expanduser(self._user_config.get("plan", ""))
        if not (sources.choice.plans or sources.choice.tracker or sources.plan_error):
            lacking.append("plan_command")
            if os.path.exists(usual_plan) or is_tracker_name(self._user_config.get("plan", "")):
                lacking.append("plan")
        if more := {key: self._user_config[key] for key in lacking if key in self._user_config}:
            return defaults | more, self._look_for_sources(defaults | more)
        return defaults, sources

    def _look_for_sources(self, defaults: dict[str, Any]) -> Sources:
        options = merge(defaults, adoption.adopted_options(self.loop), self._given)
        return look_for_sources(self._root, self.directory, options, self.loop, self._repo)

    @property
    def sources(self) -> Sources:
        return self._defaults_and_sources[1]

    @cached_property
    def _layers(self) -> list[tuple[str, Mapping[str, Any]]]:
        """Each source of options but the flags, the weakest first."""
        return [
            ("your user config", self._defaults_and_sources[0]),
            (self.script, adoption.adopted_options(self.loop)),
            (CONFIG_NAME, self._inherited),
            (os.path.join(self.folder, CONFIG_NAME), self.config),
        ]

    def options_with(self, flags: Mapping[str, Any]) -> Options:
        return merge(*(layer for _, layer in self._layers), flags)

    @cached_property
    def options(self) -> Options:
        return self.options_with(self._flags)

    @cached_property
    def origins(self) -> dict[str, str]:
        """Where each value comes from, by its key. A plain default has no entry."""
        in_force = overlay(*(layer for _, layer in self._layers), self._flags)
        origins = {key: f"from {name}" for name, layer in self._layers for key in layer}
        origins |= dict.fromkeys(self._flags, "from a flag")
        origins = {key: origin for key, origin in origins.items() if key in in_force}
        prompt_origins = (origins.pop(key) for key in PROMPT_KEYS if key in origins)
        origins["prompt"] = next(prompt_origins, self.sources.prompt_origin)
        if self.options.plan_command:
            origins["plan"] = origins.pop("plan_command")
        elif not self.options.plan:
            origins["plan"] = self.sources.choice.origin
        if not self.options.names_agent:
            origins["agent"] = "first on PATH"
        return {key: origin for key, origin in origins.items() if origin}

    def origin_of(self, finding: str) -> str:
        return origin_of(self.origins, *_KEYS_OF_FINDING.get(finding, (finding,)))

    @cached_property
    def not_followed(self) -> tuple[NotFollowed, ...]:
        found = [*self._doubts, *self.sources.choice.not_followed]
        if self._root_config.get("check") and not self.options.check:
            why = (
                f"The checks in the root's {CONFIG_NAME} are not run in {self.folder}. Use --check."
            )
            found.append(NotFollowed("checks", why))
        if self.loop:
            prompt = self.sources.prompt if self.sources.prompt_is_scripts else ""
            offers = adoption.offers(self.loop, self.options, self._given, prompt, self.folder)
            found = [*self.loop.not_followed, *found, *offers]
        found.sort(key=lambda entry: entry.what != "sandbox")
        return tuple(entry for entry in found if not adoption.is_settled(entry, self._given))

    @property
    def config_files(self) -> list[str]:
        """Those that are read, the strongest first."""
        paths = [find_file(folder, CONFIG_NAME) for folder in (self.directory, self._root)]
        paths.append(user_config_path() if self._user_config else None)
        return [relative_to_root(self._root, path) for path in dict.fromkeys(paths) if path]

    def files(self) -> Iterator[Path]:
        """The plans, prompt and script that are found. Nothing is read until they are needed."""
        yield from (plan.path for plan in self.sources.choice.plans)
        if self.sources.prompt_file:
            yield self.sources.prompt_file
        if self.script:
            yield self._root / self.script
