from datetime import UTC, datetime

import pytest

from ralph_tui.agents.custom import Custom

NOW = datetime(2026, 3, 1, 12, tzinfo=UTC).timestamp()  # a Sunday


def failure_of(text, channel):
    stream = Custom("agent").stream("Do the next task.")
    getattr(stream, channel)(text.encode(), NOW)
    stream.close(1, NOW)
    return stream.failure


@pytest.mark.parametrize("channel", ["feed", "feed_stderr"])
@pytest.mark.parametrize("before", ["", "Reading.\nFAILED test_a.py\n1 failed\nFixing it.\n"])
@pytest.mark.parametrize(
    ("message", "utc"),
    [
        ("You've hit your limit · resets 3pm (Europe/Paris)", "03-01 14:00"),
        ("5-hour limit reached ∙ resets 15:30 (UTC)\n/upgrade to raise it.", "03-01 15:30"),
        ("Claude AI usage limit reached|1772380859", "03-01 16:00"),
        ("Your limit will reset at 7pm (America/Los_Angeles)", "03-02 03:00"),
        ("Usage limit reached.\nYour limit will reset at 7 PM PST.", "03-02 03:00"),
        ("Weekly limit reached ∙ resets Tuesday at 9am (Asia/Tokyo)", "03-03 00:00"),
        ("You've hit your weekly limit · resets Mon, March 9 at 1:30pm (ET)", "03-09 17:30"),
        ("You're out of extra usage · resets 4 Mar, 09:00 UTC+2", "03-04 07:00"),
        ("Error: rate limit exceeded, resets at 2026-03-02T08:00:00Z", "03-02 08:00"),
    ],
)
def test_a_closing_message_names_the_reset(message, utc, before, channel):
    failure = failure_of(before + message, channel)
    assert failure.kind == "limit"
    assert failure.resets_at == datetime.fromisoformat(f"2026-{utc}:59Z").timestamp()


@pytest.mark.parametrize("channel", ["feed", "feed_stderr"])
@pytest.mark.parametrize(
    "output",
    [
        "FAILED tests/test_limiter.py::test_burst - RateLimitError: rate limit exceeded",
        "AssertionError: expected 200, got HTTP 429 Too Many Requests",
        "Running tests\nError: HTTP 401 Unauthorized",
        "FAIL src/api.test.js\nError: Too many requests, retry after 30s",
        "Error: Invalid API key\n2 failed, 3 passed",
        "E   assert 'usage limit reached, resets 3pm (UTC)' == ''",
        "I could not get the rate limit exceeded page to render.",
        "GET /orders: status 429",
    ],
)
def test_a_mention_is_no_limit_or_login_error(output, channel):
    assert failure_of(output, channel).kind == "other"
