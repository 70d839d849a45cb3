"""Times the gate and the lanes: python -m bench.drivers"""

import time
from itertools import pairwise
from statistics import median

from bench.stage import OURS, staged, table

TASKS = 8
TASK_SECONDS = 5


def gate_overhead():
    """From one build's start to the next, less the time in which an agent ran."""
    with staged("work", tasks=TASKS) as stage:
        stage.run(OURS, "run", "--review")
        starts, ends = ([mark["at"] for mark in stage.marks(name)] for name in ("start", "end"))
    gaps = [start - end for end, start in zip(ends, starts[1:], strict=False)]
    per_task = [sum(pair) for pair in list(pairwise(gaps))[::2]]
    yield "The gate's own time for a task, ms", median(per_task) * 1000


def lanes_speedup():
    seconds = {}
    for lanes in (1, 4):
        with staged("work", tasks=TASKS, seconds=TASK_SECONDS) as stage:
            began = time.monotonic()
            stage.run(OURS, "run", "--parallel", str(lanes))
            seconds[lanes] = time.monotonic() - began
        yield f"{TASKS} tasks of {TASK_SECONDS} s on {lanes} of the lanes, s", seconds[lanes]
    yield "Four lanes against one, times as fast", f"{seconds[1] / seconds[4]:.2f}"


def main():
    print(
        table(
            ["Measure", "Result"],
            [row for measure in (gate_overhead, lanes_speedup) for row in measure()],
        )
    )


if __name__ == "__main__":
    main()
