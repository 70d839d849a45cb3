import os
import sys
import time

import psutil
import pytest

from ralph_tui.process.keeper_client import Job, Keeper
from tests.support import macos

# Every process ends by itself within a minute, so that a failing test leaves nothing for long.
PRELUDE = """
import os, signal, subprocess, sys, threading, time
def say(*words): os.write(1, (" ".join(map(str, words)) + "\\n").encode())
def deaf():
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.SIG_IGN)
def linger():
    say("ready")
    # In slices: Python runs no handler until a sleep ends if the signal came just before it.
    for _ in range(600): time.sleep(0.1)
    os._exit(0)
"""


class Rig:
    def __init__(self, folder):
        self.cwd = folder.resolve() / "cwd"
        self.cwd.mkdir()
        self.out = folder / "out"
        self.out.touch()
        self.keeper = Keeper()

    def job(self, *argv, **options):
        return Job(argv, **{"cwd": self.cwd, "env": dict(os.environ), "stdout": self.out} | options)

    def python(self, code, **options):
        return self.job(sys.executable, "-IS", "-c", PRELUDE + code, **options)

    def run(self, job):
        self.keeper.start(job)
        return self.finish()

    def finish(self):
        self.until(lambda: self.keeper.wait(1) is not None)
        return self.keeper.wait(0)

    def ready(self, count=1):
        self.until(lambda: self.out.read_bytes().count(b"ready") >= count)

    def alive(self):
        """Found by working directory, which owes nothing to how the keeper finds them."""
        return [p for p in psutil.process_iter(["cwd"]) if p.info["cwd"] == str(self.cwd)]

    def until(self, condition):
        deadline = time.monotonic() + 30
        while not condition():
            assert time.monotonic() < deadline, "the condition never came true"
            time.sleep(0.005)


@pytest.fixture(params=["native", "macos"])
def system(request, monkeypatch):
    if request.param == "macos" and sys.platform == "linux":
        macos.simulate(monkeypatch.setattr, monkeypatch.delattr)
        macos.simulate_in_commands(monkeypatch)


@pytest.fixture
def rig(tmp_path, system):
    rig = Rig(tmp_path)
    yield rig
    rig.keeper.close()
