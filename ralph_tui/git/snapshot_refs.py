"""Shields snapshots from `git gc`, finds them again, and releases them."""

from collections.abc import Collection, Iterable

from ralph_tui.git.model import Snapshot
from ralph_tui.git.repo import Repo


def keep_for_run(repo: Repo, run: int, snapshot: Snapshot) -> None:
    keep(repo, f"run-{run}/{_name(snapshot)}", [snapshot])


def exists(repo: Repo, name: str) -> bool:
    return not repo.run("cat-file", "--batch-check", input=f"{name}\n").endswith(" missing")


def head_tree(repo: Repo, snapshot: Snapshot) -> str:
    """HEAD's files at a snapshot, even if that commit was amended away and collected."""
    if not snapshot.head or exists(repo, snapshot.head):
        return snapshot.head
    for ref in _refs(repo):
        if ref.endswith(f"/{_name(snapshot)}"):
            trees = repo.run("ls-tree", "--name-only", ref).split()
            return next((tree for tree in trees if tree != snapshot.tree), snapshot.tree)
    return snapshot.tree


def release_runs(repo: Repo, runs: Collection[int]) -> None:
    prefixes = tuple(f"{repo.own_refs}run-{run}/" for run in runs)
    orders = [f"delete {ref}\n" for ref in _refs(repo) if f"{ref}/".startswith(prefixes)]
    repo.run("update-ref", "--stdin", input="".join(orders))


def _name(snapshot: Snapshot) -> str:
    return f"{snapshot.tree[:12]}-{snapshot.head[:12]}"


def _refs(repo: Repo) -> list[str]:
    return repo.run("for-each-ref", "--format=%(refname)", repo.own_refs).splitlines()


def keep(repo: Repo, name: str, snapshots: Iterable[Snapshot]) -> None:
    """Shields snapshots from `git gc`, in place of whatever was kept under this name.

    The ref names a tree of trees. It holds no commit, so no log or list of branches shows it.
    """
    names = [f"{id}^{{tree}}\n" for shot in snapshots for id in (shot.tree, shot.head) if id]
    found = repo.run("cat-file", "--batch-check=%(objectname)", input="".join(names))
    trees = {line for line in found.splitlines() if not line.endswith(" missing")}
    bundle = repo.run("mktree", input="".join(f"040000 tree {sha}\t{sha}\n" for sha in trees))
    repo.run("update-ref", repo.own_refs + name, bundle)
