"""ACP, pi and Amp: the quirks of each stream."""

import json

import pytest

from ralph_tui.agents.entries import Output, Text, Thinking, Tool, Usage
from ralph_tui.agents.table import AGENTS

END = [{"client": "turn", "reply": {}}, {"client": "result", "stop_reason": "end_turn"}]


def read(name, events, exit_code=0):
    stream = AGENTS[name].stream("Do it.")
    entries = stream.feed("".join(f"{json.dumps(event)}\n" for event in events).encode(), 0)
    return stream, entries + stream.close(exit_code, 0)


def update(kind, /, **fields):
    return {"method": "session/update", "params": {"update": {"sessionUpdate": kind, **fields}}}


def piece(text, kind="agent_message_chunk"):
    return update(kind, content={"type": "text", "text": text})


def test_pieces_are_joined_and_a_notice_is_no_part_of_the_final_message():
    thought = [piece(text, "agent_thought_chunk") for text in ("Let me ", "see.")]
    words = [piece("All "), piece("done."), piece("Info: The session was saved.")]

    stream, entries = read("copilot", thought + words + END)

    assert entries[:3] == [
        Thinking("Let me see."),
        Text("All done."),
        Output("Info: The session was saved."),
    ]
    assert stream.final == "All done."


@pytest.mark.parametrize(
    ("events", "kind"),
    [
        ([piece("Error: 429 The usage limit has been reached"), *END], "limit"),
        ([piece("Error: Authentication failed with provider (HTTP 401)."), *END], "auth"),
        ([piece("Error: 429 is what the server "), piece("now returns."), *END], None),
        ([{"client": "error", "method": "session/prompt", "error": {"code": 429}}], "limit"),
        ([{"client": "error", "error": {"data": {"details": "401 invalid x-api-key"}}}], "auth"),
        ([{"client": "result", "stop_reason": "max_turn_requests"}], "turns"),
    ],
)
def test_each_way_to_report_a_failure(events, kind):
    stream, _ = read("copilot", events)

    assert (stream.failure and stream.failure.kind) == kind


@pytest.mark.parametrize(
    "result",
    [
        {"content": [{"content": {"text": "no\n<shellId: 0 completed with exit code 3>"}}]},
        {"rawOutput": {"output": "no", "metadata": {"exit": 3}}},
        {"rawOutput": {"output": "no", "exitCode": 3}},
    ],
)
def test_a_command_that_is_called_completed_may_have_failed(result):
    events = [
        update("tool_call", toolCallId="a", kind="execute", title="Shell", rawInput={}),
        {"client": "permission", "allowed": True}
        | {"call": {"toolCallId": "a", "rawInput": {"command": "make"}}},
        update("tool_call_update", toolCallId="a", status="completed", **result),
    ]

    call = read("qwen", events)[1][0]

    assert (call.summary, call.status, call.output) == ("make", "failed", "no")


def test_an_edit_keeps_its_diff_when_a_later_update_replaces_the_content():
    diff = {"type": "diff", "path": "a.py", "oldText": "x = 1\n", "newText": "x = 2\n"}
    events = [
        update("tool_call", toolCallId="a", kind="edit", content=[diff]),
        update(
            "tool_call_update", toolCallId="a", status="completed", content=[{"type": "content"}]
        ),
    ]

    call = read("kiro", events)[1][0]

    assert (call.name, call.summary, call.diff) == ("Edit", "a.py", "-x = 1\n+x = 2")


@pytest.mark.parametrize("input_tokens", [800, 1000])
def test_cached_tokens_count_once_whether_or_not_the_input_includes_them(input_tokens):
    usage = {"inputTokens": input_tokens, "cachedReadTokens": 200, "outputTokens": 50}

    stream, _ = read(
        "kimi", [{"client": "turn", "reply": {"usage": usage | {"totalTokens": 1050}}}]
    )

    assert stream.usage == Usage(800, 200, 50)


def test_qwens_one_line_about_a_limit_is_a_retry():
    line = b"[qwen-code] Waiting for API capacity... attempt 1, retry in 3570s\n"

    (retry,) = AGENTS["qwen"].stream("").feed_stderr(line, 0)

    assert (retry.kind, retry.delay) == ("limit", 3570)


def pi_reply(**fields):
    usage = {"input": 80, "cacheRead": 20, "output": 5, "cost": {"total": 0.25}}
    return {"type": "message_end", "message": {"role": "assistant", "usage": usage, **fields}}


def test_pi_fails_by_its_last_reply_though_it_exits_with_zero():
    refused = pi_reply(stopReason="error", errorMessage="429 The usage limit has been reached")

    assert read("pi", [pi_reply(), refused])[0].failure.kind == "limit"
    recovered, _ = read("pi", [refused, pi_reply()])
    assert (recovered.failure, recovered.usage) == (None, Usage(160, 40, 10, 0.5, 100))


def test_amp_counts_each_message_and_names_its_error():
    usage = {"input_tokens": 10, "cache_read_input_tokens": 100, "output_tokens": 5}
    use = {"type": "tool_use", "id": "a", "name": "Bash", "input": {"cmd": "make"}}
    events = [
        {"type": "system", "subtype": "init", "session_id": "T-1"},
        {"type": "assistant", "message": {"content": [use], "usage": usage}},
        {"type": "user", "message": {"content": [{"type": "tool_result", "tool_use_id": "a"}]}},
        {"type": "assistant", "message": {"content": [], "usage": usage}},
        {"type": "result", "is_error": True, "error": "Insufficient credit balance"},
    ]

    stream, entries = read("amp", events, exit_code=1)

    assert [it.summary for it in entries if isinstance(it, Tool)] == ["make"]
    assert (stream.session_id, stream.usage.tokens, stream.failure.kind) == ("T-1", 230, "billing")
