import pytest

from ralph_tui.agents.entries import Failure
from ralph_tui.rules.waiting import have_just_become_long, next_wait, total_seconds

NOW = 1_770_000_000


def waits_until_giving_up(failure, earlier=()):
    waits = list(earlier)
    while wait := next_wait(failure, waits, NOW):
        waits.append(wait)
    return waits[len(earlier) :]


@pytest.mark.parametrize(
    ("failure", "minutes"),
    [
        (Failure("overloaded", ""), 30),
        (Failure("network", ""), 30),
        (Failure("limit", ""), 366),
        (Failure("limit", "", resets_at=NOW - 60), 366),
    ],
)
def test_waiting_with_no_reset_is_bounded_and_announced_once(failure, minutes):
    waits = waits_until_giving_up(failure)
    assert [wait.seconds for wait in waits[:3]] == [10, 20, 40]
    assert total_seconds(waits) // 60 == minutes
    assert sum(have_just_become_long(waits[: count + 1]) for count in range(len(waits))) == 1


def test_a_reset_days_away_is_waited_for_and_does_not_use_up_the_backoff():
    until_reset = next_wait(Failure("limit", "", resets_at=NOW + 3 * 86_400), [], NOW)
    assert until_reset.seconds > 3 * 86_400
    assert len(waits_until_giving_up(Failure("overloaded", ""), [until_reset])) == 10
