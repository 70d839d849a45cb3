"""Abort stops everything, whatever the run is waiting on, and says so only when it is true."""

import os
import signal
import subprocess
import sys

import psutil
import pytest

from tests.support import macos
from tests.support.stage import RALPH, alive, checklist, wait_until
from tests.support.terminal import Terminal


class Blocker:
    """A signer or filter that waits, deaf to signals, for as long as it is armed."""

    def __init__(self, folder):
        self.armed, self._pid_file = folder / "armed", folder / "blocker.pid"
        self.program = folder / "blocker"
        self.program.write_text(
            f"#!/bin/sh\n[ -e {self.armed} ] || exec tr A-Z a-z\n"
            f"trap '' INT TERM; echo $$ >> {self._pid_file}; exec sleep 100\n"
        )
        self.program.chmod(0o755)

    def pids(self):
        return [*map(int, self._pid_file.read_text().split())] if self._pid_file.exists() else []

    def sign_commits(self, repo):
        repo.git("config", "commit.gpgsign", "true")
        repo.git("config", "gpg.program", str(self.program))
        self.armed.touch()

    def filter_files(self, repo, direction):
        repo.write({".git/info/attributes": "*.dat filter=slow\n"})
        repo.git("config", f"filter.slow.{direction}", str(self.program))


@pytest.fixture
def blocker(tmp_path):
    return Blocker(tmp_path)


@pytest.fixture
def on_macos(monkeypatch):
    macos.simulate_in_commands(monkeypatch)


@pytest.fixture(params=["native", "macos"])
def system(request):
    if request.param == "macos":
        request.getfixturevalue("on_macos")


@pytest.fixture
def start(repo, agent, ralph):
    repo.commit({"PRD.md": checklist("One"), "a.txt": "old\n", "m.dat": "old\n", "z.txt": "old\n"})
    agent.play_only_builds()
    return lambda *words: ralph.start("run", "--agent-command", agent.command, *words)


def git_locks(repo):
    return [path for path in repo.path.glob(".git/**/*.lock") if path.parent.name != "ralph-tui"]


def assert_aborted(ralph, run, repo, blocker):
    result = ralph("abort")
    assert (result.exit_code, result.out) == (0, "Aborted.\n"), result.err
    assert not any(map(alive, blocker.pids()))
    assert ralph.finish(run).exit_code == 130
    assert git_locks(repo) == []


def is_stopped(pid):
    return psutil.Process(pid).status() == psutil.STATUS_STOPPED


def pid_in(path):
    return int(wait_until(lambda: path.exists() and path.read_text().strip()))


@pytest.mark.parametrize(
    ("flag", "system"), [("--review", "native"), ("--parallel=1", "macos")], indirect=["system"]
)
def test_a_commit_that_waits_on_a_signer(flag, system, repo, agent, ralph, start, blocker):
    agent.turn(writes={"one.py": "1"}, ticks="One")
    agent.turn()
    blocker.sign_commits(repo)
    run = start(flag)
    wait_until(blocker.pids)

    assert_aborted(ralph, run, repo, blocker)

    assert b'"held"' not in (repo.path / ".git/ralph-tui/runs/0001/journal.jsonl").read_bytes()
    repo.git("config", "commit.gpgsign", "false")
    assert ralph.finish(start(flag)).exit_code == 0
    assert repo.git("show", "main:one.py") == "1"


def test_one_lane_that_waits_on_a_signer(repo, agent, ralph, start, blocker):
    agent.turn(writes={"one.py": "1"}, ticks="One")
    agent.turn()
    blocker.sign_commits(repo)
    run = start("--parallel=1")
    wait_until(blocker.pids)

    result = ralph("abort", "--lane", 1)

    assert (result.exit_code, result.out) == (0, "Aborted lane 1. Its branch is kept.\n")
    assert not any(map(alive, blocker.pids()))
    assert "You aborted its lane" in ralph.finish(run).out
    repo.git("config", "commit.gpgsign", "false")
    assert ralph.finish(start("--parallel=1")).exit_code == 0
    assert repo.git("show", "main:one.py") == "1"


def test_a_clean_filter_that_never_answers(repo, agent, ralph, start, blocker):
    blocker.filter_files(repo, "clean")
    agent.turn(writes={"m.dat": "NEW\n"}, ticks="One", runs=f"touch {blocker.armed}")
    agent.turn()
    run = start("--review")
    wait_until(blocker.pids)

    run.terminate()

    assert ralph.finish(run).exit_code == 130
    assert (git_locks(repo), any(map(alive, blocker.pids()))) == ([], False)
    blocker.armed.unlink()
    assert ralph.finish(start("--review")).exit_code == 0
    assert repo.git("show", "main:m.dat") == "new"


def test_a_filter_that_waits_before_the_run_has_begun(repo, agent, ralph, start, blocker):
    blocker.filter_files(repo, "clean")
    blocker.armed.touch()
    repo.write({"m.dat": "new\n"})
    run = start("--review")
    wait_until(blocker.pids)

    assert_aborted(ralph, run, repo, blocker)
    assert agent.calls == []


def test_x_while_the_run_and_the_dashboard_wait_on_a_filter(repo, agent, start, blocker):
    blocker.filter_files(repo, "clean")
    agent.turn(writes={"m.dat": "new\n"}, runs=f"touch {blocker.armed}")
    with Terminal([*RALPH, "run", "--agent-command", agent.command], cwd=repo.path) as terminal:
        terminal.wait_for(blocker.pids)
        terminal.press("x")
        terminal.wait_for("ABORTED")
        terminal.press("q")

        assert terminal.exit_code() == 130
    assert not any(map(alive, blocker.pids()))


@pytest.mark.parametrize("flags", ["--parallel=1", "--review --no-merge"])
def test_a_merge_or_checkout_that_waits_on_a_filter_is_taken_back(
    flags, repo, agent, ralph, start, blocker
):
    blocker.filter_files(repo, "smudge")
    files = dict.fromkeys(("a.txt", "b/new.txt", "m.dat", "z.txt"), "new\n")
    agent.turn(writes=files, ticks="One", commits=True, runs=f"touch {blocker.armed}")
    run = start(*flags.split())
    wait_until(blocker.pids)

    assert_aborted(ralph, run, repo, blocker)

    blocker.armed.unlink()
    assert repo.git("status", "--porcelain") == ""
    assert ralph.finish(start(*flags.split())).exit_code == 0
    assert repo.git("log", "--all", "--format=%s", "-1", "--", "b/new.txt") == "turn 1"


def test_ctrl_z_freezes_the_agent_and_services(system, tmp_path, agent, ralph, start):
    agent.turn(waits=True)
    serve = "import socket, time; s = socket.create_server(('127.0.0.1', 0)); time.sleep(100)"
    run = start("--service", f'echo $$ > ../service; exec {sys.executable} -IS -c "{serve}"')
    wait_until(agent.is_waiting)
    pids = [run.pid, agent.calls[0]["pid"], pid_in(tmp_path / "service")]

    run.send_signal(signal.SIGTSTP)
    wait_until(lambda: all(map(is_stopped, pids)))
    assert ralph("status", "--json").json["state"] == "frozen"
    run.send_signal(signal.SIGCONT)
    wait_until(lambda: not any(map(is_stopped, pids)))
    run.send_signal(signal.SIGTSTP)
    wait_until(lambda: all(map(is_stopped, pids)))

    assert ralph("abort").out == "Aborted.\n"
    assert not any(map(alive, pids[1:]))
    assert ralph.finish(run).exit_code == 130


def test_a_stopped_dashboard_and_engine(repo, agent, ralph, start):
    agent.turn(waits=True)
    with Terminal([*RALPH, "run", "--agent-command", agent.command], cwd=repo.path) as terminal:
        terminal.wait_for(agent.is_waiting)
        engine = ralph("status", "--json").json["pid"]
        for pid in (terminal.process.pid, engine):
            os.kill(pid, signal.SIGSTOP)
        wait_until(lambda: is_stopped(engine))

        assert ralph("abort").out == "Aborted.\n"
        assert not alive(agent.calls[0]["pid"])
        assert is_stopped(terminal.process.pid)


def test_macos_a_background_shell_is_ended_even_if_psutil_fails(
    on_macos, monkeypatch, tmp_path, repo, ralph, start
):
    monkeypatch.setenv(macos.FAILURES_VARIABLE, str(10**9))
    script = tmp_path / "agent.sh"
    script.write_text("setsid bash -c 'sleep 100 & echo $! > ../orphan'; sleep 100")
    run = ralph.start("run", "--agent-command", f"bash {script}")
    orphan = pid_in(tmp_path / "orphan")

    assert ralph("abort").out == "Aborted.\n"
    assert not alive(orphan)
    assert ralph.finish(run).exit_code == 130


def test_macos_an_orphan_that_may_be_the_users_is_named_and_left(
    on_macos, repo, agent, ralph, start
):
    agent.turn(waits=True)
    run = start()
    wait_until(agent.is_waiting)
    command = ["sh", "-c", "sleep 100 >/dev/null & echo $!"]
    orphan = int(subprocess.check_output(command, cwd=repo.path, start_new_session=True))
    try:
        result = ralph("abort")

        assert (result.exit_code, result.out) == (1, "")
        assert f"pid {orphan} (sleep 100" in result.err
        assert alive(orphan)
        assert ralph.finish(run).exit_code == 1
    finally:
        os.kill(orphan, signal.SIGKILL)
