"""The alert about tests that were made easier to pass."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import takewhile

from ralph_tui.config.load import CONFIG_NAME
from ralph_tui.config.thresholds import Threshold
from ralph_tui.git.patch import Hunk, PatchLine
from ralph_tui.rules.alerts.facts import Facts, Finding
from ralph_tui.rules.alerts.hunks import is_code, is_test, signed, stripped
from ralph_tui.text import one_line

_TEST = re.compile(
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

_Place = tuple[str, str, int]  # what was done, the file, the line


def tests_weakened(facts: Facts, limits: Threshold) -> Finding | None:
    # Rust keeps its tests beside the code.
    hunks = [h for h in facts.hunks if is_test(h.path) or h.path.endswith(".rs")]
    read = {hunk.path for hunk in hunks}
    # What seems new or lost may only have moved from or to a file too long to have been read.
    if any(c.added and is_test(c.path) and c.path not in read for c in facts.changes):
        hunks = []
    if not (found := _config(facts) or _skipped(hunks) or _deleted(hunks) or _dropped(facts)):
        return None
    done, path, line = found
    seen = f"{done} {one_line(path)}" + (f":{line}" if line else "")
    return Finding(
        "warning",
        evidence=f"#{facts.latest.number} {seen}.",
        next_move="If that was not asked for, undo (u) or leave a note (n).",
        nudge=f"The last iteration {seen}. Unless the task called for that, put it back and "
        "make the code pass.",
        file=path,
        line=line,
    )


def _config(facts: Facts) -> _Place | None:
    edited = (change.path for change in facts.changes if change.path.lower() == CONFIG_NAME)
    return next((("edited the loop's settings in", path, 0) for path in edited), None)


def _skipped(hunks: Sequence[Hunk]) -> _Place | None:
    moved = Counter(stripped(line) for line in signed(hunks, "-"))
    were_skipped = sum(count for text, count in moved.items() if _SKIP.match(text))
    skips = []
    for hunk in hunks:
        new_test = any(_TEST.match(stripped(line)) for line in signed([hunk], "+"))
        for line in signed([hunk], "+"):
            if _SKIP.match(text := stripped(line)) or (not new_test and _SKIP_IF.match(text)):
                skips.append((f"added `{one_line(text, 60)}` at", hunk.path, line.new_number, text))
    new = [skip[:3] for skip in skips if skip[3] not in moved]
    return new[0] if new and len(skips) > were_skipped else None


def _deleted(hunks: Sequence[Hunk]) -> _Place | None:
    """A test that was moved, renamed or rewritten in place is not deleted."""
    added = {stripped(line) for line in signed(hunks, "+")}
    tests = {sign: sum(map(_begins_test, signed(hunks, sign))) for sign in "+-"}
    fewer = tests["-"] > tests["+"]
    for hunk in hunks:
        if not fewer and any(map(_begins_test, signed([hunk], "+"))):
            continue
        for index, line in enumerate(hunk.lines):
            if line.sign != "-" or not _begins_test(line):
                continue
            rest = takewhile(
                lambda x: x.sign == "-" and not _begins_test(x), hunk.lines[index + 1 :]
            )
            body = [stripped(x) for x in rest if stripped(x)]
            # An annotation such as @Test names nothing: the line after it does.
            name = body[0] if stripped(line)[0] in "@#[" and body else stripped(line)
            if name not in added and (fewer or not _mostly_in(body, added)):
                return f"deleted the test `{one_line(name, 60)}` from", hunk.path, line.new_number
    return None


def _dropped(facts: Facts) -> _Place | None:
    """A whole file of tests in a style that is not known here."""
    deleted = [c.path for c in facts.changes if c.status == "D" and c.removed and is_test(c.path)]
    if not deleted or any(c.status == "A" and is_test(c.path) for c in facts.changes):
        return None
    added = {stripped(x) for x in signed([h for h in facts.hunks if is_code(h.path)], "+")}
    for path in deleted:
        lines = [stripped(x) for x in signed([h for h in facts.hunks if h.path == path], "-")]
        if not _mostly_in(list(filter(None, lines)), added):
            return "deleted", path, 0
    return None


def _begins_test(line: PatchLine) -> bool:
    return bool(_TEST.match(stripped(line)))


def _mostly_in(lines: Sequence[str], known: set[str]) -> bool:
    return bool(lines) and sum(line in known for line in lines) * 2 >= len(lines)
