"""Reads what a task's own text says: checkbox, title, id, status, priority and dependencies.

It also finds the marks that set a task aside, so that it may stay open. Merely using a word such
as "optional" is no mark.
"""

import re

from msgspec import Struct
from msgspec.structs import replace

from ralph_tui.plans.model import Aside, Task
from ralph_tui.plans.person_marks import is_marked_heading, is_marked_task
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
# Such as `t101`. Words such as `oauth2` have that form too: see `with_lower_case_ids`.
_LOWER_CASE_ID = r"(?P<prefix>[a-z]{1,10})(?:[-_][a-z]{1,10}){0,3}[-_]?\d+(?:\.\d+)*[a-z]?"
_LEADING_LOWER_CASE_ID = re.compile(rf"\[?(?P<id>{_LOWER_CASE_ID})[.):\]]*(?:\s|$)")
_REFERENCE = re.compile(
    rf"(?:(?i:tasks?|steps?|stor(?:y|ies)|issues?|stages?|phases?) )?#?"
    rf"(?:(?P<file>[\w./-]+\.md)|(?P<stem>0\d+)-[a-z][\w-]*"
    rf"|(?P<id>{_CODED_ID}|{_NUMBER}|{_LOWER_CASE_ID}(?! (?!and\b)[a-z]+\b(?!:))))(?![\w-])"
)
_TASK_LINE = re.compile(
    rf"\**(?:{_CODED_ID}|(?i:task|story|step) #?{_NUMBER})(?:\*\*|[.:)]| [—–-] )"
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
_STATUS = re.compile(
    r"(?im)^[ \t>*_+-]*(?:status|state|(?:completion|completed?|done)(?=[*_: ]+\[.?\]))"
    r"[*_ ]*[:：][*_` ]*(.+)"
)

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


def starts_with_task_id(line: str) -> bool:
    """Whether a line opens as `T1. Login` and `**Task 2: Search**` do."""
    return bool(_TASK_LINE.match(line))


def split_id(title: str) -> tuple[str, str]:
    """The id that a title starts with, if any, and the rest."""
    if found := _ID.match(title):
        return found["coded"] or found["named"] or found["bare"], title[found.end() :]
    return "", title


def lower_case_id(title: str) -> str:
    """The word that a title starts with, if it could be an id in lower case."""
    found = _LEADING_LOWER_CASE_ID.match(title)
    return found["id"] if found else ""


def with_lower_case_ids(tasks: list[Task]) -> list[Task]:
    """Keeps a lower-case id or dependency only if the plan uses its prefix for both."""

    def prefix(name: str) -> str:
        found = re.fullmatch(_LOWER_CASE_ID, name.lower())
        return found["prefix"] if found else ""

    needed = {prefix(name) for task in tasks for name in task.depends_on}
    if not any(needed):
        return tasks
    ids = [task.id or lower_case_id(task.title) for task in tasks]
    group_ids = (name for task in tasks for name in task.group_ids)
    in_use = needed & set(map(prefix, (*ids, *group_ids)))

    def is_id(name: str) -> bool:
        return not re.fullmatch(_LOWER_CASE_ID, name) or prefix(name) in in_use

    return [
        replace(task, id=id if is_id(id) else "", depends_on=tuple(filter(is_id, task.depends_on)))
        for task, id in zip(tasks, ids, strict=True)
    ]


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
    """A link's text; or where that is only a title, the numbered file that it leads to."""
    to_an_issue = re.fullmatch(r"(?:[\w./-]*/)?\d[\w-]*\.md", link[2])
    if to_an_issue and not _REFERENCE.match(link[1]):
        return link[2]
    return link[1]


def dependencies(text: str) -> tuple[str, ...]:
    """The ids after "depends on", "blocked by" and the like."""
    listed = (name for found in _DEPENDS.finditer(text) for name in references(found[1]))
    return tuple(dict.fromkeys(listed))


def rank(priority: str) -> float | None:
    """`2`, `P2` and `medium` as a number."""
    word = priority.strip().casefold()
    if re.fullmatch(r"p?-?[0-9]{1,9}(\.[0-9]{1,9})?", word):
        return float(word.removeprefix("p"))
    if word in _RANKS:
        return float(_RANKS[word])
    return None


def stated_priority(text: str) -> float | None:
    """The priority in `Priority: high` or `(P1)`."""
    if "riority" not in text and "P" not in text:
        return None
    if found := _PRIORITY.search(text):
        return rank(found[1] or found[2])
    return None


def status_line(text: str) -> str:
    """What follows `Status:` on the first line that starts so."""
    if found := _STATUS.search(text):
        return found[1][:_READ_WIDTH]
    return ""


def state_of(value: str) -> bool | None:
    """Whether a status such as `✅`, `Complete` or `not started` means done. None: no status."""
    if (box := leading_box(value)) and not box.text:
        return box.done
    sign = value.lstrip("*_`[( ")[:1]
    if not sign:
        return None
    if sign in OPEN_SIGNS:
        return False
    if found := _STATE.match(value):
        return bool(found["done"])
    if sign in DONE_SIGNS:
        return True
    return None


# --- Marks that set a task aside ---

# The mark that we write. It is never part of a title, so a task keeps its key when skipped.
SKIP_MARK = " (SKIPPED by the user)"

_ASIDE_WORDS = (
    r"(?P<optional>optional|nice[ -]to[ -]haves?|stretch(?: goals?)?)"
    r"|(?P<skipped>skip(?:ped)?|deferred|cancell?ed|won['’]?t[ _-]?(?:do|fix)|out of scope)"
    r"|(?P<blocked>blocked|on[ _-]hold)"
)
_ASIDE_STATUS = re.compile(rf"(?i)[\W_]*(?:{_ASIDE_WORDS})\b")
# The word stands alone, or goes on to give a reason.
_ASIDE_MARK = re.compile(
    rf"(?i)[\W_]*(?:{_ASIDE_WORDS})"
    r"(?:[\W_]*$|\s*[:;]|\s*\(.*\)\W*$|\s+[—–-]|(?<=ed)\s+(?:by|on|until|because|due|pending)\b"
    r"|\s+for (?:now|mvp|v\d))"
)
_LEADING_TAG = re.compile(r"[\W_]*?[(\[]([^()\[\]]*)[)\]]\s*")
_TRAILING_TAG = re.compile(r"[(\[]((?:[^()\[\]]|\([^()]*\))*)[)\]][\s.]*$")
_CLAUSE = re.compile(r"\s(?:[—–|→]|--?)\s|—|[⛔🚫⏭⚠]|(?<=\w\.)\s")
_UPPERCASE_MARK = re.compile(r"\s(?:BLOCKED|SKIPPED|DEFERRED):")
_BOLD_END = re.compile(r"\*\*([^*]+)\*\*\W*$")
_ASIDE_NOTE = re.compile(
    r"(?im)^[^\w\n]*(blocked|skipped)[* ]*:[* ]*+(?!no\W*$|none|nothing|false|n/a)(\S.*)"
)
_STRUCK = re.compile(r"(?:\S+ )?~~[^~]+~~\s*(?:$|[—–(:\[-])")
_MAY_HAVE_MARK = re.compile(rf"(?i){_ASIDE_WORDS}|manual|~~")

_KINDS_OF_WORK = (
    r"tasks?|items?|work|steps?|features?|enhancements?|improvements?|ideas?|extras?|goals?|plans?"
    r"|considerations?|phases?|extensions?|polish|follow[ -]?ups?|roadmap|scope|iterations?|only"
    r"|tests?|testing|verification|validation|qa|checks?|checklist|review|actions?|required|and"
    r"|backlog|later|mvp|post|v\d+|releases?|versions?|optimi[sz]ations?|priority|low|issues"
)
_ASIDE_HEADING = re.compile(
    rf"(?i)[\W_]*(?:(?:{_KINDS_OF_WORK})\W+){{0,2}}"
    rf"(?:{_ASIDE_WORDS}|future|manual|success criteria|post-completion)"
    rf"(?:\W+(?:{_KINDS_OF_WORK}|optional|future|manual|deferred|skipped|blocked))*[\W_]*"
)


def aside_of_status(status: str) -> Aside:
    """The mark in a status. "Blocked by T1" is a dependency, and no mark."""
    if dependencies(status):
        return ""
    return _matched_aside(_ASIDE_STATUS.match(status))


def aside_of_heading(heading: str) -> Aside:
    """The mark in a heading such as `Nice to have`, which holds for the tasks under it."""
    for part in re.split(r"[:()\[\]]|\s[—–-]\s", split_id(heading)[1]):
        if found := _ASIDE_HEADING.fullmatch(part):
            return _matched_aside(found) or "optional"
    return ""


def aside_of_task(markdown: str, detail: str = "") -> Aside:
    """The mark in a task's first line, or in a `Status:` or `Blocked:` line under it."""
    if _MAY_HAVE_MARK.search(markdown) and (aside := _aside_of_title(markdown[:2000])):
        return aside
    if note := _ASIDE_NOTE.search(detail):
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
    if uppercase := _UPPERCASE_MARK.search(title):
        tags.append(title[uppercase.start() :])
    if (bold := _BOLD_END.search(markdown)) and bold[1][0].isupper():
        tags.append(bold[1])
    marks = (_ASIDE_MARK.match(part) for part in (*tags, *clauses) if not dependencies(part))
    return _matched_aside(next(filter(None, marks), None))


def _matched_aside(found: re.Match[str] | None) -> Aside:
    kinds: tuple[Aside, ...] = ("optional", "skipped", "blocked")
    return next((kind for kind in kinds if found and found[kind]), "")


# --- Checkboxes and groups ---

_BOX = re.compile(
    r"(?P<wrap>\*\*|~~)?\\?\[(?P<mark> {0,2}| ?[xX✓✔✅☑]\ufe0f? ?|[~!?/>-])\\?\]"
    r"(?![(\[][^\s)\]]*[)\]](?<!\[P\]))(?P<star>\\?\*(?=\s))?"
)


class Checkbox(Struct, frozen=True):
    """A checkbox, and the text that follows it."""

    mark: str
    text: str
    starred: bool = False

    @property
    def done(self) -> bool:
        return bool(self.mark) and self.mark in "xX✓✔✅☑"


class Groups(Struct, frozen=True):
    """The headings and checkboxes above a task, and what it inherits from them."""

    headings: tuple[str, ...] = ()
    aside: Aside = ""
    ids: tuple[str, ...] = ()
    depends_on: tuple[str, ...] = ()
    needs_person: bool = False

    def inside_box(self, markdown: str, aside: Aside) -> "Groups":
        """These groups, and inside them a checkbox that has others below it."""
        ids = self.ids
        title = readable(markdown).removeprefix("[P] ")
        if own_id := split_id(title)[0] or lower_case_id(title):
            ids += (own_id,)
        return replace(
            self.inside(markdown, aside, needs_person=is_marked_task(markdown)),
            ids=ids,
            depends_on=(*self.depends_on, *dependencies(markdown)),
        )

    def inside(self, markdown: str, aside: Aside = "", *, needs_person: bool = False) -> "Groups":
        """These groups, and inside them one with this heading."""
        name = readable(markdown).removesuffix(":")
        needs_person = needs_person or self.needs_person or is_marked_heading(markdown)
        if not re.search(r"\w", name):  # empty, or a ruler
            return replace(self, needs_person=needs_person)
        aside = aside or aside_of_heading(name) or self.aside
        return replace(
            self, headings=(*self.headings, name), aside=aside, needs_person=needs_person
        )


def leading_box(text: str) -> Checkbox | None:
    """The checkbox that the text starts with, if it does."""
    found = _BOX.match(text)
    if not found:
        return None
    wrap, rest = found["wrap"] or "", text[found.end() :]
    # Bold or strikethrough either ends right after the box, or belongs to the text.
    rest = rest.removeprefix(wrap) if rest.startswith(wrap) else wrap + rest.lstrip()
    return Checkbox(found["mark"].strip(" \ufe0f"), rest.lstrip(": ").strip(), bool(found["star"]))
