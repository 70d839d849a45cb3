"""Lists what is the user's before each iteration, so that `finder.py` can tell what went."""

import hashlib
import os
import stat
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Self

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ralph_tui.config.generated_files import is_generated
from ralph_tui.config.thresholds import Threshold, threshold
from ralph_tui.engine.worktree import Worktree, WorktreeState
from ralph_tui.files import write_atomically
from ralph_tui.git import dropped
from ralph_tui.git.dropped import Edit
from ralph_tui.git.repo import GitError, Repo, os_name
from ralph_tui.git.snapshot import exists
from ralph_tui.journal.past_runs import PreviousRun
from ralph_tui.journal.store import RunFolder, Store
from ralph_tui.rules.alerts.destroyed import WORK_DESTROYED
from ralph_tui.rules.alerts.survival import lines_of

_LARGEST_READ = 32_000
_MOST_READ = 200


class Fingerprint(Struct, frozen=True, array_like=True):
    """Enough to know again what no snapshot holds: an ignored or large file, or a nested repo."""

    stamp: tuple[int, int, int]  # inode, size and time of change, which a move keeps
    is_repository: bool = False
    blob: str = ""  # what git would call a small file
    lines: frozenset[int] = frozenset()  # checksums, of a small text file

    @classmethod
    def of(cls, repo: Repo, path: str, known: Self | None = None, read: bool = True) -> Self | None:
        """None if nothing is there. A `known` one is returned as it is, unless the file changed."""
        place = f"{repo.root}/{os_name(path)}"
        is_repository = path.endswith("/") and os.path.lexists(f"{place}.git")
        try:
            status = os.lstat(f"{place}.git" if is_repository else place)
        except OSError:
            return None
        if stat.S_ISDIR(status.st_mode) and not path.endswith("/"):
            return None  # A folder has taken the file's place.
        stamp = (status.st_ino, status.st_size, status.st_mtime_ns)
        if known and known.stamp == stamp:
            return known
        if read and stat.S_ISREG(status.st_mode) and 0 < status.st_size <= _LARGEST_READ:
            with suppress(OSError):
                content = Path(place).read_bytes()
                blob = hashlib.sha1(b"blob %d\0%s" % (len(content), content)).hexdigest()
                return cls(stamp, blob=blob, lines=line_checksums(content))
        return cls(stamp, is_repository)


def line_checksums(content: bytes) -> frozenset[int]:
    if b"\0" in content:
        return frozenset()
    return frozenset(zlib.crc32(line.encode()) for line in lines_of(content))


class Inventory(Struct, frozen=True, kw_only=True):
    """It is saved in the run's folder, for a keeper whose engine is killed and for the next run."""

    lane: int = 0
    limits: Threshold = Threshold()
    branches: dict[str, str] = {}
    stashes: dict[str, str] = {}
    # An edit stays listed once an agent has committed it, for it may drop that commit later.
    edits: dict[str, Edit] = {}
    since: str = ""  # HEAD before any of those was committed
    staged: dict[str, Edit] = {}  # where the index holds what the work tree does not
    outside_snapshots: dict[str, Fingerprint] = {}
    edited_submodules: frozenset[str] = frozenset()

    @classmethod
    def read(cls, folder: RunFolder, lane: int) -> Self:
        with suppress(OSError, msgspec.DecodeError):
            return msgspec.json.decode(_file(folder, lane).read_bytes(), type=cls)
        return cls(lane=lane)

    def write(self, folder: RunFolder) -> None:
        write_atomically(_file(folder, self.lane), msgspec.json.encode(self))


def _file(folder: RunFolder, lane: int) -> Path:
    return folder.path / f"inventory-{lane}.json"


def git_trace_file(folder: RunFolder, number: int) -> Path:
    """Where git lists the commands of a lane's agent, until its iteration ends."""
    return folder.path / f"git-trace-{number}.txt"


class InventoryTaker:
    """Follows the user's work in one work tree through a run. It runs git only if they did some."""

    def __init__(self, worktree: Worktree, folder: RunFolder, previous: PreviousRun) -> None:
        self._worktree = worktree
        self._repo = worktree.repo
        self._folder = folder
        self._previous = previous
        self._since: str | None = None
        self._left_by_agents = ""  # the tree as the last iteration and its checks left it
        self._staged_left: str | None = None  # the index, likewise
        self._edits: dict[str, Edit] = {}
        self._staged: dict[str, Edit] = {}
        self._submodules: frozenset[str] = frozenset()
        self._submodules_left: dict[str, str] = {}
        self._watched: list[str] = []
        self._fingerprints: dict[str, Fingerprint] = {}

    def take(self, before: WorktreeState) -> Inventory:
        if not self._worktree.lane:  # A lane shares only branches and stashes with the user.
            self._notice_users_work(before)
        inventory = Inventory(
            lane=self._worktree.lane,
            limits=threshold(self._worktree.setup.options.alerts, WORK_DESTROYED),
            branches=dropped.branch_tips(self._repo),
            stashes=dropped.stashes(self._repo),
            edits=dict(self._edits),
            since=self._since or "",
            staged=self._staged,
            outside_snapshots=self._fingerprints,
            edited_submodules=self._submodules,
        )
        inventory.write(self._folder)
        return inventory

    def save_for_next_run(self, inventory: Inventory) -> None:
        """Once the iteration's end is journalled, nothing needs its inventory as it was."""
        if inventory.edits != self._edits:
            replace(inventory, edits=self._edits).write(self._folder)

    def note_left_by_agent(self, state: WorktreeState) -> None:
        """Whatever changes from here to the next iteration is the user's doing."""
        self._left_by_agents, self._submodules_left = state.snapshot.tree, state.submodules
        self._staged_left = state.snapshot.staged

    def follow(self, edits: dict[str, Edit]) -> None:
        """Takes over what is left of the user's edits after an iteration."""
        self._watched += self._edits.keys() - edits.keys()  # It may only have become ignored.
        self._edits = edits

    def _notice_users_work(self, before: WorktreeState) -> None:
        snapshot = before.snapshot
        is_first = self._since is None
        if is_first:
            self._since = snapshot.head
            self._continue_previous_run()
        is_as_left = (snapshot.tree, snapshot.staged) == (self._left_by_agents, self._staged_left)
        if is_first or not is_as_left or self._staged:
            with suppress(GitError):  # An agent may have damaged the index.
                self._notice_edits(before, is_first)
        self._submodules = frozenset(
            path
            for path, digest in before.submodules.items()
            if path in self._submodules or digest != self._submodules_left.get(path)
        )
        known, self._fingerprints = self._fingerprints, {}
        for index, path in enumerate(self._watched):
            if path in self._edits:
                continue
            if found := Fingerprint.of(self._repo, path, known.get(path), index < _MOST_READ):
                self._fingerprints[path] = found
        self._watched = list(self._fingerprints)

    def _continue_previous_run(self) -> None:
        last = self._previous.last_iterations.get(self._repo.root)
        if last and last.end and last.end.after and exists(self._repo, last.end.after.tree):
            self._left_by_agents, self._staged_left = last.end.after.tree, last.end.after.staged
            folder = Store(self._repo.state_dir).folder(self._previous.run.start.run)
            earlier = Inventory.read(folder, lane=0)
            self._edits, self._staged = earlier.edits, earlier.staged
            if earlier.edits and last.end.after.head == self._since:
                self._since = earlier.since
        paths = self._worktree.user_files.paths
        kept = [path for path in paths if not is_generated(path, ignored=True)]
        self._watched = sorted(kept, key=lambda path: (path.count("/"), path))

    def _notice_edits(self, before: WorktreeState, is_first: bool) -> None:
        repo, head, tree = self._repo, before.snapshot.head, before.snapshot.tree
        uncommitted = {edit.path: edit for edit in dropped.edits_between(repo, head, tree)}
        staged = {edit.path: edit for edit in dropped.staged_edits(repo, head) if edit.new}
        changed = set(uncommitted)
        if self._left_by_agents:
            changed = {
                edit.path for edit in dropped.edits_between(repo, self._left_by_agents, tree)
            }
        if is_first:
            user_files = self._worktree.user_files
            if self._since == head:  # What is committed is now watched as a commit.
                self._edits = {path: self._edits[path] for path in self._edits.keys() & uncommitted}
            # The other new files were written by the first checks, or by a service.
            known = {*user_files.left_by_agents, *staged}
            changed &= {path for path, edit in uncommitted.items() if edit.old or path in known}
            changed |= user_files.among(uncommitted)
        for path in changed - self._worktree.service_output:
            edit = uncommitted.get(path)
            if edit and edit.new and not is_generated(path, ignored=False):
                self._edits[path] = edit
            else:
                self._edits.pop(path, None)
        if before.snapshot.staged == self._staged_left:  # What is new there is an agent's.
            staged = {path: edit for path, edit in staged.items() if self._staged.get(path) == edit}
        self._staged = {
            path: edit
            for path, edit in staged.items()
            if edit != uncommitted.get(path) and (path in self._edits or path not in uncommitted)
        }
