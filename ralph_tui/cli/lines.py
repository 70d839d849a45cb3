"""Events and entries as calm, plain lines for a log."""

import time

from ralph_tui.agents import entries as en
from ralph_tui.cli.report.reviews import findings, result_words
from ralph_tui.cli.summary import summary_lines
from ralph_tui.record import events as ev
from ralph_tui.record.state import Run
from ralph_tui.text import duration, one_line, plain, plural, spend

_TOOL_MARKS = {"running": "▸", "ok": "✓", "failed": "✗", "denied": "✗", "interrupted": "■"}
_FAILURE_LINES = 5
_RULINGS = {"retry": "retry", "merge": "merge anyway", "skip": "skip"}
_told: dict[tuple[float, str], ev.Track] = {}  # by the run's start and the branch


def event_lines(event: ev.Event, run: Run) -> list[str]:
    return [one_line(line, 2000) if line[:2] != "  " else line for line in _said(event, run)]


def _said(event: ev.Event, run: Run) -> list[str]:
    match event:
        case ev.RunStarted():
            plan = f"{event.plan} ({event.tasks_done} of {event.tasks_total} done)"
            limit = plural(event.max_iterations, "iteration") if event.max_iterations else "none"
            gate = "" if event.review is None else f" · pass mark: {event.review}"
            return [
                f"Run {event.run} · agent: {event.agent} {event.model} · "
                f"plan: {plan if event.plan else 'none'} · prompt: {event.prompt} · limit: {limit}"
                + gate
            ]
        case ev.IterationStarted():
            role = "" if event.role == "build" else f" ({event.role})"
            task = f" · {event.task.title}" if event.task else ""
            return ["", f"#{event.number} started {_clock(event.at)}{role}{task}"]
        case ev.IterationEnded():
            return _ended(event, run)
        case ev.AlertRaised(alert=alert):
            return [f"#{event.number} {alert.level}: {alert.kind}: {alert.evidence}"]
        case ev.TrackChanged():
            return _track_lines(event.track, run)
        case ev.Reviewed() if run.iteration(event.number):  # not one carried over
            result = f"#{event.number} review: {result_words(event)} (mark {run.start.review})"
            return [result, *(f"  ! {line}" for line in findings(event)[-1:] if event.set_aside)]
        case ev.Ruled():
            return [f"Your ruling on “{event.task.title}”: {_RULINGS[event.ruling]}."]
        case ev.ChecksStarted() if any(track.stage == "smoke" for track in run.tracks):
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


def _track_lines(track: ev.Track, run: Run) -> list[str]:
    """Said only when the stage or the link is new."""
    key = run.start.at, track.branch
    old, _told[key] = _told.get(key), track
    said = []
    if track.url and track.url != (old and old.url):
        said.append(f"pull request {track.url}")
    if old is None:
        said.append(f"on branch {track.branch}, from {track.base}")
    if track.stage != (old.stage if old else "build"):
        said.append(_stage(track, run.start.review_rounds))
    lines = [f"Gate · {track.task.title}: {it}" for it in said if it]
    return lines if old else ["", *lines]


def _stage(track: ev.Track, rounds: int) -> str:
    return {
        "fix": f"to be fixed (round {track.rounds + 1} of {rounds})",
        "smoke": "smoke tests",
        "ci": "waiting for CI",
        "held": f"held; {track.branch} is kept",
        "merged": f"merged{' anyway' * track.forced} into {track.base}",
        "open": f"{track.branch} is left for you to merge",
        "skipped": f"skipped; {track.branch} is kept",
    }.get(track.stage, "")  # The rest are told by the line that follows.


def _ended(end: ev.IterationEnded, run: Run) -> list[str]:
    it = run.iteration(end.number)
    reviewed = it and it.start.role == "review" and end.verdict == "progress"  # Its score follows.
    parts = [
        f"#{end.number} ended" if reviewed else f"#{end.number} {end.verdict}: {end.why}",
        f"{end.tasks_done} of {end.tasks_total} done" if end.tasks_total and not reviewed else "",
        duration(end.seconds),
        spend(end.usage.cost_usd, end.usage.tokens),
    ]
    return [
        " · ".join(filter(None, parts)),
        *(f"  closed  {one_line(task.title)}" for task in end.closed),
        *(f"  commit  {commit.sha[:7]} {one_line(commit.subject)}" for commit in end.commits),
    ]


def entry_lines(entry: en.Entry, root: str) -> list[str]:
    # The bar keeps an agent's words from passing for ours, or for a CI system's commands.
    margin = "  │   " if entry.parent else "  │ "
    return [(margin + line).rstrip() for line in plain(_shown(entry, root)).splitlines()]


def _shown(entry: en.Entry, root: str) -> str:
    match entry:
        case en.Text() | en.Output():
            return entry.text
        case en.Tool():
            summary = one_line(entry.summary.replace(root + "/", ""), 160)
            took = f" ({duration(entry.seconds)})" if entry.seconds and entry.seconds >= 1 else ""
            lines = [f"{_TOOL_MARKS[entry.status]} {entry.name} {summary}{took}"]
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
