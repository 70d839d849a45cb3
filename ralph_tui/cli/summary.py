"""The few lines that sum up a run when it ends, or when the dashboard closes."""

import re
import time
from collections import Counter
from collections.abc import Iterator

from ralph_tui.journal.state import Run
from ralph_tui.report.concerns import concerns
from ralph_tui.report.reviews import gated
from ralph_tui.rules.queries import closed_tasks, task_counts
from ralph_tui.text import duration, listed, one_line, plural, spend

_TASKS_LISTED = 10
_CONCERNS_NAMED = 4
# An alert's next move gives the dashboard's key in brackets, which means nothing in a shell.
_DASHBOARD_KEY = re.compile(r" \((?:[a-zA-Z]|space)\)")


def summary_lines(run: Run, *, mentions_report: bool = True) -> list[str]:
    details = [
        _totals(run),
        *_gate_lines(run),
        *_next_moves(run),
        *_left_open(run),
        *_concerns(run),
    ]
    if run.iterations and mentions_report:
        details.append("`ralph-tui report` has the details.")
    return [_headline(run), *(f"  {line}" for line in details)]


def _headline(run: Run) -> str:
    if run.end is None:
        return f"Run {run.start.run} is {run.state}. `ralph-tui` opens it while it lasts."
    outcome = run.end.outcome.capitalize()
    if run.start.planning and run.end.outcome == "complete":
        outcome = "Plan ready"
    return f"{outcome}: {one_line(run.end.reason, 500)}"


def _totals(run: Run) -> str:
    parts = [plural(len(run.iterations), "iteration")]
    done, total = task_counts(run)
    if total:
        parts.append(f"{plural(len(closed_tasks(run)), 'task')} closed, {total - done:,} open")
    commits = {commit.sha for end in run.ended for commit in end.commits}
    parts += [plural(len(commits), "commit"), duration(run.seconds(time.time()))]
    if cost := spend(run.cost_usd, run.tokens):
        parts.append(cost)
    return " · ".join(parts)


def _gate_lines(run: Run) -> Iterator[str]:
    tasks = gated(run)
    if not tasks:
        return
    mode = "Lanes" if run.start.parallel else "Review gate"
    outcomes = Counter(task.outcome for task in tasks)
    line = f"{mode}: " + ", ".join(f"{count} {outcome}" for outcome, count in outcomes.items())
    if run.start.review is not None:
        line += f" · {plural(len(run.reviews), 'review')}"
    yield line
    with_branch = [task for task in tasks if task.kept]
    for task in with_branch[:_TASKS_LISTED]:
        yield f"branch kept: {task.kept} {task.url}".rstrip()


def _next_moves(run: Run) -> Iterator[str]:
    for move in dict.fromkeys(alert.next_move for alert in run.stuck if alert.next_move):
        yield one_line(_DASHBOARD_KEY.sub("", move), 500)
    if run.end is None:
        return
    if any(progress.stage == "held" for progress in run.task_progress):
        yield "The next run retries it; in the dashboard a held task waits for your choice."
    elif run.stuck:
        yield "This run has ended: to resume, run again."


def _left_open(run: Run) -> Iterator[str]:
    if run.end and run.end.outcome == "complete":
        for task in run.end.left_open[:_TASKS_LISTED]:
            yield f"left open: {one_line(task.title)}"
        if len(run.end.left_open) > _TASKS_LISTED:
            yield "and more: see `ralph-tui tasks`"


def _concerns(run: Run) -> Iterator[str]:
    names = []
    for concern in concerns(run):
        name = concern.label.lower()
        if concern.iteration:
            name += f" (#{concern.iteration})"
        names.append(name)
    if names:
        yield f"Read before merging: {listed(names, _CONCERNS_NAMED)}."
