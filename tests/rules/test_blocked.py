import pytest

from ralph_tui.rules.blocked import blocked_words

BLOCKED = "<promise>BLOCKED</promise>"
OFFER = f"Say <promise>DONE</promise> at the end, or else {BLOCKED}."


@pytest.mark.parametrize(
    ("prompt", "said", "words"),
    [
        (OFFER, f"I looked around.\n\nNo API key.\n\n{BLOCKED}", "No API key."),
        (OFFER, f"No API key. {BLOCKED}", "No API key."),
        (OFFER, f"**{BLOCKED}**\nReason: no key", "Reason: no key"),
        (OFFER, "<promise>BLOCKED: set <KEY></promise>", "set <KEY>"),
        (OFFER, BLOCKED, "BLOCKED"),
        ("Or `<promise>BLOCKED: [why]</promise>`", f"No key\n{BLOCKED}", "No key"),
        ("<promise>NEEDS_INFO</promise>", "Which?\n<promise>NEEDS_INFO</promise>", "Which?"),
        ("If you are stuck, say <ralph>HALT</ralph>", "No key\n<ralph>HALT</ralph>", "No key"),
        ("Work.", BLOCKED, None),
        (OFFER, f"I see no reason to say {BLOCKED}", None),
        (OFFER, f"`{BLOCKED}` does not apply.", None),
        (OFFER, f"{BLOCKED}\nFound it after all.\n<promise>DONE</promise>", None),
        ("If all is done or blocked: <promise>DONE</promise>", "<promise>DONE</promise>", None),
        ("<promise>HELP_PAGE_DONE</promise>", "<promise>HELP_PAGE_DONE</promise>", None),
    ],
)
def test_the_words_of_a_blocked_agent(prompt, said, words):
    assert blocked_words(said, prompt) == words
