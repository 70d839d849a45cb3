"""The commands about recorded runs: `runs`, `report`, `replay`, `undo`, `redo` and `prune`."""

import json
import os
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ralph_tui.agents.spend import json_fields, spend
from ralph_tui.cli.control import open_store
from ralph_tui.control import commands
from ralph_tui.engine.client import request
from ralph_tui.engine.prune import prune
from ralph_tui.errors import RalphError, UsageError
from ralph_tui.git.repo import Repo, decode
from ralph_tui.journal import journal
from ralph_tui.journal.past_runs import find_run, undone_numbers
from ralph_tui.journal.state import Run
from ralph_tui.journal.store import Store
from ralph_tui.project.survey import survey
from ralph_tui.project.undo_history import UndoPreview, preview_undo
from ralph_tui.report.as_html import as_html
from ralph_tui.report.as_json import as_json
from ralph_tui.report.as_markdown import as_markdown
from ralph_tui.report.as_text import as_text, columns
from ralph_tui.report.digest import digest, local_time, with_undone
from ralph_tui.rules.queries import closed_tasks
from ralph_tui.text import duration, one_line, plain

_HEADINGS = ("Run", "Started", "Outcome", "Iterations", "Closed", "Time", "Cost", "Branch")


def print_runs(directory: Path, *, as_json: bool) -> None:
    """Every recorded run, the latest first."""
    store = open_store(directory)
    undone = undone_numbers(store)
    runs = [with_undone(follower.run, undone) for follower in journal.runs(store)]
    if as_json:
        print(json.dumps({"runs": [_run_fields(run) for run in runs]}))
    elif runs:
        print(*columns([_HEADINGS, *map(_run_cells, runs)]), sep="\n")
    else:
        print("No run is recorded in this repo. Start one with `ralph-tui run`.")


def _run_fields(run: Run) -> dict[str, Any]:
    return {
        "run": run.start.run,
        "started_at": run.start.at,
        "state": run.state,
        "outcome": run.end.outcome if run.end else None,
        "iterations": len(run.iterations),
        "tasks_closed": len(closed_tasks(run)),
        "seconds": round(run.seconds(time.time()), 3),
        **json_fields(run.usage),
        "agent": run.start.agent,
        "branch": run.start.branch,
    }


def _run_cells(run: Run) -> tuple[str, ...]:
    fields = _run_fields(run)
    return (
        str(fields["run"]),
        local_time(fields["started_at"]),
        fields["outcome"] or fields["state"],
        str(fields["iterations"]),
        str(fields["tasks_closed"]),
        duration(fields["seconds"]),
        spend(run.usage) or "-",
        one_line(fields["branch"]),
    )


def print_report(directory: Path, number: int | None, output_format: str) -> None:
    repo = Repo.open(directory)
    report = digest(repo, find_run(Store(repo.state_dir), number))
    match output_format:
        case "html":
            page = as_html(report, repo)
        case "markdown":
            page = as_markdown(report)
        case "json":
            page = as_json(report)
        case _:
            page = as_text(report)
    print(plain(page))


def replay_run(directory: Path, number: int | None) -> None:
    from ralph_tui.cli.run import has_terminal
    from ralph_tui.ui.run import run_replay

    repo = Repo.open(directory)
    follower = find_run(Store(repo.state_dir), number)
    if not has_terminal():
        raise RalphError("A replay needs a terminal.", "`ralph-tui report` prints the run instead.")
    run_replay(repo, follower)


def prune_runs(directory: Path, keep: int, *, force: bool) -> None:
    print(prune(Repo.open(directory), keep, force=force))


_LAST_ITERATION = 0


def undo_iteration(
    directory: Path, number: int | None, keep: Sequence[str], *, dry_run: bool
) -> int:
    repo = Repo.open(directory)
    number = number or _LAST_ITERATION
    kept = tuple(_path_in_repo(repo, directory, path) for path in keep)
    if not dry_run:
        print(plain(request(survey(directory, {}, repo), commands.Undo(number=number, keep=kept))))
        return 0
    preview = preview_undo(repo, number, kept)
    for line in _preview_lines(preview):
        print(plain(line))
    return 1 if preview.conflicts else 0


def redo_iteration(directory: Path) -> None:
    print(plain(request(survey(directory, {}), commands.Redo())))


def _path_in_repo(repo: Repo, directory: Path, path: str) -> str:
    """A path that starts at `directory`, as git names it."""
    folder, name = os.path.split(os.path.normpath(directory / path))
    relative = os.path.relpath(os.path.join(os.path.realpath(folder), name), repo.root)
    if relative.split("/")[0] in (".", ".."):
        raise UsageError(f"--keep {path} is not inside the repo.", "Name a file or folder in it.")
    return decode(os.fsencode(relative))


def _preview_lines(preview: UndoPreview) -> Iterator[str]:
    if title := one_line(preview.title):
        yield f"Undoing iteration {preview.number}: {title}"
    else:
        yield f"Undoing iteration {preview.number}"
    for task_title in preview.reopens:
        yield f"  reopens   {one_line(task_title)}"
    for commit in preview.commits:
        yield f"  reverts   {commit.sha[:7]} {one_line(commit.subject)}"
    for file in preview.files:
        if file.path in preview.staying:
            yield f"  uncommits {file.path}, which stays on disk"
        else:
            yield f"  {file.status}         {file.path}  +{file.added} -{file.removed}"
    for path in preview.conflicts:
        yield f"  conflict  {path}"
    yield "Nothing was changed."
