"""Records what the user changes by hand in a work tree, so that no iteration is blamed for it."""

from pathlib import Path

from msgspec.structs import replace

from ralph_tui.git import status
from ralph_tui.git.diff import changed_paths
from ralph_tui.git.model import Snapshot
from ralph_tui.git.repo import Repo
from ralph_tui.git.snapshot import Snapshotter, keep_for_run
from ralph_tui.journal import events as ev
from ralph_tui.journal.journal import Journal
from ralph_tui.text import listed, one_line

_PATHS_NAMED = 5


def take_over(home: Repo, journal: Journal, directory: Path) -> None:
    """No agent may be running there."""
    before = _snapshot(home, journal, Repo.open(directory))
    journal.record(ev.TakenOver(directory=str(directory), before=before))


def hand_back(home: Repo, journal: Journal) -> str:
    taken = journal.run.taken_over
    if taken is None:  # The run has been resumed, or another has begun.
        return "The loop went on meanwhile."
    repo = Repo.open(Path(taken.directory))
    after = _snapshot(home, journal, repo)
    paths = changed_paths(repo, taken.before.tree, after.tree)
    summary = one_line(listed(sorted(paths), _PATHS_NAMED), 400) if paths else "nothing"
    reply = f"You changed {summary}."
    events: list[ev.Event] = [ev.HandedBack(after=after, summary=summary)]
    for progress in journal.run.task_progress:
        if (
            after != taken.before
            and progress.last_snapshot == taken.before
            and not progress.settled
        ):
            progress, left_out = _with_changes(repo, progress, after, paths)
            events.append(ev.TaskProgressed(progress=progress))
            if left_out:
                names = one_line(listed(sorted(left_out), _PATHS_NAMED), 400)
                reply += f" New files stay yours. If the task needs {names}, commit that."
    journal.record(*events)
    return reply


def _snapshot(home: Repo, journal: Journal, repo: Repo) -> Snapshot:
    snapshot = Snapshotter(repo, list(map(Path, journal.run.own_files))).take()
    keep_for_run(home, journal.folder.id, snapshot)
    return snapshot


def _with_changes(
    repo: Repo, progress: ev.TaskProgress, after: Snapshot, changed: set[str]
) -> tuple[ev.TaskProgress, set[str]]:
    """The task goes on from the user's edits. Also gives the new files that it leaves out.

    A new file in the user's own work tree may be private. One in a lane is there for the task.
    """
    is_new = status.uncommitted_files(repo)
    own = set(progress.uncommitted)
    left_out = {path for path in changed - own if is_new.get(path) and not progress.lane}
    uncommitted = tuple(sorted((own | changed - left_out) & is_new.keys()))
    progress = replace(progress, last_snapshot=after, uncommitted=uncommitted)
    if uncommitted and progress.working_stage not in ev.BUILDING:  # Only a build commits them.
        if progress.stage == "held":
            return replace(progress, held_at="build"), left_out
        return replace(progress, stage="build"), left_out
    return progress, left_out
