"""A run in a few plain lines."""

import time

from ralph_tui.cli.report.concerns import concerns
from ralph_tui.record.events import TaskRef
from ralph_tui.record.state import Run
from ralph_tui.text import duration, one_line, plural, spend

_TASKS_LISTED = 10
_CONCERNS_NAMED = 4


def summary_lines(run: Run) -> list[str]:
    if run.end is None:
        headline = f"Run {run.start.run} is {run.state}. `ralph-tui` opens it while it lasts."
    else:
        headline = f"{run.end.outcome.capitalize()}: {one_line(run.end.reason, 500)}"
    lines = [headline, "  " + totals(run)]
    lines += [f"  {one_line(alert.next_move, 500)}" for alert in run.stuck if alert.next_move]
    if run.end and run.end.outcome == "complete":
        left = run.end.left_open
        lines += [f"  left open: {one_line(task.title)}" for task in left[:_TASKS_LISTED]]
        lines += ["  and more: see `ralph-tui tasks`"] * (len(left) > _TASKS_LISTED)
    if to_read := concerns(run):
        names = [
            f"{it.label.lower()} (#{it.iteration})" if it.iteration else it.label.lower()
            for it in to_read[:_CONCERNS_NAMED]
        ]
        more = f" and {len(to_read) - len(names)} more" * (len(to_read) > len(names))
        lines.append(f"  Read before merging: {', '.join(names)}{more}.")
    if run.iterations:
        lines.append("  `ralph-tui report` has the details.")
    return lines


def task_counts(run: Run) -> tuple[int, int]:
    """Done and total, after the last iteration that is not undone."""
    standing = (it.end for it in reversed(run.iterations) if it.end and not it.undone)
    last = next((end for end in standing if end.after), run.start)
    return last.tasks_done, last.tasks_total


def closed_tasks(run: Run) -> list[TaskRef]:
    """Those that stayed closed."""
    closed: dict[str, TaskRef] = {}
    for end in (it.end for it in run.iterations if it.end and not it.undone):
        for task in end.reopened:
            closed.pop(task.key, None)
        closed |= {task.key: task for task in end.closed}
    return list(closed.values())


def totals(run: Run) -> str:
    done, total = task_counts(run)
    closed = len(closed_tasks(run))
    parts = [
        plural(len(run.iterations), "iteration"),
        f"{plural(closed, 'task')} closed, {total - done:,} open" if total else "",
        plural(sum(len(end.commits) for end in run.ended), "commit"),
        duration(run.seconds(time.time())),
        spend(run.cost_usd, run.tokens),
    ]
    return " · ".join(filter(None, parts))
