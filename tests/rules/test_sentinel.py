import pytest

from ralph_tui.rules.verdict import claims_completion, sentinels

TWO_LEVELS = (
    "When this task is finished, print <promise>DONE</promise>.\n"
    "When all tasks are finished, print <promise>SHIPPED</promise>.\n"
    "If you cannot go on, print <promise>BLOCKED</promise>."
)


@pytest.mark.parametrize(
    ("prompt", "message", "claimed"),
    [
        ("", "Finished.\n<promise>COMPLETE</promise>\n", True),
        ("", "**IMPLEMENTATION_COMPLETE**", True),
        ("", "---RALPH_STATUS---\nEXIT_SIGNAL: true\n---END---", True),
        ("", "I will not say <promise>COMPLETE</promise> yet.", False),
        ("", "> <promise>COMPLETE</promise>", False),
        ("Say <promise>TASK_COMPLETE</promise>", "<promise>TASK_COMPLETE</promise>", False),
        ("When the task is done say <promise>FIXED</promise>", "<promise>FIXED</promise>", True),
        (TWO_LEVELS, "<promise>SHIPPED</promise>", True),
        (TWO_LEVELS, "<promise>DONE</promise>", False),
        (TWO_LEVELS, "<promise>BLOCKED</promise>", False),
    ],
)
def test_what_counts_as_a_claim(prompt, message, claimed):
    assert claims_completion(message, sentinels(prompt, "")) is claimed


def test_a_configured_sentinel_is_the_only_one():
    assert sentinels(TWO_LEVELS, "FIN") == {"FIN"}
