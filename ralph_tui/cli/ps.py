"""`ps`: lists this user's live runs, from any folder."""

import json
import sys

from ralph_tui.errors import RalphError, UsageError
from ralph_tui.project.live_runs import HEADINGS, LiveRuns


def list_live_runs(*, as_json: bool, watch: bool) -> None:
    if watch:
        _watch(as_json)
        return
    runs = LiveRuns().look()
    if as_json:
        print(json.dumps({"runs": [run.as_json() for run in runs]}))
    elif not runs:
        print("No run is live.")
    else:
        rows = [tuple(map(str.upper, HEADINGS)), *(run.cells for run in runs)]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for row in rows:
            print("  ".join(map(str.ljust, row, widths)).rstrip())


def _watch(as_json: bool) -> None:
    from ralph_tui.ui.live_runs import watch_live_runs

    if as_json:
        raise UsageError("Both --watch and --json are given.", "Keep one.")
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise RalphError("--watch needs a terminal.", "Leave it out to print the list once.")
    watch_live_runs()
