import json
import re

from tests.support.stage import COMPLETE, checklist


def test_a_persons_task_is_left_and_the_run_waits_for_it(mode, repo, agent, ralph, loop, tmp_path):
    repo.commit({"PRD.md": checklist("T1 Buy (human)", "T2 Host (depends on T1)", "T3 Mail")})
    agent.does("T3 Mail", says=COMPLETE)
    told = tmp_path / "told.json"

    assert loop("--on-stuck", "skip").exit_code == 3
    assert not any("false-completion" in alerts for alerts in ralph.alerts())
    assert "tick or remove them:\n- T1 Buy (human)\n- T2 Host" in agent.prompts[0]

    again = loop("--notify", f"cat > {told}")
    assert (again.exit_code, len(agent.calls)) == (3, 1)
    assert "“T1 Buy (human)”. That holds up 1 more task." in again.out
    assert [alert["kind"] for alert in json.loads(told.read_text())["alerts"]] == ["needs-you"]


def test_a_blocked_agent_stops_the_run_or_has_its_task_skipped(mode, repo, agent, ralph, loop):
    repo.commit({"PRD.md": checklist("Pay", "Mail") + "  - Blocked by: none\n"})
    agent.turn(says="<promise>BLOCKED: no key</promise>", writes={"progress.txt": "No key.\n"})
    agent.does("Mail")

    result = loop("--on-stuck", "skip")

    assert (result.exit_code, ralph.verdicts()) == (3, ["idle", "done"])
    assert re.search(r"needs-you: #1 .* \d\d:\d\d: “no key”", result.out)
    assert ralph.report()["skipped"] == ["Pay"]


def test_a_blocked_promise_is_no_sentinel(repo, agent, ralph, loop):
    repo.commit({"PROMPT.md": "Port it. For a decision, say <promise>ESCALATE</promise>\n"})
    agent.turn(says="Which licence.\n<promise>ESCALATE</promise>", writes={"port.c": "int a;\n"})

    assert loop().exit_code == 3
    assert ralph.alerts() == [{}, {"needs-you": "stuck"}]


def test_an_agent_that_ticks_a_persons_task_is_reported(repo, agent, ralph, loop):
    repo.commit({"PRD.md": checklist("Mail", "Buy (human)")})
    agent.does("Mail", ticks=["Mail", "Buy"])

    loop()

    assert ralph.alerts() == [{"needs-you": "warning"}]


def test_the_report_counts_a_task_that_the_user_skipped(mode, repo, agent, ralph, loop):
    repo.commit({"PRD.md": checklist("Pay (SKIPPED by the user)", "Mail")})
    agent.does("Mail")

    loop()

    [skipped] = ralph.report()["skipped"]
    assert (skipped.startswith("Pay"), ralph.report()["left"]) == (True, [])
