"""Undo and redo. The caller holds the lock, and no agent is running."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import msgspec

from ralph_tui.errors import RalphError
from ralph_tui.git.model import Snapshot
from ralph_tui.git.repo import Repo
from ralph_tui.git.restore import prepare, restore
from ralph_tui.git.snapshot_refs import exists, keep_for_run
from ralph_tui.git.undo import Change, UndoPlan
from ralph_tui.journal.events import Redone, Undone
from ralph_tui.journal.journal import Journal
from ralph_tui.project.undo_history import History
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
    history = History(repo)
    iterations = history.choose(numbers)
    chosen = tuple(sorted(it.number for it in iterations))
    doings = [history.doing(it) for it in iterations]
    reversal = history.reversal(doings, leave_out)
    _refuse_conflicts(
        reversal,
        f"undo {_named(chosen)}",
        "Undo later iterations first, or leave those files out with --keep PATH.",
    )
    branch = doings[0].after.branch
    if not (reversal.work or reversal.head) and branch != reversal.now.branch:
        raise RalphError(
            f"Cannot undo {_named(chosen)}: its changes are not on this branch.",
            f"Switch to {branch or 'the commit that it made'} first.",
        )
    title = one_line(iterations[-1].title, 60)
    subject = f"Revert {_named(chosen)}: {title}".removesuffix(": ")
    commits = [commit for it in iterations if it.end for commit in reversed(it.end.commits)]
    body = "".join(f"\nThis reverts commit {commit.sha}." for commit in commits)
    after, whole = _carry_out(repo, journal, reversal, subject, body, leave_out)
    _record(repo, journal, Undone(numbers=chosen, before=whole.before, after=whole.after))
    titles = history.reopened(iterations, leave_out)
    reopened = f" Reopened: {one_line(listed(titles, _NAMED), 400)}" if titles else ""
    return f"Undid {_named(chosen)}: {_effect(reversal, after)}.{reopened}"


def redo(repo: Repo, journal: Journal) -> str:
    """Takes back the latest undo that still stands."""
    history = History(repo)
    if not history.undos:
        raise RalphError("Nothing to redo.")
    undone = history.undos[-1]
    named = _named(undone.numbers)
    if not all(exists(repo, shot.tree) for shot in (undone.before, undone.after)):
        raise RalphError(f"The snapshots needed to redo {named} were pruned.")
    reversal = history.reversal([Change(undone.before, undone.after, exact=True)])
    _refuse_conflicts(reversal, f"redo {named}", "Take the later changes to them back first.")
    after, whole = _carry_out(repo, journal, reversal, f"Reapply {named}")
    _record(repo, journal, Redone(numbers=undone.numbers, before=whole.before, after=whole.after))
    return f"Redid {named}: {_effect(reversal, after)}."


def _carry_out(
    repo: Repo,
    journal: Journal,
    reversal: UndoPlan,
    subject: str,
    body: str = "",
    leave_out: Sequence[str] = (),
) -> tuple[Snapshot, _Attempt]:
    """The state that it leaves, and the whole change, counting what a killed attempt did."""
    request = (subject, *map(ascii, sorted(leave_out)))
    try:
        target = prepare(repo, reversal, f"{subject}\n{body}".strip())
        for snapshot in (reversal.now, target):
            keep_for_run(repo, journal.folder.id, snapshot)
        whole = _killed_attempt(repo, request, reversal.now)
        if not whole:
            whole = _Attempt(request, reversal.now, target)
            _attempt_file(repo).write_bytes(msgspec.json.encode(whole))
        restore(repo, reversal, target, f"ralph-tui: {subject}")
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


def _refuse_conflicts(reversal: UndoPlan, action: str, hint: str) -> None:
    if reversal.conflicts:
        files = listed(reversal.conflicts, _NAMED)
        raise RalphError(
            f"Cannot {action}: it conflicts with what is now in {files}.",
            f"Nothing was changed. {hint}",
        )


def _effect(reversal: UndoPlan, after: Snapshot) -> str:
    commit = f", in commit {after.head[:7]}" if reversal.head else ""
    return f"{plural(len({*reversal.work, *reversal.head}), 'file')} changed{commit}"


def _named(numbers: Sequence[int]) -> str:
    return f"iteration{'s' * (len(numbers) > 1)} {', '.join(map(str, numbers))}"
