"""Facts from git. They are stored in journals: add fields, never rename."""

from msgspec import Struct


class Snapshot(Struct, frozen=True):
    tree: str  # every file that git does not ignore, and the plan
    head: str = ""  # empty before the first commit
    branch: str = ""  # empty on a detached HEAD


class Commit(Struct, frozen=True):
    sha: str
    subject: str
    time: float = 0
    added: int = 0
    removed: int = 0


class FileChange(Struct, frozen=True):
    path: str
    status: str  # A, M, D or T; a rename is a D and an A
    added: int = 0
    removed: int = 0
    blob: str = ""  # the new content; empty when deleted
