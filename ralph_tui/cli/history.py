"""The commands about recorded runs: `runs`, `report`, `replay` and `prune`."""

import json
import time
from pathlib import Path
from typing import Any

from ralph_tui.cli.control import open_store
from ralph_tui.engine.prune import prune
from ralph_tui.errors import RalphError
from ralph_tui.git.repo import Repo
from ralph_tui.journal import journal
from ralph_tui.journal.past_runs import find_run, undone_numbers
from ralph_tui.journal.state import Run
from ralph_tui.journal.store import Store
from ralph_tui.report.as_html import as_html
from ralph_tui.report.as_json import as_json
from ralph_tui.report.as_markdown import as_markdown
from ralph_tui.report.as_text import as_text, columns
from ralph_tui.report.digest import digest, local_time, with_undone
from ralph_tui.rules.queries import closed_tasks
from ralph_tui.text import duration, one_line, plain, spend

_HEADINGS = ("Run", "Started", "Outcome", "Iterations", "Closed", "Time", "Cost", "Branch")


def print_runs(directory: Path, *, as_json: bool) -> None:
    """Every recorded run, the latest first."""
    store = open_store(directory)
    undone = undone_numbers(store)
    runs = [_run_fields(with_undone(follower.run, undone)) for follower in journal.runs(store)]
    if as_json:
        print(json.dumps({"runs": runs}))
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
        "cost_usd": run.cost_usd,
        "tokens": run.tokens,
        "agent": run.start.agent,
        "branch": run.start.branch,
    }


def _run_cells(fields: dict[str, Any]) -> tuple[str, ...]:
    return (
        str(fields["run"]),
        local_time(fields["started_at"]),
        fields["outcome"] or fields["state"],
        str(fields["iterations"]),
        str(fields["tasks_closed"]),
        duration(fields["seconds"]),
        spend(fields["cost_usd"], fields["tokens"]) or "-",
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


def prune_runs(directory: Path, keep: int) -> None:
    print(prune(Repo.open(directory), keep))
