"""A run in a few plain lines."""

import re
import time
from collections import Counter

from ralph_tui.demo import DEMO_MODEL
from ralph_tui.journal.state import Run
from ralph_tui.report.concerns import concerns
from ralph_tui.report.reviews import gated
from ralph_tui.rules.queries import closed_tasks, task_counts
from ralph_tui.text import duration, listed, one_line, plural, spend

_TASKS_LISTED = 10
_CONCERNS_NAMED = 4
_KEY_HINT = re.compile(r" \((?:[a-zA-Z]|space)\)")


def summary_lines(run: Run) -> list[str]:
    if run.end is None:
        headline = f"Run {run.start.run} is {run.state}. `ralph-tui` opens it while it lasts."
    else:
        planned = run.start.planning and run.end.outcome == "complete"
        outcome = "Plan ready" if planned else run.end.outcome.capitalize()
        headline = f"{outcome}: {one_line(run.end.reason, 500)}"
    lines = [headline, "  " + totals(run)]
    lines += _gate_lines(run)
    moves = dict.fromkeys(alert.next_move for alert in run.stuck if alert.next_move)
    lines += [f"  {_keyless(move, run)}" for move in moves]
    if run.end and any(progress.stage == "held" for progress in run.task_progress):
        lines.append(
            "  The next run retries it; in the dashboard a held task waits for your choice."
        )
    if run.end and run.end.outcome == "complete":
        left = run.end.left_open
        lines += [f"  left open: {one_line(task.title)}" for task in left[:_TASKS_LISTED]]
        lines += ["  and more: see `ralph-tui tasks`"] * (len(left) > _TASKS_LISTED)
    if to_read := concerns(run):
        names = [
            f"{it.label.lower()} (#{it.iteration})" if it.iteration else it.label.lower()
            for it in to_read
        ]
        lines.append(f"  Read before merging: {listed(names, _CONCERNS_NAMED)}.")
    if run.iterations and run.start.model != DEMO_MODEL:  # Its record goes with its repo.
        lines.append("  `ralph-tui report` has the details.")
    return lines


def _keyless(next_move: str, run: Run) -> str:
    """The dashboard's keys mean nothing in a shell."""
    if run.end:
        next_move = next_move.replace("resume (space)", "run again")
    return one_line(_KEY_HINT.sub("", next_move), 500)


def _gate_lines(run: Run) -> list[str]:
    tasks = gated(run)
    if not tasks:
        return []
    counts = ", ".join(f"{n} {name}" for name, n in Counter(it.outcome for it in tasks).items())
    kept = [f"  branch kept: {it.kept} {it.url}".rstrip() for it in tasks if it.kept]
    reviews = "" if run.start.review is None else f" · {plural(len(run.reviews), 'review')}"
    return [
        f"  {'Lanes' if run.start.parallel else 'Review gate'}: {counts}{reviews}",
        *kept[:_TASKS_LISTED],
    ]


def totals(run: Run) -> str:
    done, total = task_counts(run)
    closed = len(closed_tasks(run))
    parts = [
        plural(len(run.iterations), "iteration"),
        f"{plural(closed, 'task')} closed, {total - done:,} open" if total else "",
        plural(len({it.sha for end in run.ended for it in end.commits}), "commit"),
        duration(run.seconds(time.time())),
        spend(run.cost_usd, run.tokens),
    ]
    return " · ".join(filter(None, parts))
