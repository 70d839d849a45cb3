"""Chooses among the files that may be a folder's plan, and says why."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from ralph_tui.config.setup import relative_to_root
from ralph_tui.errors import RalphError
from ralph_tui.git.file_history import recent_edits
from ralph_tui.plans.find import Rank, candidates, missing_plans, read_candidates, worked_from
from ralph_tui.plans.model import Plan
from ralph_tui.plans.read import read_plan
from ralph_tui.plans.task_text import DONE_SIGNS, DONE_WORDS
from ralph_tui.plans.tracker_names import BEADS, is_tracker_name
from ralph_tui.scripts.model import NotFollowed, OwnLoop
from ralph_tui.scripts.trackers import TRACKER_NAMES, UNKNOWN_SELECTION, tracker_in
from ralph_tui.text import listed

_DONE_MARK = re.compile(
    rf"(?i)\[x\]|[{DONE_SIGNS}]|\b(?:passes|passed|completed?|done)\W+true"
    rf"|\bstat(?:us|e)\W+(?:{DONE_WORDS})\b"
)
_Candidate = tuple[Rank, Plan]


class PlanChoice(Struct, frozen=True):
    plan: Plan | None  # One without tasks is shown as text, and a run does not use it.
    plans: list[Plan] = []  # every plan that could be chosen, best first
    origin: str = ""
    not_followed: tuple[NotFollowed, ...] = ()
    is_awaited: bool = False  # It has no tasks yet, but the prompt works from it.
    tracker: str = ""  # the name of the one that has the tasks, in place of a `plan`


def choose_plan(
    root: Path, directory: Path, prompt: str, loop: OwnLoop | None, *, is_notes: bool = False
) -> PlanChoice:
    """`is_notes`: the text is not a prompt, but project notes that may say where the plan is."""
    if loop and loop.prompt_text and not loop.prompt:  # It still tells where the plan is.
        prompt, is_notes = loop.prompt_text, False
    of_script = _existing(root, (*loop.searched_files, *loop.named_files)) if loop else []
    searched = _existing(root, loop.searched_files) if loop else []
    ranks = candidates(directory, prompt, of_script, searched)
    found = read_candidates(ranks)
    plans = [plan for _, plan in found]
    instructions = "" if is_notes else prompt

    found, doubts, tracker = _without_tracker_sources(root, directory, found, instructions, loop)
    if tracker:
        origin = "named in the prompt" if instructions else "found by name"
        if loop and loop.tracker:
            origin = f"from {loop.script}"
        return PlanChoice(None, plans, origin, tracker=tracker)
    if missing := _missing_plan(root, directory, found, instructions, loop):
        doubts.append(f"The loop works from {missing}, which does not exist.")
        if loop and found and found[0][0] > Rank.NAMED_PLAN:  # It is some other list.
            found = []
    if found:
        choice = _choose_among(root, found, loop, of_script, is_notes=is_notes)
    elif plans or doubts:
        choice = PlanChoice(None)
    else:
        for path in of_script:
            if ranks.get(path, Rank.NAMED) > Rank.NAMED_PLAN:
                ranks.pop(path, None)
        choice = _without_tasks(root, ranks, is_notes=is_notes)
    told = (NotFollowed("plan", f"{why} --plan names a file to use.") for why in doubts)
    plans.sort(key=lambda plan: plan is not choice.plan)
    return replace(choice, plans=plans, not_followed=(*told, *choice.not_followed))


def _existing(root: Path, names: Sequence[str]) -> list[Path]:
    paths = [root / name for name in names]
    folders = [path.parent for path in paths if (path.parent.name, path.name) == ("issues", "*.md")]
    return [*filter(os.path.isfile, paths), *filter(os.path.isdir, folders)]


def _without_tracker_sources(
    root: Path, directory: Path, found: list[_Candidate], prompt: str, loop: OwnLoop | None
) -> tuple[list[_Candidate], list[str], str]:
    """A plan that nobody ticks is only where a tracker's tasks came from.

    Returns the plans that remain, any doubts, and the tracker if that is to be the plan.
    """
    if tracker := (loop and loop.tracker) or tracker_in(prompt):
        kept = [(rank, plan) for rank, plan in found if plan.done_count and rank <= Rank.NAMED_PLAN]
        if is_tracker_name(tracker) and not kept:
            return [], [], tracker
        return kept, [_unread_tracker(tracker)], ""
    if not (directory / ".beads").is_dir():
        return found, [], ""
    is_named = bool(found and (prompt or loop)) and found[0][0] <= Rank.NAMED_PLAN
    if kept := [(rank, plan) for rank, plan in found if plan.done_count or is_named]:
        return kept, [], ""
    if not (prompt or loop):
        return [], [], BEADS
    if not found:
        return [], [], ""
    name = relative_to_root(root, found[0][1].path)
    return [], [f"Nobody ticks {name}, and this repo uses beads, which --plan beads reads."], ""


def _unread_tracker(tracker: str) -> str:
    if tracker == UNKNOWN_SELECTION:
        return "The loop works from some of the GitHub issues; --plan github:LABEL reads those."
    if is_tracker_name(tracker):
        return f"The loop also uses a tracker, which --plan {tracker} reads."
    return f"The tasks are kept in {TRACKER_NAMES[tracker]}, which --plan-command can read."


def _missing_plan(
    root: Path, directory: Path, found: list[_Candidate], prompt: str, loop: OwnLoop | None
) -> str | None:
    """A plan that the prompt or the script names, and that nothing found can stand in for."""
    if found and found[0][0] == Rank.WORKED_FROM:
        return None
    missing = missing_plans(directory, worked_from(prompt))
    has_named_plan = found and found[0][0] == Rank.NAMED_PLAN
    if loop and not has_named_plan:
        missing += missing_plans(root, (name for name in loop.named_files if "*" not in name))
    if loop and (has_named_plan or not found):
        missing += missing_plans(directory, re.findall(r"[\w.-]+/[\w./-]+\.md\b", prompt)[:20])
    names = {plan.path.name.casefold() for _, plan in found}
    return next((name for name in missing if Path(name).name.casefold() not in names), None)


def _choose_among(
    root: Path,
    found: list[_Candidate],
    loop: OwnLoop | None,
    of_script: list[Path],
    *,
    is_notes: bool,
) -> PlanChoice:
    (best_rank, best), *others = found
    # A plan that the prompt names outranks one that only has a usual name, whatever was ticked.
    is_named = best_rank <= Rank.NAMED_PLAN
    rivals = [plan for rank, plan in others if not (is_named and rank == Rank.USUAL)]
    if rivals and (ticked := _ticked_last(root, best, rivals)):
        return PlanChoice(ticked, origin="ticked in git")
    origin = "found by name"
    if loop and best.path in of_script:
        origin = f"from {loop.script}"
    elif best_rank != Rank.USUAL:
        origin = "named in CLAUDE.md" if is_notes else "named in the prompt"

    equals = [plan for rank, plan in others if rank == best_rank and plan.open_tasks]
    first, *names = (relative_to_root(root, plan.path) for plan in (best, *equals))
    if names:
        why = f"{listed(names, 2)} could be the plan too"
    elif loop and loop.prompt_text and not loop.prompt and not is_named:
        why = f"{loop.script} does not say that it is the plan"
    else:
        return PlanChoice(best, origin=origin)
    guess = NotFollowed("plan", f"{first} is a guess: {why}. --plan chooses.")
    return PlanChoice(best, origin=origin, not_followed=(guess,))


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
        if is_notes or rank > Rank.NAMED_PLAN:
            return PlanChoice(plan)
        why = f"{relative_to_root(root, path)} has no tasks that can be read, so none are counted."
        return PlanChoice(plan, not_followed=(NotFollowed("plan", why),), is_awaited=True)
    return PlanChoice(None)
