"""The gate's rules: what a review said, and what becomes of a task that is held."""

import re
from collections.abc import Collection

from msgspec.structs import replace

from ralph_tui.journal.events import Alert, HoldDecision, TaskProgress, TaskRef
from ralph_tui.journal.state import Run
from ralph_tui.rules.skipping import StuckTask
from ralph_tui.text import one_line, plain

_SCORE = re.compile(r"<score>\s*(100|[0-9]{1,2})\s*</score>")
_FINDINGS_KEPT = 8000


def score_of(final_message: str) -> int | None:
    """Only the last line counts, so a score quoted from the diff or the prompt never does."""
    last_line = plain(final_message).strip().rpartition("\n")[2]
    match = _SCORE.fullmatch(last_line.strip(" \t*`"))
    return int(match[1]) if match else None


def findings_of(message: str) -> str:
    """The end of a reviewer's message, without its score."""
    lines = plain(message).strip().split("\n")
    if "<score>" in lines[-1]:
        lines.pop()
    return "\n".join(lines).strip()[-_FINDINGS_KEPT:]


def held_alert(run: Run, progress: TaskProgress) -> Alert:
    title = one_line(progress.task.title, 80)
    has_more = progress.lane and (progress.uncommitted or progress.unsaved)
    where = f" The rest of its work is in {progress.directory}." if has_more else ""
    return Alert(
        kind="lane" if run.start.review is None else "review",
        level="stuck",
        evidence=f"“{title}” is held on {progress.branch}. {progress.why_held}{where}",
        next_move=f"None of it is on {progress.base}. Retry with a note, merge anyway, or skip it.",
    )


def stuck_task(run: Run, held: TaskProgress) -> StuckTask:
    attempts = tuple(
        iteration
        for iteration in run.iterations
        if iteration.start.lane == held.lane
        and iteration.start.task
        and iteration.start.task.key == held.task.key
    )
    return StuckTask(held.task, attempts, held, held_alert(run, held))


def unfinished_tasks(
    run: Run, base: str, *, merging: bool, retried: Collection[TaskRef]
) -> list[TaskProgress]:
    """The base's tasks that have a stage left, as they are once pending decisions are applied.

    `retried` are held tasks that get another try although the user has not decided on them.
    With `merging`, a branch that an earlier run left for a person to merge is taken up again.
    """
    decisions: dict[TaskRef, HoldDecision] = dict.fromkeys(retried, "retry")
    decisions |= {decided.task: decided.decision for decided in run.decisions}
    unfinished = []
    for progress in run.task_progress:
        if progress.base != base:
            continue
        if progress.stage == "held" and progress.task in decisions:
            unfinished.append(apply_decision(progress, decisions[progress.task]))
        elif progress.stage == "open" and merging:
            unfinished.append(replace(progress, stage="merge", rounds=0))
        elif not progress.settled:
            unfinished.append(progress)
    return unfinished


def apply_decision(held: TaskProgress, decision: HoldDecision) -> TaskProgress:
    match decision:
        case "retry":
            return replace(held, stage=held.held_at, rounds=0, why_held="", agent_failed=False)
        case "merge":
            return replace(held, stage="merge", forced=True, why_held="", agent_failed=False)
        case "skip":
            return replace(held, stage="skipped")
