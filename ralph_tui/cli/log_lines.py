"""The plain lines printed about a run: for each event and entry, and a summary at its end."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator

from ralph_tui.agents import entries as en
from ralph_tui.agents.call_text import relative_paths, report_line, routine_error, summary_to_fit
from ralph_tui.agents.spend import spend
from ralph_tui.agents.table import agent_label
from ralph_tui.config.live import list_changes
from ralph_tui.config.load import CONFIG_NAME
from ralph_tui.journal import events as ev
from ralph_tui.journal.state import Run
from ralph_tui.marks import MARKS, TOOL_MARKS
from ralph_tui.report.digest import concerns, without_keys
from ralph_tui.report.reviews import findings, gated, result_words
from ralph_tui.rules.alerts.destroyed import WORK_DESTROYED
from ralph_tui.rules.excerpt import error_lines
from ralph_tui.rules.queries import closed_tasks, task_counts
from ralph_tui.text import duration, listed, one_line, plain, plural

_FAILURE_LINES = 5
_SUMMARY_WIDTH = 160
_DECISIONS = {"retry": "retry", "merge": "merge anyway", "skip": "skip"}


def event_lines(event: ev.Event, before: Run, run: Run) -> list[str]:
    """`before` and `run` are the state on either side of the event."""
    lines = [_sanitized(line) for line in _describe(event, before, run)]
    number = getattr(event, "number", 0)
    lane = 0
    if isinstance(event, ev.TaskProgressed) and not _is_from_last_run(event.progress, before):
        lane = event.progress.lane
    elif iteration := run.iteration(number):
        lane = iteration.start.lane
    if not lane:
        return lines
    return [_in_lane(line, lane, number) for line in lines if line]


def _sanitized(line: str) -> str:
    if line.startswith("  "):  # It keeps its indent.
        return plain(line)
    return one_line(line, 2000)


def _in_lane(line: str, lane: int, number: int) -> str:
    """Lanes print in turns, so an indented line must also say whose it is."""
    if line.startswith(" "):
        return f"[lane {lane}] #{number}{line}"
    return f"[lane {lane}] {line}"


def _describe(event: ev.Event, before: Run, run: Run) -> Iterator[str]:
    match event:
        case ev.RunStarted():
            yield _run_started(event)
            yield _origins(event)
        case ev.IterationStarted():
            yield ""
            yield _iteration_started(event, run)
        case ev.IterationEnded():
            yield from _iteration_ended(event, run)
        case ev.AlertRaised(alert=alert):
            number = f"#{event.number} " if event.number else ""
            yield f"{number}{alert.level}: {alert.kind}: {alert.evidence}"
            if alert.kind == WORK_DESTROYED:
                yield f"  {without_keys(alert.next_move)}"
        case ev.TaskProgressed():
            yield from _task_progressed(event.progress, before)
        case ev.Reviewed() if run.iteration(event.number):  # not one from the last run
            yield f"#{event.number} review: {result_words(event)} (mark {run.start.review})"
            if event.set_aside:
                yield from (f"  ! {line}" for line in findings(event)[-1:])
        case ev.HoldDecided():
            yield f"Your decision on “{event.task.title}”: {_DECISIONS[event.decision]}."
        case ev.ChecksStarted() if _checks_need_heading(run):
            yield ""
            yield "Checks" if run.iterations else "Checks, as a baseline"
        case ev.TaskSkipped():
            line = f"Skipped “{event.task.title}”."
            if undone := " ".join(f"#{number}" for number in event.iterations):
                line += f" Its changes ({undone}) are undone; `ralph-tui redo` brings them back."
            yield line
        case ev.Paused():
            reason = f" ({event.reason})" if event.reason else ""
            yield f"Paused{reason}. Go on with `ralph-tui resume` or `ralph-tui step`."
        case ev.Resumed():
            yield "Resumed."
        case ev.Frozen():
            yield "Frozen."
        case ev.Thawed():
            yield "Thawed."
        case ev.WaitStarted():
            wait = duration(event.until - event.at)
            yield f"Waiting {wait}, until {_clock(event.until)}: {event.reason}"
        case ev.SettingsChanged() if event.changes.keys() != {"max_iterations"}:
            yield f"From the next iteration on: {list_changes(event.changes)}."
        case ev.ConfigEdited():
            if event.changes:
                edits = list_changes(event.changes)
                yield f"{CONFIG_NAME} now has {edits}. To apply that, use `ralph-tui set`."
            if event.problem:
                yield f"{CONFIG_NAME} was edited. {event.problem}"
        case ev.RetryRequested():
            yield f"You retry #{event.number}. {event.note}"
        case ev.RetryPrepared() if event.undone:
            yield f"The changes of #{event.number} are undone."
        case ev.HandedBack():
            yield f"You changed {event.summary}."
        case ev.TaskEscalated() if run.iterations:  # not one from the last run
            yield f"Escalated “{event.task.title}” to {event.agent}."
        case ev.LimitChanged():
            yield f"The limit is now {plural(event.max_iterations, 'iteration')}."
        case ev.Noticed():
            yield f"Note: {event.text}"


def _run_started(start: ev.RunStarted) -> str:
    plan = limit = "none"
    if name := start.tracker or start.plan:
        plan = f"{name} ({start.tasks_done} of {start.tasks_total} done)"
    if start.max_iterations:
        limit = plural(start.max_iterations, "iteration")
    parts = [
        f"Run {start.run}",
        f"agent: {start.agent} {start.model}",
        f"plan: {plan}",
        f"prompt: {start.prompt}",
        f"limit: {limit}",
    ]
    if start.folder:
        parts.insert(1, f"folder: {start.folder}")
    if start.review is not None:
        parts.append(f"pass mark: {start.review}")
    if start.parallel:
        parts.append(f"lanes: {start.parallel}")
    if start.sandbox:
        parts.append(f"sandbox: {start.sandbox}")
    return " · ".join(parts)


def _origins(start: ev.RunStarted) -> str:
    """As in "agent, model: from ralph.sh · plan: found by name"."""
    keys_by_origin: dict[str, list[str]] = {}
    for key, origin in start.origins.items():
        keys_by_origin.setdefault(origin, []).append(key)
    return " · ".join(f"{', '.join(keys)}: {origin}" for origin, keys in keys_by_origin.items())


def _iteration_started(start: ev.IterationStarted, run: Run) -> str:
    line = f"#{start.number} started {_clock(start.at)}"
    if start.role != "build":
        line += f" ({start.role})"
    if (start.agent, start.model) != (run.start.agent, run.start.model):
        line += f" · {agent_label(start.agent, start.model)}"
    if start.task:
        line += f" · {start.task.title}"
    return line


def _iteration_ended(end: ev.IterationEnded, run: Run) -> Iterator[str]:
    iteration = run.iteration(end.number)
    if iteration and iteration.start.role == "review" and end.verdict == "progress":
        parts = [f"#{end.number} ended"]  # The line with its score follows.
    else:
        parts = [f"#{end.number} {end.verdict}: {end.why}"]
        if end.tasks_total and not run.start.parallel:  # A lane sees only its own ticks.
            parts.append(f"{end.tasks_done} of {end.tasks_total} done")
    parts.append(duration(end.seconds))
    if cost := spend(end.usage):
        parts.append(cost)
    yield " · ".join(parts)

    for task in end.closed:
        yield f"  closed  {one_line(task.title)}"
    # An iteration that merges also lists the commits of others.
    printed = {commit.sha for other in run.ended if other is not end for commit in other.commits}
    for commit in end.commits:
        if commit.sha not in printed:
            yield f"  commit  {commit.sha[:7]} {one_line(commit.subject)}"


def _checks_need_heading(run: Run) -> bool:
    """Not when an iteration, a smoke test or a lane's prefix already says whose they are."""
    if run.open_iterations or (run.start.parallel and run.task_progress):
        return False
    return all(progress.stage != "smoke" for progress in run.task_progress)


def _earlier_progress(progress: ev.TaskProgress, run: Run) -> ev.TaskProgress | None:
    return next((known for known in run.task_progress if known.branch == progress.branch), None)


def _is_from_last_run(progress: ev.TaskProgress, before: Run) -> bool:
    has_begun = progress.base_tip or progress.directory or progress.stage != "build"
    return bool(has_begun) and _earlier_progress(progress, before) is None


def _task_progressed(progress: ev.TaskProgress, before: Run) -> Iterator[str]:
    """Only a new branch, stage or pull request is worth a line."""
    if _is_from_last_run(progress, before):
        if not progress.settled:
            yield f"From the last run: {progress.task.title} ({progress.branch})"
        return
    earlier = _earlier_progress(progress, before)
    prefix = f"{progress.task.title}:"
    if not progress.lane:
        prefix = f"Gate · {prefix}"
    if earlier is None:
        yield ""
    if progress.url and not (earlier and earlier.url == progress.url):
        yield f"{prefix} pull request {progress.url}"
    if earlier is None:  # It starts at the stage "build", which needs no line.
        yield f"{prefix} on branch {progress.branch}, from {progress.base}"
        return
    stage = _stage_text(progress, before.start.review_rounds)
    if stage and progress.stage != earlier.stage:
        yield f"{prefix} {stage}"


def _stage_text(progress: ev.TaskProgress, review_rounds: int) -> str | None:
    """None for a stage that the next line announces anyway."""
    match progress.stage:
        case "fix":
            rounds = f" (round {progress.rounds + 1} of {review_rounds})" if review_rounds else ""
            cause = progress.feedback.partition("\n")[0].partition(". ")[0]
            return f"to be fixed{rounds}. {one_line(cause, 120)}".removesuffix(". ")
        case "smoke":
            return "smoke tests"
        case "ci":
            return "waiting for CI"
        case "held" | "skipped":
            return f"{progress.stage}; {progress.branch} is kept"
        case "merged" if progress.forced:
            return f"merged anyway into {progress.base}"
        case "merged":
            return f"merged into {progress.base}"
        case "open":
            return f"{progress.branch} is left for you to merge"
        case _:
            return None


def entry_lines(entries: Iterable[en.Entry], run: Run, number: int) -> list[str]:
    """The lines for these entries of the transcript of iteration `number`."""
    label, root = _label_and_root(run, number)
    lines = []
    for entry in entries:
        # The bar keeps an agent's words from passing for ours, or for a CI system's commands.
        margin = f"{label} │ "
        if entry.parent:
            margin += "  "
        for line in plain(_entry_text(entry, root)).splitlines():
            lines.append((margin + line).rstrip())
    return lines


def _label_and_root(run: Run, number: int) -> tuple[str, str]:
    """What starts each line of a transcript, and the folder to which its paths are relative."""
    if not run.start.parallel:
        return " ", run.start.root
    if iteration := run.iteration(number):
        start = iteration.start
        return f"[lane {start.lane}] #{number}", start.directory or run.start.root
    if all(progress.prepared or progress.settled for progress in run.task_progress):
        return "[checks]", run.start.root
    return "[setup]", run.start.root


def _entry_text(entry: en.Entry, root: str) -> str:
    match entry:
        case en.Text() | en.Output():
            return entry.text
        case en.Tool():
            return _tool_text(entry, root)
        case en.Retry():
            return f"↻ The agent retries: {one_line(entry.reason)}"
        case en.Note():
            return f"{MARKS['note'].glyph} You: {entry.text}"
        case en.Notice():
            return f"{MARKS['notice'].glyph} {entry.text}"
        case en.Failure():
            return f"{MARKS['error'].glyph} {entry.message}"
        case _:
            return ""


def _tool_text(tool: en.Tool, root: str) -> str:
    summary = one_line(summary_to_fit(tool, root, _SUMMARY_WIDTH), _SUMMARY_WIDTH)
    if why := routine_error(tool):
        return f"{MARKS['retrying'].glyph} {tool.name} {summary}: {why}"
    text = f"{TOOL_MARKS[tool.status].glyph} {tool.name} {summary}"
    if tool.counts and tool.counts.label:
        text += f": {tool.counts.label}"
    if tool.seconds and tool.seconds >= 1:
        text += f" ({duration(tool.seconds)})"
    if tool.status in ("failed", "denied"):
        for line in error_lines(relative_paths(tool.output, root), _FAILURE_LINES):
            text += f"\n    {line}"
    elif report := report_line(tool):
        text += f"\n    {report}"
    return text


def _clock(at: float) -> str:
    return time.strftime("%H:%M:%S", time.localtime(at))


_TASKS_LISTED = 10
_CONCERNS_NAMED = 4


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
    destroyed = [
        f"{concern.label}: #{concern.iteration} {concern.text}"
        for concern in concerns(run)
        if concern.kind == WORK_DESTROYED
    ]
    return [*destroyed, _headline(run), *(f"  {line}" for line in details)]


def _headline(run: Run) -> str:
    if run.end is None:
        return f"Run {run.start.run} is {run.state}. `ralph-tui` opens it while it lasts."
    if run.good_once and run.end.outcome == "limit":
        return "Done: one iteration, as asked."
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
    if cost := spend(run.usage):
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
    moves = (alert.next_move for alert in run.stuck if alert.kind != WORK_DESTROYED)
    for move in dict.fromkeys(filter(None, moves)):
        yield one_line(without_keys(move), 500)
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
