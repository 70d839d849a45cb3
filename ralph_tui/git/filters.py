"""The clean and smudge filters that the user has set up, and how to do without them."""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress

from ralph_tui.git.blobs import hash_files
from ralph_tui.git.diff import list_tree
from ralph_tui.git.repo import GitError, Repo, extra_settings, os_name


def filter_names(repo: Repo) -> set[str]:
    with suppress(GitError):  # It exits 1 when there is none.
        keys = repo.run("config", "-z", "--name-only", "--get-regexp", r"^filter\..*\.")
        return {key.removeprefix("filter.").rpartition(".")[0] for key in keys.split("\0")[:-1]}
    return set()


@contextmanager
def without_filters(repo: Repo) -> Iterator[None]:
    """For this thread's last snapshot after a filter has hung. Never commit or check out inside."""
    off = ("clean=", "smudge=", "process=", "required=false")
    settings = [f"filter.{name}.{key}" for name in filter_names(repo) for key in off]
    try:
        with extra_settings(settings):
            yield
    finally:
        if settings:  # Later snapshots must not take the unfiltered content over.
            (repo.state_dir / "snapshot.index").unlink(missing_ok=True)


def stored_unfiltered(repo: Repo, tree: str, paths: Collection[str]) -> set[str]:
    """Those of the files whose very bytes are in the tree, as after `without_filters`."""
    files = [path for path in paths if _is_plain_file(repo, path)]
    if not files or not filter_names(repo):
        return set()
    entries = list_tree(repo, tree)
    blobs = hash_files(repo, files, "--no-filters")
    return {
        path
        for path, blob in zip(files, blobs, strict=True)
        if path in entries and entries[path].sha == blob
    }


def _is_plain_file(repo: Repo, path: str) -> bool:
    file = repo.root / os_name(path)
    return file.is_file() and not file.is_symlink() and os.access(file, os.R_OK)
