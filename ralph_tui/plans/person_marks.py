"""Finds the marks that keep a task for a person: `(human)`, `[HUMAN]`, `(needs human)`, `HITL`.

A text that only mentions humans, as in "human-readable output", has no mark.
"""

import re

_READ_WIDTH = 2000  # patterns see no more of a line than this

_MAY_HAVE_MARK = re.compile(r"(?i)human|hitl")
_CODE = re.compile(r"(`+).+?\1")
_EMPHASIS = re.compile(r"[*\\]|(?<!\w)_+|_+(?!\w)")
_LEADING_ID = re.compile(r"(?i)\W*(?:(?:task|step|story|issue|phase) )?[\w.#-]*\d\w?[.):\]]* ")

_NEEDS_HUMAN = (
    r"(?:(?:needs?|requires?|ready[ _-]for)[ _-](?:a )?human(?: \w+)?"
    r"|human[ _-](?:only|required|needed|task|action|step)|hitl)"
)
_MARK = rf"(?:{_NEEDS_HUMAN}|human)"
_REASON = r"(?:\s*[:;]|\s+[—–-])"
# Not a call such as greet(human), a link, or the abbreviation after "human in the loop".
_BRACKETED = rf"(?<!\w)(?<!loop )[(\[] ?{_MARK}(?:{_REASON}[^()\[\]]*)? ?[)\]](?!\(\S*\))"
_CLAUSE = rf"(?:^\W*|[—–|:] ?| - ){_NEEDS_HUMAN}(?:\W*$|{_REASON}| \()"
_IN_ANY_TITLE = re.compile(rf"(?i){_BRACKETED}|{_CLAUSE}")
_IN_BACKTICKS = re.compile(rf"(?i)`(?:{_BRACKETED}|hitl)`")
_HITL_FIRST = re.compile(r"\W*HITL\s")
_HITL_LAST = re.compile(r"\S+ (\S+) #?HITL\W*$")
_TAKES_A_NOUN = ("for", "of", "to", "with", "without", "in", "on", "and", "or", "the", "via", "as")
_HITL_HEADING = re.compile(r"(?i)\W*HITL (?:tasks?|steps?|items?|issues?|stories|slices|work)\W*$")

_FIELD = re.compile(r"[\s>#+-]*([A-Za-z]+)\s*(?::(.*)|$)")
_VALUE = re.compile(rf"(?i)\W*{_NEEDS_HUMAN}(?:\W*$|{_REASON}|\.\s| \()|\s*{_BRACKETED}")
_MARKED_LINE = re.compile(rf"(?i)\s*{_BRACKETED}|[\s>+-]*(?:{_BRACKETED}|hitl)\W*$")
_WHO_FIELDS = ("owner", "assignee", "executor", "label", "labels", "tag", "tags")
PERSON_FIELDS = (*_WHO_FIELDS, "type", "kind", "mode", "category", "status")


def is_marked_heading(heading: str) -> bool:
    """Whether a heading keeps the tasks under it for a person."""
    if not _MAY_HAVE_MARK.search(heading):
        return False
    words = _words(heading)
    return bool(_IN_ANY_TITLE.search(words) or _HITL_HEADING.match(words))


def is_marked_task(markdown: str, detail: str = "") -> bool:
    """Whether a task's first line has the mark, or a line under it such as `Type: HITL`."""
    return _is_marked_title(markdown) or has_marked_line(detail)


def has_marked_line(detail: str) -> bool:
    """A mark on one bullet of several, such as a criterion, does not hold for the whole task."""
    if not _MAY_HAVE_MARK.search(detail):
        return False
    for line in detail.splitlines():
        line = _EMPHASIS.sub("", line[:_READ_WIDTH]).replace("`", "")
        field = _FIELD.match(line)
        if field and is_marked_field(field[1], field[2] or ""):
            return True
        if _MARKED_LINE.match(line):
            return True
    return False


def is_marked_field(name: str, value: str) -> bool:
    """Whether a field such as `type: HITL` or `labels: design, human` is a mark."""
    name = name.casefold()
    if name not in PERSON_FIELDS:
        return False
    parts = value.split(",")
    if name in _WHO_FIELDS and "human" in (part.strip(" \"'[]").casefold() for part in parts):
        return True
    return any(_VALUE.match(part) for part in parts)


def _is_marked_title(markdown: str) -> bool:
    if not _MAY_HAVE_MARK.search(markdown):
        return False
    words = _words(markdown)
    if _IN_ANY_TITLE.search(words) or _HITL_FIRST.match(words):
        return True
    last = _HITL_LAST.search(words)
    return bool(last and last[1].casefold() not in _TAKES_A_NOUN)


def _words(markdown: str) -> str:
    """The text without its id, emphasis and code. A mark in backticks counts at either end."""
    text = " ".join(_EMPHASIS.sub("", markdown[:_READ_WIDTH]).split())
    if leading_id := _LEADING_ID.match(text):
        is_part_of_mark = _MAY_HAVE_MARK.search(leading_id[0])
        text = text if is_part_of_mark else text[leading_id.end() :]
    if mark := _IN_BACKTICKS.match(text):
        text = mark[0].strip("`") + text[mark.end() :]
    last = re.search(r"\S+ (\S+) (`[^`]+`)$", text)
    if last and _IN_BACKTICKS.match(last[2]) and last[1].casefold() not in _TAKES_A_NOUN:
        text = text[: last.start(2)] + last[2].strip("`")
    return _CODE.sub("code", text)
