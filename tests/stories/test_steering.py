import os
import signal

import pytest

from tests.support.stage import GitRepo, Ralph, alive, checklist, wait_until

HOSTILE = """
sh -c 'trap "" TERM INT; echo $$ > ../stubborn; exec sleep 100' >/dev/null 2>&1 &
python3 -c 'import os; os.setsid(); print(os.getpid(), flush=True); os.execlp("sleep", "sleep", "100")' > ../daemon &
until [ -s ../stubborn ] && [ -s ../daemon ]; do sleep 0.01; done
"""  # noqa: E501


def started_by_agent(repo, agent):
    named = [int(repo.read(f"../{name}")) for name in ("stubborn", "daemon")]
    return [agent.calls[0]["pid"], *named]


def test_pause_step_and_resume(repo, agent, ralph):
    repo.commit({"PRD.md": checklist("One", "Two", "Three", "Four")})
    agent.does("One", waits=True)
    agent.does("Two", "Three", "Four")
    assert ralph("status", "--json").json == {"state": "idle", "iteration": 0, "pid": None}
    run = ralph.start("run", "--agent-command", agent.command)
    wait_until(agent.is_waiting)

    assert ralph("pause").exit_code == 0
    assert ralph("status", "--json").json == {"state": "pausing", "iteration": 1, "pid": run.pid}
    agent.release()
    ralph.wait_for_state("paused", 1)
    repo.commit({"mine.txt": "by hand"})
    ralph("step")
    ralph.wait_for_state("paused", 2)
    ralph("resume")

    assert ralph.finish(run).exit_code == 0
    assert [it["commits"] for it in ralph.report()["iterations"]] == [1, 1, 1, 1]


def test_a_delay_is_a_wait_that_resume_skips(mode, repo, agent, ralph):
    repo.commit({"PRD.md": checklist("One", "Two")})
    agent.does("One", "Two")
    run = ralph.start("run", "--agent-command", agent.command, "--delay", "1h")
    ralph.wait_for_state("waiting")

    ralph("resume")

    assert ralph.finish(run).exit_code == 0


@pytest.mark.parametrize("how", ["command", signal.SIGINT, signal.SIGTERM])
def test_abort_leaves_nothing_alive(repo, agent, ralph, how):
    repo.commit({"PRD.md": checklist("One")})
    agent.turn(writes={"half.py": "1"}, runs=HOSTILE, waits=True)
    run = ralph.start("run", "--agent-command", agent.command)
    wait_until(agent.is_waiting)

    ralph("abort") if how == "command" else run.send_signal(how)

    assert ralph.finish(run).exit_code == 130
    assert not any(map(alive, started_by_agent(repo, agent)))
    assert ralph.verdicts() == ["aborted"]
    assert repo.read("half.py") == "1"


def test_a_normal_end_leaves_nothing_alive(repo, agent, loop):
    repo.commit({"PRD.md": checklist("One")})
    agent.does("One", runs=HOSTILE)

    assert loop().exit_code == 0
    assert not any(map(alive, started_by_agent(repo, agent)))


def test_a_killed_engine_leaves_nothing_alive_and_the_next_run_goes_on(repo, agent, ralph, loop):
    repo.commit({"PRD.md": checklist("One")})
    agent.turn(runs=HOSTILE, waits=True)
    agent.does("One")
    run = ralph.start("run", "--agent-command", agent.command)
    wait_until(agent.is_waiting)

    os.kill(ralph("status", "--json").json["pid"], signal.SIGKILL)
    ralph.finish(run)

    assert ralph("status", "--json").json["state"] == "idle"
    assert ralph.verdicts() == ["aborted"]
    assert loop().exit_code == 0
    assert not any(map(alive, started_by_agent(repo, agent)))
    assert ralph.report()["iterations"][0]["number"] == 2


def test_a_second_run_is_refused(repo, agent, ralph, loop):
    repo.commit({"PRD.md": checklist("One")})
    agent.does("One", waits=True)
    first = ralph.start("run", "--agent-command", agent.command)
    wait_until(agent.is_waiting)

    second = loop()

    assert (second.exit_code, len(agent.calls)) == (1, 1)
    assert "already live" in second.err
    agent.release()
    assert ralph.finish(first).exit_code == 0


def test_a_repo_too_deep_for_a_socket_address_can_be_steered(tmp_path, agent):
    repo = GitRepo(tmp_path / ("très long " * 15) / "repo")
    repo.commit({"PRD.md": checklist("One")})
    agent.turn(waits=True)
    ralph = Ralph(repo.path)
    run = ralph.start("run", "--agent-command", agent.command)
    wait_until(agent.is_waiting)

    assert Ralph(tmp_path)("-C", repo.path, "abort").exit_code == 0
    assert ralph.finish(run).exit_code == 130


def test_a_closed_stdout_does_not_end_the_run(repo, agent, ralph):
    repo.commit({"PRD.md": checklist("One", "Two")})
    agent.does("One", "Two")
    reader, writer = os.pipe()
    os.close(reader)

    result = ralph("run", "--agent-command", agent.command, stdout=writer)

    os.close(writer)
    assert result.exit_code == 0
    assert ralph.verdicts() == ["done", "done"]


def test_undo_asks_the_live_engine_and_waits_for_no_agent(repo, agent, ralph):
    repo.commit({"PRD.md": checklist("One", "Two")})
    agent.does("One", waits=True)
    agent.does("One", "Two")
    run = ralph.start("run", "--agent-command", agent.command)
    wait_until(agent.is_waiting)
    assert "Pause or abort" in ralph("undo").err
    assert ralph("prune").exit_code == 1
    ralph("pause")
    agent.release()
    ralph.wait_for_state("paused")

    assert ralph("undo").exit_code == 0
    ralph("resume")

    assert ralph.finish(run).exit_code == 0
    assert [it["undone"] for it in ralph.report()["iterations"]] == [True, False, False]
    assert ralph.verdicts() == ["done"] * 3


def test_what_the_user_does_after_a_crash_is_not_the_iterations(repo, agent, ralph):
    repo.commit({"PRD.md": checklist("One", "Two")})
    agent.does("One", waits=True)
    run = ralph.start("run", "--agent-command", agent.command)
    wait_until(agent.is_waiting)
    run.kill()
    ralph.finish(run)
    wait_until(lambda: ralph.report()["iterations"][0]["tasks_closed"] == 1)
    repo.commit({"mine.txt": "by hand"})

    assert ralph("undo").exit_code == 0
    assert (repo.read("mine.txt"), repo.read("PRD.md")) == ("by hand", checklist("One", "Two"))


def test_undo_on_another_branch_is_refused(repo, agent, ralph, loop):
    repo.commit({"PRD.md": checklist("One")})
    agent.does("One")
    loop()
    repo.git("checkout", "-qb", "other", "HEAD~1")

    assert "Switch to main" in ralph("undo").err
    repo.git("checkout", "-q", "main")
    assert ralph("undo").exit_code == 0


def test_ticking_what_an_aborted_iteration_built_is_no_empty_tick(repo, agent, ralph, loop):
    repo.commit({"PRD.md": checklist("One")})
    agent.turn(writes={"one.py": "1"}, waits=True)
    agent.turn(ticks="One", commits=True)
    run = ralph.start("run", "--agent-command", agent.command)
    wait_until(agent.is_waiting)
    ralph("abort")
    ralph.finish(run)

    assert (loop().exit_code, ralph.alerts()) == (0, [{}])
