"""The `placeholder` alert: a task is closed with a TODO or a stub newly in the code."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import takewhile

from ralph_tui.config.thresholds import Threshold
from ralph_tui.git.patch import Hunk, PatchLine
from ralph_tui.plans.compare import terms_of
from ralph_tui.plans.model import Task
from ralph_tui.rules.alerts.facts import Facts, Finding
from ralph_tui.rules.alerts.source_code import (
    changed_lines,
    is_code,
    is_test,
    may_hold_tests,
    stripped,
    without_strings,
)
from ralph_tui.text import and_more, one_line

_COMMENT = r"(?:#|//|/\*|^\*|(?:^|\s)--|^;|<!--)"
_TODO_COMMENT = re.compile(
    rf"{_COMMENT}[\s*/!@#]*(?:(?:TODO|FIXME|XXX)\b(?![-.]\w| (?:list|item|app|entr)\w*)"
    r"|(?i:todo:|fixme\b|not (?:yet )?implemented|implement (?:me|this|later)\b"
    r"|(?:placeholder|stub)(?:$|:| implementation| for now)))"
    rf"|{_COMMENT}.*\b(?:TODO|FIXME)[:(]"
)
_COMMENT_LINE = re.compile(r"\s*(?:#|//|/?\*|--)")
_TODO_DOCSTRING = re.compile(r"""\s*(?:"{3}|'{3})\s*(?:TODO|FIXME):""")
_LONGEST_COMMENT = 3  # lines
_STUB = re.compile(
    r"\b(?:raise|throw)\s+(?:new\s+)?(?:NotImplemented|Unimplemented)\w*"
    r"|\b(?:todo|unimplemented)!\s*\(|(?:^|[={]|return)\s*TODO\("
)
_RAISES = re.compile(r"\b(?:raise|throw|panic|fatalError|errors\.New|Errorf)\b")
_UNFINISHED = re.compile(r"(?i)[\"'`](?:(?-i:TODO)\b|[^\"'`]*(?:not (?:yet )?|un)implemented)")
_ABSTRACT = re.compile(
    r"(?i:abstract|subclass|overrid(?:e|den) (?:this|in|by|me))|\bABC|\bProtocol\b"
    r"|\bclass _?(?:Base\w*|\w*(?:Base|Interface))\b"
)
_TODO_WORD = re.compile(r"(?i)todo|fixme")
_TODO_AS_A_NOUN = re.compile(r"\bTODO [a-z]")
_FAKE = re.compile(r"(?i)fake|mock|stub|dummy")
_FAKES_PATH = re.compile(r"(?i)(?:^|[/_.])(?:mocks?|fakes?|fixtures?|testdata)[/_.]")
_ASKS_FOR_STUBS = re.compile(r"(?i)\b(?:stub(?:s|bed)?|skeleton|placeholders?(?! text))\b")
_ENDS_STUBS = re.compile(
    r"(?i)\b(?:no|not|never|without|avoid|replace|remove|instead|fill|real|input|field)\b|n't\b"
)
_ID = re.compile(r"\b(?:[A-Za-z]+[-_]?\d+(?:[.-]\d+)*|\d+(?:\.\d+)+)\b")
_TASK_NOUNS = ("task", "item", "story", "step", "issue", "ticket")
_NUMBERED = re.compile(
    rf"(?i)\b({'|'.join(_TASK_NOUNS)}|phase|milestone|sprint|stage|epic)s? #?(\d+(?:\.\d+)*)"
)
_LATER_TASK = re.compile(r"(?i)\b(?:next|later|future|upcoming) (?:task|story|stories|phase)")
_LEAST_SHARED = 0.6  # of the words of the TODO or of the title, whichever has fewer
_MOST_TASKS = 500
_MOST_LEXED = 200_000  # characters
_DEFINITION = re.compile(r"\s*(?:async )?def ")


def placeholder(facts: Facts, limits: Threshold) -> Finding | None:
    """A task was closed with a TODO or a stub newly in the code."""
    if not facts.latest.closed or any(map(_asks_for_stubs, facts.tasks)):
        return None
    found = list(_added_placeholders(facts))
    if not found:
        return None
    path, line = found[0]
    more = and_more(len(found) - 1)
    quote = "" if path in facts.private else f" “{one_line(line.text, 80)}”"
    where = f"{one_line(path)}:{line.new_number}{quote}{more}"
    return Finding(
        "warning",
        evidence=f"#{facts.latest.number} added a placeholder: {where}.",
        next_move="Leave a note (n) to finish it, or undo (u).",
        nudge=f"The last iteration closed a task and left a placeholder: {where}. Implement it "
        "fully, or add a task for it to the plan.",
        file=path,
        line=line.new_number,
    )


def _asks_for_stubs(task: Task) -> bool:
    texts = (task.title, *task.criteria, *task.detail.split("\n"))
    return any(_ASKS_FOR_STUBS.search(text) and not _ENDS_STUBS.search(text) for text in texts)


def _added_placeholders(facts: Facts) -> Iterator[tuple[str, PatchLine]]:
    """The path and line of each placeholder that is new, and that the plan does not cover."""
    code = [hunk for hunk in facts.hunks if is_code(hunk.path)]
    open_tasks = facts.standing.plan.open_tasks[:_MOST_TASKS] if facts.standing.plan else []
    is_about_todos = any("todo" in task.title.lower() for task in (*facts.tasks, *open_tasks))
    in_strings = cache(lambda path: _lines_inside_strings(path, facts.read_file(path)))
    moved = Counter(stripped(line) for line in changed_lines(code, "-"))
    for hunk in code:
        for index, line in enumerate(hunk.lines):
            if line.sign != "+" or not _is_placeholder(hunk, index):
                continue
            if is_about_todos and _TODO_AS_A_NOUN.search(line.text):
                continue
            moved[stripped(line)] -= 1
            if moved[stripped(line)] >= 0 or _names_a_task(_note(hunk, index), open_tasks):
                continue
            if line.new_number not in in_strings(hunk.path):
                yield hunk.path, line


def _note(hunk: Hunk, index: int) -> str:
    """A line with the comment that continues it or, for a line of code, the comment above it."""
    line = hunk.lines[index]
    nearby = hunk.lines[index + 1 :] if _COMMENT_LINE.match(line.text) else hunk.lines[:index][::-1]
    comment = takewhile(_continues_a_comment, nearby[:_LONGEST_COMMENT])
    return " ".join(map(stripped, (line, *comment)))


def _continues_a_comment(line: PatchLine) -> bool:
    return bool(_COMMENT_LINE.match(line.text)) and not _TODO_COMMENT.search(line.text)


def _names_a_task(note: str, tasks: Sequence[Task]) -> bool:
    """Whether a TODO points at one of the tasks: by its id, its phase or its words."""
    ids = {found.casefold() for found in _ID.findall(note)}
    numbered = _numbered(note)
    ids.update(number for noun, number in numbered if noun in _TASK_NOUNS)
    terms = terms_of(_TODO_WORD.split(note)[-1])
    for task in tasks:
        if ids.intersection(name.casefold() for name in (task.id, *task.group_ids)):
            return True
        for place in (task.title, *task.headings):
            if _numbered(place) & numbered or ids.intersection(_ID.findall(place.casefold())[:1]):
                return True
        title = terms_of(task.title)
        shared = len(terms & title)
        if shared >= 2 and shared >= _LEAST_SHARED * min(len(terms), len(title)):
            return True
    return bool(tasks and _LATER_TASK.search(note))


def _numbered(text: str) -> set[tuple[str, str]]:
    """The things that a text names by a number, such as ("phase", "2")."""
    return {(noun.casefold(), number) for noun, number in _NUMBERED.findall(text)}


def _lines_inside_strings(path: str, text: str) -> set[int]:
    """The numbers of the lines that start inside a string, such as a template or a fixture."""
    from pygments.lexers import get_lexer_for_filename
    from pygments.token import String, is_token_subtype
    from pygments.util import ClassNotFound

    try:
        lexer = get_lexer_for_filename(path, stripnl=False)
    except ClassNotFound:
        return set()
    inside: set[int] = set()
    number = 1
    for token, value in lexer.get_tokens(text[:_MOST_LEXED]):
        breaks = value.count("\n")
        if is_token_subtype(token, String) and not is_token_subtype(token, String.Doc):
            inside.update(range(number + 1, number + breaks + 1))
        number += breaks
    return inside


def _is_placeholder(hunk: Hunk, index: int) -> bool:
    """A test's fake need not implement what the test never calls."""
    if not _looks_unfinished(hunk, index) or _FAKES_PATH.search(hunk.path):
        return False
    return not (may_hold_tests(hunk.path) and _is_in_fake(hunk, index))


def _looks_unfinished(hunk: Hunk, index: int) -> bool:
    line = hunk.lines[index]
    bare = without_strings(line)
    if is_test(hunk.path):
        return bool(_TODO_COMMENT.search(bare) and _TODO_WORD.search(bare))
    if _TODO_COMMENT.search(bare) or _TODO_DOCSTRING.match(line.text):
        return True
    code = re.split(_COMMENT, bare)[0]
    stub = _STUB.search(code) or (_RAISES.search(code) and _UNFINISHED.search(stripped(line)))
    return bool(stub) and not _is_abstract(hunk.lines[: index + 1])


def _is_in_fake(hunk: Hunk, index: int) -> bool:
    """Whether one of the blocks around a line is a fake, going by their first lines."""
    indent = _indent(hunk.lines[index].text)
    earlier = [line.text for line in hunk.lines[:index] if line.sign != "-" and line.text.strip()]
    for text in (*reversed(earlier), hunk.heading):
        if _indent(text) < indent:
            indent = _indent(text)
            if _FAKE.search(text):
                return True
    return False


def _indent(text: str) -> int:
    return len(text) - len(text.lstrip())


def _is_abstract(lines: Sequence[PatchLine]) -> bool:
    """Whether these lines end in an abstract method, going by its decorators and its class."""
    in_method, decorators = True, False
    for line in reversed(lines):
        text = stripped(line)
        if line.sign == "-" or not text:
            continue
        decorators = decorators and text.startswith("@")
        if (in_method or decorators or text.startswith("class ")) and _ABSTRACT.search(text):
            return True
        if text.startswith("class ") or not line.text[0].isspace():
            return False
        if in_method and _DEFINITION.match(text):
            in_method, decorators = False, True
    return False
