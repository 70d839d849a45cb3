"""Events and entries as calm, plain lines for a log."""

import time

from ralph_tui.agents import entries as en
from ralph_tui.cli.summary import summary_lines
from ralph_tui.journal import events as ev
from ralph_tui.journal.state import Run
from ralph_tui.marks import TOOL_MARKS
from ralph_tui.report.reviews import findings, result_words
from ralph_tui.text import duration, one_line, plain, plural, spend

_FAILURE_LINES = 5
_RULINGS = {"retry": "retry", "merge": "merge anyway", "skip": "skip"}


def event_lines(event: ev.Event, before: Run, run: Run) -> list[str]:
    """`before` and `run` are the state on either side of the event."""
    said = _said(event, before, run)
    lines = [one_line(line, 2000) if line[:2] != "  " else plain(line) for line in said]
    number = getattr(event, "number", 0)
    it = run.iteration(number)
    lane = it.start.lane if it else 0
    if isinstance(event, ev.TaskProgressed) and not _is_carried_over(event.progress, before):
        lane = event.progress.lane
    if not lane:
        return lines
    return [f"[lane {lane}] {f'#{number}' * (line[0] == ' ')}{line}" for line in lines if line]


def _said(event: ev.Event, before: Run, run: Run) -> list[str]:
    match event:
        case ev.RunStarted():
            plan = f"{event.plan} ({event.tasks_done} of {event.tasks_total} done)"
            limit = plural(event.max_iterations, "iteration") if event.max_iterations else "none"
            gate = "" if event.review is None else f" · pass mark: {event.review}"
            return [
                f"Run {event.run} · agent: {event.agent} {event.model} · "
                f"plan: {plan if event.plan else 'none'} · prompt: {event.prompt} · limit: {limit}"
                + gate
                + f" · lanes: {event.parallel}" * bool(event.parallel)
                + f" · sandbox: {event.sandbox}" * bool(event.sandbox)
            ]
        case ev.IterationStarted():
            role = "" if event.role == "build" else f" ({event.role})"
            task = f" · {event.task.title}" if event.task else ""
            return ["", f"#{event.number} started {_clock(event.at)}{role}{task}"]
        case ev.IterationEnded():
            return _ended(event, run)
        case ev.AlertRaised(alert=alert):
            number = f"#{event.number} " if event.number else ""
            return [f"{number}{alert.level}: {alert.kind}: {alert.evidence}"]
        case ev.TaskProgressed():
            return _track_lines(event.progress, before)
        case ev.Reviewed() if run.iteration(event.number):  # not one carried over
            result = f"#{event.number} review: {result_words(event)} (mark {run.start.review})"
            return [result, *(f"  ! {line}" for line in findings(event)[-1:] if event.set_aside)]
        case ev.HoldDecided():
            return [f"Your ruling on “{event.task.title}”: {_RULINGS[event.decision]}."]
        case ev.ChecksStarted() if run.start.parallel and run.task_progress:
            return []  # Each line of their output says whose it is.
        case ev.ChecksStarted() if any(progress.stage == "smoke" for progress in run.task_progress):
            return []
        case ev.ChecksStarted() if not run.open_iterations:
            return ["", "Checks" if run.iterations else "Checks, as a baseline"]
        case ev.TaskSkipped():
            undone = " ".join(f"#{number}" for number in event.iterations)
            back = f" Its changes ({undone}) are undone; `ralph-tui redo` brings them back."
            return [f"Skipped “{event.task.title}”.{back if undone else ''}"]
        case ev.Paused():
            why = f" ({event.reason})" if event.reason else ""
            return [f"Paused{why}. Go on with `ralph-tui resume` or `ralph-tui step`."]
        case ev.Resumed() | ev.Frozen() | ev.Thawed():
            return [f"{type(event).__name__}."]
        case ev.WaitStarted():
            left = duration(event.until - event.at)
            return [f"Waiting {left}, until {_clock(event.until)}: {event.reason}"]
        case ev.ContractChosen():
            return [f"The prompt is now {event.contract or 'your own'}."]
        case ev.LimitChanged():
            return [f"The limit is now {plural(event.max_iterations, 'iteration')}."]
        case ev.Noticed():
            return [f"Note: {event.text}"]
        case ev.RunEnded():
            return ["", *summary_lines(run)]
        case _:
            return []


def _is_carried_over(progress: ev.TaskProgress, run: Run) -> bool:
    has_begun = progress.base_tip or progress.directory or progress.stage != "build"
    return bool(has_begun) and all(it.branch != progress.branch for it in run.task_progress)


def _track_lines(progress: ev.TaskProgress, run: Run) -> list[str]:
    """Said only when the stage or the link is new."""
    if _is_carried_over(progress, run):
        return (
            []
            if progress.settled
            else [f"From the last run: {progress.task.title} ({progress.branch})"]
        )
    old = next((it for it in run.task_progress if it.branch == progress.branch), None)
    said = []
    if progress.url and progress.url != (old and old.url):
        said.append(f"pull request {progress.url}")
    if old is None:
        said.append(f"on branch {progress.branch}, from {progress.base}")
    if progress.stage != (old.stage if old else "build"):
        said.append(_stage(progress, run.start.review_rounds))
    gate = "" if progress.lane else "Gate · "
    lines = [f"{gate}{progress.task.title}: {it}" for it in said if it]
    return lines if old else ["", *lines]


def _stage(progress: ev.TaskProgress, rounds: int) -> str:
    return {
        "fix": "to be fixed" + f" (round {progress.rounds + 1} of {rounds})" * bool(rounds),
        "smoke": "smoke tests",
        "ci": "waiting for CI",
        "held": f"held; {progress.branch} is kept",
        "merged": f"merged{' anyway' * progress.forced} into {progress.base}",
        "open": f"{progress.branch} is left for you to merge",
        "skipped": f"skipped; {progress.branch} is kept",
    }.get(progress.stage, "")  # The rest are told by the line that follows.


def _ended(end: ev.IterationEnded, run: Run) -> list[str]:
    it = run.iteration(end.number)
    reviewed = it and it.start.role == "review" and end.verdict == "progress"  # Its score follows.
    told = {commit.sha for other in run.ended if other is not end for commit in other.commits}
    own = [it for it in end.commits if it.sha not in told]  # A merger lists others' too.
    # A lane sees only its own ticks.
    counted = end.tasks_total and not reviewed and not run.start.parallel
    parts = [
        f"#{end.number} ended" if reviewed else f"#{end.number} {end.verdict}: {end.why}",
        f"{end.tasks_done} of {end.tasks_total} done" if counted else "",
        duration(end.seconds),
        spend(end.usage.cost_usd, end.usage.tokens),
    ]
    return [
        " · ".join(filter(None, parts)),
        *(f"  closed  {one_line(task.title)}" for task in end.closed),
        *(f"  commit  {commit.sha[:7]} {one_line(commit.subject)}" for commit in own),
    ]


def origin(run: Run, number: int) -> tuple[str, str]:
    """What starts each line of this transcript, and the folder in which its paths lie."""
    if not run.start.parallel:
        return "", run.start.root
    if it := run.iteration(number):
        return f"[lane {it.start.lane}] #{number}", it.start.directory or run.start.root
    preparing = any(not (it.prepared or it.settled) for it in run.task_progress)
    return "[setup]" if preparing else "[checks]", run.start.root


def entry_lines(entry: en.Entry, root: str, source: str = "") -> list[str]:
    # The bar keeps an agent's words from passing for ours, or for a CI system's commands.
    margin = (source or " ") + (" │   " if entry.parent else " │ ")
    return [(margin + line).rstrip() for line in plain(_shown(entry, root)).splitlines()]


def _shown(entry: en.Entry, root: str) -> str:
    match entry:
        case en.Text() | en.Output():
            return entry.text
        case en.Tool():
            summary = one_line(entry.summary.replace(root + "/", ""), 160)
            took = f" ({duration(entry.seconds)})" if entry.seconds and entry.seconds >= 1 else ""
            lines = [f"{TOOL_MARKS[entry.status].glyph} {entry.name} {summary}{took}"]
            if entry.status in ("failed", "denied"):
                lines += ["    " + line for line in entry.output.splitlines()[-_FAILURE_LINES:]]
            return "\n".join(lines)
        case en.Retry():
            return f"↻ The agent retries: {one_line(entry.reason)}"
        case en.Failure():
            return f"✗ {entry.message}"
        case _:
            return ""


def _clock(at: float) -> str:
    return time.strftime("%H:%M:%S", time.localtime(at))
