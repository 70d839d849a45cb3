"""Reads what a task's own words say: its title, id, state, priority and dependencies."""

import re

from ralph_tui.text import one_line

TITLE_WIDTH = 300
_READ_WIDTH = 2000  # patterns see no more of a line than this

CODE = re.compile(r"(?<!`)(`{1,3})(?!`)(.+?)\1")
_MARKUP = re.compile(r"[`<\[*~_\\]")
_COMMENT = re.compile(r"<!--.*?(?:-->|$)|<br ?/?>")
_LINK = re.compile(r"!?\[([^\[\]]+)\]\(([^()\s]*)\)")
_EMPHASIS = re.compile(
    r"(?<![\w*/\\])(\*{1,3}|~~|_(?!_))(?=[^\s*/.])(.{1,300}?)(?<=[^\s/\\])\1(?![A-Za-z0-9_*])"
)
_ESCAPED = re.compile(r"\\([\[\]*_#|<>.()-])")

_NUMBER = r"\d+(?:\.[0-9A-Z]+)*[a-z]?"
_CODED_ID = r"[A-Z]{1,10}(?:[-_.][A-Z]{1,10}){0,3}[-_.]?\d+(?:[-.][0-9A-Z]+\b)*[a-z]?"
_ID = re.compile(
    rf"\[?(?:(?P<coded>{_CODED_ID})|(?:(?i:task|step|story|issue|stage|phase) #?|#)"
    rf"(?P<named>{_NUMBER})|(?P<bare>\d+(?:\.[0-9A-Z]+)+[a-z]?|\d+(?=[.):\]])))[.):\]]*(?:\s|$)"
)
_REFERENCE = re.compile(
    rf"(?:(?i:tasks?|steps?|stor(?:y|ies)|issues?|stages?|phases?) )?#?"
    rf"(?:(?P<file>[\w./-]+\.md)|(?P<stem>0\d+)-[a-z][\w-]*|(?P<id>{_CODED_ID}|{_NUMBER}))(?![\w-])"
)
_DEPENDS = re.compile(
    r"(?i)(?:\b(?:blocked[ _-]by|depends[ _-]on)\b:?"
    r"|\b(?:dependenc(?:y|ies)|depends|deps):|(?<=\()depends\b"
    # "After 2 seconds" names no task.
    r"|(?:\b(?:requires|after):|(?<=\()after\b)(?![\s:*]*\d[\d.]*(?:m?s\b| (?!and\b)[a-z])))(.*)"
)
_BETWEEN_REFERENCES = re.compile(r"(?:[\s,&+*`'\"\[\]:]|\band\b|\([^()]*\))*")

_RANKS = {"critical": 0, "urgent": 0, "highest": 0, "high": 1, "medium": 2, "normal": 2, "low": 3}
_PRIORITY = re.compile(r"(?im)(?:^[ \t*+-]*|[(\[|] ?)priority[* ]*:[* ]*(\w+)|[(\[](P\d)[)\]]")
_STATUS = re.compile(r"(?im)^[ \t>*_+-]*(?:status|state)[*_ ]*[:：][*_` ]*(.+)")

DONE_SIGNS = "✅✓✔☑☒🟢"
OPEN_SIGNS = "⬜☐🔲◻□⚪⏳🔄🚧🟡🔴❌⛔🚫⏸⏭"
DONE_WORDS = r"done|completed?|finished|implemented|passed|passing|closed|resolved|fixed|shipped"
OPEN_WORDS = (
    r"to[ _-]?do|pending|not[ _-](?:yet )?(?:started|done|completed?|implemented)|in[ _-]progress"
    r"|wip|open|planned|incomplete|blocked|skipped|deferred|failed|failing|partial(?:ly)?|ready"
    r"|(?:in[ _-])?review|backlog|on[ _-]hold|cancell?ed|queued|started|next"
)
_STATE = re.compile(rf"(?i)[\W_]*(?:(?P<done>{DONE_WORDS})|{OPEN_WORDS})(?![^\W_])")


def readable(markdown: str) -> str:
    """One line of text without its inline markup."""
    text = markdown[:_READ_WIDTH].replace("\n", " ").replace("\0", "")
    if not _MARKUP.search(text):
        return one_line(text, TITLE_WIDTH)
    spans: list[str] = []

    def hold(code: re.Match[str]) -> str:
        spans.append(code[2])
        return "\0"

    text = _LINK.sub(r"\1", _COMMENT.sub(" ", CODE.sub(hold, text)))
    text = _ESCAPED.sub(r"\1", _EMPHASIS.sub(r"\2", _EMPHASIS.sub(r"\2", text)))
    for span in spans:
        text = text.replace("\0", span, 1)
    return one_line(text, TITLE_WIDTH)


def split_id(title: str) -> tuple[str, str]:
    """The id that a title starts with, if any, and the rest."""
    if found := _ID.match(title):
        return found["coded"] or found["named"] or found["bare"], title[found.end() :]
    return "", title


def references(text: str) -> list[str]:
    """The ids and file names that the text starts by listing."""
    text = _LINK.sub(_link_as_reference, text[:_READ_WIDTH])
    names: list[str] = []
    position = 0
    while gap := _BETWEEN_REFERENCES.match(text, position):
        found = _REFERENCE.match(text, gap.end())
        if not found:
            break
        names.append(found["file"] or found["stem"] or found["id"])
        position = found.end()
    return names


def _link_as_reference(link: re.Match[str]) -> str:
    """By its words, or where those are a title, by the numbered file that it leads to."""
    to_an_issue = re.fullmatch(r"(?:[\w./-]*/)?\d[\w-]*\.md", link[2])
    return link[2] if to_an_issue and not _REFERENCE.match(link[1]) else link[1]


def dependencies(text: str) -> tuple[str, ...]:
    listed = (name for found in _DEPENDS.finditer(text) for name in references(found[1]))
    return tuple(dict.fromkeys(listed))


def rank(priority: str) -> float | None:
    """`2`, `P2` and `medium` as a number."""
    word = priority.strip().casefold()
    if re.fullmatch(r"p?-?[0-9]{1,9}(\.[0-9]{1,9})?", word):
        return float(word.removeprefix("p"))
    return float(_RANKS[word]) if word in _RANKS else None


def stated_priority(text: str) -> float | None:
    if "riority" not in text and "P" not in text:
        return None
    found = _PRIORITY.search(text)
    return rank(found[1] or found[2]) if found else None


def status_line(text: str) -> str:
    """What follows `Status:` on the first line that starts so."""
    found = _STATUS.search(text)
    return found[1][:_READ_WIDTH] if found else ""


def state_of(value: str) -> bool | None:
    """Whether a status such as `✅`, `Complete` or `not started` means done. None: no status."""
    sign = value.lstrip("*_`[( ")[:1]
    if sign and sign in OPEN_SIGNS:
        return False
    if found := _STATE.match(value):
        return bool(found["done"])
    return True if sign and sign in DONE_SIGNS else None
