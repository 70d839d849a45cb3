"""Merges a base that has moved into a task's branch, so that the base only ever fast-forwards."""

import re
from collections.abc import Iterable, Sequence

from ralph_tui.engine.gate.task_branch import TaskBranch
from ralph_tui.engine.iteration import IterationSpec
from ralph_tui.git import branches, commits, status
from ralph_tui.git.repo import Repo, os_name
from ralph_tui.git.text_merge import merge3
from ralph_tui.prompts.review import merge_prompt
from ralph_tui.text import listed

_MARKER = re.compile(rb"^(<{7}|>{7}) ", re.MULTILINE)


def merge_base_in(branch: TaskBranch, base_tip: str) -> list[str]:
    """Ticks and notes merge by themselves. Real conflicts are returned, with the merge open."""
    conflicts = []
    with branch.worktree.changing():
        for path in commits.start_merge(branch.repo, base_tip):
            if branch.worktree.is_work(path) or not _merge_notes(branch.repo, path):
                conflicts.append(path)
    if not conflicts:
        _commit_merge(branch, set())
    return conflicts


def resolve_conflicts(branch: TaskBranch, base_tip: str, conflicts: Sequence[str]) -> str | None:
    """Has a merger agent finish the open merge. Returns why it failed, if it did."""
    repo, own_tip = branch.repo, branch.repo.head()
    marked_before = _with_markers(repo, conflicts)

    def validate(_: str) -> str | None:
        if marked := _with_markers(repo, conflicts):
            return f"Conflict markers are left in {listed(marked, 5)}."
        # A conflict with no markers, as over a deleted file, is resolved only by saying so.
        if unmerged := sorted(set(status.unmerged(repo)).difference(marked_before)):
            return f"It left {listed(unmerged, 5)} unmerged."
        has_base = status.is_merging(repo) or branches.contains(repo, repo.head(), base_tip)
        if not (has_base and branches.contains(repo, repo.head(), own_tip)):
            return "It dropped a side."
        return None

    prompt = merge_prompt(branch.progress.base, branch.progress.task.title, conflicts)
    spec = IterationSpec(role="merge", task=branch.task, prompt=prompt, validate=validate)
    ended = branch.run_merger(spec)
    if ended.verdict != "progress":
        return ended.why
    _commit_merge(branch, {*conflicts, *branch.changed_by_agents(ended)})
    return None


def _with_markers(repo: Repo, paths: Iterable[str]) -> list[str]:
    files = {path: repo.root / os_name(path) for path in paths}
    return [
        path for path, file in files.items() if file.is_file() and _MARKER.search(file.read_bytes())
    ]


def _commit_merge(branch: TaskBranch, paths: set[str]) -> None:
    if paths:
        paths &= status.uncommitted_files(branch.repo).keys()
    with branch.worktree.changing():
        commits.commit_paths(branch.repo, paths, f"Merge {branch.progress.base} into {branch.name}")


def _merge_notes(repo: Repo, path: str) -> bool:
    """Merges a plan or notes file word by word. False if even that conflicts."""
    file = repo.root / os_name(path)
    conflict = commits.read_conflict(repo, path)
    if conflict is None or file.is_symlink():
        return False
    # The base's side goes first, so that notes stay in the order in which they landed.
    merged = merge3(conflict.base, conflict.theirs, conflict.ours, lenient=True)
    if merged is None:
        return False
    file.write_bytes(merged)
    commits.stage(repo, [path])
    return True
