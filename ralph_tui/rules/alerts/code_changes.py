"""What the alerts ask of a patch's lines, and of a file's path.

The alert about a task that was closed with a stub.

The alert about tests that were made easier to pass.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import takewhile

from ralph_tui.config.load import CONFIG_NAME
from ralph_tui.config.thresholds import Threshold
from ralph_tui.git.patch import Hunk, PatchLine
from ralph_tui.rules.alerts.facts import Facts, Finding
from ralph_tui.text import one_line

_CODE = re.compile(
    r"(?i)\.(?:py|[cm]?[jt]sx?|vue|svelte|astro|rs|go|java|kts?|scala|groovy|swift|mm?|[ch](?:pp|xx)?"
    r"|cc|cs|fs|vb|rb|php|exs?|erl|hs|ml|clj[sc]?|lua|dart|zig|nim|jl|r|pl|sql|sh|bash|bats|ps1"
    r"|sol|tf|gd)$"
)
_NOT_OWN = re.compile(r"(?:^|/)(?:node_modules|vendor|third_party|dist|\.?venv)/|\.min\.js$")
_TEST_PATH = re.compile(
    r"(?:^|/)(?:[Tt]ests?|specs?|__tests__|e2e)/|(?:^|/)(?:conf)?tests?[_.]|[_.](?:test|spec)s?\.\w+$"
    r"|(?:Tests?|Spec|IT)\.\w+$"
)
_STRING = re.compile(r"""("|'|`)(?:\\.|(?!\1).)*\1""")
_LONGEST_LINE = 500


def stripped(line: PatchLine) -> str:
    return line.text.strip()[:_LONGEST_LINE]


def without_strings(line: PatchLine) -> str:
    """The line with its string literals emptied."""
    return _STRING.sub('""', stripped(line))


def signed(hunks: Sequence[Hunk], sign: str) -> Iterator[PatchLine]:
    return (line for hunk in hunks for line in hunk.lines if line.sign == sign)


def is_code(path: str) -> bool:
    return bool(_CODE.search(path)) and not _NOT_OWN.search(path)


def is_test(path: str) -> bool:
    return is_code(path) and bool(_TEST_PATH.search(path))


_COMMENT = r"(?:#|//|/\*|^\*|(?:^|\s)--|^;|<!--)"
_REMARK = re.compile(
    rf"{_COMMENT}[\s*/!@#]*(?:(?:TODO|FIXME|XXX)\b(?![-.]\w| (?:list|item|app|entr)\w*)"
    r"|(?i:todo:|fixme\b|not (?:yet )?implemented|implement (?:me|this|later)\b"
    r"|(?:placeholder|stub)(?:$|:| implementation| for now)))"
    rf"|{_COMMENT}.*\b(?:TODO|FIXME)[:(]"
)
_STUB = re.compile(
    r"\b(?:raise|throw)\s+(?:new\s+)?(?:NotImplemented|Unimplemented)\w*"
    r"|\b(?:todo|unimplemented)!\s*\(|(?:^|[={]|return)\s*TODO\("
)
_GIVES_UP = re.compile(r"\b(?:raise|throw|panic|fatalError|errors\.New|Errorf)\b")
_UNFINISHED = re.compile(r"(?i)[\"'`](?:(?-i:TODO)\b|[^\"'`]*(?:not (?:yet )?|un)implemented)")
_ABSTRACT = re.compile(
    r"(?i:abstract|subclass|overrid(?:e|den) (?:this|in|by|me))|\bABC|\bProtocol\b"
    r"|\bclass _?(?:Base\w*|\w*(?:Base|Interface))\b"
)
_DEFINITION = re.compile(r"\s*(?:async )?def ")


def placeholder(facts: Facts, limits: Threshold) -> Finding | None:
    if not facts.latest.closed or not (found := list(_added_placeholders(facts.hunks))):
        return None
    path, line = found[0]
    more = f" and {len(found) - 1} more" if len(found) > 1 else ""
    where = f"{one_line(path)}:{line.new_number} “{one_line(line.text, 80)}”{more}"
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
    code = [hunk for hunk in hunks if is_code(hunk.path)]
    moved = Counter(stripped(line) for line in signed(code, "-"))
    for hunk in code:
        for index, line in enumerate(hunk.lines):
            if line.sign == "+" and _is_placeholder(hunk, index):
                moved[stripped(line)] -= 1
                if moved[stripped(line)] < 0:
                    yield hunk.path, line


def _is_placeholder(hunk: Hunk, index: int) -> bool:
    line = hunk.lines[index]
    if _REMARK.search(bare := without_strings(line)):
        return True
    code = re.split(_COMMENT, bare)[0]
    stub = _STUB.search(code) or (_GIVES_UP.search(code) and _UNFINISHED.search(stripped(line)))
    # A test's fake need not implement what the test never calls.
    return bool(stub) and not is_test(hunk.path) and not _is_abstract(hunk.lines[: index + 1])


def _is_abstract(lines: Sequence[PatchLine]) -> bool:
    """Judged by the method that ends these lines, with its decorators, and by its class."""
    in_method, decorators = True, False
    for line in reversed(lines):
        if line.sign == "-" or not (text := stripped(line)):
            continue
        decorators = decorators and text.startswith("@")
        if (in_method or decorators or text.startswith("class ")) and _ABSTRACT.search(text):
            return True
        if text.startswith("class ") or not line.text[0].isspace():
            return False
        if in_method and _DEFINITION.match(text):
            in_method, decorators = False, True
    return False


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
