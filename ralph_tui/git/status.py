"""The state of the work tree: what is uncommitted or ignored, and what git is in the middle of."""

import os
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice

from ralph_tui.errors import RalphError
from ralph_tui.git.repo import GitError, Repo, decode, os_name

_MOST_LISTED_IN_A_FOLDER = 1000
_FILTERS_THAT_HIDE_NOTHING = ("unspecified", "unset", "lfs")
_UNFINISHED = {
    "MERGE_HEAD": "merge",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
}


def unfinished_operation(repo: Repo) -> str:
    return next(
        (operation for name, operation in _UNFINISHED.items() if (repo.git_dir / name).exists()), ""
    )


def refuse_if_busy(repo: Repo) -> None:
    if operation := unfinished_operation(repo):
        raise RalphError(
            f"A {operation} is in progress.",
            f"Finish it, or run `git {operation} --abort`, then try again.",
        )
    if repo.run("ls-files", "--unmerged"):
        raise RalphError("Git has unresolved conflicts.", "Resolve them: see `git status`.")


def uncommitted_files(repo: Repo) -> dict[str, bool]:
    """Each uncommitted path, and whether it is untracked."""
    options = ("--porcelain", "-z", "--no-renames", "-uall", "--ignore-submodules=dirty")
    return {row[3:]: row[:2] == "??" for row in repo.run("status", *options).split("\0")[:-1]}


def changed_paths(repo: Repo) -> list[str]:
    """The paths that `git status` lists: a new folder is one path."""
    rows = repo.run("status", "--porcelain", "-z", "--no-renames", "-unormal").split("\0")[:-1]
    return [row[3:] for row in rows]


def is_merging(repo: Repo) -> bool:
    return (repo.git_dir / "MERGE_HEAD").exists()


def unmerged(repo: Repo) -> list[str]:
    rows = repo.run("ls-files", "--unmerged", "-z").split("\0")[:-1]
    return list(dict.fromkeys(row.partition("\t")[2] for row in rows))


def is_ignored(repo: Repo, path: str) -> bool:
    with suppress(GitError):  # It exits 1 for a path that is not.
        return bool(repo.run("check-ignore", "--", f"./{path}", env={"GIT_LITERAL_PATHSPECS": "0"}))
    return False


def changed_tracked_files(repo: Repo) -> set[str]:
    return {path for path, untracked in uncommitted_files(repo).items() if not untracked}


def untracked_paths(repo: Repo) -> set[str]:
    """Everything on disk that git does not track, whether it is ignored or not.

    A nested repository, or an ignored folder with very many files, is one path that ends in "/".
    """
    options = ("--porcelain", "-z", "--no-renames", "-uall", "--ignored=matching")
    rows = repo.run("status", *options, "--ignore-submodules=all").split("\0")[:-1]
    paths = {row[3:] for row in rows if row[:2] == "??"}
    for ignored in (row[3:] for row in rows if row[:2] == "!!"):
        files = list(islice(_files_in(repo, ignored), _MOST_LISTED_IN_A_FOLDER + 1))
        is_small_folder = ignored.endswith("/") and len(files) <= _MOST_LISTED_IN_A_FOLDER
        paths.update(files if is_small_folder else [ignored])
    return paths


def _files_in(repo: Repo, folder: str) -> Iterator[str]:
    for parent, subfolders, names in os.walk(repo.root / os_name(folder)):
        place = decode(os.fsencode(os.path.relpath(parent, repo.root)))
        if ".git" in (*subfolders, *names):
            subfolders.clear()
            yield f"{place}/"
            continue
        links = [name for name in subfolders if os.path.islink(os.path.join(parent, name))]
        yield from (f"{place}/{decode(os.fsencode(name))}" for name in (*names, *links))


def is_tracked(repo: Repo, path: str) -> bool:
    return bool(repo.run("ls-files", "--", path))


def hidden_by_filters(repo: Repo, paths: Collection[str]) -> list[str]:
    """Those of the tracked files whose content a clean filter keeps out of git, in part."""
    names = "".join(f"{path}\0" for path in paths)
    fields = repo.run("check-attr", "-z", "--stdin", "filter", input=names).split("\0")
    hidden = []
    for path, name in zip(fields[::3], fields[2::3], strict=False):
        file = repo.root / os_name(path)
        if name not in _FILTERS_THAT_HIDE_NOTHING and file.is_file():
            with suppress(GitError):  # It is not in the index.
                if repo.run_bytes("cat-file", "--filters", f":0:{path}") != file.read_bytes():
                    hidden.append(path)
    return hidden


def untracked_files_and_links(repo: Repo) -> tuple[list[str], list[str]]:
    """What is untracked and not ignored, and what the index has as a link to a repository."""
    rows = repo.run("ls-files", "-z", "-t", "--stage", "--others", "--exclude-standard").split("\0")
    untracked = [row[2:] for row in rows if row.startswith("? ")]
    return untracked, [row.partition("\t")[2] for row in rows if row.startswith("H 160000 ")]
