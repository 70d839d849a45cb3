import json

import pytest

from tests.support.stage import COMPLETE, GitRepo, checklist


def test_a_plan_is_worked_to_completion(repo, agent, ralph, loop):
    repo.commit({"PRD.md": checklist("One", "Two")})
    agent.does("One", "Two", says="Did it.")

    result = loop()

    assert result.exit_code == 0
    assert "│ Did it." in result.out
    assert "Complete: " in result.out
    report = ralph.report()
    assert (report["outcome"], report["cost_usd"]) == ("complete", None)
    assert [
        (it["number"], it["verdict"], it["tasks_closed"], it["commits"], it["alerts"])
        for it in report["iterations"]
    ] == [(1, "done", 1, 1, []), (2, "done", 1, 1, [])]
    assert report["iterations"][1]["commit_ids"] == [repo.git("rev-parse", "HEAD")]


def test_claiming_completion_does_not_end_the_run(mode, repo, agent, ralph, loop):
    repo.commit({"PRD.md": checklist("One")})
    agent.turn(says=COMPLETE)
    agent.does("One")

    assert loop().exit_code == 0
    assert ralph.alerts() == [{"false-completion": "warning"}, {}]
    assert "claimed that all is complete" in agent.prompts[1]


def test_an_idle_agent_is_stopped_after_three(mode, repo, agent, ralph, loop):
    repo.commit({"PRD.md": checklist("One")})
    agent.turn(runs="echo thinking >> progress.txt", commits=True)

    assert loop().exit_code == 3
    assert [alerts.get("no-progress") for alerts in ralph.alerts()] == [None, "warning", "stuck"]


def test_a_failing_agent_is_stopped_with_its_own_words(mode, repo, agent, ralph, loop):
    repo.commit({"PRD.md": checklist("One")})
    agent.turn(complains="cannot reach the model\n", exits=7)

    result = loop()

    assert result.exit_code == 3
    assert ralph.verdicts() == ["failed"] * 3
    assert "cannot reach the model" in ralph.report()["reason"]


def test_a_closed_task_is_done_whatever_the_exit_code(mode, repo, agent, ralph, loop):
    repo.commit({"PRD.md": checklist("One")})
    agent.does("One", exits=1)

    assert loop().exit_code == 0
    assert ralph.verdicts() == ["done"]


def test_the_limit_is_announced_and_numbers_count_on(repo, agent, ralph, loop):
    repo.commit({"PRD.md": checklist("One", "Two", "Three")})
    agent.does("One", "Two", "Three")

    first = loop("-n", 2)
    assert first.exit_code == 4
    assert "below the 3 open tasks" in first.err
    assert loop().exit_code == 0
    assert [call["env"]["RALPH_ITERATION"] for call in agent.calls] == ["1", "2", "3"]


def test_a_finished_plan_spends_nothing(mode, repo, agent, loop):
    repo.commit({"PRD.md": "- [x] One\n"})
    agent.turn()

    assert loop().exit_code == 0
    assert agent.calls == []


def test_a_timeout_fails_the_iteration(mode, repo, agent, ralph, loop):
    repo.commit({"PRD.md": checklist("One")})
    agent.turn(waits=True)

    assert "timed out" in loop("--timeout", "0.5s", "-n", 1).out
    assert ralph.verdicts() == ["failed"]


def test_with_no_plan_it_takes_the_sentinel_alone_on_a_line(repo, agent, ralph, loop):
    agent.turn(writes={"a.py": "1"}, says=f"I will not print {COMPLETE} yet.")
    agent.turn(writes={"a.py": "2"}, says=f"{COMPLETE}\n\nOn second thoughts, there is more.")
    agent.turn(says=f"All there.\n{COMPLETE}")

    assert loop("-p", "Build it").exit_code == 0
    assert ralph.verdicts() == ["progress", "progress", "idle"]
    assert agent.prompts[0] == "Build it"


def test_an_echo_of_the_prompt_is_no_sentinel(repo, ralph):
    assert ralph("run", "--agent-command", "cat", "-p", f"Say\n\n{COMPLETE}").exit_code == 3


def test_the_sentinel_lets_optional_tasks_stay_open(mode, repo, agent, ralph, loop):
    repo.commit({"PRD.md": "# Now\n- [ ] One\n# Future\n- [ ] Some day\n"})
    agent.does("One", says=COMPLETE)

    assert "left open: Some day" in loop().out
    assert ralph.report()["outcome"] == "complete"


def test_tasks_that_the_agent_set_aside_do_not_complete_a_run(mode, repo, agent, loop):
    repo.commit({"PRD.md": checklist("One", "Hard")})
    agent.turn(writes={"PRD.md": "- [x] One\n# Future\n- [ ] Hard\n", "a.py": "1"}, says=COMPLETE)

    assert loop().exit_code == 3


def test_the_users_index_stash_and_branches_are_left_alone(repo, agent, loop):
    repo.commit({"PRD.md": checklist("One"), "a.txt": "1"})
    repo.write({"a.txt": "stashed"})
    repo.git("stash", "-q")
    repo.write({"staged.txt": "1", "loose.txt": "1"})
    repo.git("add", "staged.txt")
    views = [("ls-files", "-s"), ("stash", "list"), ("branch", "-a"), ("log", "--all")]
    before = [repo.git(*view) for view in views]
    agent.turn(writes={"b.txt": "1"}, ticks="One")

    assert loop().exit_code == 0
    assert [repo.git(*view) for view in views] == before


def test_json_prints_one_event_a_line(repo, agent, loop):
    repo.commit({"PRD.md": checklist("One")})
    agent.does("One", says="noise")

    events = [json.loads(line) for line in loop("--json").out.splitlines()]

    names = [event["event"] for event in events]
    assert names == [
        "run-started",
        "iteration-started",
        "agent-exited",
        "iteration-ended",
        "run-ended",
    ]
    assert (events[0]["version"], events[-1]["outcome"]) == (1, "complete")


def test_agent_text_stays_text(repo, agent, loop):
    repo.commit({"PRD.md": checklist("One")})
    agent.does("One", says="\x1b]52;c;aGk=\x07[/b] \x1b[2Jsafe", commits="\x1b]0;title\x07subject")

    out = loop().out

    assert "\x1b" not in out
    assert "[/b] safe" in out


@pytest.mark.parametrize(
    ("turn", "exit_code"), [({"writes": {"a.py": "1"}}, 0), ({"ticks": "One"}, 0), ({}, 4)]
)
def test_once_exits_by_its_verdict(mode, repo, agent, ralph, turn, exit_code):
    repo.commit({"PRD.md": checklist("One", "Two")})
    agent.turn(**turn)

    assert ralph("once", "--agent-command", agent.command).exit_code == exit_code
    assert len(agent.calls) == 1


def test_the_prompt_is_read_afresh_and_the_config_is_not(repo, agent, loop):
    config = "max_iterations = 2\n"
    repo.commit({"PRD.md": checklist("One"), "PROMPT.md": "Do PRD.md", "ralph-tui.toml": config})
    agent.turn(writes={"PROMPT.md": "Redo PRD.md", "ralph-tui.toml": "", "a.py": "1"})

    assert loop().exit_code == 4
    assert agent.prompts[0] == "Do PRD.md"
    assert agent.prompts[1].startswith("Redo PRD.md")


def test_a_plan_that_the_first_iteration_writes_is_followed(repo, agent, ralph, loop):
    agent.turn(writes={"fix_plan.md": checklist("One")}, commits=True)
    agent.does("One")

    assert loop("-p", "Write fix_plan.md if it is missing, else do one item.").exit_code == 0
    assert ralph.verdicts() == ["progress", "done"]


def test_work_inside_a_submodule_is_work(tmp_path, repo, agent, ralph, loop):
    GitRepo(tmp_path / "library").commit({"x": ""})
    repo.git("-c", "protocol.file.allow=always", "submodule", "add", "../library", "lib")
    repo.commit({"PRD.md": checklist("One")})
    for script in ("echo 1 >> lib/x", "echo 2 >> lib/x", "true"):
        agent.turn(runs=script)

    loop("-n", 3)

    assert ralph.verdicts() == ["progress", "progress", "idle"]
