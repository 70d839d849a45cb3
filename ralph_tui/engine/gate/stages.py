"""The gate: each call of `advance` takes one task through one stage.

It knows nothing of pauses, limits or other tasks, so a driver may run one or several at once.
"""

from msgspec.structs import replace

from ralph_tui.agents.entries import LOCKED_OUT
from ralph_tui.engine.checks import checks_pass, recheck, run_checks, run_commands
from ralph_tui.engine.gate.branch import TaskBranch
from ralph_tui.engine.gate.catching_up import merge_base_in, resolve
from ralph_tui.engine.gate.recovery import commit_users_edits
from ralph_tui.engine.gate.review import review
from ralph_tui.engine.github.pulls import Pulls
from ralph_tui.engine.iteration import IterationSpec
from ralph_tui.git import branches
from ralph_tui.git.diff import changed_files
from ralph_tui.git.repo import GitError
from ralph_tui.journal.events import BUILDING, Stage
from ralph_tui.text import listed, one_line, plural

_REWRITTEN = "Keep what the checks rewrote"
_ON_A_BRANCH = "You are on this task's own branch. Commit there, and do not switch or merge."


def advance(branch: TaskBranch) -> None:
    stage = branch.progress.stage
    if stage in BUILDING:
        _build(branch)
    elif not branch.progress.forced and not _is_built(branch):  # An undo or an edit came between.
        branch.record(stage="build")
    elif stage == "smoke":
        _smoke(branch)
    elif stage == "review":
        _review(branch)
    elif not branch.progress.forced and branch.progress.approved != branch.repo.head():
        _move_on(branch)
    elif not branch.progress.forced and (paths := _guarded_changes(branch)):
        branch.hold(f"Its commits change what the sandbox guards: {listed(paths, 5)}.", at="merge")
    elif branch.worktree.setup.options.pr:
        _deliver(branch)
    else:
        _land(branch)


def _is_built(branch: TaskBranch) -> bool:
    if not branch.closed:
        return False
    checked = branch.worktree.checked_tree
    recheck(branch.context, branch.worktree)
    if checked != branch.worktree.checked_tree:
        branch.commit_loose((), _REWRITTEN)
    return checks_pass(branch.worktree)


def _guarded_changes(branch: TaskBranch) -> list[str]:
    if not branch.worktree.setup.options.sandbox:
        return []
    from ralph_tui.engine.sandbox import guarded

    home, head = branch.context.repo, branch.repo.head()
    fork = home.run("merge-base", f"refs/heads/{branch.progress.base}", head)
    return guarded.among(home, (change.path for change in changed_files(home, fork, head)))


def _move_on(branch: TaskBranch) -> None:
    """From a branch that is built to the first stage that it has yet to pass."""
    options = branch.worktree.setup.options
    if options.review is None:
        branch.record(stage="merge", feedback="", approved=branch.repo.head())
    else:
        branch.record(stage="smoke" if options.smoke else "review", feedback="")


def _build(branch: TaskBranch) -> None:
    progress = branch.progress
    if progress.stage == "build" and not progress.uncommitted and _is_built(branch):
        return _move_on(branch)
    recheck(branch.context, branch.worktree)
    ended = branch.iterate(
        IterationSpec(task=branch.task, sections=(_ON_A_BRANCH, progress.feedback))
    )
    if ended.verdict == "aborted":
        return branch.remember_loose(ended)
    paths = {*progress.uncommitted, *branch.changed_by(ended)}
    if not progress.lane:
        commit_users_edits(branch.context, but=paths)
    branch.commit_loose(paths, branch.task.label)
    branch.progress = replace(branch.progress, uncommitted=())
    judged = branch.context.run.iteration(ended.number)
    if stuck := [alert for alert in (judged.alerts if judged else ()) if alert.level == "stuck"]:
        return branch.hold(stuck[0].evidence, at=progress.stage)
    if _is_built(branch) and ended.verdict != "failed":
        return _move_on(branch)
    return branch.record()


def _smoke(branch: TaskBranch) -> None:
    context, worktree = branch.context, branch.worktree
    number = context.last_number_in(worktree.lane)
    results = run_commands(context, worktree, number, worktree.setup.options.smoke, name="Smoke")
    worktree.forget()
    if context.controls.aborted:
        return branch.record()
    branch.commit_loose((), "Keep what the smoke tests rewrote")
    if results[-1].passed:
        return branch.record(stage="review")
    failed = results[-1]
    return _fail_round(branch, f"The smoke test `{failed.command}` failed:\n\n{failed.excerpt}")


def _review(branch: TaskBranch) -> None:
    ended, reviewed = review(branch)
    if ended.verdict == "aborted":
        return branch.record()
    branch.context.journal.record(reviewed)
    if reviewed.passed:
        return branch.record(stage="merge", score=reviewed.score, approved=branch.repo.head())
    if ended.failure and ended.failure.kind in LOCKED_OUT:
        return branch.hold(f"The reviewer cannot work: {ended.why}", at="review")
    if reviewed.score is None:  # There is nothing to fix, so it is reviewed again.
        return _fail_round(branch, f"The review gave no score. {ended.why}", then="review")
    mark = branch.worktree.setup.options.review
    feedback = f"The review scored {reviewed.score}, below {mark}. Fix these findings:"
    return _fail_round(branch, f"{feedback}\n\n{reviewed.findings}", score=reviewed.score)


def _fail_round(
    branch: TaskBranch, feedback: str, *, then: Stage = "fix", score: int | None = None
) -> None:
    rounds = branch.progress.rounds + 1
    changes: dict[str, object] = {"rounds": rounds, "feedback": feedback, "forced": False}
    if score is not None:
        changes["score"] = score
    if rounds < branch.worktree.setup.options.review_rounds:
        return branch.record(stage=then, **changes)
    why = f"It did not pass in {plural(rounds, 'round')}. {one_line(feedback, 160)}"
    return branch.hold(why.replace(" Fix these findings:", ""), at=then, **changes)


def _land(branch: TaskBranch) -> None:
    context, progress = branch.context, branch.progress
    if branch.worktree.setup.options.no_merge:
        return branch.record(stage="open")
    with context.merging:
        if context.controls.aborted or not _catch_up(
            branch, branches.tip(branch.repo, progress.base)
        ):
            return None
        head = branch.progress.approved
        try:
            context.move_base(progress.base, head)
        except GitError as error:
            # If it has moved again just now, the next go catches up.
            if branches.contains(branch.repo, head, branches.tip(branch.repo, progress.base)):
                return branch.hold(f"{progress.base} could not be moved. {error.cause}", at="merge")
            return branch.record()
    return branch.record(stage="merged")


def _deliver(branch: TaskBranch) -> None:
    context, progress = branch.context, branch.progress
    pulls = Pulls(context, branch.worktree)
    reviews = [it for it in context.run.reviews if it.task == progress.task]
    delivery = pulls.deliver(
        progress,
        reviews[-1].findings if reviews else "",
        merge=not branch.worktree.setup.options.no_merge,
        on_opened=lambda url: branch.record(stage="ci", url=url),
    )
    match delivery.state:
        case "merged":
            with context.merging:
                context.move_base(progress.base, pulls.fetch_base(progress.base))
            branch.record(stage="merged")
        case "open":
            branch.record(stage="open")
        case "red":
            _fail_round(branch, f"CI failed on the pull request:\n\n{delivery.detail}")
        case "behind":
            with context.merging:
                base_tip = pulls.fetch_base(progress.base)
                context.move_base(progress.base, base_tip)
            if branches.contains(branch.repo, branch.repo.head(), base_tip):
                branch.hold(f"The pull request cannot be merged. {delivery.detail}", at="merge")
            elif _catch_up(branch, base_tip):
                branch.record(stage="merge")
        case "blocked":
            branch.hold(delivery.detail, at="merge")


def _catch_up(branch: TaskBranch, base_tip: str) -> bool:
    """True when the branch holds the base, passes the checks, and is still approved."""
    context, worktree = branch.context, branch.worktree
    before = worktree.look().snapshot
    if branches.contains(branch.repo, before.head, base_tip):
        branch.progress = replace(branch.progress, approved=before.head)
        return True
    conflicts = merge_base_in(branch, base_tip)
    if conflicts and (why_not := resolve(branch, base_tip, conflicts)):
        branch.set_aside_since(before)
        if not context.controls.aborted:
            files = ", ".join(conflicts[:5])
            branch.hold(
                f"It conflicts with {branch.progress.base} in {files}. {why_not}", at="merge"
            )
        return False
    checked = run_checks(context, worktree, context.last_number_in(worktree.lane))
    if context.controls.aborted:
        branch.record()
    elif not branch.progress.forced and not checks_pass(worktree):
        _fail_round(branch, f"With {branch.progress.base} merged in, a check fails.")
    elif conflicts and not branch.progress.forced:
        _move_on(branch)  # What a merger wrote has not been reviewed.
    else:
        if checked:
            branch.commit_loose((), _REWRITTEN)
        branch.progress = replace(branch.progress, approved=branch.repo.head())
        return True
    return False
