"""The runners that are compared, and the scenes that each of them plays."""

import os
import time
from contextlib import contextmanager, suppress
from itertools import pairwise
from pathlib import Path
from statistics import median

import psutil
from msgspec import Struct

from bench.recording import NEVER, Recording
from bench.stage import OURS, SIZE, TITLE, arrival, cpu_percent, idle, rss_mb, staged

TASKS = 12
DRIPS = 10
FLOOD_LIMIT_SECONDS = 10
ABORT_LIMIT_SECONDS = 1.5
QUIET_SECONDS = 4
# Like a user's shell, it outlives the runner. Otherwise the hang-up would end the survivors.
_SHELL = ("sh", "-c", 'trap true INT; "$@"; sleep 300', "sh")
_BASH_LOOP = f"""for turn in $(seq {TASKS}); do
  claude -p "Close one task in prd.json" --verbose --output-format stream-json | tee -a ../log
done"""


class Runner(Struct, frozen=True):
    name: str
    argv: tuple[str, ...]
    abort_keys: str  # The last is timed; any before it lead to a question.
    start_key: str = ""
    programs: str = ""  # a folder that it needs on PATH
    whole_screen: bool = True


def runners():
    found = [
        Runner("ours", (OURS, "run", "-n", str(TASKS)), "x"),
        Runner("bash", ("bash", "-c", _BASH_LOOP), "\x03", whole_screen=False),
    ]
    if folder := os.environ.get("PEERS_PATH"):
        program = Path(folder, "ralph-tui").absolute()
        if not os.access(program, os.X_OK):
            raise SystemExit(f"PEERS_PATH holds no ralph-tui: {folder}")
        words = f"run --agent claude --prd prd.json --iterations {TASKS} --delay 0"
        argv = (str(program), *words.split(), "--no-notify", "--no-setup")
        found.append(Runner("subsy", argv, "qy", "s", str(program.parent)))
    return found


@contextmanager
def _playing(runner, mode):
    with staged(mode, TASKS, claims=runner.name == "subsy" or "") as stage:
        env = {**stage.env, "PATH": os.pathsep.join([stage.env["PATH"], runner.programs])}
        env["PATH"] = env["PATH"].rstrip(os.pathsep)
        with Recording((*_SHELL, *runner.argv), stage.repo, env, SIZE) as terminal:
            if runner.start_key:
                arrival(terminal, TITLE, timeout=30)
                idle(terminal, 0.4)  # It draws before it listens.
                terminal.press(runner.start_key)
            yield stage, terminal


def _await_marks(stage, terminal, name, count=1):
    deadline = time.monotonic() + 120
    while len(marks := stage.marks(name)) < count:
        if time.monotonic() > deadline:
            raise SystemExit(f"The agent never reached '{name}'. The screen:\n{terminal.text}")
        idle(terminal, 0.1)
    return marks


def _own_processes(stage, terminal):
    return [it for it in stage.runner_processes() if it.pid != terminal.process.pid]


def work(runner):
    with _playing(runner, "work") as (stage, terminal):
        ends = _await_marks(stage, terminal, "end", TASKS)
        turns = pairwise(zip(stage.marks("start"), ends, strict=False))
        yield "gap", median(start["at"] - end["at"] for (_, end), (start, _) in turns) * 1000
    if runner.whole_screen:
        yield "frame", (terminal.first_shown(TITLE)[0] - terminal.launched) * 1000


def drip(runner):
    with _playing(runner, "drip") as (stage, terminal):
        drips = _await_marks(stage, terminal, "drip", DRIPS)
        idle(terminal, 0.2)
    shown = terminal.first_shown(*(mark["word"] for mark in drips))
    yield "line", median(at - mark["at"] for at, mark in zip(shown, drips, strict=True)) * 1000


def flood(runner):
    with _playing(runner, "flood") as (stage, terminal):
        _await_marks(stage, terminal, "start")
        shown = arrival(terminal, "FLOOD-OVER", timeout=FLOOD_LIMIT_SECONDS + 1.5)
        idle(terminal, 0.5)
        yield "flood memory", rss_mb(_own_processes(stage, terminal))
        began, written = stage.marks("flood")[0]["at"], stage.marks("flooded")
    if shown == NEVER and runner.whole_screen:  # It may have drawn only the cells that changed.
        [shown] = terminal.first_shown("FLOOD-OVER")
    yield "flood", (shown - began) * 1000
    yield "writing", (written[0]["at"] - began) * 1000 if written else NEVER


def hang(runner):
    with _playing(runner, "hang") as (stage, terminal):
        family = list(map(psutil.Process, _await_marks(stage, terminal, "hang")[0]["pids"]))
        if runner.whole_screen:
            idle(terminal, 2.5)  # past what is loaded after the first frame
        own = _own_processes(stage, terminal)
        yield "cpu", cpu_percent(terminal, own, QUIET_SECONDS if runner.whole_screen else 0.5)
        yield "memory", rss_mb(own)
        for key in runner.abort_keys[:-1]:
            terminal.press(key)
            idle(terminal, 0.4)
        pressed = time.monotonic()
        terminal.press(runner.abort_keys[-1])
        while (left := sum(map(_lives, family))) and _since(pressed) < ABORT_LIMIT_SECONDS:
            terminal.read(0.002)
        yield "abort", NEVER if left else _since(pressed) * 1000
        yield "survivors", left


def long_run(iterations):
    """Our memory after a tenth of a long run, and at its end. Each iteration commits some work."""
    argv = (OURS, "run", "-n", "0")
    with staged("toil", 5) as stage:
        (stage.repo / "ralph-tui.toml").write_text("[alerts]\ntask-overrun = false\n")
        with stage.terminal(*argv) as terminal:
            for count in (iterations // 10, iterations // 2, iterations):
                while (done := len(stage.marks("end"))) < count:
                    _await_marks(stage, terminal, "end", done + 1)
                yield count, rss_mb(filter(_is_python, stage.runner_processes()))


def _is_python(process):
    """Not a passing git, whose memory would blur the trend."""
    with suppress(psutil.Error):
        return "python" in process.exe() and "bench" not in " ".join(process.cmdline()[1:3])
    return False


def _since(moment):
    return time.monotonic() - moment


def _lives(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
