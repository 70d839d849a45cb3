"""What a snapshot holds beside its tree: the bytes and permissions on disk, and the index."""

import stat
from collections.abc import Mapping

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from ralph_tui.git.blobs import blob_id
from ralph_tui.git.diff import (
    FILE,
    PROGRAM,
    Edits,
    Files,
    TreeEntry,
    edit_tree,
    list_tree,
    read_blob,
    write_blob,
)
from ralph_tui.git.model import Snapshot
from ralph_tui.git.repo import Repo


class Details(Struct, frozen=True, omit_defaults=True):
    """What no git tree can say. It is stored as a blob: add fields, never rename."""

    permissions: dict[str, int] = {}  # where they are not the usual ones
    filtered: frozenset[str] = frozenset()  # see `DiskFile.filtered`
    intent_to_add: dict[str, str] = {}  # the mode of each such entry in the index


class DiskFile(Struct, frozen=True, gc=False):
    """A file as it is in the work tree."""

    entry: TreeEntry
    permissions: int | None = None  # None for a link, and where they were not recorded
    filtered: bool = False  # the blob is what git would commit; a checkout gives the bytes


DiskFiles = dict[str, DiskFile]
DiskEdits = Mapping[str, DiskFile | None]  # None deletes


def is_regular(entry: TreeEntry) -> bool:
    return entry.mode in (FILE, PROGRAM)


def usual_permissions(entry: TreeEntry, umask: int) -> int:
    return (0o777 if entry.mode == PROGRAM else 0o666) & ~umask


def inherit_permissions(file: DiskFile, replaced: DiskFile | None) -> DiskFile:
    """Gives a file those of the one that it replaces, so that a private file stays private."""
    if not replaced or replaced.permissions is None or not is_regular(file.entry):
        return file
    permissions = replaced.permissions
    if file.entry.mode != replaced.entry.mode:
        executable = permissions | stat.S_IXUSR | (permissions & 0o444) >> 2
        permissions = executable if file.entry.mode == PROGRAM else permissions & ~0o111
    return replace(file, permissions=permissions)


def read_details(repo: Repo, snapshot: Snapshot) -> Details:
    if not snapshot.details:
        return Details()
    return msgspec.json.decode(read_blob(repo, snapshot.details), type=Details)


def write_details(repo: Repo, details: Details, like: str) -> str:
    """The blob's id, or nothing if there is nothing to say. `like` is any object's id."""
    if details == Details():
        return ""
    content = msgspec.json.encode(details, order="deterministic")
    sha = blob_id(content, like)
    is_stored = (repo.common_dir / "objects" / sha[:2] / sha[2:]).exists()
    return sha if is_stored else write_blob(repo, content)


def list_disk(repo: Repo, snapshot: Snapshot) -> DiskFiles:
    """Every file of a snapshot. One from the first release knows only what git would commit."""
    if not snapshot.exact:
        files = list_tree(repo, snapshot.tree)
        return {path: DiskFile(entry, None, is_regular(entry)) for path, entry in files.items()}
    details = read_details(repo, snapshot)
    found = {}
    for path, entry in list_tree(repo, snapshot.exact).items():
        if is_regular(entry):
            permissions = details.permissions.get(path, usual_permissions(entry, snapshot.umask))
            found[path] = DiskFile(entry, permissions, path in details.filtered)
        else:
            found[path] = DiskFile(entry)
    return found


def list_staged(repo: Repo, snapshot: Snapshot, head: Files) -> Files | None:
    """The index at a snapshot, given HEAD's files then. None if it was not recorded."""
    if snapshot.staged is None:
        return None
    files = list_tree(repo, snapshot.staged) if snapshot.staged else dict(head)
    intended = read_details(repo, snapshot).intent_to_add
    return files | {path: TreeEntry(mode, "") for path, mode in intended.items()}


def split_intent_to_add(staged: Edits) -> tuple[Edits, dict[str, str]]:
    """The edits as a tree can hold them, and the modes of the entries that it cannot."""
    intended = {path: entry.mode for path, entry in staged.items() if entry and not entry.sha}
    return {**staged, **dict.fromkeys(intended)}, intended


def edit_snapshot(
    repo: Repo, snapshot: Snapshot, work: Edits, disk: DiskEdits, head: str, staged: Edits
) -> Snapshot:
    """The snapshot after these edits. `staged` is how the index then differs from `head`."""
    tree = edit_tree(repo, snapshot.tree, work)
    entries = {path: file.entry if file else None for path, file in disk.items()}
    if (snapshot.exact, entries) == (snapshot.tree, work):
        exact = tree
    else:
        exact = edit_tree(repo, snapshot.exact, entries)
    old = read_details(repo, snapshot)
    permissions = {path: bits for path, bits in old.permissions.items() if path not in disk}
    filtered = set(old.filtered - disk.keys())
    for path, file in disk.items():
        if file and file.filtered:
            filtered.add(path)
        if not file or file.permissions is None:
            continue
        if file.permissions != usual_permissions(file.entry, snapshot.umask):
            permissions[path] = file.permissions
    staged, intended = split_intent_to_add(staged)
    return replace(
        snapshot,
        tree=tree,
        head=head,
        exact=exact,
        staged=edit_tree(repo, head, staged) if staged else "",
        details=write_details(repo, Details(permissions, frozenset(filtered), intended), tree),
    )
