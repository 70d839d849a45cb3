"""Merges a base that has moved into a task's branch, so that the base only ever fast-forwards."""

import re
from contextlib import suppress

from ralph_tui.engine.gate.branch import TaskBranch
from ralph_tui.engine.iteration import IterationSpec
from ralph_tui.git import branches, status
from ralph_tui.git.repo import GitError, os_name
from ralph_tui.git.text_merge import merge3
from ralph_tui.prompts.review import merge_prompt

_MARKER = re.compile(rb"^(<{7}|>{7}) ", re.MULTILINE)


def merge_base_in(branch: TaskBranch, base_tip: str) -> list[str]:
    """Ticks and notes merge by themselves. Real conflicts are returned, with the merge open."""
    conflicts = [
        path
        for path in branches.start_merge(branch.repo, base_tip)
        if branch.worktree.is_work(path) or not _merge_notes(branch, path)
    ]
    if not conflicts:
        _commit(branch, [])
    branch.worktree.forget()
    return conflicts


def resolve(branch: TaskBranch, base_tip: str, conflicts: list[str]) -> str:
    """Has a merger agent finish the open merge. Returns why it failed, if it did."""
    repo, own_tip = branch.repo, branch.repo.head()

    def objection(*_: object) -> str:
        files = [(path, repo.root / os_name(path)) for path in conflicts]
        if left := [path for path, f in files if f.is_file() and _MARKER.search(f.read_bytes())]:
            return f"Conflict markers are left in {', '.join(left[:5])}."
        # A conflict with no markers, as over a deleted file, is resolved only by saying so.
        if left := sorted(set(status.unmerged(repo)) - marked):
            return f"It left {', '.join(left[:5])} unmerged."
        merged = status.is_merging(repo) or branches.contains(repo, repo.head(), base_tip)
        return (
            "" if merged and branches.contains(repo, repo.head(), own_tip) else "It dropped a side."
        )

    marked = {
        path
        for path in conflicts
        if (file := repo.root / os_name(path)).is_file() and _MARKER.search(file.read_bytes())
    }
    prompt = merge_prompt(branch.progress.base, branch.progress.task.title, conflicts)
    ended = branch.iterate(
        IterationSpec(role="merge", task=branch.task, prompt=prompt, objection=objection)
    )
    if ended.verdict != "progress":
        return ended.why
    _commit(branch, [*conflicts, *branch.changed_since(ended.base)])
    return ""


def _commit(branch: TaskBranch, paths: list[str]) -> None:
    loose = status.uncommitted_files(branch.repo) if paths else {}
    message = f"Merge {branch.progress.base} into {branch.progress.branch}"
    branches.commit_paths(branch.repo, [path for path in paths if path in loose], message)
    branch.worktree.forget()


def _merge_notes(branch: TaskBranch, path: str) -> bool:
    repo, sides = branch.repo, {1: b""}
    for stage in (1, 2, 3):
        with suppress(GitError):
            sides[stage] = repo.run_bytes("cat-file", "--filters", f":{stage}:{path}")
    file = repo.root / os_name(path)
    # The base's side goes first, so that notes stay in the order in which they landed.
    merged = merge3(sides[1], sides[3], sides[2], lenient=True) if len(sides) == 3 else None
    if merged is None or file.is_symlink():
        return False
    file.write_bytes(merged)
    repo.run("update-index", "--add", "--", path)
    return True
