import json
import os

import pytest

from ralph_tui.control import commands
from ralph_tui.engine.client import request
from ralph_tui.errors import RalphError
from ralph_tui.project.survey import survey
from tests.support.stage import alive, checklist, wait_until

HOOK = "cat >> ../events"


def events(repo):
    path = repo.path / "../events"
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def ask(repo, command):
    return request(survey(repo.path, {}), command)


@pytest.fixture(autouse=True)
def plan(repo):
    repo.commit({"PRD.md": checklist("One", "Two", "Three")})


def test_pause_after_hands_back_control_once(mode, agent, ralph):
    agent.does("One", "Two", "Three")
    run = ralph.start("run", "--agent-command", agent.command, "--pause-after", 1)
    ralph.wait_for_state("paused")
    assert len(agent.calls) == 1
    ralph("resume")
    assert ralph.finish(run).exit_code == 0


def test_a_breakpoint_pauses_before_its_task(mode, repo, agent, ralph):
    agent.does("One", "Two", "Three")
    ask(repo, commands.ToggleBreakpoint.on("", "Three"))
    run = ralph.start("run", "--agent-command", agent.command)
    ralph.wait_for_state("paused")
    assert len(agent.calls) == 2
    ralph("resume")

    assert "breakpoint before “Three”" in ralph.finish(run).out
    assert ["Do not start" in prompt for prompt in agent.prompts] == [True, True, False]


def test_a_detached_run_goes_on_and_calls_back(repo, agent, ralph, loop):
    agent.does("One", waits=True)
    agent.does("Two", "Three")

    assert loop("--detach", "--notify", HOOK).exit_code == 0
    agent.release()

    (event,) = wait_until(lambda: events(repo))
    assert (event["event"], event["iteration"]) == ("complete", 3)
    assert ralph.report()["outcome"] == "complete"


def test_a_stuck_detached_run_pauses_and_calls_back_once(mode, repo, agent, ralph, loop):
    agent.turn(complains="<!channel> $(touch owned)\n", exits=1)
    loop("--detach", "--notify", HOOK)
    engine = ralph.wait_for_state("paused")["pid"]

    ask(repo, commands.Finish())

    wait_until(lambda: not alive(engine))
    (event,) = events(repo)
    assert (event["event"], event["alerts"][0]["kind"]) == ("stuck", "agent-error")
    assert "&lt;!channel&gt; $(touch owned)" in event["text"]
    assert not (repo.path / "owned").exists()


def test_a_failing_hook_is_reported_and_changes_no_outcome(mode, repo, agent, loop):
    agent.does("One")

    result = loop("-n", 1, "--notify", f"{HOOK}; exit 9")

    assert (result.exit_code, events(repo)[0]["event"]) == (4, "limit")
    assert "exited with code 9" in result.err


def test_a_desktop_gets_a_notification(repo, agent, loop, tmp_path, monkeypatch):
    (tmp_path / "bin/notify-send").write_text('#!/bin/sh\necho "$@" > ../shown\n')
    (tmp_path / "bin/notify-send").chmod(0o755)
    (tmp_path / "bin/osascript").symlink_to("notify-send")
    monkeypatch.setenv("DISPLAY", "none")
    agent.does("One", "Two", "Three")

    loop()

    assert "repo is complete" in repo.read("../shown")


def test_one_hung_child_is_killed_and_the_iteration_goes_on(repo, agent, ralph):
    agent.does("One", runs="sleep 100 & echo $! > ../tmp; mv ../tmp ../child; wait; true")
    run = ralph.start("run", "--agent-command", agent.command, "-n", 1)
    wait_until((repo.path / "../child").exists)
    for stranger in (os.getpid(), agent.calls[0]["pid"]):
        with pytest.raises(RalphError, match=r"not started by this run|agent itself"):
            ask(repo, commands.KillProcess(int(stranger)))

    ask(repo, commands.KillProcess(int(repo.read("../child"))))

    ralph.finish(run)
    assert ralph.verdicts() == ["done"]
