"""Times the dashboard alone: python -m bench.dashboard"""

import time
from contextlib import closing
from statistics import median

import psutil

from bench.stage import OURS, TITLE, answer_ms, arrival, cpu_percent, idle, staged, table
from ralph_tui.agents.entries import Text
from ralph_tui.record.jsonl import encode
from ralph_tui.record.store import Store
from ralph_tui.record.transcript import TranscriptWriter

ROUNDS = 9
ITERATIONS = 1000
TRANSCRIPT_BYTES = 2**30


def key_times(terminal):
    """Opening the help repaints the whole screen, which makes it the slowest kind of key."""
    times = []
    for _ in range(ROUNDS):
        times.append(answer_ms(terminal, "?", "Abort at once"))
        terminal.press("\x1b")
        idle(terminal, 0.4)
    return times


def key_in_a_flood():
    with staged("flood", events=10**8) as stage, stage.terminal(OURS, "run") as terminal:
        terminal.wait_for(lambda: stage.marks("flood"))
        idle(terminal, 0.5)
        times = key_times(terminal)
    yield "Key during a flood, median ms", median(times)
    yield "Key during a flood, slowest ms", max(times)


def quiet():
    with staged("hang") as stage, stage.terminal(OURS, "run") as terminal:
        terminal.wait_for(lambda: stage.marks("hang"))
        idle(terminal, 4)
        yield (
            "Quiet dashboard, % of a core",
            cpu_percent(terminal, [psutil.Process(terminal.process.pid)], 20),
        )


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
    rows = [row for measure in (key_in_a_flood, quiet, reattach) for row in measure()]
    print(table(["Measure", "Result"], rows))


if __name__ == "__main__":
    main()
