import re
import shlex
import sys

from tests.support.stage import COMPLETE, alive, checklist, wait_until

NOT_BROKEN = "if [ -e broken ]; then echo 'error: it is broken'; exit 1; fi"


def counted(name, then="true"):
    return f"echo {name} >> ../ran; {then}"


def test_a_broken_check_keeps_the_run_open_and_goes_into_the_prompt(mode, repo, agent, ralph, loop):
    repo.commit({"PRD.md": checklist("One")})
    agent.turn(writes={"broken": "1"}, ticks="One", commits=True, says=COMPLETE)
    agent.turn(runs="git rm -q broken", writes={"a.py": "1"}, commits=True)

    result = loop("--check", NOT_BROKEN)

    assert result.exit_code == 0
    assert re.search(r"✗ Check .*\n.*    error: it is broken", result.out)
    assert ralph.verdicts() == ["failed", "progress"]
    assert "false-completion" in ralph.alerts()[0]
    assert "    error: it is broken" in agent.prompts[1]


def test_they_stop_at_a_broken_one_but_not_at_one_that_never_passed(repo, agent, loop):
    repo.commit({"PRD.md": checklist("One")})
    agent.turn(writes={"broken": "1"})
    checks = [counted("red", "false"), counted("breaks", NOT_BROKEN), counted("last")]

    loop("-n", 1, *(word for check in checks for word in ("--check", check)))

    assert repo.read("../ran").split() == ["red", "breaks", "last", "red", "breaks"]


def test_a_check_that_never_passed_fails_no_iteration_but_blocks_completion(
    mode, repo, agent, ralph, loop
):
    repo.commit({"PRD.md": checklist("One")})
    agent.does("One")

    assert loop("--check", "./not-written-yet.sh", "-n", 1).exit_code == 4
    assert ralph.verdicts() == ["done"]
    assert "has not passed yet" in agent.prompts[0]


def test_having_passed_is_remembered_across_runs(repo, agent, ralph, loop):
    repo.commit({"PRD.md": checklist("One")})
    agent.turn(writes={"a.py": "1"})
    agent.turn(writes={"a.py": "2"})
    loop("--check", NOT_BROKEN, "-n", 1)
    repo.write({"broken": "1"})

    loop("--check", NOT_BROKEN, "-n", 1)

    assert ralph.verdicts() == ["failed"]


def test_an_idle_iteration_runs_no_check_and_their_litter_is_no_work(repo, agent, ralph, loop):
    repo.commit({"PRD.md": checklist("One")})
    agent.turn()

    loop("--check", counted("ran", "echo $$ > coverage.txt"), "-n", 2)

    assert repo.read("../ran").split() == ["ran"]
    assert ralph.verdicts() == ["idle", "idle"]


def test_a_missing_program_is_refused_before_anything_is_spent(mode, repo, agent, loop):
    repo.commit({"PRD.md": checklist("One")})
    agent.turn()

    result = loop("--check", "cd . && pytset -q")

    assert (result.exit_code, agent.calls) == (1, [])
    assert "pytset is not on PATH" in result.err


def test_a_hung_check_times_out(repo, agent, loop):
    repo.commit({"PRD.md": checklist("One")})
    agent.does("One")

    loop("--check", "echo $$ > ../pid; exec sleep 100", "--check-timeout", 0.5, "-n", 1)

    assert "timed out" in agent.prompts[0]
    assert not alive(int(repo.read("../pid")))


def test_abort_reaches_a_check(repo, agent, ralph):
    repo.commit({"PRD.md": checklist("One")})
    agent.turn()
    run = ralph.start("run", "--agent-command", agent.command, "--check", "touch ../on; sleep 100")
    wait_until((repo.path / "../on").exists)

    ralph("abort")

    assert (ralph.finish(run).exit_code, agent.calls) == (130, [])


def test_work_changed_during_a_pause_is_checked_before_completion(repo, agent, ralph):
    repo.commit({"PRD.md": checklist("One", "Two")})
    agent.does("One")
    agent.turn(runs="rm broken")
    options = ["--agent-command", agent.command, "--check", NOT_BROKEN, "--delay", "1h"]
    run = ralph.start("run", *options)
    ralph.wait_for_state("waiting")
    repo.write({"PRD.md": "- [x] One\n- [x] Two\n", "broken": "1"})

    ralph("resume")

    assert ralph.finish(run).exit_code == 0
    assert "error: it is broken" in agent.prompts[1]


def test_a_service_outlives_iterations_and_ends_with_the_run(repo, agent, loop):
    repo.commit({"PRD.md": checklist("One", "Two")})
    agent.does("One", "Two")
    listen = "import socket, time; s = socket.create_server(('127.0.0.1', 0)); time.sleep(100)"
    daemon = f"{shlex.join([sys.executable, '-c', listen])} & echo $! >> ../service"

    assert loop("--service", daemon, "--check", "kill -0 $(cat ../service)").exit_code == 0
    (pid,) = repo.read("../service").split()
    assert not alive(int(pid))


def test_a_service_that_cannot_start_is_refused(repo, agent, loop):
    repo.commit({"PRD.md": checklist("One")})
    agent.turn()

    result = loop("--service", "echo port in use; exit 4")

    assert (result.exit_code, agent.calls) == (1, [])
    assert "port in use" in result.err


def test_a_services_log_is_no_work(mode, repo, agent, ralph, loop):
    repo.commit({"PRD.md": checklist("One")})
    agent.turn(runs="n=$(wc -l < server.out); until [ $(wc -l < server.out) -gt $n ]; do :; done")

    loop("--service", "while :; do echo up >> server.out; sleep 0.05; done", "-n", 1)

    assert ralph.verdicts() == ["idle"]


def test_a_services_output_is_no_work_once_an_iteration_has_written_the_plan(
    repo, agent, ralph, loop
):
    repo.commit({"PROMPT.md": "Write PRD.md if it is missing, else work on it."})
    agent.turn(writes={"PRD.md": checklist("One")})
    agent.turn(runs="echo request >> server.out")

    loop("--service", "echo started > server.out; sleep 100")

    assert ralph.verdicts()[1:] == ["idle", "idle", "idle"]
