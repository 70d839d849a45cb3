import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from ralph_tui.git.repo import Repo
from ralph_tui.git.stale_locks import clear_stale_locks
from ralph_tui.journal.store import Store
from tests.faults import aborts, kills
from tests.faults.aborts import Abort
from tests.faults.kills import Kill
from tests.faults.subreaper import workers
from tests.faults.workers import play
from tests.support.stage import PROJECT, checklist, wait_until

linux = pytest.mark.skipif(sys.platform != "linux", reason="needs a subreaper")

FOUND_BY_THE_CAMPAIGN = {
    "a-merge-outlives-the-engine": Kill("lanes", "engine", "before merge", 2),
    "redo-takes-back-all-of-a-killed-undo": Kill("undo", "engine", "after update-ref", 3),
    "gits-locks-go-with-it": Abort("agent", "command", ("locking", "committing"), False, 3, 0),
}


@linux
def test_a_slice_of_the_campaign():
    command = [sys.executable, "-m", "tests.faults", "--kills", "2", "--aborts", "4", "--jobs", "4"]

    done = subprocess.run(command, cwd=PROJECT, capture_output=True, text=True)

    assert "6 run, 0 failed" in done.stdout, done.stdout + done.stderr
    assert done.returncode == 0


@linux
def test_the_cases_that_once_failed(tmp_path):
    for kind in (kills, aborts):
        kind.make_templates(tmp_path / "templates")
    with workers(len(FOUND_BY_THE_CAMPAIGN)) as pool:
        playing = {
            name: pool.submit(play, type(plan).__name__.lower(), name, plan, tmp_path)
            for name, plan in FOUND_BY_THE_CAMPAIGN.items()
        }

    assert {name: fault for name, it in playing.items() if (fault := it.result())} == {}


def test_a_task_that_had_landed_when_the_engine_stopped_stays_on_the_base(repo, agent, ralph, loop):
    repo.commit({"PRD.md": checklist("One")})
    agent.does("One")
    agent.turn(says="<score>90</score>")
    git, real = repo.path.parent / "bin/git", os.path.realpath(shutil.which("git"))
    git.unlink()
    no_way_back = 'case "$*" in *symbolic-ref*" HEAD refs/heads/main") exit 1;; esac'
    git.write_text(f'#!/bin/sh\n{no_way_back}\nexec {real} "$@"\n')
    git.chmod(0o755)
    assert loop("--review").exit_code == 1
    git.write_text(f'#!/bin/sh\nexec {real} "$@"\n')

    assert loop("--review").exit_code == 0
    assert repo.git("log", "-1", "--format=%s", "main") == "feat: One"


@linux
def test_the_next_run_waits_for_a_merge_that_outlived_its_engine(repo, agent, ralph, loop):
    repo.commit({"PRD.md": checklist("One")})
    agent.does("One")
    agent.turn(says="<score>90</score>")
    beside, state = repo.path.parent, Store(repo.path / ".git/ralph-tui")
    git, real = beside / "bin/git", os.path.realpath(shutil.which("git"))
    git.unlink()
    held = f': > "{beside}/merging"; until [ -e "{beside}/go" ]; do sleep 0.01; done'
    git.write_text(
        f'#!/bin/sh\ncase "$*" in *checkout*" main --") {held};; esac\nexec {real} "$@"\n'
    )
    git.chmod(0o755)
    killed = ralph.start("run", "--agent-command", agent.command, "--review", "--no-merge")
    wait_until((beside / "merging").exists)
    killed.kill()
    ralph.finish(killed)

    run = ralph.start("run", "--agent-command", agent.command, "--review")
    refs = str(repo.path / ".git/refs")
    descriptors = Path(f"/proc/{run.pid}/fd")
    wait_until(lambda: refs in map(os.path.realpath, descriptors.iterdir()))
    assert len(state.folders()) == 1
    (beside / "go").touch()

    assert ralph.finish(run).exit_code == 0
    assert (repo.git("log", "-1", "--format=%s"), len(agent.calls)) == ("feat: One", 2)


def test_the_lock_of_an_agent_whose_engine_was_killed_is_cleared(repo, agent, ralph, loop):
    repo.commit({"PRD.md": checklist("One")})
    agent.turn(runs=": > .git/index.lock", waits=True)
    agent.does("One")
    run = ralph.start("run", "--agent-command", agent.command)
    wait_until(agent.is_waiting)

    run.kill()
    ralph.finish(run)

    assert loop().exit_code == 0
    assert repo.git("log", "-1", "--format=%s") == "feat: One"


def test_a_lock_that_may_be_anothers_is_left(repo, monkeypatch):
    repo.commit({"file": "1"})
    opened, lock = Repo.open(repo.path), repo.path / ".git/index.lock"
    with lock.open("w"):
        clear_stale_locks(opened, since=0)
    assert lock.exists(), "it was open"
    clear_stale_locks(opened, since=time.time() + 1)
    assert lock.exists(), "it is older than the job"
    lock.unlink()

    repo.write({"file": "2"})
    monkeypatch.setenv("GIT_EDITOR", ": > ../editing; cat >")
    with subprocess.Popen(["git", "commit", "-qa"], cwd=repo.path, stdin=subprocess.PIPE) as user:
        wait_until((repo.path.parent / "editing").exists)
        clear_stale_locks(opened, since=0)
        assert lock.exists(), "the user is writing a commit message"
        user.communicate(b"by hand\n")
    assert user.returncode == 0


@linux
def test_a_paused_run_heeds_a_signal_that_does_not_wake_its_main_thread(repo, agent, ralph):
    repo.commit({"PRD.md": checklist("One", "Two")})
    agent.does("One", "Two")
    run = ralph.start("run", "--agent-command", agent.command, "--pause-after", 1)
    ralph.wait_for_state("paused")
    other = min(thread.id for thread in psutil.Process(run.pid).threads() if thread.id != run.pid)

    os.kill(other, signal.SIGTERM)  # Linux hands it to the thread that is named.

    assert run.wait(20) == 130
    ralph.finish(run)
