"""How a task stands in the review gate, for every pane that speaks of it."""

from textual.content import Content

from ralph_tui.journal.events import BUILDING, Reviewed, TaskProgress
from ralph_tui.journal.state import Iteration, Run
from ralph_tui.ui.marks import ACCENT, ERROR, MARKS, MUTED, PRIMARY, SUCCESS, WARNING

Step = tuple[str, str]  # a stage's name, and how it went: a key of `MARKS`

_RESTING = {
    "held": ("!", ERROR),
    "merged": ("✓", SUCCESS),
    "open": ("↗", PRIMARY),
    "skipped": ("~", WARNING),
}


def held(run: Run) -> list[TaskProgress]:
    """The tasks that wait for the user's ruling."""
    return [progress for progress in run.task_progress if progress.stage == "held" and not run.end]


def in_hand(run: Run) -> list[TaskProgress]:
    return [progress for progress in run.task_progress if not progress.settled and not run.end]


def reviews_of(run: Run, progress: TaskProgress) -> list[Reviewed]:
    return [review for review in run.reviews if review.task.key == progress.task.key]


def review_in(run: Run, it: Iteration) -> Reviewed | None:
    reviews = reversed(run.reviews) if it.start.role == "review" else ()
    return next((review for review in reviews if review.number == it.number), None)


def score_of(run: Run, score: int | None) -> tuple[str, str]:
    """Against the mark, in words and a colour."""
    mark = run.start.review or 0
    if score is None:
        return "no score", ERROR
    return (f"{score}≥{mark}", SUCCESS) if score >= mark else (f"{score}<{mark}", ERROR)


def stage_of(run: Run, progress: TaskProgress) -> str:
    """Checks run inside a build or a fix, but are a stage to the reader."""
    if progress.lane and progress.stage == "build" and not progress.prepared:
        return "setup"
    working = (it for it in run.open_iterations if it.start.lane == progress.lane)
    if progress.stage in BUILDING and any(it.number in run.checking for it in working):
        return "checks"
    return "CI" if progress.stage == "ci" else progress.stage


def standing(run: Run, progress: TaskProgress) -> tuple[str, str, str]:
    """A glyph, words and a colour."""
    stage = stage_of(run, progress)
    if stage == "merged" and progress.forced:
        return "!", "merged anyway", WARNING
    if stage in _RESTING:
        glyph, colour = _RESTING[stage]
        return glyph, "left open" if stage == "open" else stage, colour
    return ("■", f"stopped at {stage}", WARNING) if run.end else ("▶", stage, ACCENT)


def round_of(run: Run, progress: TaskProgress) -> int:
    """The one it is in, or the last that it had."""
    return max(
        1, progress.rounds + (progress.stage not in ("held", "skipped") and not progress.forced)
    )


def steps(run: Run, progress: TaskProgress) -> list[Step]:
    """The stages that this run has, in order."""
    start, now, reviews = run.start, stage_of(run, progress), reviews_of(run, progress)
    fixed = progress.rounds > 0 or len(reviews) > 1 or now == "fix"
    wanted = {"checks": start.checks, "smoke": start.smoke, "fix": fixed, "CI": start.pr}
    wanted |= {"setup": False, "review": start.review is not None}
    every = ("branch", "setup", "build", "checks", "smoke", "review", "fix", "CI", "merge")
    names = [name for name in every if wanted.get(name, True) or name == now]
    states = dict.fromkeys(names, "open")
    if now in names or now in ("merged", "open"):
        reached = names.index(now) if now in names else len(names) - (now == "open")
    else:
        held_at = progress.held_at.replace("ci", "CI")
        reached = names.index(held_at) if held_at in names else 1
    states |= dict.fromkeys(names[:reached], "done")
    fixing = now == "fix" or (now == "held" and progress.held_at == "fix")
    if fixing and not reviews:  # A smoke test sent it back.
        states |= {"review": "open"} if "review" in states else {}
        states |= {"smoke": "failed"} if start.smoke else {}
    if reviews and not reviews[-1].passed and now in ("fix", *_RESTING, "CI", "merge"):
        states["review"] = "failed"
    if now in names:
        states[now] = "current"
    return list(states.items())


def strip(run: Run, progress: TaskProgress, width: int) -> Content:
    """The steps on one line. Those furthest from the present one give way."""
    shown = steps(run, progress)
    while True:
        parts = [
            Content.styled(f"{MARKS[state][0] * (state != 'open')}{name}", MARKS[state][1])
            for name, state in shown
        ]
        for gap in (" › ", " "):
            line = Content.styled(gap, MUTED).join(parts)
            if line.cell_length <= width or len(shown) == 1:
                return line
        at = next((at for at, step in enumerate(shown) if step[1] != "done"), len(shown))
        shown = shown[1:] if at * 2 >= len(shown) else shown[:-1]
