"""`report`: the latest run."""

import json
import time
from argparse import Namespace
from typing import Any

from ralph_tui.cli.steering import store_of
from ralph_tui.cli.summary import summary_lines
from ralph_tui.errors import RalphError
from ralph_tui.record.journal import latest_run
from ralph_tui.record.state import Iteration, Run
from ralph_tui.text import one_line


def report(arguments: Namespace) -> int:
    if not (latest := latest_run(store_of(arguments))):
        raise RalphError("No run is recorded in this repo.", "Start one with `ralph-tui run`.")
    run = latest.run
    if arguments.json:
        print(json.dumps(as_json(run)))
        return 0
    print(*summary_lines(run), sep="\n")
    for it in run.iterations:
        print(f"#{it.number} {it.verdict or 'running':<9}{one_line(it.title, 80)}")
    return 0


def as_json(run: Run) -> dict[str, Any]:
    return {
        "run": run.start.run,
        "outcome": run.end.outcome if run.end else None,
        "reason": run.end.reason if run.end else None,
        "cost_usd": run.cost_usd,
        "tokens": run.tokens,
        "left_open": [task.title for task in run.end.left_open] if run.end else [],
        "skipped": [skip.task.title for skip in run.skipped],
        "iterations": [_iteration(run, it) for it in run.iterations],
    }


def _iteration(run: Run, it: Iteration) -> dict[str, Any]:
    end = it.end
    return {
        "number": it.number,
        "role": it.start.role,
        "verdict": it.verdict,
        "tasks_closed": len(end.closed) if end else 0,
        "closed_titles": [task.title for task in end.closed] if end else [],
        "commits": len(end.commits) if end else 0,
        "commit_ids": [commit.sha for commit in end.commits] if end else [],
        "alerts": [{"kind": a.kind, "level": a.level, "evidence": a.evidence} for a in it.alerts],
        "checks": [{"command": c.command, "passed": c.passed} for c in end.checks] if end else [],
        "undone": it.undone,
        "seconds": round(run.seconds(time.time(), it), 3),
        "cost_usd": end.usage.cost_usd if end else None,
        "tokens": end.usage.tokens if end else 0,
    }
