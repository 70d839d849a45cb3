"""Undoes the last iteration that changed a file, and checks that the undo is exact."""

from tests.faults.guarantees.checks import unrecoverable
from tests.faults.guarantees.inventory import differences, take_inventory

# Ignored and large files, nested repos and the submodule: no snapshot has to hold these.
_OUTSIDE_SNAPSHOTS = (".env", "local/", "node_modules/", "cache-", "dataset.bin", "large-")
_OUTSIDE_SNAPSHOTS += ("tool", "app-", "vendor")
# Undo stays on the branch that the agent switched to, with what that branch already held.
_ON_THE_OTHER_BRANCH = "experiment.txt"


def undo_is_exact(runner, history):
    folder, before = history.folder, history.end
    turns = [turn for turn in history.turns if turn.changed]
    if not turns:
        return
    turn = turns[-1]
    done = runner.command("undo", str(turn.iteration))
    said = (done.stdout + done.stderr).strip()
    (folder.path / "output-undo").write_text(said)
    after = take_inventory(folder, folder.repo)

    if done.returncode:
        if after != before:
            yield f"undo failed, yet changed something: {said}"
        elif "Traceback" in said or _must_succeed(history, turn):
            yield f"undo {turn.iteration} failed: {said}"
        return

    for path in unrecoverable(folder, before.files.items() - after.files.items()):
        yield f"undo removed {path}, and no commit or snapshot holds its bytes"
    for path in sorted(before.files.keys() | after.files.keys() | turn.changed):
        allowed = _allowed_after_undo(history, turn, path)
        if allowed and after.files.get(path) not in allowed:
            yield f"undo {turn.iteration} left {path} as {after.files.get(path)}, not {allowed[0]}"

    if _is_as_the_turn_left_it(history, turn):
        for path in sorted(differences(turn.before.index, after.index)):
            was_unmerged = not turn.before.index.get(path, "0").endswith("0")
            if (
                not path.startswith((*_OUTSIDE_SNAPSHOTS, _ON_THE_OTHER_BRANCH))
                and not was_unmerged
            ):
                yield f"undo {turn.iteration} did not restore {path} in the index"


def _allowed_after_undo(history, turn, path):
    """The versions that the file may have, None being no file. Empty if that cannot be known."""
    original, current = turn.before.files.get(path), history.end.files.get(path)
    if path not in turn.changed:
        return [current]
    if current != turn.after.files.get(path):
        return []  # It has been merged or put back since.
    # A rebase brings in the user's hotfix.
    if path.startswith((*_OUTSIDE_SNAPSHOTS, _ON_THE_OTHER_BRANCH, "hotfix-")):
        return [original, current]
    if turn.work_tree != history.folder.repo and original:
        # The lane had its own checkout of the file.
        return [original, history.start.files.get(path)]
    return [original]


def _is_as_the_turn_left_it(history, turn):
    return history.scenario.mode == "plain" and history.end == turn.after


def _must_succeed(history, turn):
    """Undo may refuse over an open merge, or over a file that no snapshot holds."""
    if history.scenario.is_harmless and history.run.outcome == "complete":
        return history.scenario.mode != "lanes" and "--no-merge" not in history.scenario.options
    has_conflict = any(not entry.endswith("0") for entry in history.end.index.values())
    return (
        _is_as_the_turn_left_it(history, turn)
        and not has_conflict
        and not (history.folder.repo / ".git/MERGE_HEAD").exists()
        and not any(path.startswith(_OUTSIDE_SNAPSHOTS) for path in turn.changed)
    )
