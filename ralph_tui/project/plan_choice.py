"""Chooses among the files that may be a folder's plan, and says why."""

import os
import re
from pathlib import Path

from msgspec import Struct

from ralph_tui.config.setup import relative_to_root
from ralph_tui.errors import RalphError
from ralph_tui.git.file_history import recent_edits
from ralph_tui.plans.find import Rank, candidates, read_candidates
from ralph_tui.plans.model import Plan
from ralph_tui.plans.read import read_plan
from ralph_tui.plans.task_text import DONE_SIGNS, DONE_WORDS
from ralph_tui.scripts.model import NotFollowed, OwnLoop
from ralph_tui.scripts.trackers import TRACKER_NAMES, tracker_in
from ralph_tui.text import listed

_DONE_MARK = re.compile(
    rf"(?i)\[x\]|[{DONE_SIGNS}]|\b(?:passes|passed|completed?|done)\W+true"
    rf"|\bstat(?:us|e)\W+(?:{DONE_WORDS})\b"
)


class PlanChoice(Struct, frozen=True):
    plan: Plan | None  # One without tasks is shown as text, and a run does not use it.
    plans: list[Plan] = []  # every plan that could be chosen, best first
    origin: str = ""
    not_followed: tuple[NotFollowed, ...] = ()
    is_awaited: bool = False  # It has no tasks yet, but the prompt works from it.


def choose_plan(
    root: Path, directory: Path, prompt: str, loop: OwnLoop | None, *, is_notes: bool = False
) -> PlanChoice:
    """`is_notes`: the text is not a prompt, but project notes that may say where the plan is."""
    of_script = _script_paths(root, loop)
    ranks = candidates(directory, prompt, of_script)
    found = read_candidates(ranks)
    plans = [plan for _, plan in found]

    stated_tracker = (loop and loop.tracker) or (not is_notes and tracker_in(prompt))
    if tracker := stated_tracker or ("beads" if (directory / ".beads").is_dir() else ""):
        # A plan that nobody ticks is only where the tracker's tasks came from.
        found = [
            (rank, plan)
            for rank, plan in found
            if plan.done_count or (rank == Rank.NAMED_PLAN and not (stated_tracker or is_notes))
        ]
        if stated_tracker or not found:
            why = f"The tasks are kept in {TRACKER_NAMES[tracker]}, which a run cannot read."
            told = (NotFollowed("plan", f"{why} --plan names a file."),)
            if not found:
                return PlanChoice(None, plans, not_followed=told)
            return PlanChoice(found[0][1], plans, "found by name", told)
    if not found:
        return _without_tasks(root, ranks, is_notes=is_notes)

    best_rank, best = found[0]
    # A plan that the prompt names outranks one that only has a usual name, whatever was ticked.
    rivals = [
        plan for rank, plan in found[1:] if (best_rank, rank) != (Rank.NAMED_PLAN, Rank.USUAL)
    ]
    if rivals and (ticked := _ticked_last(root, best, rivals)):
        others = [plan for plan in plans if plan is not ticked]
        return PlanChoice(ticked, [ticked, *others], "ticked in git")
    origin = "found by name"
    if loop and best.path in of_script:
        origin = f"from {loop.script}"
    elif best_rank != Rank.USUAL:
        origin = "named in CLAUDE.md" if is_notes else "named in the prompt"
    equals = [plan for rank, plan in found[1:] if rank == best_rank and plan.open_tasks]
    if not equals:
        return PlanChoice(best, plans, origin)
    first, *names = (relative_to_root(root, plan.path) for plan in (best, *equals))
    why = f"{first} is a guess: {listed(names, 2)} could be the plan too. --plan chooses."
    return PlanChoice(best, plans, origin, (NotFollowed("plan", why),))


def _script_paths(root: Path, loop: OwnLoop | None) -> list[Path]:
    paths = [root / name for name in loop.named_files] if loop else []
    folders = [path.parent for path in paths if (path.parent.name, path.name) == ("issues", "*.md")]
    return [*filter(os.path.isfile, paths), *filter(os.path.isdir, folders)]


def _ticked_last(root: Path, best: Plan, rivals: list[Plan]) -> Plan | None:
    """The plan that was ticked most recently, unless `best` was only written after that."""
    plans = [plan for plan in (best, *rivals) if plan.path.is_relative_to(root)]
    ticked = None
    for edit in recent_edits(root, [plan.path for plan in plans]):
        plan = next((plan for plan in plans if edit.path.is_relative_to(plan.path)), None)
        if plan is None:
            continue
        if plan.kind == "issues":
            is_tick = edit.is_new and edit.path.parent.name == "done"
        else:
            more_marks = len(_DONE_MARK.findall(edit.added)) > len(_DONE_MARK.findall(edit.removed))
            is_tick = more_marks and bool(edit.removed)
        if is_tick:
            ticked = ticked or plan
        if plan is best and (ticked or edit.is_new):
            return ticked
    return None  # `best` is not committed, or nothing was ticked.


def _without_tasks(root: Path, ranks: dict[Path, Rank], *, is_notes: bool) -> PlanChoice:
    for path, rank in ranks.items():
        try:
            plan = read_plan(path)
        except RalphError:
            continue
        if is_notes or rank != Rank.NAMED_PLAN:
            return PlanChoice(plan)
        why = f"{relative_to_root(root, path)} has no tasks that can be read, so none are counted."
        return PlanChoice(plan, not_followed=(NotFollowed("plan", why),), is_awaited=True)
    return PlanChoice(None)
