"""Reads the summaries of test runners, compilers and linters, since a pipe hides the exit code."""

import re
from collections import Counter
from functools import cache
from typing import NamedTuple

from msgspec.structs import replace

from ralph_tui.agents.check_commands import check_command
from ralph_tui.agents.entries import Counts, Tool
from ralph_tui.text import plain


class Runner(NamedTuple):
    """Patterns that match from the start of a line, after its indentation."""

    summary: str = ""  # a line with counts, such as "2 failed" or "Failures: 2"
    failure: str = ""  # a line that tells of a failure and counts nothing
    # A line for each test or error, where there is no summary or it was cut off.
    passed: str = ""
    failed: str = ""
    errors: str = ""
    nested: bool = False  # each suite has a summary, and the outer ones include the inner


RUNNERS = {
    "pytest": Runner(
        summary=r"(?:=+ )?(?:\d+ [a-z ]+, )*\d+ (?:passed|failed|errors?)(?:, \d+ [a-z ]+)*"
        r" in [\d.]+(?:s| seconds)\b[ (\d:)=]*$",
        failed=r"FAILED \S+\.py::",
    ),
    "unittest": Runner(summary=r"Ran \d+ tests? in |(?:FAILED|OK) \((?:failures|errors|skipped)="),
    "jest": Runner(
        summary=r"Tests: +\d+ (?:failed|passed|skipped|todo|total)",
        failure=r"Test Suites: +[1-9]\d* failed|FAIL +(?:\S+ +)?\S+\.[cm]?[jt]sx?\b",
    ),
    "vitest": Runner(
        summary=r"Tests +\d+ (?:failed|passed|skipped|todo)\b.*\(\d+\)$|Errors +\d+ errors?$",
        failure=r"Test Files +[1-9]\d* failed|❯ .*\(\d+ tests? \| \d+ failed",
    ),
    "node": Runner(summary=r"[ℹ#] (?:pass|fail) \d+$", failure=r"✖ failing tests:"),
    "bun": Runner(summary=r"\d+ (?:pass|fail|errors?)$", failed=r"\(fail\) "),
    "mocha": Runner(summary=r"\d+ (?:passing \(\w+\)|failing)$"),
    "playwright": Runner(summary=r"\d+ (?:passed \([\d.]+m?[smh]\)|failed)$"),
    "tap": Runner(failure=r"not ok \d+ (?!.*# (?i:todo|skip))"),
    "go": Runner(passed=r"--- PASS: [^/]+$", failed=r"--- FAIL: [^/]+$", failure=r"FAIL(?:\t|$)"),
    "cargo": Runner(
        summary=r"test result: (?:ok|FAILED)\. |Summary \[.*\] +[\d/]+ tests? run: ",
        failure=r"error: (?:could not compile|test failed, to rerun)",
        errors=r"error\[E\d+\]: ",
    ),
    "maven": Runner(
        summary=r"(?:\[[A-Z]+\] )?Tests run: \d+, Failures: \d+, Errors: \d+, (?!.*Time elapsed)",
        failure=r"\[[A-Z]+\] (?:BUILD FAILURE|Failed to execute goal |.*<<< (?:FAILURE|ERROR)!)",
    ),
    "gradle": Runner(
        summary=r"(?:> )?\d+ tests? completed, \d+ failed",
        failure=r"BUILD FAILED\b|> Task \S+ FAILED$",
    ),
    "dotnet": Runner(
        summary=r"(?:Passed|Failed)! +- Failed: |Test summary: total: |\d+ Error\(s\)$",
        failure=r"Build FAILED\.|Build failed with \d+ error|Test Run Failed\."
        r"|Test run summary: Failed!",
    ),
    "rspec": Runner(summary=r"\d+ examples?, \d+ failures?"),
    "minitest": Runner(summary=r"\d+ runs, \d+ assertions, \d+ failures"),
    "xcodebuild": Runner(
        summary=r"Executed \d+ tests?, with ",
        failure=r"\*\* (?:BUILD|TEST)[A-Z ]* FAILED \*\*"
        r"|\S+ +Test run with \d+ test.* failed after",
        passed=r"Test case '.+' passed on ",
        failed=r"Test case '.+' failed on ",
        nested=True,
    ),
    "tsc": Runner(
        summary=r"Found \d+ errors?(?: in |\.)",  # mypy and ruff say the same
        errors=r"(?:\S.*(?:\(\d+,\d+\):|:\d+:\d+ -) )?error TS\d+: ",
    ),
    "eslint": Runner(summary=r"✖ \d+ problems? \(", errors=r"\d+:\d+ +error  +\S"),
    "make": Runner(failure=r"g?make(?:\[\d+\])?: \*\*\* "),
    "npm": Runner(
        failure=r"npm (?:error|ERR!) (?:Lifecycle script .* failed|Test failed|code ELIFECYCLE)"
        r"|ELIFECYCLE\s.*failed|error Command failed with exit code|error: script \S+ exited with"
    ),
}

_WORDS = {
    "passed": "pass passed passing succeeded",
    "failed": "fail failed failing failure failures",
    "errors": "error errors remaining",
    "skipped": "skipped skips pending",
    "total": "total run runs test tests example examples",
}
_MEANINGS = {word: meaning for meaning, words in _WORDS.items() for word in words.split()}
_WORD = "|".join(_MEANINGS)
_COUNT = (
    rf"(?i)\b(?P<before>\d{{1,9}}) (?:tests? )?(?P<noun>{_WORD})\b"
    rf"|(?<!expected )\b(?P<label>{_WORD})(?:: +|=| (?=\d+$))(?P<after>\d{{1,9}})\b"
    rf"(?! (?:{_WORD})\b)"  # In "Tests: 2 failed" the number goes with the word after it.
)
# What `grep -n`, turbo, pnpm and docker compose put before a line.
_LINE_PREFIX = r"(?:\d+[:-]|[\w@/.-]+[: ](?:test|build|lint|type)\S*: |[\w-]+-\d+ +\| )?\s*+"
_LONGEST_LINE = 400


def with_results(call: Tool) -> Tool:
    """A call that has ended, with the counts in its output. It fails if they tell of a failure."""
    if call.kind != "shell" or call.status not in ("ok", "failed") or not call.output:
        return call
    command = check_command(call.input or call.summary)
    if not (command and command.owns_output):
        return call
    counts = read_counts(call.output)
    if counts is None:
        return call
    return replace(call, counts=counts, status="failed" if counts.failing else call.status)


def read_counts(output: str) -> Counts | None:
    """The sum of every runner's counts, or None if the output has no line of theirs."""
    matches = (
        _any_line().match(line[:_LONGEST_LINE].rstrip()) for line in plain(output).splitlines()
    )
    lines = [found["line"] for found in matches if found]
    if not lines:
        return None
    total: Counter[str] = Counter()
    failing = False
    for runner in RUNNERS.values():
        total += _runner_counts(runner, lines)
        failing = failing or bool(_matching(runner.failure, lines))
    failing = failing or total["failed"] + total["errors"] > 0
    if not (failing or total["passed"]):
        return None
    return Counts(total["passed"], total["failed"], total["errors"], failing)


@cache
def _any_line() -> re.Pattern[str]:
    """Matches a line that is in the table."""
    patterns = (
        pattern
        for runner in RUNNERS.values()
        for pattern in (runner.summary, runner.failure, runner.passed, runner.failed, runner.errors)
        if pattern
    )
    return re.compile(f"{_LINE_PREFIX}(?P<line>(?:{'|'.join(patterns)}).*)")


def _matching(pattern: str, lines: list[str]) -> list[str]:
    return list(filter(re.compile(pattern).match, lines)) if pattern else []


def _runner_counts(runner: Runner, lines: list[str]) -> Counter[str]:
    summaries = [_summary_counts(line) for line in _matching(runner.summary, lines)]
    if not summaries:
        return Counter(
            passed=len(_matching(runner.passed, lines)),
            failed=len(_matching(runner.failed, lines)),
            errors=len(_matching(runner.errors, lines)),
        )
    if runner.nested:
        summaries = [max(summaries, key=lambda counts: (counts["failed"], counts["total"]))]
    counts = sum(summaries, Counter())
    if not counts["passed"]:
        others = counts["failed"] + counts["errors"] + counts["skipped"]
        counts["passed"] = max(0, counts["total"] - others)
    return counts


def _summary_counts(line: str) -> Counter[str]:
    """The numbers in a summary, by meaning. In "3 errors (3 fixed, 0 remaining)" the last holds."""
    counts: Counter[str] = Counter()
    for found in re.finditer(_COUNT, line):
        word = (found["noun"] or found["label"]).lower()
        counts[_MEANINGS[word]] = int(found["before"] or found["after"])
    if "passed" in counts:
        counts.pop("total", None)
    return counts
