"""Finds and releases the snapshots that `snapshot.keep` shields from `git gc`."""

from collections.abc import Collection

from ralph_tui.repo.git import Repo
from ralph_tui.repo.model import Snapshot
from ralph_tui.repo.snapshot import keep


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
