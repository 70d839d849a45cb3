import pytest

from ralph_tui.agents.entries import Tool
from ralph_tui.agents.runners import with_results
from ralph_tui.config.thresholds import Threshold
from ralph_tui.journal.events import IterationEnded
from ralph_tui.rules.alerts.facts import Facts
from ralph_tui.rules.alerts.failing_checks import same_failure
from ralph_tui.rules.alerts.own_checks import OwnChecks
from ralph_tui.rules.excerpt import error_line

RED = ("npm test 2>&1 | tail", "Tests: 2 failed, 38 passed", "ok")


def failing(*calls):
    checks = OwnChecks()
    for command, output, status in calls:
        checks.add(with_results(Tool("1", "Bash", command, status, "shell", output=output)))
    return checks.failing


@pytest.mark.parametrize(
    ("calls", "command"),
    [
        ([RED], "npm test"),
        ([RED, ("shop stats", "no history", "failed")], "npm test"),
        ([RED, ("npm run lint", "", "ok")], "npm test"),
        ([RED, ("npm test -- tax", "Tests: 3 passed", "ok")], "npm test"),
        ([RED, ("npm test | head -1", "> jest", "ok")], "npm test"),
        ([RED, ("npx jest | tail", "Tests: 40 passed", "ok")], None),
        ([RED, ("npm test >/dev/null", "", "ok")], None),
        ([("make", "no rule", "failed")], "make"),
        ([("pytest", "not found", "failed"), ("uv run pytest a.py", "", "ok")], None),
        ([("tsc | head", "a.ts(1,1): error TS1: No.", "ok"), ("npx tsc", "", "ok")], None),
        ([("npm test | grep FAIL", "", "failed")], None),
        ([("npm run build && git commit", "nothing to commit", "failed")], None),
        ([("npm test", "", "denied")], None),
    ],
)
def test_a_failing_check_stands_until_a_later_one_passes(calls, command):
    result = failing(*calls)
    assert (result and result.command) == command


LONG = ("npx jest | tail -9", "FAIL cart.test.js\nTypeError: no cart\nTests: 2 failed, 39 passed")
ERRORS = [f"{name}.ts(1,1): error TS1: No." for name in "abc"]


@pytest.mark.parametrize(
    ("first", "second", "evidence"),
    [
        (RED[:2], LONG, "`npx jest` failed the same way in #1 and #2: TypeError: no cart"),
        (("npx jest", LONG[1].replace("cart", "tax")), LONG, None),
        (("tsc", "\n".join(ERRORS)), ("tsc", "\n".join(ERRORS[:2])), None),
    ],
)
def test_a_failure_is_the_same_however_it_was_cut(first, second, evidence):
    history = [
        IterationEnded(number=number, verdict="progress", own_check=failing((*call, "ok")))
        for number, call in enumerate((first, second), 1)
    ]
    finding = same_failure(Facts(history=history, standing=None), Threshold(2, 3))
    assert (finding and finding.evidence) == evidence


@pytest.mark.parametrize(
    "output",
    [
        "✓ shows an error: timed out\n*AssertionError: 1 is not 2",
        "FAIL a.test.js\n 9 | throw Error: no\n*TypeError: no cart\nnpm error code 1",
        "# shop\n*cart.go:3:1: undefined: Cart\nFAIL\tshop [build failed]",
        "FAIL a.test.js\n*● cart › rounds\nTests: 1 failed",
        "*3:1 error No var no-var\n✖ 1 problem (1 error, 0 warnings)",
    ],
)
def test_the_error_line_is_quoted(output):
    assert error_line(output.replace("*", "")) == output.split("*")[1].splitlines()[0]
