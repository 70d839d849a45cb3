"""Changes a file through the live run, so that it is the user's edit and no agent's work."""

from pathlib import Path

from ralph_tui.config.setup import relative_to_root
from ralph_tui.control import commands
from ralph_tui.control.client import NoLiveRun, send
from ralph_tui.files import write_atomically
from ralph_tui.git.diff import write_blob
from ralph_tui.git.repo import Repo
from ralph_tui.journal.store import Store


def write_as_the_user(repo: Repo, path: Path, content: bytes) -> None:
    old = path.read_bytes() if path.exists() else b""
    blobs = write_blob(repo, old), write_blob(repo, content)
    try:
        send(Store(repo.state_dir), commands.SaveEdit(relative_to_root(repo.root, path), blobs))
    except NoLiveRun:
        write_atomically(path, content)
