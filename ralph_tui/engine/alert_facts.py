"""Gathers the facts about an iteration that has just ended, and runs the alert rules on them."""

from collections.abc import Sequence

from msgspec.structs import replace

from ralph_tui.engine.context import Context
from ralph_tui.engine.monitor import AgentMonitor
from ralph_tui.engine.worktree import Worktree, WorktreeState
from ralph_tui.git.diff import changed_files, patch
from ralph_tui.git.model import FileChange
from ralph_tui.git.patch import Hunk, parse_patch
from ralph_tui.git.repo import Repo
from ralph_tui.journal.events import Alert, CheckResult, IterationEnded, TaskRef
from ralph_tui.plans.compare import compare
from ralph_tui.plans.model import PlanChange
from ralph_tui.rules.alerts.circling import drift
from ralph_tui.rules.alerts.code_changes import is_code, is_test
from ralph_tui.rules.alerts.facts import Facts
from ralph_tui.rules.alerts.table import alerts_for, lane_history
from ralph_tui.rules.excerpt import excerpt

_MOST_KEPT = 10
_MOST_LINES_READ = 5_000
_MOST_FILES_READ = 300
_CONTEXT_LINES = 8  # enough to see that a method is abstract


def assess(
    context: Context,
    worktree: Worktree,
    *,
    start: WorktreeState,
    after: WorktreeState,
    changes: Sequence[FileChange],
    ended: IterationEnded,
    monitor: AgentMonitor,
) -> tuple[IterationEnded, list[Alert]]:
    repo, setup = worktree.repo, worktree.setup
    work = [change for change in changes if worktree.is_work(change.path)]
    hunks = _hunks(repo, start, after, work, closing=bool(ended.closed))
    old, new = start.last_good_plan, after.last_good_plan
    change = compare(old, new) if old and new else PlanChange()
    known = {task.key for task in old.tasks} if old else set()
    failing = None if setup.options.check else monitor.calls.failing
    ended = replace(
        ended,
        own_check=failing and CheckResult(failing.summary, False, excerpt=excerpt(failing.output)),
        reopened=tuple(TaskRef(t.key, t.title, t.id) for t in change.reopened[:_MOST_KEPT]),
        work_paths=tuple(file.path for file in work[:_MOST_KEPT]),
        drift=drift(work, hunks),
    )
    facts = Facts(
        history=[*lane_history(context.run, worktree.lane), ended],
        standing=after.standing,
        had_tasks=new is not None,
        takes_over=not work and _takes_over(context, worktree),
        open_before=len(old.open_tasks) if old else 0,
        plan_change=change,
        born_done=sum(task.key not in known for task in change.ticked),
        changes=changes,
        hunks=hunks,
        uncommitted=[]
        if context.run.task_progress
        else _uncommitted(repo, after, ended, changes, work),
        denied=monitor.calls.denied,
        permissions=setup.options.permissions,
        login_hint=setup.agent.login_hint,
    )
    return ended, alerts_for(facts, setup.options.alerts)


def _takes_over(context: Context, worktree: Worktree) -> bool:
    """The last iteration in this work tree was aborted after it had changed something."""
    directory = str(worktree.repo.root)
    here = (
        it for it in reversed(context.run.iterations) if it.end and it.start.directory == directory
    )
    last = next(here, None) or context.earlier_iterations.get(directory)
    end = last.end if last and not last.undone else None
    return bool(end and end.verdict == "aborted" and end.after != end.base and not end.closed)


def _hunks(
    repo: Repo,
    start: WorktreeState,
    after: WorktreeState,
    work: Sequence[FileChange],
    *,
    closing: bool,
) -> list[Hunk]:
    """Tests first, then other code, then the rest, as far as is quick to read."""
    if closing and not any(change.removed or is_code(change.path) for change in work):
        return []
    paths: list[str] = []
    lines = 0
    for change in sorted(work, key=lambda c: (not is_test(c.path), not is_code(c.path))):
        size = change.added + change.removed
        if size and lines + size <= _MOST_LINES_READ and len(paths) < _MOST_FILES_READ:
            paths.append(change.path)
            lines += size
    if not paths:
        return []
    text = patch(repo, start.snapshot.tree, after.snapshot.tree, paths, _CONTEXT_LINES)
    return [hunk for file in parse_patch(text) for hunk in file.hunks]


def _uncommitted(
    repo: Repo,
    after: WorktreeState,
    ended: IterationEnded,
    changes: Sequence[FileChange],
    work: Sequence[FileChange],
) -> list[str]:
    if not (ended.closed and work):
        return []
    committed = sum(c.added for c in ended.commits), sum(c.removed for c in ended.commits)
    changed = sum(c.added for c in changes), sum(c.removed for c in changes)
    if committed == changed and all(change.added or change.removed for change in work):
        return []  # The usual case, told without asking git.
    loose = {c.path for c in changed_files(repo, after.snapshot.head, after.snapshot.tree)}
    return [change.path for change in work if change.path in loose]
