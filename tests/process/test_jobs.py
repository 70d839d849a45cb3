import os
import select
import signal
import sys
from pathlib import Path

import psutil
import pytest

from ralph_tui.errors import RalphError
from ralph_tui.process.keeper_client import Keeper
from ralph_tui.process.streams import GrowthWatcher, Inotify

linux = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc or /dev/full")
both_ways = pytest.mark.parametrize("direct", [False, True])


@both_ways
def test_one_keeper_runs_job_after_job_and_leaks_nothing(rig, direct):
    assert rig.run(rig.job("true")) == 0
    keeper = psutil.Process(rig.keeper.pid)
    descriptors = keeper.num_fds()
    for code in range(5):
        assert rig.run(rig.job("sh", "-c", f"echo {code}; exit {code}", direct=direct)) == code
    assert rig.run(rig.job("sh", "-c", "kill -USR1 $$")) == -signal.SIGUSR1
    assert rig.out.read_text().split() == list("01234")
    assert (rig.keeper.pid, keeper.num_fds(), keeper.children()) == (keeper.pid, descriptors, [])


def test_the_job_has_its_own_session_folder_environment_and_path(rig):
    tool = rig.cwd / "tool"
    tool.write_text('#!/bin/sh\necho "$$ $PWD $ONLY ${HOME:-unset} $1"\n')
    tool.chmod(0o755)
    pid = rig.keeper.start(rig.job("tool", "$(é)", env={"PATH": ".", "ONLY": "this"}))
    assert rig.finish() == 0
    assert rig.out.read_text() == f"{pid} {rig.cwd} this unset $(é)\n"
    pid = rig.keeper.start(rig.job("sleep", "60"))
    assert os.getsid(pid) == pid


@linux
def test_the_job_inherits_no_signal_state_and_no_descriptor(rig):
    rig.keeper.close()
    handler = signal.signal(signal.SIGQUIT, signal.SIG_IGN)
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGCHLD})
    with open(rig.out) as held:
        rig.keeper = Keeper(held.fileno())
    signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    signal.signal(signal.SIGQUIT, handler)
    pid = rig.keeper.start(rig.job("sleep", "60"))
    status = Path(f"/proc/{pid}/status").read_text()
    assert f"SigBlk:\t{0:016}" in status
    assert int(status.split("SigIgn:")[1].split()[0], 16) & 0x7FFFFFFF == 0
    marker = {"100"} if sys.platform == "darwin" else set()
    rig.until(lambda: set(os.listdir(f"/proc/{pid}/fd")) == {"0", "1", "2"} | marker)


def test_what_cannot_start_says_why_and_spoils_nothing(rig):
    (rig.cwd / "text").write_text("echo")
    (rig.cwd / "bare").write_text("echo")
    (rig.cwd / "bare").chmod(0o755)
    for job, words in [
        (rig.job("no-such-agent"), "not on PATH"),
        (rig.job("./text"), "permissions"),
        (rig.job("./bare"), "#! line"),
        (rig.job(), "empty"),
        (rig.job("echo", "a\0b"), "NUL"),
        (rig.job("echo", "x" * 3_000_000), "Shorten the prompt"),
        (rig.job("true", cwd=rig.cwd / "nowhere"), "nowhere"),
        (rig.job("true", stdin=rig.cwd / "no-prompt"), "no-prompt"),
        (rig.job("true", stdout=rig.cwd / "no-folder/out"), "no-folder"),
    ]:
        with pytest.raises(RalphError, match=words):
            rig.keeper.start(job)
        assert rig.run(rig.job("true")) == 0


@both_ways
def test_stderr_is_merged_or_apart_and_cannot_empty_the_file(rig, direct):
    script = ("sh", "-c", "echo out; echo err >/dev/stderr")
    rig.run(rig.job(*script, direct=direct))
    rig.run(rig.job(*script, direct=direct, stderr=rig.cwd / "err"))
    assert rig.out.read_text() == "out\nerr\nout\n"
    assert (rig.cwd / "err").read_text() == "err\n"


@pytest.mark.parametrize("size", [0, 3_000_000])
def test_stdin_arrives_whole_and_need_not_be_read(rig, size):
    prompt = rig.cwd / "prompt"
    prompt.write_bytes(os.urandom(size))
    assert rig.run(rig.job("cat", stdin=prompt)) == 0
    assert rig.out.read_bytes() == prompt.read_bytes()
    assert rig.run(rig.job("true", stdin=prompt)) == 0
    rig.keeper.start(rig.job("sleep", "60", stdin=prompt))
    rig.keeper.stop()
    assert rig.finish() == -signal.SIGINT


@linux
def test_a_full_disk_does_not_stall_the_job(rig):
    assert rig.run(rig.job("head", "-c", "5000000", "/dev/zero", stdout=Path("/dev/full"))) == 0


@both_ways
def test_output_ends_a_wait(rig, direct):
    code = "signal.signal(signal.SIGUSR1, lambda *_: say('more')); linger()"
    pid = rig.keeper.start(rig.python(code, direct=direct))
    assert rig.keeper.wait(float("inf")) is None
    assert rig.out.read_text() == "ready\n"
    os.kill(pid, signal.SIGUSR1)
    assert rig.keeper.wait(float("inf")) is None
    rig.until(lambda: rig.out.read_text() == "ready\nmore\n")


def test_an_engine_that_never_waits_does_not_hold_up_the_output(rig):
    rig.keeper.start(rig.job("head", "-c", "20000000", "/dev/zero"))
    rig.until(lambda: rig.out.stat().st_size == 20_000_000)
    assert rig.finish() == 0


def test_a_dead_keeper_is_replaced(rig):
    first = rig.keeper.pid
    os.kill(first, signal.SIGKILL)
    assert rig.run(rig.job("echo", "once")) == 0
    assert rig.keeper.pid != first
    assert rig.out.read_text() == "once\n"


@pytest.mark.skipif(sys.platform != "linux", reason="needs inotify")
def test_a_flooding_file_is_polled_and_then_watched_again(tmp_path):
    inotify = Inotify()
    with (tmp_path / "out").open("ab", buffering=0) as file:
        growth = GrowthWatcher(inotify, bytes(tmp_path / "out"), file.fileno())
        for _ in range(10):
            file.write(b".")
            assert growth.check([])
        assert growth.interests()[0] == []

        assert not growth.check([])

        assert growth.interests() == ([inotify.descriptor], None)
        file.write(b".")
        assert growth.check(select.select([inotify.descriptor], [], [], 30)[0])
    os.close(inotify.descriptor)
