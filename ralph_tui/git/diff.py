"""Reads, compares and edits trees, without the user's index. A commit will do for a tree."""

import posixpath
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from msgspec import Struct

from ralph_tui.git.blobs import read_blobs
from ralph_tui.git.model import FileChange
from ralph_tui.git.repo import Repo, decode

_T = TypeVar("_T")

MAX_PATCH_BYTES = 2_000_000
PATCH_CUT = "[The rest of this diff is too long to show.]\n"
_MAX_PATHSPEC_CHARACTERS = 30_000  # far below any system's limit on a command line
_MAX_LINKS = 8
_DIFF = ("diff-tree", "-r", "--no-renames", "--no-ext-diff", "--no-textconv", "--no-color")
RAW = ("-z", "--raw", "--no-abbrev", "--no-renames")  # the output that `parse_raw` reads
FILE, PROGRAM, LINK, SUBMODULE = "100644", "100755", "120000", "160000"
PLAIN_INDEX = ("-c", "core.splitIndex=false", "-c", "core.sparseCheckout=false")


class TreeEntry(Struct, frozen=True, gc=False):
    mode: str
    sha: str


Files = dict[str, TreeEntry]
Edits = Mapping[str, TreeEntry | None]  # None deletes


class RawChange(Struct, frozen=True, gc=False):
    """One path before and after a change. None where there is no such file."""

    path: str
    status: str  # A, M, D or T; U for an open conflict
    old: TreeEntry | None
    new: TreeEntry | None


def parse_raw(output: str) -> list[RawChange]:
    """Reads up to the end of the raw part, which has two fields for each change."""
    changes = []
    fields = iter(output.split("\0"))
    for details, path in zip(fields, fields, strict=False):
        if not details.startswith(":"):
            break
        old_mode, new_mode, old_sha, new_sha, status = details[1:].split()
        old = TreeEntry(old_mode, old_sha) if int(old_mode) else None
        new = TreeEntry(new_mode, new_sha) if int(new_mode) else None
        changes.append(RawChange(path, status, old, new))
    return changes


def changed_files(repo: Repo, old_tree: str, new_tree: str) -> list[FileChange]:
    """An empty name stands for the empty tree. A binary file counts no lines."""
    if old_tree == new_tree:
        return []
    options = (*RAW, "--numstat", "--ignore-submodules=none")
    output = repo.run(*_DIFF, *options, *_ends(repo, old_tree, new_tree))
    changes = parse_raw(output)
    counts: dict[str, tuple[int, int]] = {}
    for numstat in output.split("\0")[2 * len(changes) : -1]:
        added, removed, path = numstat.split("\t", 2)
        counts[path] = (0, 0) if added == "-" else (int(added), int(removed))
    files = []
    for change in changes:
        blob = change.new.sha if change.new else ""
        files.append(FileChange(change.path, change.status, *counts.get(change.path, (0, 0)), blob))
    return files


def changed_paths(repo: Repo, old_tree: str, new_tree: str) -> set[str]:
    return {change.path for change in changed_files(repo, old_tree, new_tree)}


def patch(
    repo: Repo,
    old: str,
    new: str,
    paths: Sequence[str] = (),
    context: int = 3,
    *,
    moves: bool = False,
) -> str:
    """A unified diff. One that is too long ends at a whole line, followed by `PATCH_CUT`."""
    if old == new:
        return ""
    options = ["--patch", f"--unified={context}"]
    if moves:
        options.append("--find-renames")
    command = (*_DIFF, *options, *_ends(repo, old, new))
    output = b""
    for batch in _batches(paths):
        output += repo.run_bytes(*command, *batch, limit=MAX_PATCH_BYTES - len(output))
        if len(output) == MAX_PATCH_BYTES:
            return output[: output.rfind(b"\n") + 1].decode(errors="replace") + PATCH_CUT
    return output.decode(errors="replace")


def read_files(repo: Repo, tree: str, path: str) -> dict[str, bytes]:
    """A file as {"": content}, a folder by paths relative to it, and nothing if it is missing.

    `path` may be a link to another place in the tree. Links inside a folder are passed over.
    """
    for _ in range(_MAX_LINKS):
        path = posixpath.normpath(path)
        if not tree or path.split("/")[0] in ("", ".."):
            break
        files, links = {}, {}
        listing = repo.run("ls-tree", "-r", "-z", "--end-of-options", tree, path)
        for entry in listing.split("\0")[:-1]:
            details, name = entry.split("\t", 1)
            mode, kind, sha = details.split()
            if mode == "120000":
                links[name] = sha
            elif kind == "blob":
                files["" if name == path else name.removeprefix(f"{path}/")] = sha
        if path not in links:
            return dict(zip(files, read_blobs(repo, list(files.values())), strict=True))
        path = posixpath.join(posixpath.dirname(path), decode(read_blobs(repo, [links[path]])[0]))
    return {}


def tree_or_empty(repo: Repo, tree: str) -> str:
    """Gives the empty tree's id in place of an empty name."""
    return tree or repo.run("hash-object", "-ttree", "--stdin", input=b"")


def _ends(repo: Repo, old: str, new: str) -> list[str]:
    return ["--end-of-options", tree_or_empty(repo, old), tree_or_empty(repo, new), "--"]


def _batches(paths: Sequence[str]) -> list[list[str]]:
    batches: list[list[str]] = [[]]
    size = 0
    for path in paths:
        if size > _MAX_PATHSPEC_CHARACTERS:
            batches.append([])
            size = 0
        batches[-1].append(path)
        size += len(path) + 1
    return batches


_MOVES = ("diff-tree", "-r", "--find-renames", "--diff-filter=R", "--no-ext-diff", "--no-textconv")


class Renames(Struct, frozen=True):
    files: dict[str, FileChange] = {}  # by the path that each had before
    patch: str = ""


def find_renames(repo: Repo, old: str, new: str) -> Renames:
    ends = ("--end-of-options", old, new, "--")
    fields = iter(repo.run(*_MOVES, "-z", "--numstat", *ends).split("\0")[:-1])
    files = {}
    for numbers, before, after in zip(fields, fields, fields, strict=True):
        added, removed = (0 if count == "-" else int(count) for count in numbers.split())
        files[before] = FileChange(after, "R", added, removed)
    if not files:
        return Renames()
    text = repo.run_bytes(*_MOVES, "--patch", "--no-color", *ends, limit=MAX_PATCH_BYTES)
    if len(text) == MAX_PATCH_BYTES:
        text = text[: text.rfind(b"\n") + 1] + PATCH_CUT.encode()
    return Renames(files, text.decode(errors="replace"))


def list_tree(repo: Repo, tree: str, *paths: str) -> Files:
    """An empty name stands for the empty tree."""
    listing = repo.run("ls-tree", "-r", "-z", "--end-of-options", tree, *paths) if tree else ""
    rows = (row.split("\t", 1) for row in listing.split("\0")[:-1])
    return {path: TreeEntry(details[:6], details.rpartition(" ")[2]) for details, path in rows}


def list_index(repo: Repo) -> Files:
    rows = (row.split("\t", 1) for row in repo.run("ls-files", "-z", "--stage").split("\0")[:-1])
    return {path: TreeEntry(*details.split()[:2]) for details, path in rows}


def differences(old: Mapping[str, _T], new: Mapping[str, _T]) -> dict[str, _T | None]:
    paths = sorted(path for path in old.keys() | new.keys() if old.get(path) != new.get(path))
    return {path: new.get(path) for path in paths}


def read_blob(repo: Repo, sha: str) -> bytes:
    return repo.run_bytes("cat-file", "blob", sha) if sha else b""


def write_blob(repo: Repo, content: bytes, path: Path | None = None) -> str:
    """With a `path`, the content passes through the filters that git applies to that file."""
    filters = [f"--path={path}"] if path else []
    return repo.run("hash-object", "-w", "--stdin", *filters, input=content)


def edit_index(repo: Repo, edits: Edits, env: Mapping[str, str] | None = None) -> None:
    """The user's own index, unless `env` names another."""
    if gone := "".join(f"{path}\0" for path, entry in edits.items() if not entry):
        repo.run("update-index", "--force-remove", "-z", "--stdin", env=env, input=gone)
    if rows := "".join(f"{e.mode} {e.sha}\t{path}\0" for path, e in edits.items() if e):
        repo.run("update-index", "--replace", "-z", "--index-info", env=env, input=rows)


def edit_tree(repo: Repo, tree: str, edits: Edits) -> str:
    if tree and not edits:
        return tree
    with scratch_index(repo, tree) as (_, env):
        edit_index(repo, edits, env)
        return repo.run("write-tree", "--missing-ok", env=env)


@contextmanager
def scratch_index(repo: Repo, tree: str) -> Iterator[tuple[Path, dict[str, str]]]:
    """A folder to work in, and the environment of an index there that holds the tree."""
    repo.state_dir.mkdir(exist_ok=True)
    with TemporaryDirectory(prefix="scratch-", dir=repo.state_dir) as folder:
        env = {"GIT_INDEX_FILE": f"{folder}/index"}
        repo.run(*PLAIN_INDEX, "read-tree", tree or "--empty", env=env)
        yield Path(folder), env


def list_folder(repo: Repo, tree: str, folder: str) -> list[str]:
    """The names directly inside one folder of a tree."""
    return repo.run("ls-tree", "-z", "--name-only", f"{tree}:{folder}").split("\0")[:-1]
