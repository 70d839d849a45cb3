"""Gathers the facts about a build that has just ended, and runs the alert rules on them."""

import time
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from ralph_tui.config.sandbox import login_hint
from ralph_tui.engine.worktree import Worktree, WorktreeState
from ralph_tui.git.diff import changed_files, changed_paths, patch, read_files
from ralph_tui.git.model import FileChange
from ralph_tui.git.patch import Hunk, parse_patch
from ralph_tui.git.repo import Repo
from ralph_tui.git.restore import ignored_in
from ralph_tui.journal.events import Alert, IterationEnded, TaskRef
from ralph_tui.journal.past_runs import PreviousRun
from ralph_tui.journal.private_files import PrivateFiles
from ralph_tui.journal.state import Run
from ralph_tui.plans.model import Plan, Task
from ralph_tui.rules.alerts.circling import drift
from ralph_tui.rules.alerts.facts import Facts
from ralph_tui.rules.alerts.live import Calls
from ralph_tui.rules.alerts.source_code import is_code, is_test
from ralph_tui.rules.alerts.table import alerts_for, earlier_tasks_history, lane_history
from ralph_tui.rules.verdict import plan_change
from ralph_tui.rules.work import characters_added, records_work

_MOST_KEPT = 10
_MOST_LINES_READ = 5_000
_MOST_FILES_READ = 300
_SHORTEST_NOTE = 20  # characters
_CONTEXT_LINES = 8  # enough to see that a method is abstract


class Evidence(Struct, frozen=True):
    """What an agent did in one iteration."""

    ended: IterationEnded
    start: WorktreeState
    after: WorktreeState
    changes: Sequence[FileChange]
    work: Sequence[FileChange]  # without bookkeeping and notes, and with files in nested repos
    calls: Calls


def find_alerts(
    run: Run, previous: PreviousRun, worktree: Worktree, evidence: Evidence
) -> tuple[IterationEnded, list[Alert]]:
    """The alerts, and the iteration's end with what later iterations' rules will need of it."""
    repo, setup, work = worktree.repo, worktree.setup, evidence.work
    hunks = _hunks(repo, evidence)
    old_plan, new_plan = evidence.start.last_good_plan, evidence.after.last_good_plan
    change = plan_change(old_plan, new_plan)
    known_keys = {task.key for task in old_plan.tasks} if old_plan else set()
    history = lane_history(run, worktree.lane)
    plan_edit = _plan_edit(worktree, evidence)
    recorded = not evidence.ended.closed and records_work(
        work, plan_edit, history[-1] if history else None
    )
    ended = replace(
        evidence.ended,
        own_check=None if setup.options.check else evidence.calls.own_checks.failing,
        reopened=tuple(map(TaskRef.of, change.reopened[:_MOST_KEPT])),
        recorded=recorded,
        work_paths=tuple(file.path for file in work[:_MOST_KEPT]),
        drift=drift(work, hunks),
    )
    private = PrivateFiles.of(run, worktree.user_files)
    private = replace(private, copies=private.copies.union(ended.exposed))
    uncommitted, ignored_committed = [], []
    if not run.start.hands_out_tasks:  # The gate and lanes commit for the agent, or hold the task.
        uncommitted = [path for path in _uncommitted_work(repo, evidence) if path not in private]
        exposed = worktree.user_files.among(run.exposed.union(ended.exposed))
        ignored_committed = _ignored_and_committed(repo, run, evidence, exposed)
    facts = Facts(
        history=[*history, ended],
        standing=evidence.after.plan_status,
        earlier_tasks=earlier_tasks_history(run, history),
        had_tasks=new_plan is not None,
        plan_was_broken=evidence.start.plan_status.broken,
        takes_over=not work and _follows_aborted_work(run, previous, repo),
        closed_in_run=_closed_so_far(run) + len(ended.closed),
        wrote_notes=_wrote_notes(evidence, plan_edit),
        open_before=len(old_plan.open_tasks) if old_plan else 0,
        plan_change=change,
        born_done=sum(task.key not in known_keys for task in change.ticked),
        changes=evidence.changes,
        hunks=hunks,
        read_file=lambda path: _text_in(repo, evidence.after.snapshot.tree, path),
        tasks=_tasks_worked_on(ended, old_plan, run),
        uncommitted=uncommitted,
        private=private,
        ignored_committed=ignored_committed,
        denied=evidence.calls.denied,
        open_question=evidence.calls.open_question,
        permissions=setup.options.permissions,
        login_hint=login_hint(setup.options),
        now=time.time(),
    )
    if not (alerts := alerts_for(facts, setup.options.alerts)):
        return ended, []
    redact = private.redactor(Path(run.start.root))  # Some quote the agent or a check.
    return ended, [
        replace(alert, evidence=redact(alert.evidence), nudge=redact(alert.nudge))
        for alert in alerts
    ]


def _follows_aborted_work(run: Run, previous: PreviousRun, repo: Repo) -> bool:
    """True if the last iteration in this work tree was aborted after it had changed something."""
    directory = str(repo.root)
    here = (old for old in reversed(run.iterations) if old.end and old.start.directory == directory)
    last = next(here, None) or previous.last_iterations.get(repo.root)
    if last is None or last.end is None or last.undone:
        return False
    return last.verdict == "aborted" and last.end.after != last.end.base and not last.end.closed


def _text_in(repo: Repo, tree: str, path: str) -> str:
    return read_files(repo, tree, path).get("", b"").decode(errors="replace")


def _tasks_worked_on(ended: IterationEnded, plan: Plan | None, run: Run) -> list[Task]:
    """Those that it closed or else the one that it was expected to do, as they were worded then."""
    keys = {task.key for task in ended.closed}
    iteration = run.iteration(ended.number)
    if not keys and iteration and iteration.start.task:
        keys = {iteration.start.task.key}
    return [task for task in plan.tasks if task.key in keys] if plan else []


def _closed_so_far(run: Run) -> int:
    return sum(len(old.end.closed) for old in run.iterations if old.end and not old.undone)


def _plan_edit(worktree: Worktree, evidence: Evidence) -> list[Hunk]:
    """How the plan changed. No rule needs that when the iteration closed a task with work."""
    plan = worktree.setup.plan
    if plan is None or (evidence.ended.closed and evidence.work):
        return []
    root = worktree.repo.root
    paths = [c.path for c in evidence.changes if (root / c.path).is_relative_to(plan)]
    return _diff(worktree.repo, evidence, paths[:_MOST_FILES_READ], context=0)


def _wrote_notes(evidence: Evidence, plan_edit: Sequence[Hunk]) -> bool:
    in_plan = {hunk.path for hunk in plan_edit}
    elsewhere = any(change.added and change.path not in in_plan for change in evidence.changes)
    return elsewhere or characters_added(plan_edit) >= _SHORTEST_NOTE


def _hunks(repo: Repo, evidence: Evidence) -> list[Hunk]:
    """Tests first, then other code, then the rest, as far as is quick to read."""
    work = evidence.work
    if evidence.ended.closed and not any(change.removed or is_code(change.path) for change in work):
        return []
    paths: list[str] = []
    lines = 0
    for change in sorted(work, key=lambda file: (not is_test(file.path), not is_code(file.path))):
        size = change.added + change.removed
        if size and lines + size <= _MOST_LINES_READ and len(paths) < _MOST_FILES_READ:
            paths.append(change.path)
            lines += size
    return _diff(repo, evidence, paths, _CONTEXT_LINES)


def _diff(repo: Repo, evidence: Evidence, paths: Sequence[str], context: int) -> list[Hunk]:
    if not paths:
        return []
    old, new = evidence.start.snapshot.tree, evidence.after.snapshot.tree
    files = parse_patch(patch(repo, old, new, paths, context))
    return [hunk for file in files for hunk in file.hunks]


def _ignored_and_committed(repo: Repo, run: Run, evidence: Evidence, paths: set[str]) -> list[str]:
    """Those of the paths that git ignored when the run began, and that the iteration committed."""
    if not (paths and evidence.ended.commits):
        return []
    changes = changed_files(repo, evidence.start.snapshot.head, evidence.after.snapshot.head)
    added = [change.path for change in changes if change.status == "A" and change.path in paths]
    first = run.iterations[0].start.before or evidence.start.snapshot
    return sorted(ignored_in(repo, first.tree, added))


def _uncommitted_work(repo: Repo, evidence: Evidence) -> list[str]:
    """The work that an iteration which closed a task did not commit."""
    ended, work = evidence.ended, evidence.work
    if not (ended.closed and work):
        return []
    same_added = sum(c.added for c in ended.commits) == sum(c.added for c in evidence.changes)
    same_removed = sum(c.removed for c in ended.commits) == sum(c.removed for c in evidence.changes)
    if same_added and same_removed and all(change.added or change.removed for change in work):
        return []  # The usual case, told without asking git.
    snapshot = evidence.after.snapshot
    uncommitted = changed_paths(repo, snapshot.head, snapshot.tree)
    return [change.path for change in work if change.path in uncommitted]
