"""Recognises an agent's notes and status reports by their names, and the tasks that ask for one.

Names are a guess, so they only decide what counts as progress. Merges and undo treat these files
like any other.
"""

import re
from pathlib import PurePosixPath

from ralph_tui.plans.model import Task


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


_PROSE_SUFFIXES = (".md", ".markdown", ".mdx", ".rst", ".adoc", ".txt")
_TEXT_THAT_IS_CODE = re.compile(r"(?i)cmakelists|requirements|constraints|robots")
# What a loop's script or a test runner rewrites whenever it runs.
_STATE_FILE = re.compile(
    r"(?:^|/)(?:\.beads|test-results|playwright-report)/"
    r"|(?:^|/)\.(?:circuit_breaker_\w+|call_count|exit_signals|response_analysis|last[-_]\w+)$"
    r"|(?:^|/)(?:\.ralph[-_]\w+|\.?ralph[-_](?:state|status|progress|history))(?:\.json)?$"
    r"|^(?:\.[\w-]+/)?(?:[\w-]+[-_])?(?:status|state)\.jsonl?$|\.tsbuildinfo$"
)
_NOTES_FOLDER = re.compile(
    r"(?i)^(?:\.agent|\.ai|\.ralph\w+|\.planning|\.?(?:notes|reports|scratch|scratchpad|sessions)"
    r"|\.memory|memory-bank)/"
)
_AGENT_FOLDER = re.compile(r"(?i)^(?:agents?|\.agents|\.claude|\.codex|(?:scripts/)?ralph)/[^/]+$")
_PRODUCT_FOLDERS = _set(
    "src lib app content posts _posts pages public templates prompts skills commands rules specs "
    "examples fixtures testdata __fixtures__ __snapshots__"
)
# A name that ends in one of these words, as PROJECT_STATUS.md does, says what the file is.
_KINDS = _set(
    "status progress report summary notes note todo todos log worklog devlog journal scratchpad "
    "scratch handoff handover checkpoint verification validation assessment analysis audit review "
    "findings learnings lessons memory blockers blocked complete completed completion done success "
    "results session iteration check plan steps"
)
_QUALIFIERS = _set(
    "final latest current new old next updated update comprehensive daily project work task dev "
    "agent ralph loop run build test health maintenance implementation phase sprint fix learned"
)
_WRITTEN_FOR_USERS = re.compile(r"(?i)readme|release|change|upgrad|migration|template")
_DATE = re.compile(r"20\d\d[-_]?[01]\d[-_]?[0-3]\d")

_WRITES = re.compile(
    r"(?i)\b(?:write|document|draft|describe|summari[sz]e|docs?|documentation|guide)\b"
    r"|\b(?:add|create|produce|prepare|generate|publish)\b.*\b(?:report|summary|notes|analysis)\b"
)
_INVESTIGATES = re.compile(
    r"(?i)\b(?:audit|research|investigate|analy[sz]e|assess|evaluate|review|compare|benchmark"
    r"|survey|verify|validate|document|summari[sz]e|write (?:up|down))\b"
)
_RUNNING_NOTES = _set("todo todos progress status scratchpad log notes plan memory learnings")


def is_prose(path: str) -> bool:
    file = PurePosixPath(path)
    if file.suffix.lower() == ".txt" and _TEXT_THAT_IS_CODE.search(file.stem):
        return False
    return file.suffix.lower() in _PROSE_SUFFIXES


def is_note(path: str) -> bool:
    """Whether a file looks like a record of the work, and not like a part of it."""
    file = PurePosixPath(path)
    if _STATE_FILE.search(path):
        return True
    if not is_prose(path) or _WRITTEN_FOR_USERS.search(file.stem):
        return False
    if not _PRODUCT_FOLDERS.isdisjoint(file.parent.parts):
        return False
    if _NOTES_FOLDER.match(path):
        return True
    stands_out = file.stem.isupper() or bool(_DATE.search(file.stem))
    if stands_out and _AGENT_FOLDER.match(path):
        return True
    words = [word for word in _words(file.stem) if word not in _QUALIFIERS]
    if not words or words[-1] not in _KINDS:
        return False
    # docs/order-status.md and docs/cli/status.md are more likely pages of a manual.
    is_numbered = any(character.isdigit() for character in file.stem)
    return stands_out or (_KINDS.issuperset(words) and (len(file.parts) <= 2 or is_numbered))


def task_asks_for(task: Task, path: str) -> bool:
    """Whether a task names the file, or is to write something that goes by the file's name."""
    file = PurePosixPath(path)
    if file.name.lower() in task.title.lower():
        return True
    if text_asks_for("\n".join((task.detail, *task.criteria)), path):
        return True
    shared = set(_words(file.stem)).intersection(_words(task.title)) - _QUALIFIERS
    return bool(shared and is_prose(path) and _WRITES.search(task.title))


def text_asks_for(text: str, path: str) -> bool:
    """Whether instructions name the file as a result. They name running notes too, as a habit."""
    return PurePosixPath(path).name.lower() in text.lower() and not _is_running_notes(path)


def reports_on(task: Task, path: str) -> bool:
    """Whether the file may hold the findings of a task that has no other result."""
    return is_prose(path) and bool(_INVESTIGATES.search(task.title)) and not _is_running_notes(path)


def _is_running_notes(path: str) -> bool:
    return (_RUNNING_NOTES | _QUALIFIERS).issuperset(_words(PurePosixPath(path).stem))


def _words(text: str) -> list[str]:
    return re.findall(r"[a-z]{2,}", text.lower())
