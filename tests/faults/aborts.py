"""Aborts a run whose agent or check has grown a hostile tree of processes."""

import os
import shlex
import signal
import time
from dataclasses import dataclass

from ralph_tui.control import commands
from ralph_tui.control.client import send
from tests.faults.case import SCRIPTS, Case, nothing_runs, require, wait
from tests.support import macos

KINDS = (
    "obedient",
    "deaf",
    "daemon",
    "no-environment",
    "stopped",
    "nested",
    "forking",
    "hopping",
    "respawning",
    "flooding",
    "locking",
    "committing",
)
_HOSTILE = shlex.join(["sh", str(SCRIPTS / "hostile.sh")])


@dataclass(frozen=True)
class Abort:
    host: str  # "agent" or "check"
    how: str
    tree: tuple[str, ...]
    deaf: bool  # the root too ignores signals
    grown: int  # how many of the tree's parts, and then its root, have reported in
    delay: float
    on_macos: bool = False  # simulated

    @property
    def group(self):
        return f"{self.host}, {self.how}" + (", simulated macOS" if self.on_macos else "")


def choose(random):
    tree = tuple(random.sample(KINDS, random.randint(1, 5)))
    return Abort(
        host=random.choices(["agent", "check"], [4, 1])[0],
        how=random.choice(["command", "command", "frozen", "SIGINT", "SIGTERM", "twice"]),
        tree=tree,
        deaf=random.random() < 0.5,
        grown=random.choice([len(tree) + 1, len(tree) + 1, random.randint(1, len(tree))]),
        delay=round(random.choice([0, random.random() / 5]), 3),
        on_macos=random.random() < 0.5,
    )


def make_templates(folder):
    Case(folder / "abort").create()


def play(abort, case, templates):
    case.copy(templates / "abort")
    agent = (_HOSTILE,) if abort.host == "agent" else ("true", "--check", _HOSTILE)
    env = {"TREE": " ".join(abort.tree), "DEAF": "1" * abort.deaf}
    if abort.on_macos:
        env["PYTHONPATH"] = os.pathsep.join([macos.SITE, case.env["PYTHONPATH"]])
    engine = case.start("run", "--agent-command", *agent, env=env)
    wait(
        lambda: len(case.read("ready")) >= abort.grown or engine.poll() is not None,
        "the tree never grew",
        0.03,
    )
    time.sleep(abort.delay)
    require(engine.poll() is None, "the run ended by itself")
    _send(abort.how, case, engine)
    code = case.finish(engine)
    require(nothing_runs(), "a process survived")
    require(code == 130, f"it exited {code}")
    require(case.latest().end.outcome == "aborted", "the journal does not say aborted")
    case.check_record()
    case.check_locks()


def _send(how, case, engine):
    if how == "frozen":
        send(case.store, commands.Freeze())
    if how in ("SIGINT", "SIGTERM"):
        engine.send_signal(getattr(signal, how))
    elif how == "twice":
        engine.send_signal(signal.SIGINT)
        engine.send_signal(signal.SIGTERM)
    else:
        send(case.store, commands.Abort())
