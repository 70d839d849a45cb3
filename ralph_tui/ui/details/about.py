"""What is known of a subject before its page is read."""

from ralph_tui.ui.details import subjects
from ralph_tui.ui.lanes import name_of
from ralph_tui.ui.view import View


def title_of(subject: subjects.Subject | None, view: View) -> str:
    lane = f" · {name_of(view.followed)}" if view.followed else ""
    match subject:
        case subjects.IterationSubject(number):
            return f"Iteration #{number}"
        case subjects.CommitSubject(sha):
            return f"Commit {sha[:7]}"
        case subjects.TaskSubject():
            return "Task"
        case subjects.TrackSubject():
            return "Lane" if view.in_lanes else "Review gate"
        case subjects.ChangesSubject():
            return f"Uncommitted changes{lane}"
        case subjects.ProgressSubject():
            return "Progress"
        case _:
            return f"Now{lane}"


def inputs_of(subject: subjects.Subject, view: View) -> object:
    """What in the view calls for a new reading. Live pages also read again by the clock."""
    run = view.run
    match subject:
        case subjects.IterationSubject(number):
            return view.folder, run.iteration(number), number in run.checking, len(run.reviews)
        case subjects.TrackSubject():
            return run.task_progress, run.reviews, run.checking, run.end
        case subjects.TaskSubject():
            return view.plan, view.folder, run.iterations
        case subjects.NowSubject():
            calls = [(it.pid, it.open_calls) for it in view.activities]
            return run.state, run.iterations, calls, view.followed
        case subjects.CommitSubject():
            return (run.iterations,)
        case _:
            return view.commits, view.plan_name, run.iterations, view.followed
