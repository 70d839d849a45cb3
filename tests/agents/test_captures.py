"""Real agents' output, recorded against a scripted model."""

import json
from pathlib import Path

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ralph_tui.agents.entries import Entry, Output, Retry, Text, Thinking, Todos, Tool
from ralph_tui.agents.table import agent_for
from tests.support.stage import FIRST_FOUR

CAPTURES = Path(__file__).parent / "captures"
EXPECTED = json.loads((CAPTURES / "expected.json").read_text())
NOW = 1_798_188_745.0
seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)


def read(name, chunks, exit_code=0, stderr=()):
    stream = agent_for(name, "cat" * (name == "custom")).stream("Do it.", Path("/repo"))
    entries = [entry for chunk in chunks for entry in stream.feed(chunk, NOW)]
    entries += [entry for chunk in stderr for entry in stream.feed_stderr(chunk, NOW)]
    return stream, entries + stream.close(exit_code, NOW)


def replay(capture, kind=object):
    file = f"{capture.removesuffix('.jsonl')}.jsonl"
    data = (CAPTURES / file).read_bytes()
    stream, entries = read(file.split("-")[0], [data], EXPECTED[file]["exit_code"])
    return stream, [entry for entry in entries if isinstance(entry, kind)]


@pytest.mark.parametrize("file", EXPECTED)
def test_a_capture_reads_as_expected(file):
    expected = EXPECTED[file]
    stream, entries = replay(file)
    usage = stream.usage

    assert stream.final == (expected["final_message"] or "")
    assert sum(isinstance(entry, Tool | Todos) for entry in entries) == expected["tool_calls"]
    kind = "overloaded" if "overloaded" in file else expected["failure"]
    assert (stream.failure and stream.failure.kind) == kind
    if expected["error"] and not expected["interrupted"]:
        assert stream.failure.message == " ".join(expected["error"].split())
    assert usage.cost_usd == pytest.approx(expected["cost_usd"])
    tokens = expected["tokens"] or {"input": 0, "cached": 0, "output": 0}
    assert {"input": usage.input, "cached": usage.cached, "output": usage.output} == tokens
    assert not [entry for entry in entries if isinstance(entry, Output)]
    assert (stream.open_calls, stream.partial, stream.retry) == ((), "", None)


@pytest.mark.parametrize("name", FIRST_FOUR)
def test_the_same_work_reads_the_same_from_every_agent(name):
    _, entries = replay(f"{name}-every-tool")
    _, write, shell = (entry for entry in entries if isinstance(entry, Tool))
    (todos,) = (entry for entry in entries if isinstance(entry, Todos))

    assert (write.kind, write.summary, write.status) == ("edit", "greet.py", "ok")
    assert write.diff == ("" if name == "codex" else '+print("hello")')
    assert (shell.kind, shell.summary, shell.output) == ("shell", "cat greet.py", 'print("hello")')
    assert [item.text for item in todos.items] == ["Read the plan", "Write greet.py", "Run it"]
    assert todos.items[0].status == "completed"
    assert Text("I'll read the plan.") in entries
    assert (Thinking("The plan comes first, then the code.") in entries) == (name != "gemini")


@pytest.mark.parametrize(
    ("capture", "statuses"),
    [
        ("claude-denied", ["ok", "denied"]),
        ("opencode-denied", ["ok", "denied"]),
        ("gemini-denied", ["denied", "denied"]),
        ("claude-failing-command", ["failed"]),
        ("opencode-failing-command", ["failed"]),
        ("codex-failing-command", ["failed"]),
        ("claude-long-running-child", ["ok", "interrupted"]),
        ("codex-long-running-child", ["ok", "interrupted"]),
        ("gemini-long-running-child", ["ok", "interrupted"]),
    ],
)
def test_how_calls_ended(capture, statuses):
    assert [call.status for call in replay(capture, Tool)[1]] == statuses


def test_retries_and_resets():
    assert replay("claude-overloaded", Retry | Text)[1] == [
        Retry("overloaded (529)", 1, 2, 0.578, "overloaded"),
        Retry("overloaded (529)", 2, 2, 1.059, "overloaded"),
    ]
    retries = replay("codex-auth-error", Retry)[1]
    assert [(item.attempt, item.of, item.kind) for item in retries] == [
        (1, 2, "auth"),
        (2, 2, "auth"),
    ]
    assert replay("claude-usage-limit-subscription")[0].failure.resets_at == 1_798_192_345
    assert replay("claude-usage-limit")[0].failure.resets_at is None
    assert replay("gemini-usage-limit")[0].failure.resets_at == NOW + 3600


def unbatched(entries):
    """How lines are grouped into entries is the one thing that chunks may change."""
    return [
        piece
        for entry in entries
        for piece in (
            [msgspec.structs.replace(entry, text=line) for line in entry.text.split("\n")]
            if isinstance(entry, Output)
            else [entry]
        )
    ]


LINES = {
    name: [
        line
        for file in sorted(CAPTURES.glob(f"{name}-*"))
        for line in file.read_bytes().splitlines(keepends=True)
    ]
    for name in FIRST_FOUR
} | {"custom": [b"Do it.\n", b"DONE\n"]}
NOISE = [b"\n", b"\r", b"\x1b[31m", b"\x1b]0;", "é😀".encode(), b"{}\n", b"[1]\n", b"x" * 17_000]


@pytest.mark.parametrize("name", LINES)
@seeded
@given(data=st.data())
def test_any_bytes_cut_anywhere_read_the_same(name, data):
    pieces = st.sampled_from(LINES[name]) | st.sampled_from(NOISE) | st.binary(max_size=12)
    whole = b"".join(data.draw(st.lists(pieces, max_size=12)))
    cuts = sorted(data.draw(st.lists(st.integers(0, len(whole)), max_size=8)))
    chunks = [whole[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
    exit_code = data.draw(st.sampled_from([0, 1, -9]))

    _, at_once = read(name, [whole], exit_code, [whole])
    _, in_chunks = read(name, chunks, exit_code, chunks)

    assert unbatched(in_chunks) == unbatched(at_once)


def spoiled(value, wrong):
    """Each copy of a JSON value that has one part replaced."""
    yield wrong
    if isinstance(value, dict):
        for key, part in value.items():
            yield from ({**value, key: other} for other in spoiled(part, wrong))
    elif isinstance(value, list) and value:
        yield from ([other, *value[1:]] for other in spoiled(value[0], wrong))


@pytest.mark.parametrize("name", FIRST_FOUR)
@pytest.mark.parametrize(
    "wrong", [None, True, -1, 10**30, float("nan"), "", "\ud800\x1b]52;c;x\x07", [[]], {"a": {}}]
)
def test_a_wrong_value_in_any_field_still_gives_safe_storable_entries(name, wrong):
    shapes = {}
    for line in LINES[name]:
        shapes[bytes(byte for byte in line if byte in b"{}[]:")] = json.loads(line)
    lines = [json.dumps(item) + "\n" for event in shapes.values() for item in spoiled(event, wrong)]

    _, entries = read(name, [line.encode() for line in lines], exit_code=1)

    assert msgspec.json.decode(msgspec.json.encode(entries), type=list[Entry]) == entries
    events = [entry for entry in entries if not isinstance(entry, Output)]
    assert b"\\u001b" not in msgspec.json.encode(events)
