"""What the captures do not show: live state, subagents, floods, plain text and stderr."""

import json
import tracemalloc
from datetime import UTC, datetime
from pathlib import Path

import pytest

from ralph_tui.agents.entries import Failure, Output, Retry, Text, TodoItem, Todos, Usage
from ralph_tui.agents.failures import classify
from ralph_tui.agents.lines import ENTRY_SIZE
from ralph_tui.agents.table import AGENTS, agent_for

SENTINEL = "<promise>COMPLETE</promise>"
PROMPT = f"Read the plan.\nDo one task.\n\nWhen all are done, print:\n\n{SENTINEL}\n"


def start(name, prompt=PROMPT):
    return agent_for(name, "cat" * (name == "custom")).stream(prompt, Path("/repo"))


def line(**event):
    return json.dumps(event).encode() + b"\n"


def assistant(block, parent=None, **message):
    return line(
        type="assistant", parent_tool_use_id=parent, message={"content": [block], **message}
    )


def call(call_id, name, parent=None, **arguments):
    return assistant({"type": "tool_use", "id": call_id, "name": name, "input": arguments}, parent)


def result(call_id, content="ok"):
    block = {"type": "tool_result", "tool_use_id": call_id, "content": content}
    return line(type="user", message={"content": [block]})


def test_a_call_is_open_until_its_result_and_emitted_once():
    stream = start("claude")
    assert stream.feed(call("a", "Bash", command="cd /repo && make"), 10) == []
    assert [(entry.summary, entry.status) for entry in stream.open_calls] == [("make", "running")]

    (ended,) = stream.feed(result("a", "built"), 14)
    assert (ended.status, ended.output, ended.started, ended.seconds) == ("ok", "built", 10, 4)
    assert stream.open_calls == ()


def test_a_subagents_entries_stand_under_its_call():
    entries = start("claude").feed(
        call("a", "Agent", description="Find it", prompt="Look everywhere")
        + call("b", "Grep", "a", pattern="total", path="/repo/src")
        + result("b")
        + result("a", [{"type": "text", "text": "Found."}]),
        0,
    )
    assert [(entry.id, entry.summary, entry.status, entry.parent) for entry in entries] == [
        ("a", "Find it", "running", ""),
        ("b", "total", "ok", "a"),
        ("a", "Find it", "ok", ""),
    ]
    assert entries[-1].output == "Found."


def test_an_edit_shows_only_what_changed():
    edit = call("a", "Edit", file_path="/repo/a.py", old_string="x\n-- y", new_string="x\nz")
    (ended,) = start("claude").feed(edit + result("a"), 0)
    assert (ended.summary, ended.diff) == ("a.py", " x\n--- y\n+z")


def test_tasks_become_a_todo_list():
    entries = start("claude").feed(
        call("a", "TaskCreate", subject="Test")
        + result("a", "Task #1 created successfully: Test")
        + call("b", "TaskUpdate", taskId="1", status="completed")
        + result("b"),
        0,
    )
    assert entries == [
        Todos((TodoItem("Test", "pending"),)),
        Todos((TodoItem("Test", "completed"),), is_update=True),
    ]


def test_claudes_usage_counts_each_message_once_and_the_last_result_wins():
    stream = start("claude")
    usage = {"input_tokens": 8, "cache_read_input_tokens": 2, "output_tokens": 1}
    for message_id in "aab":
        stream.feed(assistant({"type": "text", "text": "x"}, id=message_id, usage=usage), 0)
    assert stream.usage == Usage(input=16, cached=4, context=10)

    stream.feed(line(type="result", result="One", total_cost_usd=1), 0)
    stream.feed(line(type="result", result="Two", total_cost_usd=3), 0)
    assert (stream.final, stream.usage.cost_usd) == ("Two", 3)


def test_geminis_deltas_are_partial_until_their_line_ends():
    stream = start("gemini")
    assert stream.feed(line(type="message", role="assistant", content="Hel"), 0) == []
    assert stream.partial == "Hel"
    assert stream.feed(line(type="message", role="assistant", content="lo\nwo"), 0) == [
        Text("Hello")
    ]
    assert stream.close(0, 0) == [Text("wo")]


def test_gemini_gives_the_reason_for_a_blocked_reply_before_its_result():
    stream = start("gemini")
    stream.feed(line(type="error", severity="error", message="The response was blocked."), 0)
    stream.feed(line(type="result", status="error", stats={}), 0)
    stream.close(0, 0)
    assert stream.failure == Failure("other", "The response was blocked.")


def test_geminis_thinking_counts_as_output():
    stream = start("gemini")
    stats = {"total_tokens": 1450, "input": 800, "cached": 200, "output_tokens": 50}
    stream.feed(line(type="result", status="success", stats=stats), 0)
    assert stream.usage.tokens == 1450


def test_opencodes_log_tells_of_a_limit():
    stream = start("opencode")
    log = (
        b'level=ERROR message="stream error" small=false agent=build '
        b'error.error="AI_APICallError: The usage limit has been reached"\n'
    )
    assert stream.feed_stderr(log.replace(b"small=false", b"small=true"), 0) == []
    stream.feed_stderr(log * 2, 0)
    assert stream.retry == Retry("The usage limit has been reached", 2, kind="limit")
    stream.feed(line(type="step_start"), 0)
    assert stream.retry is None

    stream.feed_stderr(log, 0)
    stream.close(-2, 0)
    assert stream.failure.kind == "limit"


def test_geminis_stderr_tells_of_a_retry_without_its_stack_trace():
    log = (
        b"Attempt 1 failed with status 503. Retrying with backoff... _ApiError: {}\n"
        b"    at retryWithBackoff (chunk.js:1:2) {\n  status: 503\n}\n"
    )
    assert start("gemini").feed_stderr(log, 0) == [Retry("status 503", 1, kind="overloaded")]


@pytest.mark.parametrize("name", AGENTS)
def test_what_is_not_understood_is_shown(name):
    entries = start(name).feed(b'{"type": "novel"}\nwarning \xff\n\n' + b"[" * 5000 + b"\n", 0)
    assert entries == [Output('{"type": "novel"}'), Output("warning \ufffd\n" + "[" * 5000)]


def test_a_huge_result_keeps_its_ends_and_a_huge_final_message_its_tail():
    stream = start("claude")
    (ended,) = stream.feed(call("a", "Bash") + result("a", f"head{'x' * 5_000_000}tail"), 0)
    assert len(ended.output) <= ENTRY_SIZE
    assert ended.output.startswith("head") and ended.output.endswith("tail")
    assert "4,984,208 characters left out" in ended.output

    stream.feed(line(type="result", result="word " * 100_000 + f"\n{SENTINEL}"), 0)
    assert len(stream.final) <= ENTRY_SIZE
    assert stream.final.endswith(f"\n{SENTINEL}")


@pytest.mark.parametrize("name", ["claude", "custom"])
def test_a_line_that_never_ends_takes_bounded_memory(name):
    stream, chunk = start(name), b"x" * 2**20
    tracemalloc.start()
    for _ in range(60):
        stream.feed(chunk, 0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 25 * 2**20
    assert f"{60 * 2**20 - 15_800:,} bytes left out" in stream.close(0, 0)[0].text


def test_a_flood_of_plain_lines_is_batched_and_whole():
    text = "\n".join(f"line {number}" for number in range(20_000))
    entries = start("custom").feed(f"{text}\n".encode(), 0)
    assert len(entries) < 20
    assert "\n".join(entry.text for entry in entries) == text


def test_a_progress_bar_shows_its_last_state_and_only_colours_survive():
    stream = start("custom")
    assert stream.feed(b"10%\r50%\r", 0) == []
    assert stream.partial == "50%"
    entries = stream.feed(b"\x1b[32m100%\x1b[0m\x1b]0;title\x07\r\n", 0)
    assert entries == [Output("\x1b[32m100%\x1b[0m")]


@pytest.mark.parametrize(
    ("output", "final"),
    [
        (PROMPT, ""),
        (PROMPT.rstrip(), ""),
        (PROMPT.replace("\n", "\r\n"), ""),
        (f"Got the prompt: {PROMPT}", ""),
        (f"Starting\n\n{PROMPT}\n\n", ""),
        (f"When all are done, print:\n\n{SENTINEL}\n", ""),
        (f"{PROMPT}Not done yet.\n", "Not done yet."),
        (f"{PROMPT}{SENTINEL}\n", SENTINEL),
        (f"{PROMPT.rstrip()}Done.", "Done."),
        (f"I did it.\n\n{SENTINEL}\n", SENTINEL),
        (f"I did it.\n\x1b[1m{SENTINEL}\x1b[0m", f"I did it.\n{SENTINEL}"),
        (SENTINEL, SENTINEL),
        (f"{SENTINEL}\n\nNo, wait.\n\n", "No, wait."),
        ("", ""),
    ],
)
def test_the_final_message_of_plain_text_is_never_an_echo(output, final):
    stream = start("custom")
    stream.feed(output.encode(), 0)
    stream.close(0, 0)
    assert stream.final == final


@pytest.mark.parametrize(
    ("prompt", "output", "final"),
    [
        ("p", SENTINEL, SENTINEL),
        ("Do it.", "Do it.\n", ""),
        ("", "Done.", "Done."),
        ("x" * 200_000 + f"\n\n{SENTINEL}", None, ""),
    ],
    ids=["a letter", "one line", "empty", "huge"],
)
def test_echoes_of_odd_prompts(prompt, output, final):
    stream = start("custom", prompt)
    stream.feed((output or prompt).encode(), 0)
    stream.close(0, 0)
    assert stream.final == final


@pytest.mark.parametrize(
    ("stdout", "stderr", "exit_code", "failure"),
    [
        ("Done.", "Error: rate limit exceeded", 0, None),
        ("", "Error: rate limit exceeded", 0, Failure("limit", "Error: rate limit exceeded")),
        ("", "", 3, Failure("other", "The agent exited with code 3.")),
        ("", "loading", -9, Failure("other", "The agent was ended by SIGKILL.")),
        ("", "TypeError: x\n    at f (a.js)\n\nNode.js v20", 1, Failure("other", "TypeError: x")),
        ("", "Error: Invalid API key", 1, Failure("auth", "Error: Invalid API key")),
        ("Usage limit reached", "", 1, Failure("limit", "Usage limit reached")),
        (
            "a\nb\nTested 'rate limit exceeded'",
            "",
            1,
            Failure("other", "The agent exited with code 1."),
        ),
        ("", "FAILED test_rate_limit.py:429", 1, Failure("other", "FAILED test_rate_limit.py:429")),
    ],
)
def test_why_a_command_failed(stdout, stderr, exit_code, failure):
    stream = start("custom")
    stream.feed(stdout.encode(), 0)
    stream.feed_stderr(stderr.encode(), 0)
    stream.close(exit_code, 0)
    assert stream.failure == failure


@pytest.mark.parametrize(
    ("message", "status", "kind"),
    [
        ("usage limit reached", 401, "auth"),
        ("Credit balance is too low", 400, "billing"),
        ("insufficient_quota", 429, "billing"),
        ("exceeded retry limit, last status: 429", 0, "limit"),
        ("Prompt is too long", 400, "context"),
        ("You hit your spend cap set in your workspace.", 0, "billing"),
        ("To use Codex with your ChatGPT plan, upgrade to Plus: https://chatgpt.com", 0, "billing"),
        ("You've hit your usage limit. Upgrade to Plus to continue using Codex", 0, "limit"),
        ("Missing environment variable: `OPENROUTER_API_KEY`.", 0, "auth"),
    ],
)
def test_the_kind_of_an_error(message, status, kind):
    assert classify(message, 0, status).kind == kind


def test_a_spend_limit_says_when_access_comes_back():
    message = (
        "You have reached your specified API usage limits. "
        "You will regain access on 2026-04-01 at 00:00 UTC."
    )
    resets_at = datetime(2026, 4, 1, 0, 0, 59, tzinfo=UTC).timestamp()
    assert classify(message, NOON, 400) == Failure("limit", message, resets_at)


NOON = datetime(2026, 3, 1, 12).timestamp()


@pytest.mark.parametrize(
    ("words", "when"),
    [
        ("try again at 1:05 PM.", datetime(2026, 3, 1, 13, 5, 59)),
        ("try again at 9:38 AM.", datetime(2026, 3, 2, 9, 38, 59)),
        ("try again at 11:59 AM.", datetime(2026, 3, 1, 11, 59, 59)),
        ("try again at Mar 3rd, 2026 12:10 AM.", datetime(2026, 3, 3, 0, 10, 59)),
        ("resets Mar 4, 9am (UTC)", datetime(2026, 3, 4, 9, 0, 59, tzinfo=UTC)),
        ("try again in 2 hours 5 minutes.", datetime(2026, 3, 1, 14, 5)),
        ("will reset after 1h2m3s.", datetime(2026, 3, 1, 13, 2, 3)),
        ("resets 9am (No/Where)", None),
        ("try again at 9:99 AM", None),
    ],
)
def test_when_a_limit_resets(words, when):
    assert classify(f"You've hit your limit; {words}", NOON).resets_at == (
        when and when.timestamp()
    )
