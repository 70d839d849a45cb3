"""The warnings and notices that the user has dismissed, kept beside a run's journal."""

import json
from contextlib import suppress

import msgspec

from ralph_tui.files import write_atomically
from ralph_tui.journal.store import RunFolder

_FILE_NAME = "dismissed.json"


def read_dismissed(run: RunFolder) -> frozenset[str]:
    try:
        return msgspec.convert(json.loads((run.path / _FILE_NAME).read_bytes()), frozenset[str])
    except (OSError, ValueError):
        return frozenset()


def write_dismissed(run: RunFolder, texts: frozenset[str]) -> None:
    with suppress(OSError):  # They would only come back.
        write_atomically(run.path / _FILE_NAME, json.dumps(sorted(texts)).encode())
