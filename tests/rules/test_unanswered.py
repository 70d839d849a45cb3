"""The `question` and `denied` alerts, from each agent's own output."""

import json
from pathlib import Path

import pytest

from ralph_tui.agents.entries import Tool
from ralph_tui.agents.table import agent_for
from ralph_tui.config.thresholds import Threshold
from ralph_tui.journal.events import IterationEnded, TaskRef
from ralph_tui.rules.alerts.facts import Facts
from ralph_tui.rules.alerts.live import Calls
from ralph_tui.rules.alerts.unanswered import closing_question, denied, question
from ralph_tui.rules.ending import PlanStatus

ASKS = {"questions": [{"question": "Which port?", "options": [{"label": "80"}, {"label": "443"}]}]}


def claude_call(call_id, name, arguments, error=""):
    use = {"type": "tool_use", "id": call_id, "name": name, "input": arguments}
    result = {"type": "tool_result", "tool_use_id": call_id, "content": error, "is_error": error}
    return [
        {"type": "assistant", "message": {"content": [use]}},
        {"type": "user", "message": {"content": [result]}},
    ]


def claude_result(*refused):
    denials = [{"tool_use_id": call_id} for call_id in refused]
    return {"type": "result", "subtype": "success", "permission_denials": denials}


def read_calls(agent, events):
    stream = agent_for(agent, "").stream("Do it.", Path("/repo"))
    output = "".join(f"{json.dumps(event)}\n" for event in events).encode()
    entries = stream.feed(output, 1) + stream.close(0, 2)
    return [entry for entry in entries if isinstance(entry, Tool)]


def evidence(events=(), agent="claude", **ended):
    calls = Calls()
    for call in read_calls(agent, events):
        calls.add(call)
    facts = Facts(
        history=[IterationEnded(at=2, number=1, verdict="idle", **ended)],
        standing=PlanStatus(False, None),
        denied=calls.denied,
        open_question=calls.open_question,
    )
    findings = (rule(facts, Threshold(1)) for rule in (question, denied))
    return [finding.evidence for finding in findings if finding]


@pytest.mark.parametrize(
    ("message", "asked"),
    [
        ("Both work. Which port?", "Which port?"),
        ("Quel port\u202f?", "Quel port ?"),
        ("Quel port ?", "Quel port ?"),
        ("两个都可以。用哪个端口\uff1f", "用哪个端口\uff1f"),
        ("**Which port?**\n\n**1. Plain** is 80\n   and open\n**2. TLS**", "**Which port?**"),
        ("Welcher Port? Zum Beispiel:\n- 80\n- 443", "Welcher Port?"),
        ("Which port do I use? Say:\n\n1. 80\n2. 443\n\nEither is quick.", "Which port do I use?"),
        ("May I open the port? The change is ready.", "May I open the port?"),
        ("Drop the table? (y/n)", "Drop the table? (y/n)"),
        ("Use `ssl` or `tls`?\n<promise>DONE</promise>", "Use `ssl` or `tls`?"),
        ("Two ports fit. Let me know which to open.", "Let me know which to open."),
        ("Done. Let me know if it breaks.", ""),
        ("Why did it fail? The port was taken.", ""),
        ("## What changed?\n- The port", ""),
        ("**What changed?**\n- The port\n\nThe tests pass.", ""),
        ("Which port do I use?\n\nThe spec says 80.\n\nOpened it.", ""),
        ('- Added the prompt "Are you sure?"', ""),
        ("- Help opens with `?`", ""),
        ("- Help opens with ? and closes when you press esc", ""),
        ("The query is:\n```\nselect * from ports where id = ?\n```", ""),
        ("", ""),
    ],
)
def test_the_question_that_ends_a_message(message, asked):
    assert closing_question(message).split() == asked.split()


def test_an_offer_to_go_on_matters_only_if_no_work_changed():
    offer = "Shall I continue with the next part?"

    assert evidence(final=offer)
    assert not evidence(final=offer, work_files=1)


@pytest.mark.parametrize(
    ("agent", "events"),
    [
        ("claude", [*claude_call("q", "AskUserQuestion", ASKS, "No answer"), claude_result("q")]),
        (
            "gemini",
            [
                {"type": "tool_use", "tool_id": "q", "tool_name": "ask_user", "parameters": ASKS},
                {"type": "tool_result", "tool_id": "q", "error": {"type": "policy_violation"}},
            ],
        ),
        (
            "opencode",
            [
                {
                    "type": "tool_use",
                    "part": {"tool": "question", "state": {"status": "error", "input": ASKS}},
                }
            ],
        ),
    ],
)
def test_a_question_through_a_tool_is_shown_and_is_no_refusal(agent, events):
    [call] = read_calls(agent, events)

    assert (call.summary, call.input) == ("Which port?", "Which port?\n- 80\n- 443")
    assert evidence(events, agent) == ["#1 ended on a question: “Which port?”"]


def test_a_question_is_dropped_once_the_agent_carries_on():
    asks = claude_call("q", "AskUserQuestion", ASKS, "No answer")

    assert not evidence([*asks, *claude_call("w", "Write", {"file_path": "port.py"})])
    assert not evidence(asks, closed=(TaskRef("port", "Open a port"),))


def test_refusals_that_only_the_result_names_are_reported_once():
    events = [
        *claude_call("a", "Bash", {"command": "make"}, "Exit code 2"),
        *claude_call("b", "Bash", {"command": "make deploy"}, "Not now"),
        *claude_call("c", "Bash", {"command": "make deploy"}, "Not now"),
        claude_result("b", "c"),
        claude_result("b", "c"),
    ]

    assert [call.status for call in read_calls("claude", events)] == [*["failed"] * 3, "denied"]
    assert evidence(events) == ["#1 was refused Bash `make deploy`."]


@pytest.mark.parametrize(
    ("error", "status"),
    [
        ("This command requires approval", "denied"),
        ("Claude requested permissions to write to /etc/hosts", "denied"),
        ("Exit code 1\nThis command requires approval", "failed"),
    ],
)
def test_a_refusal_is_known_by_its_words_before_any_result(error, status):
    [call] = read_calls("claude", claude_call("a", "Bash", {"command": "make"}, error))

    assert call.status == status
