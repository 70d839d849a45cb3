"""Times what the gate adds to a task: python -m bench.drivers"""

from itertools import pairwise
from statistics import median

from bench.stage import OURS, staged, table

TASKS = 8


def gate_overhead():
    """From one build's start to the next, less the time in which an agent ran."""
    with staged("work", tasks=TASKS) as stage:
        stage.run(OURS, "run", "--review")
        starts, ends = ([mark["at"] for mark in stage.marks(name)] for name in ("start", "end"))
    gaps = [start - end for end, start in zip(ends, starts[1:], strict=False)]
    per_task = [sum(pair) for pair in list(pairwise(gaps))[::2]]
    yield "The gate's own time for a task, ms", median(per_task) * 1000


def main():
    print(table(["Measure", "Result"], [row for measure in (gate_overhead,) for row in measure()]))


if __name__ == "__main__":
    main()
