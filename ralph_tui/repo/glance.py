"""Snapshots for looking at. They share no index or lock, and add nothing to the repository."""

import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from ralph_tui.repo.git import Repo
from ralph_tui.repo.model import Snapshot
from ralph_tui.repo.snapshot import Snapshotter


class _Overlay(Repo, frozen=True):
    """Reads the repository's objects, and writes its own elsewhere."""

    scratch: Path

    @property
    def state_dir(self) -> Path:
        return self.scratch

    def run_bytes(
        self,
        *args: str,
        env: Mapping[str, str] | None = None,
        input: str | bytes | None = None,
        limit: int | None = None,
    ) -> bytes:
        objects = {"GIT_OBJECT_DIRECTORY": str(self.scratch / "objects")}
        return super().run_bytes(*args, env={**objects, **(env or {})}, input=input, limit=limit)


class Glance:
    """Its snapshots can be read through its own `repo` alone, and go when it does."""

    def __init__(self, repo: Repo, always: Sequence[Path] = ()) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="ralph-tui-", ignore_cleanup_errors=True)
        scratch = Path(self._folder.name)
        (scratch / "objects/info").mkdir(parents=True)
        (scratch / "real").symlink_to(repo.common_dir / "objects")  # Its path may need quoting.
        (scratch / "objects/info/alternates").write_text("../real\n")
        self.repo: Repo = _Overlay(repo.root, repo.git_dir, repo.common_dir, scratch)
        self._snapshotter = Snapshotter(self.repo, always)

    @property
    def left_out(self) -> tuple[str, ...]:
        return self._snapshotter.left_out

    def take(self) -> Snapshot:
        return self._snapshotter.take()

    def close(self) -> None:
        self._folder.cleanup()
