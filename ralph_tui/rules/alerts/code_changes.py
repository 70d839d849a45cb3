"""Alerts that read an iteration's diff: placeholders in the code, and weakened tests."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from ralph_tui.config.load import CONFIG_NAME
from ralph_tui.config.thresholds import Threshold
from ralph_tui.git.patch import Hunk, PatchLine
from ralph_tui.rules.alerts.facts import Facts, Finding
from ralph_tui.text import and_more, one_line

_CODE_PATH = re.compile(
    r"(?i)\.(?:py|[cm]?[jt]sx?|vue|svelte|astro|rs|go|java|kts?|scala|groovy|swift|mm?|[ch](?:pp|xx)?"
    r"|cc|cs|fs|vb|rb|php|exs?|erl|hs|ml|clj[sc]?|lua|dart|zig|nim|jl|r|pl|sql|sh|bash|bats|ps1"
    r"|sol|tf|gd)$"
)
_THIRD_PARTY = re.compile(r"(?:^|/)(?:node_modules|vendor|third_party|dist|\.?venv)/|\.min\.js$")
_TEST_PATH = re.compile(
    r"(?:^|/)(?:[Tt]ests?|specs?|__tests__|e2e)/|(?:^|/)(?:conf)?tests?[_.]|[_.](?:test|spec)s?\.\w+$"
    r"|(?:Tests?|Spec|IT)\.\w+$"
)
_STRING = re.compile(r"""("|'|`)(?:\\.|(?!\1).)*\1""")
_LONGEST_LINE = 500


def _stripped(line: PatchLine) -> str:
    return line.text.strip()[:_LONGEST_LINE]


def _without_strings(line: PatchLine) -> str:
    """The line with its string literals emptied."""
    return _STRING.sub('""', _stripped(line))


def _lines(hunks: Sequence[Hunk], sign: str) -> Iterator[PatchLine]:
    """The added or the removed lines of some hunks."""
    return (line for hunk in hunks for line in hunk.lines if line.sign == sign)


def is_code(path: str) -> bool:
    """Whether a path is a source file of the project's own."""
    return bool(_CODE_PATH.search(path)) and not _THIRD_PARTY.search(path)


def is_test(path: str) -> bool:
    return is_code(path) and bool(_TEST_PATH.search(path))


# --- Placeholders ---

_COMMENT = r"(?:#|//|/\*|^\*|(?:^|\s)--|^;|<!--)"
_TODO_COMMENT = re.compile(
    rf"{_COMMENT}[\s*/!@#]*(?:(?:TODO|FIXME|XXX)\b(?![-.]\w| (?:list|item|app|entr)\w*)"
    r"|(?i:todo:|fixme\b|not (?:yet )?implemented|implement (?:me|this|later)\b"
    r"|(?:placeholder|stub)(?:$|:| implementation| for now)))"
    rf"|{_COMMENT}.*\b(?:TODO|FIXME)[:(]"
)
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
_DEFINITION = re.compile(r"\s*(?:async )?def ")


def placeholder(facts: Facts, limits: Threshold) -> Finding | None:
    """A task was closed with a TODO or a stub newly in the code."""
    if not facts.latest.closed:
        return None
    found = list(_added_placeholders(facts.hunks))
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


def _added_placeholders(hunks: Sequence[Hunk]) -> Iterator[tuple[str, PatchLine]]:
    """The path and line of each placeholder that was added, and not merely moved."""
    code = [hunk for hunk in hunks if is_code(hunk.path)]
    moved = Counter(_stripped(line) for line in _lines(code, "-"))
    for hunk in code:
        for index, line in enumerate(hunk.lines):
            if line.sign == "+" and _is_placeholder(hunk, index):
                moved[_stripped(line)] -= 1
                if moved[_stripped(line)] < 0:
                    yield hunk.path, line


def _is_placeholder(hunk: Hunk, index: int) -> bool:
    line = hunk.lines[index]
    bare = _without_strings(line)
    if _TODO_COMMENT.search(bare):
        return True
    code = re.split(_COMMENT, bare)[0]
    stub = _STUB.search(code) or (_RAISES.search(code) and _UNFINISHED.search(_stripped(line)))
    # A test's fake need not implement what the test never calls.
    return bool(stub) and not is_test(hunk.path) and not _is_abstract(hunk.lines[: index + 1])


def _is_abstract(lines: Sequence[PatchLine]) -> bool:
    """Whether these lines end in an abstract method, going by its decorators and its class."""
    in_method, decorators = True, False
    for line in reversed(lines):
        text = _stripped(line)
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


# --- Weakened tests ---

_TEST_START = re.compile(
    r"(?:async |public )?(?:def|func|function) [Tt]est|@(?:Parameterized)?Test\b|@test\b"
    r"|#\[(?:\w+::)?test\b|\[(?:Fact|Theory|Test|TestMethod)\b|TEST(?:_[FP]|_CASE)?\("
    r"|x?(?:it|test|specify)(?:\.(?:skip|only|each|todo|concurrent))*\s*[(\"'`]"
)
_SKIP = re.compile(
    r"(?:@|pytestmark = )(?:\w+\.)*(?:skip|xfail|expectedFailure|Disabled|Ignore)\b|#\[ignore\b"
    r"|\[Ignore\b|\[(?:Fact|Theory)\(Skip|(?:it|test|describe|context)\.(?:skip|only|fixme)\b"
    r"|x(?:it|test|describe)\b\s*[(\"]"
)
# These are routine in a new test that needs a platform or a tool.
_SKIP_IF = re.compile(
    r"(?:@|pytestmark = )(?:\w+\.)*skip(?:[Ii]f|Unless)\b|(?:pytest|this)\.(?:skip|xfail)\("
    r"|self\.skipTest\(|t\.Skip(?:f|Now)?\(|(?:throw |try )XCTSkip|\$this->markTestSkipped|skip \""
)


class _Weakening(NamedTuple):
    """What was done to the tests, and where."""

    action: str  # as in "deleted the test `x` from"
    path: str
    line: int = 0
    quotes: bool = False  # the action holds a line of the file


def tests_weakened(facts: Facts, limits: Threshold) -> Finding | None:
    """A test was skipped or deleted, or the loop's own settings were edited."""
    hunks = _test_hunks(facts)
    found = (
        _edited_config(facts)
        or _skipped_test(hunks)
        or _deleted_test(hunks)
        or _deleted_test_file(facts)
    )
    if not found:
        return None
    action = (
        "weakened the tests in" if found.path in facts.private and found.quotes else found.action
    )
    seen = f"{action} {one_line(found.path)}"
    if found.line:
        seen += f":{found.line}"
    return Finding(
        "warning",
        evidence=f"#{facts.latest.number} {seen}.",
        next_move="If that was not asked for, undo (u) or leave a note (n).",
        nudge=f"The last iteration {seen}. Unless the task called for that, put it back and "
        "make the code pass.",
        file=found.path,
        line=found.line,
    )


def _test_hunks(facts: Facts) -> list[Hunk]:
    """The hunks that may hold tests. Rust keeps its tests beside the code."""
    hunks = [hunk for hunk in facts.hunks if is_test(hunk.path) or hunk.path.endswith(".rs")]
    read = {hunk.path for hunk in hunks}
    for change in facts.changes:
        if change.added and is_test(change.path) and change.path not in read:
            return []  # What seems lost may only have moved to this file, too long to be read.
    return hunks


def _edited_config(facts: Facts) -> _Weakening | None:
    for change in facts.changes:
        if change.path.lower() == CONFIG_NAME:
            return _Weakening("edited the loop's settings in", change.path)
    return None


def _skipped_test(hunks: Sequence[Hunk]) -> _Weakening | None:
    """The first new skip, if more tests are skipped than before."""
    removed = Counter(map(_stripped, _lines(hunks, "-")))
    skips_removed = sum(count for text, count in removed.items() if _SKIP.match(text))
    skips_added = 0
    first = None
    for hunk in hunks:
        adds_a_test = any(map(_begins_test, _lines([hunk], "+")))
        for line in _lines([hunk], "+"):
            text = _stripped(line)
            if _SKIP.match(text) or (not adds_a_test and _SKIP_IF.match(text)):
                skips_added += 1
                if not first and text not in removed:
                    action = f"added `{one_line(text, 60)}` at"
                    first = _Weakening(action, hunk.path, line.new_number, quotes=True)
    if skips_added > skips_removed:
        return first
    return None


def _deleted_test(hunks: Sequence[Hunk]) -> _Weakening | None:
    """The first test that was deleted, and not moved, renamed or rewritten in place."""
    added = set(map(_stripped, _lines(hunks, "+")))
    tests_removed = sum(map(_begins_test, _lines(hunks, "-")))
    tests_added = sum(map(_begins_test, _lines(hunks, "+")))
    fewer = tests_removed > tests_added
    for hunk in hunks:
        if not fewer and any(map(_begins_test, _lines([hunk], "+"))):
            continue
        for index, line in enumerate(hunk.lines):
            if line.sign != "-" or not _begins_test(line):
                continue
            name, body = _stripped(line), _removed_body(hunk.lines[index + 1 :])
            if body and name[0] in "@#[":  # An annotation such as @Test; the name comes next.
                name = body[0]
            if name not in added and (fewer or not _mostly_in(body, added)):
                action = f"deleted the test `{one_line(name, 60)}` from"
                return _Weakening(action, hunk.path, line.new_number, quotes=True)
    return None


def _removed_body(lines: Sequence[PatchLine]) -> list[str]:
    """The removed lines at the start, up to the next test, without the blank ones."""
    body = takewhile(lambda line: line.sign == "-" and not _begins_test(line), lines)
    return [text for text in map(_stripped, body) if text]


def _deleted_test_file(facts: Facts) -> _Weakening | None:
    """A whole file of tests that was deleted. This catches styles of test not known here."""
    tests = [change for change in facts.changes if is_test(change.path)]
    deleted = [change.path for change in tests if change.status == "D" and change.removed]
    if not deleted or any(change.status == "A" for change in tests):
        return None
    code = [hunk for hunk in facts.hunks if is_code(hunk.path)]
    added = set(map(_stripped, _lines(code, "+")))
    for path in deleted:
        removed = _lines([hunk for hunk in facts.hunks if hunk.path == path], "-")
        if not _mostly_in([text for text in map(_stripped, removed) if text], added):
            return _Weakening("deleted", path)
    return None


def _begins_test(line: PatchLine) -> bool:
    return bool(_TEST_START.match(_stripped(line)))


def _mostly_in(lines: Sequence[str], known: set[str]) -> bool:
    return bool(lines) and sum(line in known for line in lines) * 2 >= len(lines)
