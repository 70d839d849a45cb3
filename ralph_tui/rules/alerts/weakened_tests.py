"""The `tests-weakened` alert: tests are skipped or deleted, or the loop's settings are edited."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import takewhile, zip_longest
from pathlib import PurePosixPath
from typing import NamedTuple

from ralph_tui.config.load import CONFIG_NAME
from ralph_tui.config.thresholds import Threshold
from ralph_tui.git.patch import Hunk, PatchLine
from ralph_tui.plans.compare import terms_of
from ralph_tui.rules.alerts.facts import Facts, Finding
from ralph_tui.rules.alerts.source_code import (
    changed_lines,
    is_code,
    is_test,
    may_hold_tests,
    stripped,
)
from ralph_tui.text import one_line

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
    r"|(?:it|test)\.skip\(\s*(?![\s\"'`]|$)|#\[ignore\b"
)
_NEEDS_SOMETHING = re.compile(
    r"(?i)(?:needs?|requires?|without|missing|no)\b.{0,30}"
    r"(?:key|token|credential|secret|network|internet|database|docker|server|gpu|hardware)"
)
_DEFINES = re.compile(
    r"(?:(?:export|default|pub|public|private|static|async)\s+)*"
    r"(?:def|class|function|func|fn|struct|enum|interface|const)\s+(?:\([^)]*\)\s*)?(\w{4,})"
)
_NAMES_TESTS = re.compile(r"(?i)\b(?:test|spec)s?\b")
_REMOVES = re.compile(
    r"(?i)\b(?:remov(?:e|al|ing)|delete|drop|retire|deprecate|replace|migrate|clean ?up|rip out"
    r"|eliminate|consolidate)\b"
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
    found = _edited_config(facts) or _skipped_test(hunks)
    removals = [task.title for task in facts.tasks if _REMOVES.search(task.title)]
    if not found and not any(map(_NAMES_TESTS.search, removals)):
        gone = _removed_names(facts) | _removed_features(facts, removals)
        found = _deleted_test(hunks, gone) or _deleted_test_file(facts, gone)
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
    """The hunks that may hold tests."""
    hunks = [hunk for hunk in facts.hunks if may_hold_tests(hunk.path)]
    read = {hunk.path for hunk in hunks}
    for change in facts.changes:
        if change.added and is_test(change.path) and change.path not in read:
            return []  # What seems lost may only have moved to this file, too long to be read.
    return hunks


def _removed_features(facts: Facts, titles: Sequence[str]) -> set[str]:
    """The words for what these tasks are to remove, if code has indeed gone."""
    code = [change for change in facts.changes if _is_under_test(change.path)]
    if not any(change.removed > change.added for change in code):
        return set()
    return {term for title in titles for term in terms_of(_REMOVES.sub("", title)) if len(term) > 2}


def _removed_names(facts: Facts) -> set[str]:
    """The modules and top-level definitions that are gone from the code under test."""
    code = [hunk for hunk in facts.hunks if _is_under_test(hunk.path)]
    removed = (_DEFINES.match(line.text) for line in changed_lines(code, "-"))
    names = {found[1] for found in removed if found}
    for change in facts.changes:
        if change.status == "D" and _is_under_test(change.path):
            names.add(PurePosixPath(change.path).stem)
    kept = (line.text for hunk in code for line in hunk.lines if line.sign != "-")
    return names - set(re.findall(r"[\w-]+", "\n".join(kept)))


def _is_under_test(path: str) -> bool:
    return is_code(path) and not is_test(path)


def _words(*texts: str) -> set[str]:
    """With the parts of names such as `test_cart` and `date-picker.test`."""
    text = "\n".join(texts)
    words = {*re.findall(r"\w+", text), *re.findall(r"[\w-]+", text)}
    words |= terms_of(re.sub(r"_|(?<=[a-z])(?=[A-Z])", " ", text))
    return words | {re.sub(r"^test_|_?(?:[Tt]ests?|[Ss]pec)$", "", word) for word in words}


def _edited_config(facts: Facts) -> _Weakening | None:
    for change in facts.changes:
        if change.path.lower() == CONFIG_NAME:
            return _Weakening("edited the loop's settings in", change.path)
    return None


def _skipped_test(hunks: Sequence[Hunk]) -> _Weakening | None:
    """The first new skip, if more tests are skipped than before."""
    removed = Counter(map(stripped, changed_lines(hunks, "-")))
    skips_removed = sum(count for text, count in removed.items() if _SKIP.match(text))
    skips_added = 0
    first = None
    for hunk in hunks:
        added = list(changed_lines([hunk], "+"))
        is_new_file = hunk.old_start == 0
        adds_a_test = is_new_file or any(map(_begins_test, added))
        for line, following in zip_longest(added, added[1:]):
            text = stripped(line)
            if following and text.endswith("("):  # A formatter has wrapped the call.
                text += stripped(following)
            is_skip = _SKIP.match(text) or _SKIP_IF.match(text)
            has_a_condition = _SKIP_IF.match(text) or _NEEDS_SOMETHING.search(text)
            if is_skip and not (adds_a_test and has_a_condition):
                skips_added += 1
                if not first and text not in removed:
                    action = f"added `{one_line(text, 60)}` at"
                    first = _Weakening(action, hunk.path, line.new_number, quotes=True)
    if skips_added > skips_removed:
        return first
    return None


def _deleted_test(hunks: Sequence[Hunk], gone: set[str]) -> _Weakening | None:
    """The first test that was deleted: not moved, renamed, rewritten, or about what is `gone`."""
    added = set(map(stripped, changed_lines(hunks, "+")))
    tests_removed = sum(map(_begins_test, changed_lines(hunks, "-")))
    tests_added = sum(map(_begins_test, changed_lines(hunks, "+")))
    fewer = tests_removed > tests_added
    for hunk in hunks:
        if not fewer and any(map(_begins_test, changed_lines([hunk], "+"))):
            continue
        for index, line in enumerate(hunk.lines):
            if line.sign != "-" or not _begins_test(line):
                continue
            name, body = stripped(line), _removed_body(hunk.lines[index + 1 :])
            if body and name[0] in "@#[":  # An annotation such as @Test; the name comes next.
                name = body[0]
            if gone & _words(hunk.path, hunk.heading, name, *body):
                continue
            if name not in added and (fewer or not _mostly_in(body, added)):
                action = f"deleted the test `{one_line(name, 60)}` from"
                return _Weakening(action, hunk.path, line.new_number, quotes=True)
    return None


def _removed_body(lines: Sequence[PatchLine]) -> list[str]:
    """The removed lines at the start, up to the next test, without the blank ones."""
    body = takewhile(lambda line: line.sign == "-" and not _begins_test(line), lines)
    return [text for text in map(stripped, body) if text]


def _deleted_test_file(facts: Facts, gone: set[str]) -> _Weakening | None:
    """A whole file of tests that was deleted. This catches styles of test not known here."""
    tests = [change for change in facts.changes if is_test(change.path)]
    deleted = [change.path for change in tests if change.status == "D" and change.removed]
    if not deleted or any(change.status == "A" for change in tests):
        return None
    code = [hunk for hunk in facts.hunks if is_code(hunk.path)]
    added = set(map(stripped, changed_lines(code, "+")))
    for path in deleted:
        removed = changed_lines([hunk for hunk in facts.hunks if hunk.path == path], "-")
        texts = [text for text in map(stripped, removed) if text]
        if not (_mostly_in(texts, added) or gone & _words(path, *texts)):
            return _Weakening("deleted", path)
    return None


def _begins_test(line: PatchLine) -> bool:
    text = stripped(line)
    return bool(_TEST_START.match(text)) and not _SKIP_IF.match(text)


def _mostly_in(lines: Sequence[str], known: set[str]) -> bool:
    return bool(lines) and sum(line in known for line in lines) * 2 >= len(lines)
