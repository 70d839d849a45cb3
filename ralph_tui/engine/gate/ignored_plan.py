"""An ignored plan travels with no checkout or merge, so its ticks are carried by hand."""

from contextlib import suppress

from ralph_tui.engine.worktree import Worktree
from ralph_tui.git.diff import read_files
from ralph_tui.git.status import is_ignored
from ralph_tui.git.text_merge import merge_edit
from ralph_tui.plans.read import read_plan_files


def carry_ticks(worktree: Worktree, old_tree: str, new_tree: str) -> None:
    """Makes in the plan on disk the changes that lie between two snapshots of it.

    They win any conflict: a merged task that stayed open would be built again.
    """
    plan, name = worktree.setup.plan, worktree.setup.relative(worktree.setup.plan)
    if not (plan and old_tree and is_ignored(worktree.repo, name)):
        return
    old, new = (read_files(worktree.repo, tree, name) for tree in (old_tree, new_tree))
    with worktree.editing:
        now = read_plan_files(plan)
        for file in sorted(new.keys() | old.keys()):
            if file not in new:
                with suppress(FileNotFoundError):
                    (plan / file).unlink()
            elif old.get(file) != new[file]:
                merged = merge_edit(old.get(file, b""), now.get(file, b""), new[file])
                (plan / file).parent.mkdir(exist_ok=True)
                (plan / file).write_bytes(merged)
        worktree.forget()
