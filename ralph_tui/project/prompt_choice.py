"""Finds a folder's prompt file by name, and tells a loop's instructions from project notes."""

import re
from difflib import SequenceMatcher
from pathlib import Path

from ralph_tui.errors import RalphError
from ralph_tui.plans.find import PLACES, find_file
from ralph_tui.prompts.prompt_file import read_prompt_file

PROMPT_NAMES = ("PROMPT_build.md", "PROMPT.md", "RALPH_PROMPT.md")

_WORDS_COMPARED = 1000
_TASK = r"(?:tasks?|stor(?:y|ies)|items?|features?|issues?|tickets?|box|checkbox|thing)"
_TAKES_A_TASK = re.compile(
    r"(?i)\b(?:pick|choose|select|take|find|do|implement|work on|complete|build)\b[^.\n]{0,40}"
    rf"\b(?:next|first|one|single|highest|top|most important)\b[^.\n]{{0,40}}\b{_TASK}\b"
)
_CLOSES_A_TASK = re.compile(r"(?i)\b(?:commit|tick|mark|check (?:it )?off|passes)\b|\[x\]")
_SPEAKS_TO_A_LOOP = re.compile(r"(?i)<promise>|\bautonomous\b|\bralph\b|\biterations?\b|\bloop\b")
_SHORT_NOTES = 1500


def find_prompt_file(directory: Path, agent: str) -> Path | None:
    """The file with a prompt's usual name, or the version of it that was written for this agent."""
    general = next(iter(_existing_files(directory, *PROMPT_NAMES)), None)
    if general is None or general.name.casefold() != "prompt.md":
        return general
    own = find_file(general.parent, f"{agent}.md")
    if own is None or not is_loop_prompt(own_text := read_or_nothing(own)):
        return general
    # Side by side, the two say much the same. Notes that describe the loop do not.
    one, other = (text.split()[:_WORDS_COMPARED] for text in (read_or_nothing(general), own_text))
    is_a_version = SequenceMatcher(None, one, other, autojunk=False).ratio() >= 0.5
    return own if is_a_version or (general.name.islower() and "<promise>" in own_text) else general


def claude_files(directory: Path) -> list[Path]:
    """The files that may be project notes or a loop's prompt."""
    return _existing_files(directory, "CLAUDE.md")


def is_loop_prompt(text: str) -> bool:
    """Whether the text tells an agent to take one task and finish it."""
    if not _TAKES_A_TASK.search(text):
        return "<promise>" in text and len(text) <= _SHORT_NOTES
    if len(text) <= _SHORT_NOTES:
        return True
    # Long notes often have a line on how to work, among much else.
    return bool(_CLOSES_A_TASK.search(text) and _SPEAKS_TO_A_LOOP.search(text[:_SHORT_NOTES]))


def read_or_nothing(path: Path) -> str:
    try:
        return read_prompt_file(path)
    except RalphError:
        return ""


def _existing_files(directory: Path, *names: str) -> list[Path]:
    paths = (find_file(directory, place + name) for place in PLACES for name in names)
    return [path for path in paths if path and path.is_file()]
