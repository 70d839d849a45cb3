"""Undo and redo. The caller holds the lock, and no agent is running."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from ralph_tui.errors import RalphError
from ralph_tui.git.model import Snapshot
from ralph_tui.git.repo import Repo
from ralph_tui.git.restore import UndoPlan, prepare, restore
from ralph_tui.git.snapshot import exists, keep_for_run
from ralph_tui.git.undo import Change
from ralph_tui.journal.events import Redone, Undone
from ralph_tui.journal.journal import Journal
from ralph_tui.project.undo_history import UndoHistory
from ralph_tui.text import listed, one_line, plural

_NAMED = 20


class _Attempt(msgspec.Struct, frozen=True):
    """Noted before the first file changes. If it is killed, the next go sees only the rest."""

    request: tuple[str, ...]
    before: Snapshot
    after: Snapshot


def undo(
    repo: Repo, journal: Journal, numbers: Sequence[int], leave_out: Sequence[str] = ()
) -> str:
    """Takes the iterations back together, or none of them. No numbers: the last one."""
    history = UndoHistory(repo)
    iterations = history.choose(numbers)
    chosen = tuple(sorted(iteration.number for iteration in iterations))
    changes = [history.change_of(iteration) for iteration in iterations]
    plan = history.plan_undo(changes, leave_out)
    _refuse_conflicts(
        plan,
        f"undo {_named(chosen)}",
        "Undo later iterations first, or leave those files out with --keep PATH.",
    )
    branch = changes[0].after.branch
    if not plan.paths and branch != plan.now.branch:
        raise RalphError(
            f"Cannot undo {_named(chosen)}: its changes are not on this branch.",
            f"Switch to {branch or 'the commit that iteration made'} first.",
        )
    title = one_line(iterations[-1].title, 60)
    subject = f"Revert {_named(chosen)}: {title}".removesuffix(": ")
    commits = [
        commit
        for iteration in iterations
        if iteration.end
        for commit in reversed(iteration.end.commits)
    ]
    body = "".join(f"\nThis reverts commit {commit.sha}." for commit in commits)
    after, whole = _apply(repo, journal, plan, subject, body, leave_out)
    _record(repo, journal, Undone(numbers=chosen, before=whole.before, after=whole.after))
    titles = history.reopened(iterations, leave_out)
    reopened = f" Reopened: {one_line(listed(titles, _NAMED), 400)}" if titles else ""
    if titles := history.closed_in_tracker(iterations):
        reopened += f" Undo cannot reopen a tracker's task: {one_line(listed(titles, _NAMED), 400)}"
    return f"Undid {_named(chosen)}: {_effect(plan, after)}.{reopened}"


def redo(repo: Repo, journal: Journal) -> str:
    """Takes back the latest undo that still stands."""
    history = UndoHistory(repo)
    if not history.undos:
        raise RalphError("Nothing to redo.")
    undone = history.undos[-1]
    named = _named(undone.numbers)
    if not all(exists(repo, shot.tree) for shot in (undone.before, undone.after)):
        raise RalphError(f"The snapshots needed to redo {named} were pruned.")
    plan = history.plan_undo([Change(undone.before, undone.after, exact=True)])
    _refuse_conflicts(plan, f"redo {named}", "Take the later changes to them back first.")
    after, whole = _apply(repo, journal, plan, f"Reapply {named}")
    _record(repo, journal, Redone(numbers=undone.numbers, before=whole.before, after=whole.after))
    return f"Redid {named}: {_effect(plan, after)}."


def _apply(
    repo: Repo,
    journal: Journal,
    plan: UndoPlan,
    subject: str,
    body: str = "",
    leave_out: Sequence[str] = (),
) -> tuple[Snapshot, _Attempt]:
    """The state that it leaves, and the whole change, counting what a killed attempt did."""
    request = (subject, *map(ascii, sorted(leave_out)))
    try:
        target = prepare(repo, plan, f"{subject}\n{body}".strip())
        for snapshot in (plan.now, target):
            keep_for_run(repo, journal.folder.id, snapshot)
        whole = _killed_attempt(repo, request, plan.now)
        if not whole:
            whole = _Attempt(request, plan.now, target)
            _attempt_file(repo).write_bytes(msgspec.json.encode(whole))
        restore(repo, plan, target, f"ralph-tui: {subject}")
    except OSError as error:
        raise RalphError(
            f"Cannot write {error.filename or 'the files'}: {error.strerror}.",
            "Nothing is lost. Check free space and permissions, then run the command again.",
        ) from error
    return target, whole


def _killed_attempt(repo: Repo, request: tuple[str, ...], now: Snapshot) -> _Attempt | None:
    with suppress(FileNotFoundError, msgspec.DecodeError):
        earlier = msgspec.json.decode(_attempt_file(repo).read_bytes(), type=_Attempt)
        kept = all(exists(repo, shot.tree) for shot in (earlier.before, earlier.after))
        if earlier.request == request and earlier.before != now and kept:
            return earlier
    return None


def _record(repo: Repo, journal: Journal, event: Undone | Redone) -> None:
    journal.record(event)
    journal.sync()
    _attempt_file(repo).unlink(missing_ok=True)


def _attempt_file(repo: Repo) -> Path:
    return repo.state_dir / "reversal.json"


def _refuse_conflicts(plan: UndoPlan, action: str, hint: str) -> None:
    if plan.conflicts:
        files = listed(plan.conflicts, _NAMED)
        raise RalphError(
            f"Cannot {action}: it conflicts with what is now in {files}.",
            f"Nothing was changed. {hint}",
        )


def _effect(plan: UndoPlan, after: Snapshot) -> str:
    commit = f", in commit {after.head[:7]}" if plan.head else ""
    return f"{plural(len(plan.paths), 'file')} changed{commit}"


def _named(numbers: Sequence[int]) -> str:
    noun = "iterations" if len(numbers) > 1 else "iteration"
    return f"{noun} {', '.join(map(str, numbers))}"
