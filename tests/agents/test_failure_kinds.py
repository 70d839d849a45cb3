"""Which kind of failure an agent's error message describes."""

import pytest

from ralph_tui.agents.failures import classify

NOW = 1_770_000_000

MESSAGES = {
    "context": [
        "Prompt is too long",
        "Codex ran out of room in the model's context window.",
        "This model's maximum context length is 128000 tokens.",
        "The input token count (1200000) exceeds the maximum number of tokens allowed (1048576).",
        "ContextOverflowError",
    ],
    "turns": [
        "Reached maximum number of turns (30)",
        "Reached max session turns for this session.",
    ],
    "other": ["context deadline exceeded", "context canceled"],
}


@pytest.mark.parametrize(
    ("kind", "message"), [(kind, message) for kind in MESSAGES for message in MESSAGES[kind]]
)
def test_an_error_message_gives_the_kind(kind, message):
    assert classify(message, NOW).kind == kind
