"""Works out why an agent failed: the kind of error, and when a limit resets.

Only for the errors of an agent that failed, since ordinary output may mention anything.
"""

import re
import signal
from datetime import datetime, time, timedelta, timezone, tzinfo

from ralph_tui.agents.entries import TEMPORARY, Failure, FailureKind
from ralph_tui.text import one_line

_STATUSES: dict[int, FailureKind] = {
    401: "auth",
    402: "billing",
    403: "auth",
    408: "network",
    429: "limit",
    503: "overloaded",
    529: "overloaded",
}
_SERVER_ERRORS = range(500, 600)  # A gateway gives these for any cause, so its words come first.
_STATUS = (
    r'(?i)(?:\b(?:status(?: ?code)?|http|api error|error code|request rejected)|"code)'
    r"\W{1,3}([45]\d\d)\b"
)
_BILLING = (
    r"(?i)credit balance is too low|insufficient[ _](?:quota|credits?|balance|funds)"
    r"|payment required|billing_error|out of credits|quota exceeded\. check your plan"
    r"|hit your spend cap|with your chatgpt plan, upgrade to|requires more credits"
    r"|(?:usage credits|extra usage) (?:is |are )?required|no payment method"
    r"|credits are depleted|billing hard limit|requires billing|account is not active"
    r"|doesn\Wt include (?:usage|extra usage)|usage allocation has been disabled"
    r"|usage limit is set to \$0(?!\.?\d)|is not available with the claude \w+ plan"
    # No wait helps with a quota of nothing, or with one request that is over a whole quota.
    r"|\blimit: 0(?!\.?\d)|request too large.{0,200}tokens per min"
)
# These are limits if they come with a reset. Google has the last of them for any rate limit.
_BILLING_UNLESS_IT_RESETS = (
    r"(?is)out of (?:usage|extra usage)|draw from your extra usage|spend(?:ing)? (?:limit|cap)"
    r"|org\Ws monthly usage limit"
    r"|exceeded your current quota(?!.*(?:google|for metric))"
)
_CUT_OFF: dict[FailureKind, str] = {
    "context": r"(?:prompt|input|conversation) (?:is )?too long|context[ _]?(?:overflow|_length)"
    r"|(?:exceed|out of room|reached|too large).{0,50}context[ _](?:window|length|limit|size)"
    r"|context[ _](?:window|length|limit|size)\W(?:\w+ ){0,2}(?:exceeded|reached|full|overflow)"
    r"|maximum (?:context|prompt) length|(?:input|prompt) token count.{0,30} exceeds"
    r"|exceeded model token limit|too large to compact|autocompact is thrashing",
    "turns": r"\bmax(?:imum)?[ _](?:number of |session )?turns\b",
}
_PHRASES: dict[FailureKind, str] = {
    "limit": r"(?:hit|reached|exceeded) (?:your (?:\S+ ){0,4}|a rate )limit|free usage exceeded"
    r"|too many (?:requests|tokens, please wait)|quota exceeded|throttlingexception"
    r"|resource(?:_| | has been )exhausted"
    r"|(?:usage|rate)[ _-]limit(?:_error|ed\b|[ _](?:has been )?(?:reached|exceeded))"
    r"|(?:session|daily|weekly|monthly|hourly|opus|sonnet|hour) limit (?:reached|exceeded)"
    r"|\blimit\b.{0,60}\bresets? (?:at |on |in )?(?:\w+,? ){0,3}\d"
    r"|exhausted your (?:\w+ )?(?:quota|capacity)|exceed (?:your \S+|the) rate limit",
    "auth": r"not logged in|please (?:run /|log ?|sign ?)(?:log)?in\b|401 unauthorized"
    r"|(?:invalid|incorrect|missing) (?:x-)?api[ _-]key|api key (?:is )?(?:not valid|missing)"
    r"|authentication[ _](?:failed|error|required)|set an auth method"
    r"|missing environment variable: `"
    r"|(?:access|oauth|refresh) token (?:has expired|revoked|could not be refreshed)"
    r"|organization has (?:been )?disabled",
    "overloaded": r"\boverloaded(?:_error)?\b|at capacity|high (?:demand|load)"
    r"|no capacity available|temporarily limiting requests|\bserver[ _]error\b|\bapi_error\b"
    r"|an error (?:occurred )?while processing your request|provider returned error"
    r"|upstream connect error|no healthy upstream|bad gateway"
    r"|gateway time-?out|service (?:is )?(?:temporarily |currently )?unavailable",
    "network": r"(?:unable to|cannot) connect(?: to api|\. is the computer)"
    r"|connection (?:error|reset)|api error: (?:connection|terminated)|stream disconnected"
    r"|(?:request|sse read) timed out|stream idle timeout|error sending request|fetch failed"
    r"|socket connection was closed|socket hang up|econnreset|eai_again|waiting for network"
    r"|mid-response|response (?:stalled|stopped arriving)",
}
_SUBSCRIPTION_LIMIT = r"(?i)(?:usage|daily|weekly|monthly)[ _](?:limit|quota|exceeded)"


def failure_kind(message: str, status: int = 0, *, has_reset: bool = False) -> FailureKind:
    """The kind of failure that an error message and an HTTP status point to."""
    message = message[:2_000]
    if not status and (quoted := re.search(_STATUS, message)):
        status = int(quoted[1])
    # An empty account has no status of its own: one provider says 400 and another 429.
    if re.search(_BILLING, message):
        return "billing"
    if re.search(_BILLING_UNLESS_IT_RESETS, message):
        return "limit" if has_reset or _mentions_reset(message) else "billing"
    kind = _first_match(_CUT_OFF, message) or _STATUSES.get(status)
    if not kind and "certificate" in message.lower():  # One that is refused stays refused.
        return "other"
    kind = kind or _first_match(_PHRASES, message)
    return kind or ("overloaded" if status in _SERVER_ERRORS else "other")


def _first_match(patterns: dict[FailureKind, str], message: str) -> FailureKind | None:
    return next((kind for kind, words in patterns.items() if re.search(words, message, re.I)), None)


def classify(message: str, now: float, status: int = 0, resets_at: float = 0) -> Failure:
    """The failure that an error message describes."""
    kind = failure_kind(message, status, has_reset=bool(resets_at))
    if kind == "context":  # The agent's own words may seem to blame the user's prompt.
        return Failure(kind, one_line(f"The context ran out: {message}", 500))
    if kind != "limit":
        return Failure(kind, one_line(message, 500))
    return Failure(kind, one_line(message, 500), resets_at or reset_time(message[:2_000], now))


def is_subscription_limit(message: str) -> bool:
    """Whether a limit is of the sort that lasts for hours. A rate limit passes within a minute."""
    return bool(re.search(_SUBSCRIPTION_LIMIT, message))


def exit_message(exit_code: int) -> str:
    if exit_code >= 0:
        return f"The agent exited with code {exit_code}."
    try:
        return f"The agent was ended by {signal.Signals(-exit_code).name}."
    except ValueError:
        return f"The agent was ended by signal {-exit_code}."


def error_line(text: str) -> str:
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


# --- Errors in plain-text output ---

_LAST_LINES = 4
_NEARBY_LINES = 20
_LABELS = r"(?i)\W*(?:(?:\[[^\]]{1,40}\]|[\w.-]{1,60}(?: error)?:|\d{3}\b)\W*){0,3}"
_SUBJECT = (
    r"(?:(?:sorry|you|your|have|has|ve|re|are|the|this|claude|ai|codex|gemini|openai|anthropic"
    r"|opus|sonnet|code|pro|max|api|account|s)\W+){0,5}"
)
_PERIOD = r"(?:usage|session|daily|weekly|monthly|hourly|opus|sonnet|\d+[ -](?:hour|day))"
# Said of a subscription or an account, and hardly ever by a project's own code.
_OF_AN_AGENT = re.compile(
    rf"{_LABELS}{_SUBJECT}(?:(?:hit|reached|exceeded|exhausted) (?:your|the|a) (?:\S+ ){{0,4}}"
    rf"(?:limit|quota|capacity)|(?:{_PERIOD} )+(?:limit|quota)|out of (?:extra usage|credits)"
    r"|spending cap reached"
    r"|out of usage credits|limit will reset|credit balance|.{0,40}please run /login"
    r"|prompt is too long|ran out of room|selected model is at capacity)"
)
_OF_ANY_SERVICE = re.compile(
    rf"{_LABELS}{_SUBJECT}(?:(?:rate[ _-])?limit"
    r"(?:_error|ed|[ _](?:has been )?(?:reached|exceeded))"
    r"|too many requests|quota|resource_exhausted|insufficient|payment required|not logged in"
    r"|please (?:log|sign)|(?:invalid|incorrect|missing) (?:x-)?api|key |authentication|overloaded"
    r"|(?:access|oauth|refresh) token|error:? [45]\d\d|\W*type\W+error)"
    r"|\W*api error\b"
)
# The whole of an agent's own notice, where a summary would go on: "Usage limit reached is shown".
_NOTICE_START = r"(?i)(?:\[[^\]]{1,40}\] |error: |[■✕] ){0,2}"
_NOTICE_END = r"(?:\.?$|\. | [·∙•-] |\|| resets )"
_YOUR_LIMIT = (
    r"you(?:\Wve| have) (?:hit|reached|exhausted) your (?:\S+ ){0,4}(?:limit|quota)"
    r"|you\Wre out of (?:extra usage|usage credits)"
)
_NOTICE = re.compile(
    rf"{_NOTICE_START}(?:\[?api error(?::| \()|(?:{_YOUR_LIMIT}"
    rf"|(?:the |claude (?:ai )?)?(?:{_PERIOD} |rate )*limit (?:has been )?(?:reached|exceeded)"
    r"|spending cap reached|selected model is at capacity|credit balance is too low"
    rf"|prompt is too long|.{{0,40}}· please run /login){_NOTICE_END})"
)
# No report ends on one of these, whatever comes before it.
_CLOSING_NOTICE = re.compile(
    rf"{_NOTICE_START}(?:(?:{_YOUR_LIMIT}){_NOTICE_END}|api error: \d{{3}} (?-i:[{{<A-Z]))"
)
_FROM_TESTS = re.compile(
    r"(?m)\bFAIL(?:ED)?\b|(?i:\bassert|\bexpected\b|\btests?\b|\btest_|[._](?:test|spec)\.)"
    r"|\b\d+ (?:failed|failing|passed|passing)\b|^\s*(?:not ok\b|[✕●] |E {3})"
)
_QUOTING_A_TEST = re.compile(r"^E {3}|^\s*[-+>] |FAIL|(?i:assert|expected|received|\btest)")


def failure_in_last_lines(stdout: str, stderr: str, now: float) -> Failure | None:
    """A plain-text agent's own limit or login error, as against output that mentions one.

    A mistake is costly: a false limit waits and tries again for hours, and a false login error ends
    a run. So the words must open one of the last lines, and must not come from the project's tests.
    """
    tails = [
        [line[:2_000] for line in text.split("\n") if line.strip()][-_NEARBY_LINES:]
        for text in (stderr, stdout)
    ]
    among_tests = any(_FROM_TESTS.search("\n".join(lines)) for lines in tails)
    for lines in tails:
        for index in range(max(0, len(lines) - _LAST_LINES), len(lines)):
            line, message = lines[index], " ".join(lines[index:])
            if _QUOTING_A_TEST.search(line) or _FROM_TESTS.search("\n".join(lines[index + 1 :])):
                continue
            credible = not among_tests or _names_a_subscriptions_reset(message)
            if _OF_AN_AGENT.match(line) or (credible and _OF_ANY_SERVICE.match(line)):
                failure = classify(message, now)
                if failure.kind != "other":
                    return failure
    return None


def failure_despite_exit_zero(stdout: str, stderr: str, now: float) -> Failure | None:
    """An agent's own error whose exit code was lost, as it is in `agent | tee log`.

    Most output that ends well is a report, and may be about limits. So the line must be an agent's
    notice and not be quoted. After other output, it must also say when the limit resets, or be the
    last line and tell of something that passes.
    """
    for text in (stdout, stderr):
        lines = [line[:2_000].rstrip() for line in text.split("\n") if line.strip()]
        for index in range(max(0, len(lines) - _LAST_LINES), len(lines)):
            is_quoted = index > 0 and lines[index - 1].endswith((":", "```", "```text"))
            if is_quoted or not _NOTICE.match(lines[index]):
                continue
            message = " ".join(lines[index:])
            failure = classify(message, now)
            is_all_it_said = stdout.strip().startswith(lines[index]) or not stdout.strip()
            names_a_reset = failure.kind == "limit" and _names_a_subscriptions_reset(message)
            is_last = index == len(lines) - 1
            closes = is_last and failure.kind in TEMPORARY and _CLOSING_NOTICE.match(message)
            if failure.kind != "other" and (is_all_it_said or names_a_reset or closes):
                return failure
    return None


def _names_a_subscriptions_reset(message: str) -> bool:
    """By its words, or by a time of day. Any rate limiter may say "retry in 30s"."""
    has_time_of_day = re.search(r"(?i)\d(?::\d\d| ?[ap]m\b)|\|\d{10}", message)
    return _mentions_reset(message) and (bool(has_time_of_day) or is_subscription_limit(message))


# --- When a limit resets ---

_WAIT = (
    r"(?i)(?:retry|try again|resets?) (?:after|in) ((?:\d{1,9}(?:\.\d+)? ?[a-z]+(?:[, ]|and)*)+)"
)
_UNITS = {"d": 86_400, "h": 3_600, "m": 60, "s": 1}
_LEAD = r"(?i)\b(?:try again|resets?|until|regain access)(?: at| on| after)?:? "
_EPOCH = r"(?i)(?:\||resets?[ _]?at\W{1,3})(\d{10})(?:\d{3})?\b"
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_MONTH = rf"(?:{'|'.join(_MONTHS)})[a-z]*\.?"
_DAY_OF_MONTH = r"\d\d?(?:st|nd|rd|th)?"
_CLOCK = (
    rf"{_LEAD}(?:(?P<weekday>{'|'.join(_WEEKDAYS)}|today|tomorrow)[a-z]*\.?,? )?"
    rf"(?:(?P<date>{_MONTH} {_DAY_OF_MONTH}|{_DAY_OF_MONTH} {_MONTH}),? (?:(?P<year>\d{{4}}),? )?"
    r"|(?P<iso>\d{4}-\d\d-\d\d)[T ])?(?:at )?"
    r"(?P<hour>\d\d?)(?=:\d\d| ?[ap]\.?m)(?::(?P<minute>\d\d)(?::\d\d(?:\.\d+)?)?)?"
    r"(?: ?(?P<half>[ap])\.?m\b\.?)?"
    r"(?: ?\((?P<bracketed>[\w/+:-]+)\)| ?(?P<zone>(?:utc|gmt)?[+-]\d[\d:]*|[a-z]+/[\w/+-]+"
    r"|(?:utc|z|(?-i:[A-Z]{1,4}T|MSK))\b))?"
)
_OFFSET = r"(?i)(?:utc|gmt)?([+-])(\d\d?):?(\d\d)?"
_ABBREVIATIONS = (
    "Z=0 UTC=0 GMT=0 WET=0 WEST=1 BST=1 CET=1 CEST=2 EET=2 EEST=3 MSK=3 IST=5.5 SGT=8 HKT=8 JST=9 "
    "KST=9 AEST=10 AEDT=11 NZST=12 NZDT=13 HST=-10 AKST=-9 AKDT=-8 PST=-8 PDT=-7 MST=-7 MDT=-6 "
    "CST=-6 CDT=-5 EST=-5 EDT=-4 BRT=-3"
)
_HOURS_EAST = {name: float(hours) for name, hours in re.findall(r"(\w+)=(\S+)", _ABBREVIATIONS)}
_REGIONS = {
    "PT": "America/Los_Angeles",
    "MT": "America/Denver",
    "CT": "America/Chicago",
    "ET": "America/New_York",
}


def _mentions_reset(message: str) -> bool:
    return any(re.search(pattern, message) for pattern in (_EPOCH, _WAIT, _CLOCK))


def reset_time(message: str, now: float) -> float | None:
    """When a limit resets, in epoch seconds, if the error message says."""
    if epoch := re.search(_EPOCH, message):
        return float(epoch[1])
    if wait := re.search(_WAIT, message):
        amounts = re.findall(r"([\d.]+) ?([a-z]+)", wait[1].lower())
        return now + sum(float(amount) * _unit_seconds(unit) for amount, unit in amounts)
    if clock := re.search(_CLOCK, message):
        try:
            return _next_time(clock, now).timestamp()
        except (ValueError, KeyError, OSError):  # no such date or time zone
            return None
    return None


def _unit_seconds(unit: str) -> float:
    if unit.startswith(("ms", "mil")):
        return 0.001
    return _UNITS.get(unit[0], 0)


def _zone(name: str) -> tzinfo:
    if name.upper() in _HOURS_EAST:
        return timezone(timedelta(hours=_HOURS_EAST[name.upper()]))
    if offset := re.fullmatch(_OFFSET, name):
        sign, hours, minutes = offset.groups("0")
        return timezone(timedelta(hours=int(sign + hours), minutes=int(sign + minutes)))
    from zoneinfo import ZoneInfo

    return ZoneInfo(_REGIONS.get(name, name))


def _next_time(clock: re.Match[str], now: float) -> datetime:
    """The moment that a match of `_CLOCK` means: the first such time from now on."""
    zone = clock["bracketed"] or clock["zone"]
    today = datetime.fromtimestamp(now, _zone(zone) if zone else None)
    hour = int(clock["hour"])
    if clock["half"]:
        hour %= 12
        if clock["half"].lower() == "p":
            hour += 12
    # Only the end of that minute is sure to be late enough.
    time_of_day = time(hour, int(clock["minute"] or 0), 59)

    def on(day: datetime) -> datetime:
        return datetime.combine(day, time_of_day, today.tzinfo)

    earliest = today - timedelta(minutes=10)  # a reset that was just now is not tomorrow's
    if clock["iso"]:
        return on(datetime.fromisoformat(clock["iso"]))
    if clock["date"]:
        day, name = sorted(clock["date"].lower().split())
        month = _MONTHS.index(name[:3]) + 1
        year = int(clock["year"] or earliest.year)
        if not clock["year"] and month < earliest.month:
            year += 1
        return on(datetime(year, month, int(day.rstrip("stndrh"))))
    weekday = (clock["weekday"] or "").lower()
    if weekday == "tomorrow":
        return on(today + timedelta(days=1))
    times = (on(earliest + timedelta(days=days)) for days in range(8))
    return next(
        when
        for when in times
        if when >= earliest and (weekday not in _WEEKDAYS or _WEEKDAYS[when.weekday()] == weekday)
    )
