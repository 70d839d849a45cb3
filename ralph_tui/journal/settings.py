"""A run's settings, and its flags, which are kept so that `run --again` can repeat them.

The flags are not in the journal, which `run --json` prints: an agent's arguments may hold a key.
"""

import json
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from ralph_tui.config.options import OPTIONS, Options, with_paths
from ralph_tui.config.setup import Setup, from_root, relative_to_root
from ralph_tui.journal.events import Settings
from ralph_tui.journal.store import RunFolder, Store

_FILE_NAME = "settings.json"


class RunSettings(Struct, frozen=True):
    folder: str
    flags: dict[str, Any]  # by their config keys

    def relative_to(self, folder: Path) -> dict[str, Any]:
        """The flags, with their paths as that folder's config would hold them."""
        return with_paths(self.flags, lambda path: relative_to_root(folder, Path(path)))


def settings_of(setup: Setup) -> Settings:
    """What the journal and the dashboard know of them."""
    options = setup.options
    return Settings(
        agent=setup.agent.name,
        model=options.model,
        fallback=options.fallback,
        escalate=options.escalate,
        prompt=setup.prompt_source,
        prompt_file=setup.relative(setup.prompt_file),
        contract=setup.contract,
        checks=options.check,
        max_cost=options.max_cost,
        max_tokens=options.max_tokens,
        max_time=options.max_time,
    )


def remember_settings(run: RunFolder, setup: Setup) -> None:
    if setup.planning:
        return
    flags = with_paths(setup.flags, lambda path: setup.relative(from_root(setup.directory, path)))
    saved = msgspec.to_builtins(RunSettings(setup.folder, flags))
    (run.path / _FILE_NAME).write_text(json.dumps(saved))


def last_settings(store: Store, root: Path) -> RunSettings | None:
    """Those of the latest run that was not the planner's. Paths are absolute."""
    for run in reversed(store.folders()):
        try:
            saved = msgspec.convert(json.loads((run.path / _FILE_NAME).read_bytes()), RunSettings)
            options = msgspec.convert(saved.flags, Options)
        except (OSError, ValueError):
            continue
        flags = {key: getattr(options, key) for key in saved.flags if key in OPTIONS}
        return RunSettings(saved.folder, with_paths(flags, lambda path: str(root / path)))
    return None
