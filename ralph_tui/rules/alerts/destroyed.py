"""The alert for work of the user's that an iteration wiped out. Any iteration can raise it."""

import shlex
from collections.abc import Iterator, Sequence

from ralph_tui.config.thresholds import Threshold
from ralph_tui.journal.events import Alert, AlertRaised, IterationEnded, Loss, LossKind
from ralph_tui.journal.state import Iteration, Run
from ralph_tui.rules.alerts.facts import level_at
from ralph_tui.text import listed, one_line

WORK_DESTROYED = "work-destroyed"
_NAMED = 5
_NOUNS: dict[LossKind, tuple[str, str]] = {
    "commit": ("commit", "commits"),
    "edit": ("uncommitted edit to", "uncommitted edits to"),
    "staged": ("staged edit to", "staged edits to"),
    "untracked": ("untracked file", "untracked files"),
    "stash": ("stash", "stashes"),
    "ignored": ("ignored file", "ignored files"),
    "large": ("large file", "large files"),
    "repository": ("nested repository", "nested repositories"),
    "submodule": ("edits in the submodule", "edits in the submodules"),
}


def work_destroyed(run: Run, ended: IterationEnded, limits: Threshold) -> list[AlertRaised]:
    """The event to journal after the iteration's end, if there is one."""
    if not ended.losses:
        return []
    earlier = [old for old in run.iterations[run.count_from :] if not old.undone]
    level = level_at(1 + sum(bool(old.end and old.end.losses) for old in earlier), limits)
    if not level:
        return []
    stashed = [loss for loss in ended.losses if loss.kept_in == "stash"]
    wiped = [loss for loss in ended.losses if loss.kept_in != "stash"]
    deeds = []
    if wiped:
        deeds.append(f"wiped out your {describe(wiped)}")
    if stashed:
        deeds.append(f"moved your {describe(stashed)} into the stash")
    alert = Alert(
        WORK_DESTROYED,
        level,
        evidence=f"#{ended.number} {', and '.join(deeds)}.",
        next_move=" ".join(_ways_back(ended)),
        nudge="The last iteration removed work that is the user's. Leave alone the commits, "
        "branches, stashes, edits and files that you did not make: no `git reset --hard`, "
        "`git clean` or `git stash`. The user has been told, and will restore it.",
    )
    return [AlertRaised(number=ended.number, alert=alert)]


def still_lost(iteration: Iteration) -> list[Loss]:
    """Its losses, without those that an undo has brought back."""
    losses = iteration.end.losses if iteration.end else ()
    return [loss for loss in losses if not (iteration.undone and _undo_restores(loss))]


def _undo_restores(loss: Loss) -> bool:
    if loss.kept_in == "stash":
        return loss.kind in ("edit", "staged", "untracked")
    return loss.kept_in == "snapshot"


def describe(losses: Sequence[Loss]) -> str:
    """As in "commit 1a2b3c4 “Fix”; untracked files a.txt, b.txt"."""
    parts = []
    for kind, (one, several) in _NOUNS.items():
        if same := [loss for loss in losses if loss.kind == kind]:
            parts.append(f"{one if len(same) == 1 else several} {_names(same)}")
    return "; ".join(parts)


def _names(losses: Sequence[Loss]) -> str:
    return listed([_name(loss) for loss in losses], _NAMED)


def _name(loss: Loss) -> str:
    if loss.kind not in ("commit", "stash"):
        return one_line(loss.name, 100)
    name = f"{loss.sha[:7]} “{one_line(loss.name, 60)}”"
    return f"{name} on {one_line(loss.branch, 60)}" if loss.branch else name


def _ways_back(ended: IterationEnded) -> Iterator[str]:
    losses = ended.losses
    if undoable := list(filter(_undo_restores, losses)):
        what = "it" if len(undoable) == len(losses) else _names(undoable)
        yield f"To bring {what} back, undo (u): `ralph-tui undo {ended.number}`."
    if gone := [loss for loss in losses if loss.kept_in == "nothing"]:
        yield f"Undo cannot bring back {_names(gone)}: no snapshot holds that."
    if any(loss.kept_in == "stash" for loss in losses):
        yield "`git stash list` shows the stash, and `git stash pop` takes it out."
    commands = {}
    for loss in reversed(losses):  # A branch's latest commit has the last word.
        if loss.kind == "commit":
            branch = shlex.quote(f"recovered-{loss.branch or loss.sha[:7]}")
            commands[loss.branch] = f"`git branch {branch} {loss.sha[:12]}`"
        elif loss.kind == "stash":
            commands[loss.sha] = f"`git stash apply {loss.sha[:12]}`"
    if commands:
        yield f"Git still has the commits: {listed(list(commands.values()), _NAMED)}."
