"""Reads and edits trees by path, without touching the user's index."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import Struct

from ralph_tui.git.repo import Repo

FILE, PROGRAM, LINK, SUBMODULE = "100644", "100755", "120000", "160000"
PLAIN_INDEX = ("-c", "core.splitIndex=false", "-c", "core.sparseCheckout=false")


class TreeEntry(Struct, frozen=True):
    mode: str
    sha: str


Files = dict[str, TreeEntry]
Edits = Mapping[str, TreeEntry | None]  # None deletes


def list_tree(repo: Repo, tree: str, *paths: str) -> Files:
    """An empty name stands for the empty tree."""
    listing = repo.run("ls-tree", "-r", "-z", "--end-of-options", tree, *paths) if tree else ""
    rows = (row.split("\t", 1) for row in listing.split("\0")[:-1])
    return {path: TreeEntry(details[:6], details.rpartition(" ")[2]) for details, path in rows}


def list_index(repo: Repo) -> Files:
    rows = (row.split("\t", 1) for row in repo.run("ls-files", "-z", "--stage").split("\0")[:-1])
    return {path: TreeEntry(*details.split()[:2]) for details, path in rows}


def differences(old: Files, new: Files) -> dict[str, TreeEntry | None]:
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
