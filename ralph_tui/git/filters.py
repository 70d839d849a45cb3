"""The clean and smudge filters that the user has set up, and how to do without them."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ralph_tui.git.repo import GitError, Repo, extra_settings


def filter_names(repo: Repo) -> set[str]:
    with suppress(GitError):  # It exits 1 when there is none.
        keys = repo.run("config", "-z", "--name-only", "--get-regexp", r"^filter\..*\.")
        return {key.removeprefix("filter.").rpartition(".")[0] for key in keys.split("\0")[:-1]}
    return set()


@contextmanager
def without_filters(repo: Repo) -> Iterator[None]:
    """For this thread's last snapshot after a filter has hung. Never commit or check out inside."""
    off = ("clean=", "smudge=", "process=", "required=false")
    with extra_settings([f"filter.{name}.{key}" for name in filter_names(repo) for key in off]):
        yield
