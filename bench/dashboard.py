"""Times the dashboard alone: python -m bench.dashboard [keys lanes disk quiet reattach]

With BENCH_RECORDING set to a log of Claude Code, `keys` also times the keys while that plays.
"""

import os
import sys
import time
from contextlib import closing
from statistics import mean, median

import psutil

from bench.stage import OURS, TITLE, answer_ms, arrival, cpu_percent, idle, rss_mb, staged, table
from ralph_tui.agents.entries import Text
from ralph_tui.journal.jsonl import encode
from ralph_tui.journal.store import Store, TranscriptWriter

ROUNDS = 15
LANES = 16
ITERATIONS = 1000
TRANSCRIPT_BYTES = 2**30
ESCAPE = "\x1b"
KEYS = {  # the key, the text that answers it, and the key that takes it back
    "Scroll": ("k", "▌", "G"),
    "Focus": ("1", "Write its", ESCAPE),
    "Freeze": ("z", "FROZEN", "z"),
    "Help": ("?", "Abort at once", ESCAPE),
    "Back": (ESCAPE, "Output ·", "1"),
}
# The lanes table repaints its own cursor, which must not pass for an answer.
LANE_KEYS = {**KEYS, "Scroll": ("k", "· G", "G"), "Lanes": ("4", "this lane", ESCAPE)}


def time_key(terminal, key, answer, back):
    """Milliseconds for each press, by the clock and in the dashboard's CPU time."""
    dashboard = psutil.Process(terminal.process.pid)
    if key == ESCAPE:
        terminal.press(back)
        _await_gone(terminal, answer)
    for _ in range(ROUNDS):
        before = sum(dashboard.cpu_times()[:2])
        waited = answer_ms(terminal, key, answer)
        yield waited, (sum(dashboard.cpu_times()[:2]) - before) * 1000
        idle(terminal, 0.1)
        terminal.press(back)
        _await_gone(terminal, answer)
    terminal.press(ESCAPE)
    idle(terminal, 0.3)


def _await_gone(terminal, text):
    """Else a late repaint would count as the next answer. Parsing the screen costs too much."""
    while True:
        start = len(terminal.raw)
        idle(terminal, 0.35)
        if terminal.raw.find(text.encode(), start) < 0:
            return


def _label(kind, key):
    return f"{kind} (`{key.replace(ESCAPE, 'esc')}`)"


def keys():
    rows = []
    agents = {"flood": "flooding", "hang": "silent"}
    if recording := os.environ.get("BENCH_RECORDING", ""):
        agents["replay"] = "real log"
    for mode, agent in agents.items():
        scene = staged(mode, events=10**8, recording=os.path.abspath(recording))
        with scene as stage, stage.terminal(OURS, "run") as terminal:
            terminal.wait_for(lambda mode=mode: stage.marks(mode))
            idle(terminal, 1)
            for kind, (key, answer, back) in KEYS.items():
                if (kind, mode) == ("Scroll", "hang"):  # There is nothing to scroll.
                    continue
                waits, costs = zip(*time_key(terminal, key, answer, back), strict=True)
                label = _label(kind, key)
                rows.append((label, agent, median(waits), waits[0], max(waits), mean(costs)))
    return table(["Key", "Agent", "Median ms", "First ms", "Slowest ms", "CPU ms"], rows)


def lanes():
    rows = []
    argv = (OURS, "run", "--parallel", str(LANES), "-n", "0")
    with staged("chatter", tasks=LANES) as stage, stage.terminal(*argv) as terminal:
        while len(stage.marks("start")) < LANES:
            idle(terminal, 0.2)
        idle(terminal, 2)
        for kind, (key, answer, back) in LANE_KEYS.items():
            waits, costs = zip(*time_key(terminal, key, answer, back), strict=True)
            rows.append((_label(kind, key), median(waits), waits[0], max(waits), mean(costs)))
    return table(["Key, sixteen lanes", "Median ms", "First ms", "Slowest ms", "CPU ms"], rows)


def disk():
    """Changes made from outside, while the agent is silent."""
    with staged("hang", tasks=ROUNDS) as stage, stage.terminal(OURS, "run") as terminal:
        terminal.wait_for(lambda: stage.marks("hang"))
        plan = stage.repo / "prd.json"

        def tick(number):
            plan.write_text(plan.read_text().replace('"passes": false', '"passes": true', 1))
            return f"{number}/{ROUNDS} tasks"

        def commit(number):
            stage.run("git", "commit", "--allow-empty", "-qm", f"Change-{number}.")
            return f"Change-{number}."

        for label, change in (("Tick", tick), ("Commit", commit)):
            waits = []
            for number in range(1, ROUNDS + 1):
                idle(terminal, 2 if number == 1 else 0.313)
                start, text, made = len(terminal.raw), change(number), time.monotonic()
                waits.append((arrival(terminal, text, start, timeout=5) - made) * 1000)
            yield label, median(waits), max(waits)


def quiet():
    with staged("hang") as stage, stage.terminal(OURS, "run") as terminal:
        terminal.wait_for(lambda: stage.marks("hang"))
        idle(terminal, 4)
        yield (
            "Quiet dashboard, % of a core",
            cpu_percent(terminal, [psutil.Process(terminal.process.pid)], 20),
        )
        yield "Memory of all our processes, MB", rss_mb(stage.runner_processes())


def reattach():
    for label, iterations in (
        ("1 iteration", 1),
        (f"{ITERATIONS:,} iterations and 1 GB", ITERATIONS),
    ):
        with staged("work", tasks=iterations + 1) as stage:
            stage.run(OURS, "run", "--detach", "-n", "0", "--pause-after", str(iterations))
            while b"paused" not in stage.run(OURS, "status"):
                time.sleep(1)
            _pad_transcripts(stage, iterations)
            yield f"Reattach after {label}, ms", median(_attach_ms(stage) for _ in range(5))


def _pad_transcripts(stage, iterations):
    folder = Store(stage.repo / ".git/ralph-tui").folder(1)
    line = encode(Text("The agent had a good deal to say about this part. " * 2))
    for number in range(1, iterations + 1) if iterations > 1 else ():
        with closing(TranscriptWriter(folder.transcript(number))) as transcript:
            transcript.append(line * (TRANSCRIPT_BYTES // iterations // len(line) + 1))


def _attach_ms(stage):
    began = time.monotonic()
    with stage.terminal(OURS) as terminal:
        shown = max(arrival(terminal, text) for text in (TITLE, "PAUSED"))
        idle(terminal, 0.5)
        terminal.press("d")
        terminal.exit_code()
    return (shown - began) * 1000


def main():
    parts = {
        "keys": keys,
        "lanes": lanes,
        "disk": lambda: table(["On screen", "Median ms", "Slowest ms"], disk()),
        "quiet": lambda: table(["Measure", "Result"], quiet()),
        "reattach": lambda: table(["Measure", "Result"], reattach()),
    }
    if unknown := set(sys.argv[1:]) - set(parts):
        sys.exit(f"No part is called {min(unknown)}. Choose from: {', '.join(parts)}.")
    for name in sys.argv[1:] or parts:
        print(parts[name](), f"Load average: {os.getloadavg()[0]:.1f}\n", sep="\n\n", flush=True)


if __name__ == "__main__":
    main()
