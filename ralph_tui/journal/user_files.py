"""The user's own files: those that were ignored or untracked when a run began.

They stay the user's whatever the agent does to `.gitignore`. The loop never commits, merges or
removes one, and never puts its content in a prompt or a report.
"""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import PurePosixPath
from typing import Self

import msgspec
from msgspec import Struct

from ralph_tui.files import write_atomically
from ralph_tui.git import branches, status
from ralph_tui.git.diff import list_tree
from ralph_tui.git.repo import Repo, os_name
from ralph_tui.git.restore import ignored_in
from ralph_tui.git.snapshot import exists, head_tree
from ralph_tui.journal.past_runs import PreviousRun, read_events, snapshots
from ralph_tui.journal.store import RunFolder, Store


def is_system_file(path: str) -> bool:
    """True for what a file manager leaves in every folder that it shows."""
    return path.rpartition("/")[2] in (".DS_Store", "Thumbs.db")


class UserFiles(Struct, frozen=True):
    """Stored beside a run's journal. `path in user_files` asks whether a file is the user's."""

    paths: frozenset[str] = frozenset()  # One that ends in "/" stands for all that is in it.
    # Also untracked when the run began, but left by an iteration of an earlier run.
    left_by_agents: frozenset[str] = frozenset()

    def __contains__(self, path: str) -> bool:
        if path in self.paths or f"{path}/" in self.paths:
            return True
        return any(f"{folder}/" in self.paths for folder in PurePosixPath(path).parents)

    def among(self, paths: Iterable[str]) -> set[str]:
        return {path for path in paths if path in self}

    @classmethod
    def find(cls, repo: Repo, previous: PreviousRun) -> Self:
        """For a run that is about to begin. It changes nothing."""
        untracked = status.untracked_paths(repo)
        if not previous.run.start.run:
            return cls(frozenset(untracked))
        folder = Store(repo.state_dir).folder(previous.run.start.run)
        seen = snapshots(read_events(folder))
        earlier = cls.read(repo, folder, untracked)
        known = set(earlier.left_by_agents)
        if any(not progress.lane for progress in previous.unfinished):
            known |= _untouched_since(repo, previous.run.last_event_at)
        for progress in previous.unfinished:
            known.update(() if progress.lane else progress.unsaved)
        for last in {*seen[-1:], previous.last_gate_snapshot}:
            if untracked and last and exists(repo, last.tree):
                known |= list_tree(repo, last.tree).keys()
        by_agents = {path for path in untracked if known & {path, path.rstrip("/")}}
        by_agents -= earlier.among(by_agents)
        paths = (untracked - by_agents) | _committed_on_a_task_branch(repo, previous, earlier)
        return cls(frozenset(paths), frozenset(by_agents))

    @classmethod
    def read(cls, repo: Repo, folder: RunFolder, candidates: Iterable[str] = ()) -> Self:
        """Those of a recorded run.

        The first release stored none. For its runs they are what the first snapshot shows as
        untracked, and those of the `candidates` that were ignored then.
        """
        with suppress(FileNotFoundError, msgspec.DecodeError):
            return msgspec.json.decode(folder.user_files.read_bytes(), type=cls)
        seen = snapshots(read_events(folder))
        if not (seen and exists(repo, seen[0].tree)):
            return cls()
        first = seen[0]
        tracked = list_tree(repo, head_tree(repo, first)).keys()
        ignored = ignored_in(repo, first.tree, sorted(candidates))
        return cls(frozenset((list_tree(repo, first.tree).keys() | ignored) - tracked))

    def write(self, folder: RunFolder) -> None:
        write_atomically(folder.user_files, msgspec.json.encode(self))


def _committed_on_a_task_branch(repo: Repo, previous: PreviousRun, earlier: UserFiles) -> set[str]:
    """A file that an agent has committed is still the user's, until it is on the base."""
    committed: set[str] = set()
    for progress in previous.unfinished:
        ended = previous.interrupted_iteration(progress, repo.root)
        left_as = ended.after if ended else progress.last_snapshot
        if left_as and not progress.lane and exists(repo, left_as.head):
            on_branch = earlier.among(list_tree(repo, left_as.head))
            committed |= on_branch - list_tree(repo, branches.tip(repo, progress.base)).keys()
    return committed


def _untouched_since(repo: Repo, time: float) -> set[str]:
    """The untracked paths that were there by then, even those that no snapshot can hold."""
    found = set()
    for path in status.untracked_files_and_links(repo)[0]:
        with suppress(OSError):
            if (repo.root / os_name(path)).lstat().st_ctime <= time:
                found.add(path)
    return found
