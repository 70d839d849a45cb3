"""Finds a repository's plans, looking only in the usual places and where the prompt points."""

import os
import re
from collections.abc import Iterable, Sequence
from enum import IntEnum
from fnmatch import fnmatchcase
from pathlib import Path

from ralph_tui.plans.formats import FORMATS
from ralph_tui.plans.issues import is_issue
from ralph_tui.plans.model import Plan, PlanError
from ralph_tui.plans.read import read_plan

PLACES = ("", ".ralph/", "ralph/", "scripts/ralph/", "plans/")

_MORE_PLACES = ("agent/", ".agent/", ".agents/", ".agents/tasks/", ".opencode/plans/")

_LOOP_NAMES = (
    "implementation_plan.md",
    "fix_plan.md",
    "@fix_plan.md",
    "prd.json",
    "feature_list.json",
    "ralph_task.md",
    "prd.yaml",
    "prd.yml",
)
_GENERAL_NAMES = ("prd.md", "plan.md", "task_plan.md", "tasks.md", "todo.md", "tasks.json")
_PATTERNS = (
    *(place + name for name in _LOOP_NAMES for place in PLACES),
    ".taskmaster/tasks/tasks.json",
    "tasks/prd.json",
    "issues",
    *(place + name for name in _GENERAL_NAMES for place in PLACES),
    *(place + name for name in ("tasks.yaml", "tasks.yml") for place in PLACES),
    ".ralphy/prd.md",
    "tasks/prd-*.md",
    "docs/plans/*.md",
    "specs/*/tasks.md",
    ".kiro/specs/*/tasks.md",
    *(place + name for name in (*_LOOP_NAMES, *_GENERAL_NAMES) for place in _MORE_PLACES),
    ".agents/tasks/*.json",
    ".agents/tasks/*.md",
    ".opencode/plans/*.md",
    "agent/*plan*.md",
)
_PATH = re.compile(r"[\w@./\\*${}-]+")
_VARIABLE = re.compile(r"^@?[${][^/]*/")  # as in $SCRIPT_DIR/prd.json
_VARIABLE_DEPTH = 3
_FOLDERS_A_LEVEL = 300
_QUOTED = re.compile(r"[`\"']([^`\"'\n]{1,200}\.\w{2,8})[`\"']")
_SUFFIXES = (".txt", *(suffix for row in FORMATS.values() for suffix in row.suffixes))
_PLAN_NAME = re.compile(
    r"(?<![a-z])(?:plans?|prd|todos?|tasks?|backlog|roadmap|stories|issues|feature_list)(?![a-z])"
)
# A log's boxes are all ticked, so taking one for the plan would end the run at once.
_LOG_NAME = re.compile(r"(?:progress|activity|changelog|log)\.\w+", re.IGNORECASE)
_WORKED_FROM = re.compile(
    r"(?i)\b(?:(?:tick|mark|check)\b(?:[^.\n]{0,40}\b(?:done|complete\w*|off)| it| the box)"
    r"|(?:next|first|one|unchecked|incomplete)\b[^.\n]{0,30}\b(?:task|story|item))"
    r"[^.\n]{0,20}? (?:in|of|from) (?:the )?[`*]*@?([\w./-]+\.(?:md|json|ya?ml|txt))\b"
)
_BACKGROUND = re.compile(
    r"(?<![a-z])(?:readme|agents?|claude|gemini|contributing|progress|prompt|template|example"
    r"|notes|log|guide(?:lines)?|conventions)(?![a-z])"
)
_SPEC = re.compile(r"(?<![a-z])(?:specs?|specifications?|design|architecture)(?![a-z])")


class Rank(IntEnum):
    """How likely a file is to be the plan. Lower is likelier."""

    WORKED_FROM = -1  # the prompt or the script takes its tasks from there
    NAMED_PLAN = 0  # the prompt names it, and its name is a plan's
    NAMED = 1
    USUAL = 2
    MENTIONED = 3  # a README, spec or guide that the prompt names


def find_plans(root: Path, prompt: str = "") -> list[Plan]:
    """The readable plans that have tasks, best first."""
    return [plan for _, plan in read_candidates(candidates(root, prompt))]


def read_candidates(ranks: dict[Path, Rank]) -> list[tuple[Rank, Plan]]:
    """Those that are readable plans with tasks, best first."""
    found: list[tuple[Rank, Plan]] = []
    for path, rank in ranks.items():
        try:
            plan = read_plan(path)
        except PlanError:
            outranked = any(other < rank or plan.open_tasks for other, plan in found)
            if rank not in (Rank.NAMED, Rank.MENTIONED) and not outranked:
                raise
            continue
        if plan.open_tasks or (plan.tasks and not _LOG_NAME.fullmatch(path.name)):
            found.append((rank, plan))
    return sorted(found, key=lambda entry: (entry[0], not entry[1].open_tasks))


def names_plan(text: str, plan: Path, root: Path) -> bool:
    """Whether a prompt mentions this plan."""
    wanted = os.path.realpath(root / plan)
    named = _named(_FolderIndex(root), text)
    if any(os.path.realpath(path) == wanted for path in named):
        return True
    # A bare name will do for a plan anywhere, unless it is also the name of another file.
    name = plan.name.casefold()
    if not plan.suffix:  # "issues" is just a word
        return False
    is_taken = any(path.name.casefold() == name for path in named)
    return not is_taken and any(word.casefold() in (name, f"@{name}") for word in _words(text))


def find_file(root: Path, relative: str) -> Path | None:
    """The file or folder at this path in any letter case; the exact case first."""
    return next(iter(_FolderIndex(root).matching(relative)), None)


class _FolderIndex:
    """Looks paths up in any letter case, listing each folder once."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._listings: dict[Path, dict[str, list[str]]] = {}

    def matching(self, pattern: str) -> list[Path]:
        paths = [self.root]
        for part in Path(pattern).parts:
            paths = [path / name for path in paths for name in self._names(path, part)]
        return [path for path in paths if os.path.exists(path)]

    def _names(self, folder: Path, part: str) -> list[str]:
        if part in ("..", "/"):
            return [part]
        listing, folded = self.listing(folder), part.casefold()
        if "*" in part:
            return [name for key in listing if fnmatchcase(key, folded) for name in listing[key]]
        return sorted(listing.get(folded, ()), key=lambda name: name != part)

    def listing(self, folder: Path) -> dict[str, list[str]]:
        if folder not in self._listings:
            listing = self._listings[folder] = {}
            try:
                for name in sorted(os.listdir(folder)):
                    listing.setdefault(name.casefold(), []).append(name)
            except OSError:  # missing, a file, or not ours to read
                pass
        return self._listings[folder]


def worked_from(prompt: str) -> list[str]:
    """The files from which a prompt says to take a task, or in which to tick it."""
    return list(dict.fromkeys(_WORKED_FROM.findall(prompt)))


def missing_plans(root: Path, names: Iterable[str]) -> list[str]:
    """Those of the names that sound like a plan's, and that no file has."""
    folders = _FolderIndex(root)
    return [name for name in names if _sounds_like_a_plan(name) and not _named(folders, name)]


def _sounds_like_a_plan(name: str) -> bool:
    rank = _rank_of_named(Path(), Path(name))
    return rank == Rank.NAMED_PLAN or (rank == Rank.NAMED and bool(_PLAN_NAME.search(name.lower())))


def candidates(
    root: Path, prompt: str = "", of_script: Sequence[Path] = (), searched: Sequence[Path] = ()
) -> dict[Path, Rank]:
    """Each file or folder that may be a plan, with its rank, best first. None is read.

    `of_script` are the paths that the user's loop script names. They come first in their rank.
    In `searched` it looks for open tasks.
    """
    folders = _FolderIndex(root)
    usual = [
        path
        for pattern in _PATTERNS
        for path in folders.matching(pattern)
        if os.path.isdir(path) == (pattern == "issues")
    ]
    order = {path: index for index, path in enumerate(usual)}
    ranks = dict.fromkeys(usual, Rank.USUAL)
    # A bare "prd.json" in the prompt is the script's, though another folder has one too.
    taken = {path.name.casefold() for path in of_script}
    of_prompt = [path for path in _named(folders, prompt) if path.name.casefold() not in taken]
    for path in (*of_script, *of_prompt):
        if _LOG_NAME.fullmatch(path.name):
            continue
        if path in order:
            ranks[path] = Rank.NAMED_PLAN
        else:
            ranks[path] = _rank_of_named(root, path)
    for path in (*searched, *_named(folders, " ".join(worked_from(prompt)))):
        is_shadowed = path.name.casefold() in taken and path not in (*of_script, *searched)
        if not is_shadowed:
            ranks[path] = Rank.WORKED_FROM
    ranked = sorted(
        ranks, key=lambda path: (ranks[path], path not in of_script, order.get(path, len(order)))
    )
    distinct: dict[str, Path] = {}
    for path in ranked:
        distinct.setdefault(os.path.realpath(path), path)
    return {path: ranks[path] for path in distinct.values()}


def _rank_of_named(root: Path, path: Path) -> Rank:
    """The rank of a file that the prompt names, and that is not in a usual place."""
    name = path.name.casefold()
    if _BACKGROUND.search(name):
        return Rank.MENTIONED
    if _PLAN_NAME.search(name):
        return Rank.NAMED_PLAN
    if _SPEC.search(os.path.relpath(path, root).casefold()):
        return Rank.MENTIONED
    return Rank.NAMED


def _words(text: str) -> list[str]:
    """The words and quoted phrases of a prompt that may be paths."""
    distinct = dict.fromkeys(_PATH.findall(text))
    words = (word.replace("\\_", "_").replace("\\", "/") for word in distinct)
    trimmed = (word.rstrip(".*-_").lstrip("*") for word in words)
    return list(dict.fromkeys((*trimmed, *_QUOTED.findall(text))))


def _named(folders: _FolderIndex, text: str) -> list[Path]:
    """The existing files and issue folders that the text names, in its order."""
    named: list[Path] = []
    words = _words(text)
    # As in "keep your list in .agent/ as TODO.md"
    places = (*PLACES, *[word for word in words if word.endswith("/") and "*" not in word][:20])
    for word in words:
        word = word.replace(f"{folders.root}/", "", 1)
        word, has_variable = _VARIABLE.subn("", word)
        if issues := re.match(r"(?i)@?((?:[^*]*/)?issues)/", word):
            folder = _look_up(folders, issues[1])
            if folder and _is_issue_folder(folders, folder):
                named.append(folder)
                continue
        if word.casefold().endswith(_SUFFIXES) and "*" not in word:
            if path := _look_up(folders, word, places):
                named += filter(os.path.isfile, [path])
            elif has_variable and _PLAN_NAME.search(word.casefold()):
                named += _in_any_folder(folders, word)
    return list(dict.fromkeys(named))


def _in_any_folder(folders: _FolderIndex, name: str) -> list[Path]:
    """For `{project}/PLAN.md`: the files of that name, in the nearest folders that have one."""
    level = [folders.root]
    for _ in range(_VARIABLE_DEPTH):
        level = [
            path
            for folder in level
            for names in folders.listing(folder).values()
            if names[0] != "node_modules" and not names[0].startswith(".")
            if os.path.isdir(path := folder / names[0])
        ][:_FOLDERS_A_LEVEL]
        if found := [folder / name for folder in level if os.path.isfile(folder / name)]:
            return found if ".." not in name else []
    return []


def _is_issue_folder(folders: _FolderIndex, folder: Path) -> bool:
    return any(is_issue(name) or name == "done" for name in folders.listing(folder))


def _look_up(folders: _FolderIndex, word: str, places: Sequence[str] = PLACES) -> Path | None:
    # "@" is part of some names, and also how agents are pointed at a file.
    for place in places:
        for name in (word, word.removeprefix("@"), f"@{word}"):
            if "/" not in (place[:1], name[:1]) and ".." not in Path(place + name).parts:
                for path in folders.matching(place + name):
                    return path
    return None
