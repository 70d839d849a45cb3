"""Says what kind of failure an error is.

Only for the errors of an agent that failed: ordinary output may mention anything.
"""

import re
import signal

from ralph_tui.agents.entries import Failure, FailureKind
from ralph_tui.agents.resets import reset_time
from ralph_tui.text import one_line

_STATUSES: dict[int, FailureKind] = {
    401: "auth",
    402: "billing",
    403: "auth",
    429: "limit",
    503: "overloaded",
    529: "overloaded",
}
_STATUS = r"(?i)\b(?:status(?: ?code)?|http|api error)\W{1,3}([45]\d\d)\b"
_BILLING = (
    r"(?i)credit balance is too low|insufficient[ _](?:quota|credits|balance|funds)"
    r"|payment required|billing_error|out of credits|quota exceeded\. check your plan"
)
_WORDINGS: dict[FailureKind, str] = {
    "limit": r"(?:hit|reached|exceeded) your (?:[\w-]+ ){0,3}limit|"
    r"too many requests|quota exceeded|resource_exhausted"
    r"|(?:usage|rate)[ _-]limit(?:_error|ed\b|[ _](?:has been )?(?:reached|exceeded))"
    r"|(?:session|daily|weekly|monthly|hourly|opus|sonnet|hour) limit (?:reached|exceeded)"
    r"|\blimit\b.{0,60}\bresets? (?:at |on |in )?(?:\w+,? ){0,3}\d|out of extra usage"
    r"|exhausted your (?:\w+ )?(?:quota|capacity)|exceed your \S+ rate limit",
    "auth": r"not logged in|please (?:run /|log ?|sign ?)(?:log)?in\b|401 unauthorized"
    r"|(?:invalid|incorrect|missing) (?:x-)?api[ _-]key|api key (?:is )?(?:not valid|missing)"
    r"|authentication[ _](?:failed|error|required)|set an auth method"
    r"|(?:access|oauth|refresh) token (?:has expired|could not be refreshed)",
    "overloaded": r"\boverloaded(?:_error)?\b|at capacity|high demand",
}


def kind_of(message: str, status: int = 0) -> FailureKind:
    message = message[:2_000]
    if not status and (quoted := re.search(_STATUS, message)):
        status = int(quoted[1])
    # An empty account has no status of its own: one provider says 400 and another 429.
    if re.search(_BILLING, message):
        return "billing"
    if status in _STATUSES:
        return _STATUSES[status]
    matches = (kind for kind, words in _WORDINGS.items() if re.search(words, message, re.I))
    return next(matches, "other")


def classify(message: str, now: float, status: int = 0, resets_at: float = 0) -> Failure:
    kind = kind_of(message, status)
    resets = (resets_at or reset_time(message[:2_000], now)) if kind == "limit" else None
    return Failure(kind, one_line(message, 500), resets)


def ending(exit_code: int) -> str:
    if exit_code >= 0:
        return f"The agent exited with code {exit_code}."
    try:
        return f"The agent was ended by {signal.Signals(-exit_code).name}."
    except ValueError:
        return f"The agent was ended by signal {-exit_code}."


def telling_line(text: str) -> str:
    """The last line that names an error, else the last that is no stack frame or bracket."""
    lines = [
        line
        for line in text.split("\n")[-40:]
        if re.search(r"\w", line) and not re.match(r"\s+at |Node\.js v|For more information", line)
    ]
    errors = [line for line in lines if re.match(r"(?i)\S{0,40}(error|fatal)\b", line)]
    # An error far from the end is one that the program outlived.
    recent = [line for line in lines[-6:] if line in errors]
    return (recent or lines or [""])[-1].strip()
