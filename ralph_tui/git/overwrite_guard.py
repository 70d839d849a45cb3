"""Guards the files on disk that no snapshot holds: nothing could bring them back."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath

from ralph_tui.git.repo import GitError, Repo, decode, os_name
from ralph_tui.git.snapshot import MAX_UNTRACKED_BYTES
from ralph_tui.git.trees import LINK, Edits, Entry, Files, list_tree, read_blob, scratch_index


def ignored_in(repo: Repo, tree: str, paths: Sequence[str]) -> set[str]:
    """Those of the paths that git ignored when the work tree was as in `tree`."""
    if not paths:
        return set()
    with scratch_index(repo, "") as (folder, env):
        rules = folder / "rules"
        rules.mkdir()
        for path, entry in list_tree(repo, tree).items():
            if path.rpartition("/")[2] == ".gitignore":
                file = rules / os_name(path)
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(read_blob(repo, entry.sha))
        with suppress(GitError):  # It exits 1 when none is ignored.
            ignored = repo.run(
                *("-C", str(rules), f"--git-dir={repo.git_dir}", "--work-tree=."),
                *("check-ignore", "--no-index", "-z", "--stdin"),
                env={**env, "GIT_LITERAL_PATHSPECS": "0"},
                input="".join(f"./{path}\0" for path in paths),
            )
            return {path.removeprefix("./") for path in ignored.split("\0")[:-1]}
    return set()


def on_disk_already(repo: Repo, wanted: Mapping[str, Entry]) -> Iterator[str]:
    """Files that left the snapshots only because git began to ignore them."""
    for path, entry in wanted.items():
        file = repo.root / os_name(path)
        if os.path.islink(file):
            if entry.mode == LINK and os.readlink(bytes(file)) == read_blob(repo, entry.sha):
                yield path
        elif os.path.isfile(file) and os.path.realpath(file) == str(file):
            with suppress(GitError):
                if repo.run("hash-object", "--", path) == entry.sha:
                    yield path


def in_the_way(repo: Repo, snapshotted: Files, edits: Edits) -> set[str]:
    """What the edits would overwrite, other than the snapshotted files that they name."""
    found = set()
    for path, entry in edits.items():
        if path in snapshotted:
            if _outgrew_snapshot(repo, path, snapshotted[path]):
                found.add(path)
        elif entry:
            found |= {other for other in _occupants(repo, path) if edits.get(other, entry)}
    return found


def _outgrew_snapshot(repo: Repo, path: str, entry: Entry) -> bool:
    """A file that is unreadable or too large keeps its older content in snapshots."""
    file = repo.root / os_name(path)
    if file.is_symlink() or not file.is_file():
        return False
    if not os.access(file, os.R_OK):
        return True
    is_large = file.stat().st_size > MAX_UNTRACKED_BYTES
    return is_large and repo.run("hash-object", "--", path) != entry.sha


def _occupants(repo: Repo, path: str) -> Iterator[str]:
    """The files that stand where this one would, or where its folders would."""
    for place in [*map(str, PurePosixPath(path).parents[-2::-1]), path]:
        file = repo.root / os_name(place)
        if os.path.islink(file) or (os.path.exists(file) and not os.path.isdir(file)):
            yield place
            return
    for folder, subfolders, names in os.walk(repo.root / os_name(path)):
        links = [name for name in subfolders if Path(folder, name).is_symlink()]
        for name in (*names, *links):
            yield decode(bytes(Path(folder, name).relative_to(repo.root)))
