"""`runs`: every recorded run, the latest first."""

import json
import time
from argparse import Namespace
from typing import Any

from ralph_tui.cli.report.as_text import columns
from ralph_tui.cli.report.digest import local_time, with_undone
from ralph_tui.cli.report.tally import closed_tasks
from ralph_tui.cli.steering import store_of
from ralph_tui.record import journal
from ralph_tui.record.past import undone_numbers
from ralph_tui.record.state import Run
from ralph_tui.text import duration, one_line, spend

_HEADINGS = ("Run", "Started", "Outcome", "Iterations", "Closed", "Time", "Cost", "Branch")


def runs(arguments: Namespace) -> int:
    store = store_of(arguments)
    undone = undone_numbers(store)
    listed = [_facts(with_undone(follower.run, undone)) for follower in journal.runs(store)]
    if arguments.json:
        print(json.dumps({"runs": listed}))
    elif listed:
        print(*columns([_HEADINGS, *map(_cells, listed)]), sep="\n")
    else:
        print("No run is recorded in this repo. Start one with `ralph-tui run`.")
    return 0


def _facts(run: Run) -> dict[str, Any]:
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


def _cells(facts: dict[str, Any]) -> tuple[str, ...]:
    return (
        str(facts["run"]),
        local_time(facts["started_at"]),
        facts["outcome"] or facts["state"],
        str(facts["iterations"]),
        str(facts["tasks_closed"]),
        duration(facts["seconds"]),
        spend(facts["cost_usd"], facts["tokens"]) or "-",
        one_line(facts["branch"]),
    )
