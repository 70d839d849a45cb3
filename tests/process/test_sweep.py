import fcntl
import os
import signal
import subprocess
import sys
import threading

import msgspec
import psutil
import pytest

TREES = {
    "ignores TERM": "if not os.fork(): deaf(); linger()",
    "daemon": "if not os.fork():\n os.setsid(); deaf(); os.fork() and os._exit(0); linger()",
    "odd name": (
        "os.symlink('/bin/sleep', 'a) R 1 (b')\n"
        "subprocess.Popen(['./a) R 1 (b', '60'], executable='./a) R 1 (b'); say('ready')"
    ),
    "stopped": (
        "child = subprocess.Popen(['sleep', '60'], start_new_session=True)\n"
        "child.send_signal(signal.SIGSTOP); say('ready')"
    ),
    "from a thread": (
        "run = lambda: subprocess.run(['sh', '-c', 'echo ready; sleep 60'], process_group=0)\n"
        "threading.Thread(target=run, daemon=True).start()"
    ),
    "keeps forking": (
        "if not os.fork():\n"
        " deaf(); say('ready')\n"
        " for _ in range(150):\n"
        "  if not os.fork(): os.setsid(); os.execvp('sleep', ['sleep', '60'])\n"
        "  time.sleep(0.01)\n"
        " os._exit(0)"
    ),
}
WAITS = "\nsignal.signal(signal.SIGUSR1, lambda *_: os._exit(7)); linger()"


def linux(test):
    native = pytest.mark.parametrize("system", ["native"], indirect=True)
    return pytest.mark.skipif(sys.platform != "linux", reason="needs a subreaper")(native(test))


@pytest.mark.parametrize("ending", ["stop", "exit", "keeper killed"])
def test_nothing_survives_and_no_bystander_is_touched(rig, ending):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander:
        pid = rig.keeper.start(rig.python("\n".join(TREES.values()) + WAITS))
        rig.ready(len(TREES) + 1)
        assert len(rig.alive()) > len(TREES)
        match ending:
            case "stop":
                rig.keeper.stop()
                assert rig.finish() == -signal.SIGINT
            case "exit":
                os.kill(pid, signal.SIGUSR1)
                assert rig.finish() == 7
            case "keeper killed":
                os.kill(rig.keeper.pid, signal.SIGKILL)
                assert rig.finish() == -signal.SIGKILL
        if sys.platform == "darwin":  # An orphan that was never seen with its parent is only named.
            named = {survivor.pid for survivor in rig.keeper.survivors}
            for process in rig.alive():
                process.kill()
                assert process.pid in named
        else:
            assert rig.alive() == []
        assert bystander.poll() is None
    assert rig.run(rig.job("true")) == 0


@linux
@pytest.mark.parametrize("each_time", ["pass", "os.setsid()"])
def test_a_process_that_keeps_changing_its_pid_is_caught(rig, each_time):
    code = (
        "import fcntl; lock = open('lock', 'w'); fcntl.flock(lock, fcntl.LOCK_EX); deaf()\n"
        "end = time.time() + 20\n"
        "while time.time() < end:\n"
        f" os.fork() and os._exit(0); {each_time}"
    )
    assert rig.run(rig.python(code, env={})) == 0
    with open(rig.cwd / "lock") as lock:
        assert is_free(lock)


@linux
def test_a_daemon_that_clears_its_environment_is_caught(rig):
    code = "subprocess.Popen(['/bin/sleep', '60'], env={}, start_new_session=True)"
    assert rig.run(rig.python(code)) == 0
    assert rig.alive() == []


@linux
def test_the_agent_gets_int_and_the_rest_term_even_when_frozen(rig):
    code = (
        "role = 'agent' if os.fork() else 'child'\n"
        "def leave(number, _):\n"
        " subprocess.run(['true'], check=role == 'agent')\n"
        " say(role, signal.Signals(number).name); os._exit(0)\n"
        "signal.signal(signal.SIGINT, leave); signal.signal(signal.SIGTERM, leave); linger()"
    )
    rig.keeper.start(rig.python(code))
    rig.ready(2)
    for order, stopped in [("freeze", True), ("thaw", False), ("freeze", True)]:
        getattr(rig.keeper, order)()
        want = [stopped] * 2
        rig.until(lambda want=want: [p.status() == "stopped" for p in rig.alive()] == want)
    rig.keeper.stop()
    assert rig.finish() == 0
    assert set(rig.out.read_text().splitlines()) == {"ready", "agent SIGINT", "child SIGTERM"}


def test_a_stopped_bash_script_does_not_go_on_to_its_next_command(rig):
    rig.keeper.start(rig.job("bash", "-c", "sleep 60; echo went on"))
    rig.until(lambda: "sleep" in [process.name() for process in rig.alive()])
    rig.keeper.stop()
    assert rig.finish() == -signal.SIGINT
    assert rig.out.read_text() == ""


def test_a_flood_is_stopped(rig):
    rig.keeper.start(rig.job("yes"))
    rig.until(lambda: rig.out.stat().st_size > 1_000_000)
    rig.keeper.stop()
    assert rig.finish() == -signal.SIGINT


@pytest.mark.parametrize("system", ["native"], indirect=True)
def test_orders_never_reach_a_later_job(rig):
    for _ in range(30):
        rig.keeper.freeze()
        stopper = threading.Thread(target=lambda: [rig.keeper.stop() for _ in range(50)])
        stopper.start()
        assert rig.run(rig.job("true")) in (0, -signal.SIGINT)
        stopper.join()
        assert rig.run(rig.job("sleep", "0.005")) == 0


def test_a_stop_during_start_ends_that_job(rig):
    prompt = rig.cwd / "prompt"
    os.mkfifo(prompt)  # `start` cannot return until this has been opened and closed

    def stop_meanwhile():
        with open(prompt, "w"):
            rig.keeper.stop()

    threading.Thread(target=stop_meanwhile).start()
    assert rig.run(rig.job("sleep", "60", stdin=prompt)) == -signal.SIGINT


def test_close_ends_the_job_and_the_keeper(rig):
    rig.keeper.start(rig.python("deaf(); linger()"))
    rig.ready()
    rig.keeper.close()
    assert rig.alive() == []
    assert not psutil.pid_exists(rig.keeper.pid)


ENGINE = """
import fcntl, sys, time, pathlib, msgspec
from ralph_tui.process.keeper_client import Job, Keeper
lock = open(sys.argv[1], "w")
fcntl.flock(lock, fcntl.LOCK_EX)
keeper = Keeper(lock.fileno())
keeper.start(msgspec.json.decode(sys.argv[2], type=Job, dec_hook=lambda kind, text: kind(text)))
time.sleep(60)
"""


def test_a_killed_engine_leaves_nothing_and_its_lock_outlasts_the_sweep(rig, tmp_path):
    job = msgspec.json.encode(rig.python(TREES["daemon"] + WAITS, env={}), enc_hook=str)
    with subprocess.Popen([sys.executable, "-c", ENGINE, tmp_path / "lock", job]) as engine:
        try:
            rig.ready(2)
        finally:
            engine.kill()
    with open(tmp_path / "lock") as lock:
        rig.until(lambda: is_free(lock))
    assert rig.alive() == []


def is_free(lock):
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
