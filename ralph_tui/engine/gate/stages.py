"""The gate's stages: build, smoke test, review, merge. `advance` takes a task through one."""

from typing import Any

from ralph_tui.agents.entries import UNAVAILABLE
from ralph_tui.engine.gate.inspection import find_flaw
from ralph_tui.engine.gate.merge_queue import MergeQueue, merge_base_in, resolve_conflicts
from ralph_tui.engine.gate.retry import prepare_retry_on
from ralph_tui.engine.gate.review import review
from ralph_tui.engine.gate.safe_git import CommitRefused
from ralph_tui.engine.gate.task_branch import TaskBranch
from ralph_tui.engine.github.pull_request import Pulls
from ralph_tui.git import branches, status
from ralph_tui.git.diff import changed_paths
from ralph_tui.git.repo import GitError
from ralph_tui.journal.events import BUILDING, GateCommitted, Stage
from ralph_tui.journal.user_files import is_system_file
from ralph_tui.text import listed, one_line, plural

_REWRITTEN = "Keep what the checks rewrote"


def advance(branch: TaskBranch, queue: MergeQueue) -> None:
    if not prepare_retry_on(branch):
        return
    if branch.progress.private_files and branch.repo.branch() == branch.name:
        branch.take_out_of_commits(branch.progress.private_files)
    try:
        _take_stage(branch, queue)
    except CommitRefused as refusal:
        uncommitted = {*branch.progress.uncommitted, *status.changed_tracked_files(branch.repo)}
        branch.record(uncommitted=tuple(sorted(uncommitted)))
        if not branch.runner.cancel.aborted:
            _fail_round(branch, refusal.cause, refusal.output, request=refusal.hint)


def _take_stage(branch: TaskBranch, queue: MergeQueue) -> None:
    progress = branch.progress
    if branch.task_is_withdrawn and not progress.forced:
        branch.hold(
            "It has left the tracker's list, and was not closed as done.", at=progress.stage
        )
    elif progress.stage in BUILDING:
        _build(branch, queue)
    elif progress.forced:
        _merge_anyway(branch, queue)
    elif not _is_built(branch):  # An undo or an edit came between.
        branch.record(stage="build")
    elif not _is_inspected(branch):
        return
    elif progress.stage == "smoke":
        _smoke_test(branch)
    elif progress.stage == "review":
        _review(branch)
    elif progress.approved != branch.repo.head():
        _move_past_build(branch)
    elif paths := _guarded_changes(branch, queue):
        branch.hold(f"Its commits change what the sandbox guards: {listed(paths, 5)}.", at="merge")
    else:
        _merge(branch, queue)


def _is_inspected(branch: TaskBranch) -> bool:
    """Inspects the branch again if something was committed after its build."""
    return branch.progress.inspected == branch.repo.head() or _passes_inspection(branch)


def _passes_inspection(branch: TaskBranch, *, finished: bool = True) -> bool:
    """Otherwise the task is now held, or back with its agent."""
    flaw = find_flaw(branch, finished=finished)
    if flaw and flaw.private_files and all(map(is_system_file, flaw.private_files)):
        branch.take_out_of_commits(flaw.private_files)
        flaw = find_flaw(branch, finished=finished)
    if flaw is None:
        return True
    if not flaw.needs_user:
        _fail_round(branch, flaw.cause, request=flaw.request)
    elif flaw.private_files:
        branch.hold(flaw.cause, at="build", private_files=flaw.private_files, forced=False)
    else:
        feedback = f"{flaw.cause} {flaw.request}"
        branch.hold(flaw.cause, at="fix", feedback=feedback, unsaved=flaw.unsaved)
    return False


def _is_built(branch: TaskBranch) -> bool:
    """True if the task is closed and the checks pass on the branch as it is."""
    if not branch.task_is_closed or branch.repo.branch() != branch.name:
        return False
    if branch.runner.checks.run_if_stale():
        branch.commit((), _REWRITTEN)
    return branch.worktree.checks_pass


def _guarded_changes(branch: TaskBranch, queue: MergeQueue) -> list[str]:
    if not branch.options.sandbox:
        return []
    from ralph_tui.engine.sandbox import guarded

    head = branch.repo.head()
    fork = branches.merge_base(queue.repo, f"refs/heads/{queue.base}", head)
    changed = sorted(changed_paths(queue.repo, fork, head))
    return guarded.among(queue.repo, changed, branch.worktree.setup.folder)


def _move_past_build(branch: TaskBranch) -> None:
    """Sends a branch that is built to the first stage that it has yet to pass."""
    if not _passes_inspection(branch):
        return
    head = branch.repo.head()
    if branch.options.review is None:
        branch.record(stage="merge", feedback="", inspected=head, approved=head)
    elif branch.options.smoke:
        branch.record(stage="smoke", feedback="", inspected=head)
    else:
        branch.record(stage="review", feedback="", inspected=head)


def _build(branch: TaskBranch, queue: MergeQueue) -> None:
    stage = branch.progress.stage
    if stage == "build" and not branch.progress.uncommitted and _is_built(branch):
        _move_past_build(branch)
        return
    branch.runner.checks.run_if_stale()
    ended = branch.build()
    if ended.verdict == "aborted":
        branch.remember_uncommitted(ended)
        return
    iteration = branch.journal.run.iteration(ended.number)
    stuck = [alert for alert in (iteration.alerts if iteration else ()) if alert.level == "stuck"]
    why_held = branch.why_unclear or (stuck[0].evidence if stuck else None)
    paths = branch.changed_by_agents(ended)
    try:
        if not branch.progress.lane and branch.repo.branch() == branch.name:
            queue.commit_users_edits(but=paths)
        if branch.commit(paths, branch.task.label):
            branch.journal.record(GateCommitted(number=ended.number, commit=branch.repo.head()))
    except CommitRefused:
        branch.remember_uncommitted(ended)
        if why_held is None:
            raise
    else:
        branch.record(uncommitted=())

    if why_held:
        branch.hold(why_held, at=stage, agent_failed=not branch.why_unclear)
    elif _is_built(branch) and ended.verdict != "failed":
        _move_past_build(branch)
    elif _passes_inspection(branch, finished=False):
        branch.record()


def _smoke_test(branch: TaskBranch) -> None:
    failed = branch.runner.checks.run_smoke_tests()
    if branch.runner.cancel.aborted:
        branch.record()
        return
    branch.commit((), "Keep what the smoke tests rewrote")
    if failed:
        _fail_round(branch, f"The smoke test `{failed.command}` failed:", failed.excerpt)
    else:
        branch.record(stage="review")


def _review(branch: TaskBranch) -> None:
    ended, reviewed = review(branch)
    if ended.verdict == "aborted":
        branch.record()
        return
    branch.journal.record(reviewed)
    if branch.why_unclear:
        branch.hold(branch.why_unclear, at="review")
    elif reviewed.passed:
        branch.record(stage="merge", score=reviewed.score, approved=branch.repo.head())
    elif ended.failure and ended.failure.kind in UNAVAILABLE:
        branch.hold(f"The reviewer cannot work: {ended.why}", at="review")
    elif reviewed.score is None:  # There is nothing to fix, so it is reviewed again.
        _fail_round(branch, f"The review gave no score. {ended.why}", then="review")
    else:
        problem = f"The review scored {reviewed.score}, below {branch.options.review}."
        request = "Fix these findings:"
        _fail_round(branch, problem, reviewed.findings, request=request, score=reviewed.score)


def _fail_round(
    branch: TaskBranch,
    problem: str,
    detail: str = "",
    *,
    request: str = "",
    then: Stage = "fix",
    **changes: Any,
) -> None:
    """Sends the task back with feedback for the agent, or holds it after the last round."""
    rounds = branch.progress.rounds + 1
    heading = f"{problem} {request}".strip()
    changes |= {"rounds": rounds, "feedback": f"{heading}\n\n{detail}".strip(), "forced": False}
    if rounds < branch.options.review_rounds:
        branch.record(stage=then, **changes)
    else:
        summary = one_line(f"{problem} {detail}", 160)
        why = f"It did not pass in {plural(rounds, 'round')}. {summary}"
        branch.hold(why, at=then, agent_failed=then == "fix", **changes)


def _merge_anyway(branch: TaskBranch, queue: MergeQueue) -> None:
    branch.commit(branch.progress.uncommitted, branch.progress.task.title)
    branch.record(uncommitted=())
    if _passes_inspection(branch):
        _merge(branch, queue)


def _merge(branch: TaskBranch, queue: MergeQueue) -> None:
    if branch.options.pr:
        _merge_by_pull_request(branch, queue)
    elif branch.options.no_merge:
        branch.record(stage="open")
    else:
        with queue.turn:
            _merge_locally(branch, queue)


def _merge_locally(branch: TaskBranch, queue: MergeQueue) -> None:
    repo = branch.repo
    if branch.runner.cancel.aborted or not _catch_up(branch, branches.tip(repo, queue.base)):
        return
    head = branch.worktree.state().snapshot.head
    try:
        queue.move_base(head)
    except GitError as error:
        if branches.contains(repo, head, branches.tip(repo, queue.base)):
            why = f"{queue.base} could not be moved. {error.cause}"
            if branch.progress.lane:
                why = f"{why.rstrip('.')}. Commit or move what is in the way, then retry."
            branch.hold(why, at="merge", approved=head)
        else:  # It has moved again just now. The next try catches up.
            branch.record(approved=head)
    else:
        branch.record_merge(approved=head)


def _merge_by_pull_request(branch: TaskBranch, queue: MergeQueue) -> None:
    pulls = Pulls(branch.runner.jobs)
    reviews = [old for old in branch.journal.run.reviews if old.task == branch.progress.task]
    delivery = pulls.deliver(
        branch.progress,
        reviews[-1].findings if reviews else "",
        merge=not branch.options.no_merge,
        on_opened=lambda url: branch.record(stage="ci", url=url),
    )
    match delivery.state:
        case "merged":
            _update_base(queue, pulls)
            branch.record_merge()
        case "open":
            branch.record(stage="open")
        case "red":
            _fail_round(branch, "CI failed on the pull request:", delivery.detail)
        case "behind":
            base_tip = _update_base(queue, pulls)
            if branches.contains(branch.repo, branch.repo.head(), base_tip):
                branch.hold(f"The pull request cannot be merged. {delivery.detail}", at="merge")
            elif _catch_up(branch, base_tip):
                branch.record(stage="merge", approved=branch.repo.head())
        case "blocked":
            branch.hold(delivery.detail, at="merge")


def _update_base(queue: MergeQueue, pulls: Pulls) -> str:
    """Moves the base to where it is on the remote, and returns that commit."""
    with queue.turn:
        base_tip = pulls.fetch_base(queue.base)
        queue.move_base(base_tip)
    return base_tip


def _catch_up(branch: TaskBranch, base_tip: str) -> bool:
    """Merges the base in. True if the result passes the checks and needs no new review."""
    base, forced, cancel = branch.progress.base, branch.progress.forced, branch.runner.cancel
    before = branch.worktree.state().snapshot
    if branches.contains(branch.repo, before.head, base_tip):
        return True
    conflicts: list[str] = []
    try:
        conflicts = merge_base_in(branch, base_tip)
        problem = resolve_conflicts(branch, base_tip, conflicts) if conflicts else None
    except (CommitRefused, GitError) as error:
        problem = error.cause
    if problem:
        branch.set_aside_since(before)
        what = f"{base} cannot be merged into it."
        if conflicts:
            what = f"It conflicts with {base} in {listed(conflicts, 5)}."
        if not cancel.aborted:
            branch.hold(f"{what} {problem}", at="merge")
        return False
    checks_ran = branch.runner.checks.run()
    if cancel.aborted:
        branch.record()
        return False
    if not forced and not branch.worktree.checks_pass:
        _fail_round(branch, f"With {base} merged in, a check fails.")
        return False
    if not forced and conflicts:
        _move_past_build(branch)  # What a merger wrote has not been reviewed.
        return False
    if checks_ran:
        branch.commit((), _REWRITTEN)
    return not conflicts or _passes_inspection(branch)
