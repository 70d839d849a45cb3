"""Times ralph-tui beside a bash loop and, if PEERS_PATH holds it, subsy's ralph-tui."""

import argparse
import os
import sys
from collections import defaultdict
from statistics import median

from bench import peers
from bench.recording import NEVER
from bench.stage import table

ROUNDS = {"work": 7, "drip": 2, "flood": 3, "hang": 3}
ITERATIONS = 1000
FLAT = 1.1
# For each measure: its label, whom ours is held against, and the largest ratio that passes.
# With nobody to hold it against, that is the largest figure.
TARGETS = {
    "frame": ("Launch to first useful frame, ms", "subsy", 1.15),
    "gap": ("Gap between iterations, ms", "subsy", 1),
    "line": ("Agent's line to screen, ms", "subsy", 3),
    "flood": ("End of a flood on screen, ms", "bash", 1.5),
    "writing": ("The agent's time to write it, ms", "bash", 1),
    "abort": ("Abort key to no process left, ms", None, 100),
    "survivors": ("Survivors, of 3", None, 0),
    "memory": ("Memory when quiet, MB", "subsy", 1),
    "flood memory": ("Memory after a flood, MB", "subsy", 1 / 4),
    "cpu": ("CPU when quiet, % of a core", "subsy", 1 / 2),
}


def measure(runners, scenes, rounds):
    """Runners take turns, so that other load on the machine falls on all of them."""
    for runner in runners:  # Fills the caches of bytecode and files.
        list(peers.work(runner))
    samples = defaultdict(lambda: defaultdict(list))
    for scene in scenes:
        for _ in range(rounds or ROUNDS[scene]):
            for runner in runners:
                figures = dict(getattr(peers, scene)(runner))
                for name, figure in figures.items():
                    samples[name][runner.name].append(figure)
                told = ", ".join(f"{name} {figure:.1f}" for name, figure in figures.items())
                print(f"{runner.name}: {told}", file=sys.stderr)
    return samples


def row(name, samples, runners):
    label, rival, most = TARGETS[name]
    summary = max if name == "survivors" else median
    figures = {runner: summary(values) for runner, values in samples.items()}
    cells = [label, *(figures.get(runner.name, "") for runner in runners)]
    if rival is None:
        return [*cells, "", f"≤ {most}", _met(figures["ours"], most)]
    target = f"≤ {most:.3g} of {rival}"
    if rival not in figures:
        return [*cells, "", target, "not measured"]
    ratio = figures["ours"] / figures[rival] if figures[rival] else NEVER
    return [*cells, f"{ratio:.2f}", target, _met(ratio, most)]


def long_run():
    counts, sizes = zip(*peers.long_run(ITERATIONS), strict=True)
    growth = sizes[-1] / sizes[0]
    return table(
        ["After iteration", *(f"{count:,}" for count in counts), "Ratio", "Target", "Met"],
        [["Memory, MB", *sizes, f"{growth:.2f}", f"≤ {FLAT}", _met(growth, FLAT)]],
    )


def _met(figure, most):
    return "yes" if figure <= most else "no"


def main():
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("scenes", nargs="*", help=f"any of {', '.join(ROUNDS)} (default: all)")
    parser.add_argument("--rounds", type=int, default=0, help="times to play each scene")
    parser.add_argument(
        "--long", action="store_true", help=f"instead, our memory over {ITERATIONS:,} iterations"
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.scenes) - set(ROUNDS):
        parser.error(f"no scene is called {min(unknown)}")
    if arguments.long:
        print(long_run())
        return
    runners = peers.runners()
    samples = measure(runners, arguments.scenes or ROUNDS, max(0, arguments.rounds))
    header = ["Measure", *(runner.name for runner in runners), "Ratio", "Target", "Met"]
    print(table(header, [row(name, samples[name], runners) for name in TARGETS if name in samples]))
    print(f"\n{os.cpu_count()} cores, load average {os.getloadavg()[0]:.1f}.")


if __name__ == "__main__":
    main()
