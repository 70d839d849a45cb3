"""Finds the explicit marks that let a task stay open. Merely using such a word is no mark."""

import re

from ralph_tui.plans.model import Aside
from ralph_tui.plans.wording import CODE, dependencies, readable, split_id, status_line

# What we write. It is never part of a title, so a task keeps its key with it and without it.
SKIP_MARK = " (SKIPPED by the user)"

_WORDS = (
    r"(?P<optional>optional|nice[ -]to[ -]haves?|stretch(?: goals?)?)"
    r"|(?P<skipped>skip(?:ped)?|deferred|cancell?ed|won['’]?t[ _-]?(?:do|fix)|out of scope)"
    r"|(?P<blocked>blocked|on[ _-]hold)"
)
_STATUS = re.compile(rf"(?i)[\W_]*(?:{_WORDS})\b")
# The word stands alone, or goes on to give a reason.
_MARK = re.compile(
    rf"(?i)[\W_]*(?:{_WORDS})"
    r"(?:[\W_]*$|\s*[:;]|\s*\(.*\)\W*$|\s+[—–-]|(?<=ed)\s+(?:by|on|until|because|due|pending)\b"
    r"|\s+for (?:now|mvp|v\d))"
)
_LEADING_TAG = re.compile(r"[\W_]*?[(\[]([^()\[\]]*)[)\]]\s*")
_TRAILING_TAG = re.compile(r"[(\[]((?:[^()\[\]]|\([^()]*\))*)[)\]][\s.]*$")
_CLAUSE = re.compile(r"\s(?:[—–|→]|--?)\s|—|[⛔🚫⏭⚠]|(?<=\w\.)\s")
_SHOUTED = re.compile(r"\s(?:BLOCKED|SKIPPED|DEFERRED):")
_BOLD_END = re.compile(r"\*\*([^*]+)\*\*\W*$")
_NOTE = re.compile(
    r"(?im)^[^\w\n]*(blocked|skipped)[* ]*:[* ]*+(?!no\W*$|none|nothing|false|n/a)(\S.*)"
)
_STRUCK = re.compile(r"(?:\S+ )?~~[^~]+~~\s*(?:$|[—–(:\[-])")
_ANY_WORD = re.compile(rf"(?i){_WORDS}|manual|~~")

_KINDS_OF_WORK = (
    r"tasks?|items?|work|steps?|features?|enhancements?|improvements?|ideas?|extras?|goals?|plans?"
    r"|considerations?|phases?|extensions?|polish|follow[ -]?ups?|roadmap|scope|iterations?|only"
    r"|tests?|testing|verification|validation|qa|checks?|checklist|review|actions?|required|and"
    r"|backlog|later|mvp|post|v\d+|releases?|versions?|optimi[sz]ations?|priority|low|issues"
)
_HEADING = re.compile(
    rf"(?i)[\W_]*(?:(?:{_KINDS_OF_WORK})\W+){{0,2}}"
    rf"(?:{_WORDS}|future|manual|success criteria|post-completion)"
    rf"(?:\W+(?:{_KINDS_OF_WORK}|optional|future|manual|deferred|skipped|blocked))*[\W_]*"
)


def aside_of_status(status: str) -> Aside:
    return "" if dependencies(status) else _kind(_STATUS.match(status))


def aside_of_heading(heading: str) -> Aside:
    for part in re.split(r"[:()\[\]]|\s[—–-]\s", split_id(heading)[1]):
        if found := _HEADING.fullmatch(part):
            return _kind(found) or "optional"
    return ""


def aside_of_task(markdown: str, detail: str = "") -> Aside:
    """The mark in a task's first line, or in a `Status:` or `Blocked:` line under it."""
    if _ANY_WORD.search(markdown) and (aside := _aside_of_title(markdown[:2000])):
        return aside
    if note := _NOTE.search(detail):
        return aside_of_status(f"{note[1]} by {note[2]}")
    return aside_of_status(status_line(detail))


def _aside_of_title(markdown: str) -> Aside:
    markdown = CODE.sub("code", markdown)
    if _STRUCK.match(markdown):
        return "skipped"
    title = split_id(readable(markdown))[1]
    tags = []
    while tag := _LEADING_TAG.match(title):
        tags.append(tag[1])
        title = title[tag.end() :]
    clauses = _CLAUSE.split(title)
    for clause in clauses:
        tag = _TRAILING_TAG.search(clause)
        # In "name, email (optional)" it is the last field that is optional.
        if tag and not (tag[1] == "optional" and "," in clause):
            tags.append(tag[1])
    if any(tag.casefold() in ("manual", "manual step") for tag in tags):
        return "optional"
    if shouted := _SHOUTED.search(title):
        tags.append(title[shouted.start() :])
    if (bold := _BOLD_END.search(markdown)) and bold[1][0].isupper():
        tags.append(bold[1])
    marks = (_MARK.match(part) for part in (*tags, *clauses) if not dependencies(part))
    return _kind(next(filter(None, marks), None))


def _kind(found: re.Match[str] | None) -> Aside:
    kinds: tuple[Aside, ...] = ("optional", "skipped", "blocked")
    return next((kind for kind in kinds if found and found[kind]), "")
