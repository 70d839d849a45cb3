"""Tells a plain-text agent's own limit or login error from output that only mentions one.

A mistake is costly: a false limit waits and tries again for ever, and a false login error ends a
run. So the words must open one of the last lines, and must not come from the project's tests.
"""

import re

from ralph_tui.agents.entries import Failure
from ralph_tui.agents.failures import classify
from ralph_tui.agents.resets import names_reset

_CLOSING_LINES = 4
_NEARBY_LINES = 20
_LABELS = r"(?i)\W*(?:(?:\[[^\]]{1,40}\]|[\w.-]{1,60}(?: error)?:|\d{3}\b)\W*){0,3}"
_SUBJECT = (
    r"(?:(?:sorry|you|your|have|has|ve|re|are|the|this|claude|ai|codex|gemini|openai|anthropic"
    r"|opus|sonnet|code|pro|max|api|account|s)\W+){0,5}"
)
_PERIOD = r"(?:usage|session|daily|weekly|monthly|hourly|opus|sonnet|\d+[ -](?:hour|day))"
# Said of a subscription or an account, and hardly ever by a project's own code.
_OF_AN_AGENT = re.compile(
    rf"{_LABELS}{_SUBJECT}(?:(?:hit|reached|exceeded|exhausted) (?:your|the) (?:[\w-]+ ){{0,3}}"
    rf"(?:limit|quota|capacity)|(?:{_PERIOD} )+(?:limit|quota)|out of (?:extra usage|credits)"
    r"|limit will reset|credit balance|.{0,40}please run /login)"
)
_OF_ANY_SERVICE = re.compile(
    rf"{_LABELS}{_SUBJECT}(?:(?:rate[ _-])?limit"
    r"(?:_error|ed|[ _](?:has been )?(?:reached|exceeded))"
    r"|too many requests|quota|resource_exhausted|insufficient|payment required|not logged in"
    r"|please (?:log|sign)|(?:invalid|incorrect|missing) (?:x-)?api|key |authentication|overloaded"
    r"|(?:access|oauth|refresh) token|error:? [45]\d\d|\W*type\W+error)"
)
_FROM_TESTS = re.compile(
    r"(?m)\bFAIL(?:ED)?\b|(?i:\bassert|\bexpected\b|\btests?\b|\btest_|[._](?:test|spec)\.)"
    r"|\b\d+ (?:failed|failing|passed|passing)\b|^\s*(?:not ok\b|[✕●] |E {3})"
)
_QUOTING_A_TEST = re.compile(r"^E {3}|^\s*[-+>] |FAIL|(?i:assert|expected|received|\btest)")


def closing_failure(stdout: str, stderr: str, now: float) -> Failure | None:
    tails = [
        [line[:2_000] for line in text.split("\n") if line.strip()][-_NEARBY_LINES:]
        for text in (stderr, stdout)
    ]
    for lines in tails:
        for index in range(max(0, len(lines) - _CLOSING_LINES), len(lines)):
            line, message = lines[index], " ".join(lines[index:])
            if _QUOTING_A_TEST.search(line) or _FROM_TESTS.search("\n".join(lines[index + 1 :])):
                continue
            among_tests = any(_FROM_TESTS.search("\n".join(tail)) for tail in tails)
            if _OF_AN_AGENT.match(line) or (
                _OF_ANY_SERVICE.match(line) and (not among_tests or _names_a_time(message))
            ):
                failure = classify(message, now)
                if failure.kind != "other":
                    return failure
    return None


def _names_a_time(message: str) -> bool:
    """A time of day. Any rate limiter may say "retry in 30s"."""
    return names_reset(message) and bool(re.search(r"(?i)\d(?::\d\d| ?[ap]m\b)|\|\d{10}", message))
