"""Reads and edits the user's index. An entry with no blob id is one from `git add -N`."""

import os

from ralph_tui.errors import RalphError
from ralph_tui.git.blobs import blob_id
from ralph_tui.git.diff import (
    PROGRAM,
    RAW,
    Edits,
    Files,
    TreeEntry,
    edit_index,
    edit_tree,
    list_index,
    parse_raw,
    scratch_index,
)
from ralph_tui.git.exact import split_intent_to_add
from ralph_tui.git.repo import GitError, Repo, os_name

_CHECKSUM_BYTES = 32  # at the end of the index


def staged_changes(repo: Repo, head: str) -> Edits:
    """How the index differs from a commit. Open conflicts are left out."""
    base = head or edit_tree(repo, "", {})
    changes = _diff_index(repo, base, "--ita-visible-in-index")
    nothing = blob_id(b"", base)
    empty = {path: entry for path, entry in changes.items() if entry and entry.sha == nothing}
    if empty:
        really_staged = _diff_index(repo, base, "--ita-invisible-in-index")
        for path, entry in empty.items():
            if not really_staged.get(path):
                changes[path] = TreeEntry(entry.mode, "")
    return changes


def _diff_index(repo: Repo, base: str, option: str) -> dict[str, TreeEntry | None]:
    output = repo.run(
        "diff-index", "--cached", *RAW, "--ignore-submodules=none", option, base, "--"
    )
    return {change.path: change.new for change in parse_raw(output) if change.status != "U"}


def read_index(repo: Repo, head: str) -> Files:
    try:
        entries = list_index(repo)
    except GitError as error:
        raise RalphError(
            f"Git cannot read its index: {error}",
            f"Delete {repo.git_dir / 'index'}, then run the command again.",
        ) from error
    changes = staged_changes(repo, head)
    return entries | {path: entry for path, entry in changes.items() if entry and not entry.sha}


def write_index(repo: Repo, edits: Edits) -> None:
    edits, intended = split_intent_to_add(edits)
    edit_index(repo, edits)
    if not intended:
        return
    # Only `git add` makes such entries, and only for files that it sees. So it sees stand-ins.
    with scratch_index(repo, "") as (folder, _):
        for path, mode in intended.items():
            stand_in = folder / "files" / os_name(path)
            stand_in.parent.mkdir(parents=True, exist_ok=True)
            stand_in.touch(0o755 if mode == PROGRAM else 0o644)
        repo.run(
            *("-C", f"{folder}/files", f"--git-dir={repo.git_dir}", "--work-tree=."),
            *("-c", "core.sparseCheckout=false"),
            *("add", "--intent-to-add", "--force", "--ignore-removal", "."),
        )


class StagingRecorder:
    """Records what is staged. It starts no process until the index or HEAD has changed."""

    def __init__(self, repo: Repo) -> None:
        self._repo = repo
        self._stamp: object = None
        self._changes: Edits = {}

    def record(self, head: str) -> tuple[str, dict[str, str]]:
        """The index as a tree, or nothing if it matches `head`; and its intent-to-add entries."""
        stamp = (head, self._index_stamp())
        if stamp != self._stamp:
            try:
                self._changes = staged_changes(self._repo, head)
            except GitError:  # A corrupt index holds as little as a deleted one.
                return edit_tree(self._repo, "", {}), {}
            self._stamp = stamp
        edits, intended = split_intent_to_add(self._changes)
        return edit_tree(self._repo, head, edits) if edits else "", intended

    def _index_stamp(self) -> tuple[object, ...] | None:
        try:
            with (self._repo.git_dir / "index").open("rb") as index:
                status = os.fstat(index.fileno())
                index.seek(max(0, status.st_size - _CHECKSUM_BYTES))
                return status.st_ino, status.st_size, status.st_ctime_ns, index.read()
        except OSError:
            return None
