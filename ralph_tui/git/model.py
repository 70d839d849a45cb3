"""Facts from git. They are stored in journals: add fields, never rename."""

from msgspec import Struct


class Snapshot(Struct, frozen=True):
    tree: str  # every file that git does not ignore, and the plan
    head: str = ""  # empty before the first commit
    branch: str = ""  # empty on a detached HEAD
    # The first release recorded none of the rest. `git/exact.py` reads it.
    exact: str = ""  # like `tree`, with each file's bytes on disk: no filter has touched them
    umask: int = 0  # gives the permissions of the files that `details` does not name
    staged: str | None = None  # the index as a tree; empty if it matches HEAD
    details: str = ""  # a blob; empty if there is nothing to say
    left_out: tuple[str, ...] = ()  # large untracked files, and nested repos with no commit

    def leaves_out(self, path: str) -> bool:
        """True if the file may have been on disk, with content that this does not hold."""
        return any(f"{path}/".startswith(f"{place}/") for place in self.left_out)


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
