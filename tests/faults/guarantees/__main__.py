"""Checks the guarantees G1 to G7 on seeded cases. docs/faults.md gives the method."""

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

from tests.faults.guarantees.play import play
from tests.faults.guarantees.runs import from_source
from tests.faults.guarantees.scenario import draw
from tests.faults.subreaper import workers

PROJECT = Path(__file__).resolve().parents[3]
_SENTENCES_SHOWN = 3


def options():
    parser = argparse.ArgumentParser(prog="python -m tests.faults.guarantees", description=__doc__)
    parser.add_argument("--cases", type=int, default=1000, metavar="N")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--jobs", type=int, default=2 * (os.cpu_count() or 1), help="cases at once")
    parser.add_argument("--replay", type=int, nargs="+", metavar="CASE", help="only these numbers")
    parser.add_argument(
        "--program",
        type=program,
        default=from_source(PROJECT),
        metavar="PATH",
        help="the ralph-tui to test, in place of this checkout",
    )
    return parser.parse_args()


def program(text):
    if not (path := shutil.which(text)):
        raise argparse.ArgumentTypeError(f"{text} is not a program; give the path of ralph-tui")
    return (os.path.abspath(path),)


def main():
    given, began = options(), time.monotonic()
    if sys.platform != "linux":
        sys.exit("The campaign needs Linux, where one process can adopt every orphan.")
    numbers = given.replay or range(1, given.cases + 1)
    scenarios = {number: draw(Random(f"{given.seed} {number}")) for number in numbers}
    compileall.compile_dir(PROJECT / "ralph_tui", quiet=2)
    folder = Path(tempfile.mkdtemp(prefix="ralph-guarantees-")).resolve()
    results = {}
    pool = workers(given.jobs)
    try:
        pending = {
            pool.submit(play, scenario, given.program, folder / str(number)): number
            for number, scenario in scenarios.items()
        }
        for future in as_completed(pending):
            number = pending[future]
            results[number] = result = future.result()
            if result.failures:
                broken = ", ".join(result.failures)
                print(f"FAILED case {number} ({broken}): {scenarios[number]}", flush=True)
            if len(results) % 50 == 0:
                seconds = time.monotonic() - began
                print(f"{len(results)} of {len(scenarios)}, {seconds:.0f} s", file=sys.stderr)
    finally:
        pool.shutdown(cancel_futures=True)

    print_failures(results)
    print_outcomes(scenarios, results)
    failed = sum(bool(result.failures) for result in results.values())
    if failed:
        print(f"The folders of the failed cases are in {folder}")
        print(f"Play one again with --seed {given.seed} --replay CASE")
    else:
        shutil.rmtree(folder)
    print(
        f"seed {given.seed}: {len(results)} run, {failed} failed, {time.monotonic() - began:.0f} s"
    )
    return bool(failed)


def print_failures(results):
    for guarantee in sorted({name for result in results.values() for name in result.failures}):
        numbers = sorted(number for number in results if guarantee in results[number].failures)
        print(f"\n{guarantee}: {len(numbers)} failed")
        for number in numbers:
            sentences = results[number].failures[guarantee]
            for sentence in sentences[:_SENTENCES_SHOWN]:
                print(f"  case {number}: {sentence}")
            if more := len(sentences[_SENTENCES_SHOWN:]):
                print(f"  case {number}: and {more} more")


def print_outcomes(scenarios, results):
    counts = Counter((scenarios[number].mode, result.outcome) for number, result in results.items())
    outcomes = sorted({outcome for _, outcome in counts})
    print("\n" + " " * 6 + "".join(f"{outcome:>10}" for outcome in outcomes))
    for mode in sorted({mode for mode, _ in counts}):
        print(f"{mode:6}" + "".join(f"{counts[mode, outcome]:10}" for outcome in outcomes))


if __name__ == "__main__":
    sys.exit(main())
