"""What the program does for macOS, Linux and Windows, and for an old git."""

import os
import shutil
import subprocess
import sys

import psutil
import pytest

from ralph_tui.process.lookup import CpuSample
from ralph_tui.process.marked_tree import MarkedTree, new_mark
from ralph_tui.process.system import copy_to_system_clipboard
from tests.support import macos
from tests.support.stage import RALPH, alive, checklist, wait_until

WINDOWS = (
    "import sys; sys.modules.update(fcntl=None, termios=None, pwd=None)\n"
    "from ralph_tui.cli.main import main; sys.exit(main())"
)


def install(folder, name, script):
    program = folder / "bin" / name
    program.unlink(missing_ok=True)
    program.write_text(f"#!/bin/sh\n{script}\n")
    program.chmod(0o755)


@pytest.mark.parametrize("words", ["", "init", "status", "--help", "run --help", "--version"])
def test_windows_users_are_sent_to_wsl(repo, words):
    argv = [sys.executable, "-c", WINDOWS, *words.split()]
    done = subprocess.run(argv, cwd=repo.path, capture_output=True, text=True)

    works = "--" in words
    assert (done.returncode, "Use WSL" in done.stderr) == ((0, False) if works else (1, True))
    assert "Traceback" not in done.stderr


def test_an_old_git_is_refused(tmp_path, repo, agent, ralph, loop):
    repo.commit({"PRD.md": checklist("One")})
    real = os.path.realpath(shutil.which("git"))
    old = 'case "$*" in *version) echo "git version 2.25.1 (Apple Git-1)"; exit;; esac'
    install(tmp_path, "git", f'{old}\nexec {real} "$@"')

    for result in (ralph("doctor", "--agent-command", agent.command), loop()):
        assert result.exit_code == 1
        assert "git 2.25.1 is too old: ralph-tui needs 2.30" in result.out + result.err


@pytest.mark.parametrize("program", ["caffeinate", "systemd-inhibit"])
def test_the_machine_stays_awake_only_during_work(
    program, monkeypatch, tmp_path, repo, agent, ralph
):
    if program == "caffeinate":
        macos.simulate_in_commands(monkeypatch)
    elif sys.platform != "linux":
        pytest.skip("needs Linux")
    log = tmp_path / "awake"
    log.touch()
    install(tmp_path, program, f'echo "$$ $*" >> {log}; exec cat')
    repo.commit({"PRD.md": checklist("One", "Two")})
    agent.does("One", "Two", waits=True)
    run = ralph.start("run", "--agent-command", agent.command, "--pause-after", 1)

    def inhibitors():
        return [line for line in log.read_text().splitlines() if alive(int(line.split()[0]))]

    (line,) = wait_until(inhibitors)
    assert line.endswith(f"-i -w {run.pid}" if program == "caffeinate" else " cat")
    agent.release(0)
    ralph.wait_for_state("paused")
    assert inhibitors() == []
    ralph("resume")
    wait_until(inhibitors)
    run.kill()
    wait_until(lambda: not inhibitors())


def test_keep_awake_can_be_turned_off(tmp_path, repo, agent, loop):
    for program in ("caffeinate", "systemd-inhibit"):
        install(tmp_path, program, f"touch {tmp_path}/awake")
    repo.commit({"PRD.md": checklist("One"), "ralph-tui.toml": "keep_awake = false\n"})
    agent.does("One")

    assert loop().exit_code == 0
    assert not (tmp_path / "awake").exists()


def test_macos_a_dashboard_notices_a_hangup_that_sends_no_signal(monkeypatch, repo, agent):
    macos.simulate_in_commands(monkeypatch)
    repo.commit({"PRD.md": checklist("One")})
    ours, theirs = os.openpty()  # It is not the controlling terminal, so no SIGHUP comes.
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    argv, env = [*RALPH, "--agent-command", agent.command], {**os.environ, "TERM": "xterm"}
    dashboard = subprocess.Popen(argv, cwd=repo.path, env=env, start_new_session=True, **streams)
    os.close(theirs)
    try:
        shown = b""
        while b"One" not in shown:
            shown += os.read(ours, 65536)
        os.close(ours)

        assert dashboard.wait(30) == 129
    finally:
        dashboard.kill()


def test_macos_copies_with_pbcopy(tmp_path, home, monkeypatch):
    install(tmp_path, "pbcopy", f"cat > {tmp_path}/copied")
    monkeypatch.setattr(sys, "platform", "darwin")

    copy_to_system_clipboard("naïve")

    assert (tmp_path / "copied").read_text() == "naïve"


@pytest.mark.parametrize("system", ["macos"], indirect=True)
def test_macos_a_new_command_counts_as_work_unless_it_only_sleeps(rig):
    for command in ("sleep", "tail"):  # With one pipe, the first write could release both reads.
        os.mkfifo(rig.cwd / command)
    script = "read _ < sleep; sleep 60 & read _ < tail; tail -f /dev/null & wait"
    pid = rig.keeper.start(rig.job("sh", "-c", script))

    for command, is_work in [("sleep", False), ("tail", True)]:
        earlier = CpuSample(pid)
        (rig.cwd / command).write_text("\n")
        rig.until(lambda command=command: command in [p.name() for p in rig.alive()])
        assert CpuSample(pid).shows_work_since(earlier, seconds=60) == is_work


def test_a_process_in_an_older_session_is_no_suspect_though_the_leader_has_gone(tmp_path):
    """As in a shell that outlived its login, from which the user starts a command."""
    shell = "echo $$ > shell; read line; env -i sleep 100 & echo $! > command; wait"
    leader = ["sh", "-c", 'exec 3<&0; sh -c "$0" <&3 &', shell]
    login = subprocess.Popen(leader, cwd=tmp_path, stdin=subprocess.PIPE, start_new_session=True)
    login.wait()

    def pid_in(name):
        return int(wait_until(lambda: (tmp_path / name).exists() and (tmp_path / name).read_text()))

    born_at = psutil.Process(pid_in("shell")).create_time()
    tree = MarkedTree(login.pid + 10**7, new_mark(), started_at=born_at + 10)
    tree.look()
    tree._started_at = tree._born_at = born_at  # What begins from here on is as young as the job.
    login.stdin.close()
    command = psutil.Process(pid_in("command"))
    try:
        wait_until(lambda: command.name() == "sleep")
        tree.look()

        assert tree.suspects(str(tmp_path)) == []
    finally:
        command.kill()
