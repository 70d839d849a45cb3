"""Which kind of failure an agent's output describes, and which result it leaves."""

import json

import pytest

from ralph_tui.agents.failures import classify
from ralph_tui.agents.table import agent_for

NOW = 1_770_000_000

MESSAGES = {
    "context": [
        "Prompt is too long",
        "Codex ran out of room in the model's context window.",
        "This model's maximum context length is 128000 tokens.",
        "The input token count (1200000) exceeds the maximum number of tokens allowed (1048576).",
        "ContextOverflowError",
    ],
    "turns": ["Reached maximum number of turns (30)", "Reached max session turns."],
    "overloaded": [
        "API Error: 500 Something went wrong",
        "unexpected status 502 Bad Gateway",
        "API Error: 524 <html>",
        "Service Unavailable",
    ],
    "network": [
        "API Error: Unable to connect to API (ECONNRESET)",
        "Request timed out",
        "stream disconnected before completion: error sending request",
    ],
    "billing": [
        "API Error: 429 Usage credits required for 1M context",
        "status 429: Quota exceeded for metric: requests, limit: 0. Please retry in 40s.",
        "status 429: Request too large for small-model on tokens per min (TPM): Limit 30000",
        "You exceeded your current quota, please check your plan and billing details.",
        "You're out of usage credits",
        "You've hit your monthly spend limit",
    ],
    "limit": [
        "You're out of usage credits · resets 4pm (UTC)",
        "You've hit your monthly spend limit · resets Mar 1, 9am (UTC)",
        "status 429: You exceeded your current quota. Quota exceeded for metric: tokens, limit: 50",
        "API Error: 500 upstream says: rate limit exceeded",
    ],
    "other": [
        "context deadline exceeded",
        "API Error: 400 The model is unknown",
        "API Error: Unable to connect to API: the certificate is self-signed",
    ],
}


@pytest.mark.parametrize(
    ("kind", "message"), [(kind, message) for kind in MESSAGES for message in MESSAGES[kind]]
)
def test_an_error_message_gives_the_kind(kind, message):
    assert classify(message, NOW).kind == kind


def test_a_reset_from_an_event_makes_a_spend_limit_a_wait():
    assert classify("You're out of usage credits", NOW, 429, NOW + 60).kind == "limit"


LIMIT = "You've hit your session limit · resets 4pm (UTC)"


@pytest.mark.parametrize(
    ("output", "kind"),
    [
        (LIMIT, "limit"),
        (f"Reading the plan.\n{LIMIT}\nThe wrapper is done.", "limit"),
        ("Claude AI usage limit reached|1770003600", "limit"),
        ("API Error: 529 Overloaded", "overloaded"),
        ("Invalid API key · Please run /login", "auth"),
        ("Prompt is too long", "context"),
        ("Rate limit exceeded now gives status 429.", None),
        ("Usage limit reached is now shown in the banner, and resets at 4pm.", None),
        ("Daily limit reached: the form is now disabled.", None),
        (f"The banner now reads:\n\n{LIMIT}", None),
        (f"Added the banner.\n```\n{LIMIT}\n```", None),
        (f"Added the banner.\n> {LIMIT}", None),
        ("The client retries now.\nAPI Error: 529 is no longer fatal.", None),
    ],
)
def test_plain_text_with_exit_0_fails_only_on_the_agents_own_notice(output, kind):
    stream = agent_for("custom", "cat").stream("Do the next task.")
    stream.feed(output.encode(), NOW)
    stream.close(0, NOW)
    assert (stream.failure and stream.failure.kind) == kind


def claude_text(text, parent=None):
    content = [{"type": "text", "text": text}]
    return {"type": "assistant", "parent_tool_use_id": parent, "message": {"content": content}}


def opencode_step(reason, *events):
    return [{"type": "step_start"}, *events, {"type": "step_finish", "part": {"reason": reason}}]


OPENCODE_TEXT = {"type": "text", "part": {"text": "Built."}}
OPENCODE_TOOL = {"type": "tool_use", "part": {"tool": "bash"}}
EMPTY_ENDINGS = {
    "claude": [
        claude_text("Built."),
        claude_text("A subagent's words.", parent="call"),
        {"type": "result", "result": ""},
    ],
    "codex": [
        {"type": "item.completed", "item": {"type": "agent_message", "text": "Built."}},
        {"type": "item.completed", "item": {"type": "agent_message", "text": ""}},
        {"type": "turn.completed"},
    ],
    "gemini": [
        {"type": "message", "role": "assistant", "content": "Built."},
        {"type": "tool_use", "tool_name": "write_todos"},
        {"type": "result", "status": "success"},
    ],
    "opencode": opencode_step("tool-calls", OPENCODE_TEXT, OPENCODE_TOOL) + opencode_step("stop"),
}


def feed(stream, events):
    stream.feed("".join(f"{json.dumps(event)}\n" for event in events).encode(), NOW)
    return stream


@pytest.mark.parametrize("name", EMPTY_ENDINGS)
def test_an_empty_result_falls_back_to_the_last_message(name):
    *work, result = EMPTY_ENDINGS[name]
    stream = feed(agent_for(name, "").stream(""), work)
    assert not stream.has_result
    feed(stream, [result])
    assert (stream.has_result, stream.final) == (True, "Built.")


@pytest.mark.parametrize(
    ("name", "events"),
    [
        ("claude", [{"type": "result"}, claude_text("The background task has ended.")]),
        ("opencode", opencode_step("stop", OPENCODE_TOOL)),
        ("opencode", [*opencode_step("stop", OPENCODE_TEXT), OPENCODE_TEXT]),  # a compaction
    ],
)
def test_an_agent_that_goes_on_has_no_result_yet(name, events):
    assert not feed(agent_for(name, "").stream(""), events).has_result


def test_a_result_stands_whatever_the_agent_prints_as_it_is_stopped():
    stream = feed(agent_for("claude", "").stream(""), EMPTY_ENDINGS["claude"])
    stream.keep_result()
    feed(stream, [{"type": "result", "is_error": True, "terminal_reason": "aborted"}])
    stream.close(130, NOW)
    assert (stream.final, stream.failure) == ("Built.", None)
