"""The fault campaign: `python -m tests.faults`. docs/faults.md gives the method."""

import argparse
import compileall
import os
import shutil
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import as_completed
from pathlib import Path
from random import Random

from tests.faults.subreaper import workers
from tests.faults.workers import KINDS, play
from tests.support.stage import PROJECT


def options():
    parser = argparse.ArgumentParser(prog="python -m tests.faults", description=__doc__)
    parser.add_argument("--kills", type=int, default=500, metavar="N")
    parser.add_argument("--aborts", type=int, default=1000, metavar="N")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--jobs", type=int, default=4 * (os.cpu_count() or 1), help="cases at once")
    parser.add_argument(
        "--replay", type=case_name, nargs="+", metavar="CASE", help="only these, such as kill-17"
    )
    return parser.parse_args()


def case_name(text):
    kind, _, number = text.partition("-")
    if kind not in KINDS or not number.isdecimal():
        raise argparse.ArgumentTypeError("name a case as kill-N or abort-N")
    return kind, int(number)


def main():
    given, began = options(), time.monotonic()
    if sys.platform != "linux":
        sys.exit("The campaign needs Linux, where one process can adopt every orphan.")
    counts = {"kill": given.kills, "abort": given.aborts}
    every = [(kind, number + 1) for kind, count in counts.items() for number in range(count)]
    # Mixed evenly: kills mostly compute, and aborts mostly wait.
    cases = given.replay or sorted(every, key=lambda case: case[1] / counts[case[0]])
    compileall.compile_dir(PROJECT / "ralph_tui", quiet=2)
    folder = Path(tempfile.mkdtemp(prefix="ralph-faults-")).resolve()
    for kind in {kind for kind, _ in cases}:
        KINDS[kind].make_templates(folder / "templates")
    played, failed = Counter(), Counter()
    pool = workers(given.jobs)
    try:
        pending = {}
        for kind, number in cases:
            name = f"{kind}-{number}"
            plan = KINDS[kind].choose(Random(f"{given.seed} {name}"))
            pending[pool.submit(play, kind, name, plan, folder)] = kind, name, plan
        for count, future in enumerate(as_completed(pending), 1):
            kind, name, plan = pending[future]
            played[kind, plan.group] += 1
            if fault := future.result():
                failed[kind, plan.group] += 1
                print(f"FAILED {name} {plan}: {fault}\n  see {folder / name}", flush=True)
            if count % 50 == 0:
                print(f"{count} of {len(cases)}, {time.monotonic() - began:.0f} s", file=sys.stderr)
    finally:
        pool.shutdown(cancel_futures=True)
    for (kind, group), count in sorted(played.items()):
        print(f"{kind:6}{group:22}{count:5} run{failed[kind, group]:5} failed")
    seconds = time.monotonic() - began
    print(f"seed {given.seed}: {played.total()} run, {failed.total()} failed, {seconds:.0f} s")
    if not failed:
        shutil.rmtree(folder)
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
