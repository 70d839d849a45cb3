"""Trims a failing command's output to why it failed, and compares one failure with another."""

import re
from functools import lru_cache
from itertools import pairwise

from ralph_tui.text import one_line, plain

_LINE_WIDTH = 300
_ERROR_LINES = 45
_LAST_LINES = 20
_MOST_CHARACTERS = 6000
_ERROR = re.compile(
    r"(?i)error|fail|panic|exception|traceback|assert|fatal|expected|not ok|cannot|[✗✕×●]|^E  "
)
_PASSING = re.compile(r"^\s*(ok\b|PASS|[✓✔]|--- PASS|=== RUN)|\b(PASSED|ok)\s*(\[ *\d+%\])?$")


def excerpt(output: str) -> str:
    """The first errors with the lines around them, and the end, where summaries are."""
    lines = [line.rpartition("\r")[2] for line in output.replace("\r\n", "\n").split("\n")]
    lines = [line for line in lines if line.strip()]
    first_of_end = max(0, len(lines) - _LAST_LINES)
    if len(lines) <= _ERROR_LINES + _LAST_LINES:
        return _fit([_clip(line) for line in lines])
    kept: set[int] = set()
    seen: set[str] = set()
    for index, line in enumerate(lines[:first_of_end]):
        if len(kept) >= _ERROR_LINES:
            break
        if _ERROR.search(line) and line not in seen and not _PASSING.search(_clip(line)):
            seen.add(line)
            kept.update(range(max(0, index - 1), index + 4))
    shown, last = [], -1
    for index in sorted(kept.union(range(first_of_end, len(lines)))):
        if index > last + 1:
            shown.append("…")
        shown.append(_clip(lines[index]))
        last = index
    return _fit(shown)


def _clip(line: str) -> str:
    line = plain(line[: _LINE_WIDTH * 4]).rstrip()
    if len(line) > _LINE_WIDTH:
        return line[:_LINE_WIDTH] + "…"
    return line


def _fit(lines: list[str]) -> str:
    """The lines as one text, without its middle if it is too long."""
    text = "\n".join(lines)
    if len(text) <= _MOST_CHARACTERS:
        return text
    half = _MOST_CHARACTERS // 2
    return f"{text[:half]}\n…\n{text[-half:]}"


_LONGEST_LINE = 400
_DAY = r"(?:mon|tue|wed|thu|fri|sat|sun)[a-z]{0,6}"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
_TIMESTAMP = (
    r"\d{4}[-/]\d\d[-/]\d\d(?:[T_ ]\d\d[-:]?\d\d(?:[-:]?\d\d)?(?:[.,]\d+)?(?:Z|[-+]\d\d:?\d\d)?)?"
    r"|\b\d\d?:\d\d:\d\d(?:[.,]\d+)?(?: ?[AP]M)?"
    rf"|\b(?:{_DAY},? +)?(?:{_MONTH} +\d\d?|\d\d? {_MONTH})\b"
)
_TIMESTAMPS = re.compile(_TIMESTAMP, re.IGNORECASE)
_INCIDENTAL = re.compile(
    "|".join(
        (
            _TIMESTAMP,
            r"\b1[5-9]\d{8}(?:\d{3}){0,3}(?:\.\d+)?\b",
            # More tests that pass leave it the same failure.
            r"(?<=failed, )\d+ passed(?:, \d+ total)?|\b(?:ran|collected) \d+ (?:test|item)s?",
            r"(?<=failed \| )\d+ passed.*|\d+ passed(?=; \d+ failed)|\d+ examples(?=, \d+ fail)",
            r"\b(?:\d+[hm])*\d+(?:[.,]\d+)? ?(?:[nµum]?s|secs?|seconds?|millis\w*|min\w*)\b",
            r"\b\d\d:\d\d(?:\.\d+)?\b|\b\d+(?:\.\d+)? ?[kmg]i?b\b|\[ *\d+%\]",
            r"(?:/private)?(?:/tmp|/var/tmp|/var/folders|/dev/shm|/run/user)/[^\s:'\")]+",
            r"\b(?:te?mp[-_.]?\w{6,}|pytest-\d+|gw\d+)",
            r"\b0x[0-9a-f]+|@[0-9a-f]{6,}\b|\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b",
            r"\b(?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{7,}\b|\b[0-9a-f]{12,}\b",
            r"(?:localhost|\b\d+\.\d+\.\d+\.\d+|\[::1?\]):\d+|\(node:\d+\)|==\d+==",
            r"(?:seed|\bpid|\bport|\bprocess|\bthread|\bgoroutine|\bworker|\bshuffle|\btime"
            r"|\belapsed|\btook|\bduration(?:_ms)?)\W{1,4}\d[\d.]*",
            r"\b(?:request|trace|run|session)[-_ ]?id\W{1,4}[\w-]+|' \(\d+\) panicked",
            # An edit above a failure moves it, and leaves it the same failure.
            r"(?<=[a-z]):\d+(?::\d+)?|\bline \d+|(?<=[a-z])\(\d+,\d+\)|^\W*\d+ *[|)]",
        )
    ),
    re.IGNORECASE,
)
_FOLDERS = re.compile(r"(?<![\w.])/(?:[\w.@+-]+/)+")
_COUNTED = re.compile(
    r"(?i)\b(\d{1,9}) (?:\w+ )?(?:fail|error|problem)|\b(?:fail\w*|errors)[:=] ?(\d{1,9})\b"
)
# Best first: an error's message, a failing test's name, a failing file, any word of failure.
_ERROR_PATTERNS = (
    re.compile(
        r"^E  |^\s*[\w.]*(?:Error|Exception)\b|\berror\b[^:]{0,12}:|panic|^\s*\d+:\d+ +error "
        r"|^\S+\.go:\d+:\d+: |^\[ERROR\] +\S+:\[?\d",
        re.I,
    ),
    re.compile(r"^\s*(?:[✗✕×]|● (?!Console)|not ok |--- FAIL|\(fail\)|FAILED )| > .* FAILED$"),
    re.compile(r"^\s*FAIL"),
    re.compile(r"error|fail|assert|expected|cannot|not found|timed out|not ok|[✗✕×●]", re.I),
)
_DETAIL = re.compile(
    r"\s*(?:Expected|Received|Actual|expected|actual|left|right|got|want)(?: \w+)?:"
)
_BOILERPLATE = re.compile(r"[\s\-=_~^⎯─*]*|Exit code:? \d+|</?\w+>|\s*at \S.*:\d+\)?|hint:.*")
# Lines with such words that say nothing of the cause: quoted source, stack frames, and the like.
_NOT_THE_ERROR = re.compile(
    r"^\s*(?:>? *\d+ *\||at \S|Error (?:Trace|Message):|ImportError while importing test"
    r"|error: (?:script|test failed|could not comp)"
    r"|npm (?:error|ERR!) (?:code|path|command|workspace|location|Lifecycle|A complete log))"
)


@lru_cache(maxsize=32)
def fingerprint(output: str) -> tuple[str, ...]:
    """The sorted lines, without times, paths, addresses and seeds. Counts and values stay."""
    lines = (_line_fingerprint(line[:_LONGEST_LINE]) for line in plain(output).splitlines())
    return tuple(sorted(filter(None, lines)))


def _line_fingerprint(line: str) -> str:
    words = []
    for word in _FOLDERS.sub("", _INCIDENTAL.sub("", line)).split():
        if not word.strip(".FEsx"):  # A row such as "..F." follows the order of the tests.
            word = "".join(sorted(word)).strip(".")
        if word.strip("=-_…"):  # A rule of "=" stretches to fit its text.
            words.append(word)
    return " ".join(words)


def failure_size(output: str) -> int:
    """How much is wrong: the number of failures that the output states, or else of its lines."""
    counts = [int(before or after) for before, after in _COUNTED.findall(plain(output))]
    if counts:
        return sum(counts)
    return len(fingerprint(output))


def without_timestamps(text: str) -> str:
    return _TIMESTAMPS.sub("@", text)


def error_line(output: str) -> str:
    """The one line that best says what went wrong."""
    lines = [line for line in plain(output).splitlines() if line.strip()]
    if not lines:
        return "no output"
    telling = _telling(lines)
    errors = (line for pattern in _ERROR_PATTERNS for line in telling if pattern.search(line))
    return one_line(next(errors, lines[-1]), 160)


def _telling(lines: list[str]) -> list[str]:
    starts = (line[:_LONGEST_LINE] for line in lines)
    return [line for line in starts if not (_PASSING.search(line) or _NOT_THE_ERROR.match(line))]


def error_lines(output: str, most: int) -> list[str]:
    """The few lines that name what failed and why, in their order. With none, the last ones."""
    shown = (line.rpartition("\r")[2].rstrip() for line in output.replace("\r\n", "\n").split("\n"))
    lines = [line for line in map(plain, shown) if not _BOILERPLATE.fullmatch(line)]
    telling = list(dict.fromkeys(_telling(lines)))
    messages, tests, files, mentions = (
        list(filter(pattern.search, telling)) for pattern in _ERROR_PATTERNS
    )
    details = list(filter(_DETAIL.match, telling))
    # The first error with its test and its values comes before a second error.
    firsts = [*messages[:1], *(tests or files)[:1], *details[:2]]
    best = [*firsts, *(tests or files), *messages] if messages or tests or files else mentions
    if not best:
        return [line[:_LONGEST_LINE] for line in lines[-most:]]
    after_heading = {line: after for line, after in pairwise(telling) if line.endswith(":")}
    with_reasons = (each for line in best for each in (line, after_heading.get(line, line)))
    kept = set(list(dict.fromkeys(with_reasons))[:most])
    return [line.strip() for line in telling if line in kept]
