"""The alert about a task that was closed with a stub."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from ralph_tui.config.thresholds import Threshold
from ralph_tui.git.patch import Hunk, PatchLine
from ralph_tui.rules.alerts.facts import Facts, Finding
from ralph_tui.rules.alerts.hunks import is_code, is_test, signed, stripped, without_strings
from ralph_tui.text import one_line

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
