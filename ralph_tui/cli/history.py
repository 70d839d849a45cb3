"""`report`: one run, in the format asked for.

`runs`: every recorded run, the latest first.
"""

import json
import time
from argparse import Namespace
from typing import Any

from ralph_tui.cli.steering import store_of
from ralph_tui.errors import UsageError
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


def report(arguments: Namespace) -> int:
    asked = [f"--{name}" for name in ("json", "markdown", "html") if getattr(arguments, name)]
    if len(asked) > 1:
        raise UsageError(f"A report has one format, not {' and '.join(asked)}.", "Keep one.")
    repo = Repo.open(arguments.directory)
    summed = digest(repo, find_run(Store(repo.state_dir), arguments.run))
    if arguments.html:
        page = as_html(summed, repo)
    elif arguments.markdown:
        page = as_markdown(summed)
    else:
        page = as_json(summed) if arguments.json else as_text(summed)
    print(plain(page))
    return 0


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
