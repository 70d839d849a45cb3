"""Searches the files and commits that an iteration left for the content of the user's work."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import chain

from ralph_tui.engine.losses.inventory import Inventory
from ralph_tui.git import dropped
from ralph_tui.git.blobs import stream_blobs
from ralph_tui.git.diff import SUBMODULE, list_tree
from ralph_tui.git.dropped import Edit, LoggedCommit
from ralph_tui.git.model import Snapshot
from ralph_tui.git.repo import Repo
from ralph_tui.rules.alerts import survival

_MOST_FILES_SEARCHED = 300
_FEWEST_TELLING_LINES = 3  # Fewer may be in another file by chance.


class Remains:
    """Git is asked only when an answer is first needed."""

    def __init__(self, repo: Repo, inventory: Inventory, before: Snapshot, after: Snapshot) -> None:
        self.branches = dropped.branch_tips(repo)
        self._repo = repo
        self._inventory = inventory
        self._before = before
        self._after = after
        self._lines: dict[str, frozenset[str]] = {"": frozenset()}  # by blob

    def wiped_commits(self, commits: Sequence[LoggedCommit]) -> set[str]:
        """Of a branch's dropped commits, the latest first, those whose content went with them."""
        held = {path: entry.sha for path, entry in list_tree(self._repo, commits[0].sha).items()}
        older = _by_path((edit.path, edit.old) for commit in commits for edit in commit.edits)
        versions = _by_path((edit.path, edit.new) for edit in self.newly_committed)
        for path in older:
            versions[path].append(self.files_after.get(path, ""))
        self._read(b for path in older for b in (held.get(path, ""), *older[path], *versions[path]))

        def is_wiped(edit: Edit) -> bool:
            if edit.path not in held:
                return not edit.new and all(versions[edit.path])  # Its deletion was taken back.
            self._read([edit.new])
            return self._is_wiped(edit, held[edit.path], versions[edit.path], older[edit.path])

        return {commit.sha for commit in commits if any(map(is_wiped, commit.edits))}

    def wiped(self, held: dict[Edit, str]) -> list[Edit]:
        """The edits that are in no file and in no commit. `held` gives the blob that had each."""
        self._read(chain(held.values(), *((edit.old, edit.new) for edit in held)))
        self._read(self.files_after.get(edit.path, "") for edit in held)
        missing = [
            edit
            for edit, blob in held.items()
            if self._is_wiped(edit, blob, [self.files_after.get(edit.path, "")])
        ]
        if not missing:
            return []
        tips = {*self.branches.values(), self._after.head} - {""}
        commits = dropped.commits_between(self._repo, [self._inventory.since], tips)
        versions = _by_path((edit.path, edit.new) for commit in commits for edit in commit.edits)
        self._read(blob for edit in missing for blob in versions[edit.path])
        # A likeness in some other commit is no sign that this edit was ever committed.
        return [
            edit
            for edit in missing
            if self._is_wiped(edit, held[edit], versions[edit.path], versions[edit.path])
        ]

    def _is_wiped(
        self, edit: Edit, held: str, versions: Sequence[str], older: Sequence[str] = ()
    ) -> bool:
        """Whether what `held` had of an edit is in none of the file's versions, nor moved.

        The lines of `older` versions are not taken for the edit's own lines, reworded.
        """
        lines = self._lines
        if held in versions or held in self._added_blobs:
            return False
        if held == edit.old:
            return False  # It was gone already.
        later = [lines[blob] for blob in versions if blob and blob != edit.old]
        added = (lines[edit.new] - lines[edit.old]) & lines[held]
        if not added:
            if lines[edit.new] - lines[edit.old]:
                return False  # It had been replaced already.
            removed = lines[edit.old] - lines[edit.new] - lines[held]
            return all(removed and removed <= version for version in later)
        known = lines[held].union(lines[edit.old], *(lines[blob] for blob in older))
        for version in later:
            if survival.enough_is_left(added, version):
                return False
            if survival.were_edited(added, version - known):
                return False
        is_telling = len(added) >= _FEWEST_TELLING_LINES or edit.path not in self.files_after
        return not (is_telling and survival.were_moved(added, self._added_lines))

    def _read(self, blobs: Iterable[str]) -> None:
        unread = list(set(blobs) - self._lines.keys())
        for blob, content in zip(unread, stream_blobs(self._repo, unread), strict=True):
            is_binary = b"\0" in content
            self._lines[blob] = frozenset([blob]) if is_binary else survival.lines_of(content)

    @cached_property
    def changes(self) -> list[Edit]:
        """The iteration's own changes."""
        return dropped.edits_between(self._repo, self._before.tree, self._after.tree)

    @cached_property
    def _added_blobs(self) -> set[str]:
        return {edit.new for edit in self.changes if not edit.old}

    @cached_property
    def _added_lines(self) -> set[str]:
        edits = [edit for edit in self.changes if edit.new][:_MOST_FILES_SEARCHED]
        self._read(blob for edit in edits for blob in (edit.old, edit.new))
        return {line for edit in edits for line in self._lines[edit.new] - self._lines[edit.old]}

    @cached_property
    def files_after(self) -> dict[str, str]:
        files = list_tree(self._repo, self._after.tree)
        return {path: entry.sha for path, entry in files.items() if entry.mode != SUBMODULE}

    @cached_property
    def new_commits(self) -> list[LoggedCommit]:
        old = {*self._inventory.branches.values(), self._before.head}
        new = {*self.branches.values(), self._after.head} - old - {""}
        return dropped.commits_between(self._repo, old, new)

    @cached_property
    def newly_committed(self) -> list[Edit]:
        return [edit for commit in self.new_commits for edit in commit.edits]


def _by_path(blobs: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    grouped = defaultdict(list)
    for path, blob in blobs:
        grouped[path].append(blob)
    return grouped
