"""Measures snapshots: python bench/snapshots.py [--undo [FILES] | --growth [ITERATIONS]]

With no option, it times what the loop adds to an iteration, beside `git status`.
"""

import argparse
import os
import random
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from ralph_tui.git.diff import changed_files
from ralph_tui.git.log import new_commits
from ralph_tui.git.repo import Repo
from ralph_tui.git.snapshot import Snapshotter

FILES_A_FOLDER = 25
EDITS = 5
COLUMNS = ("Files", "First take", "Take", "Judging", "Iteration", "Slowest", "`git status`")


def git(root: Path, *words: str) -> None:
    settings = ("user.name=Bench", "user.email=bench@example.com", "gc.auto=0")
    options = [word for setting in settings for word in ("-c", setting)]
    subprocess.run(["git", *options, *words], cwd=root, check=True, stdout=subprocess.DEVNULL)


def build(root: Path, count: int, chance: random.Random) -> list[Path]:
    files = []
    for number in range(count):
        folder = number // FILES_A_FOLDER
        file = root / f"package{folder // 20}" / f"module{folder}" / f"file{number}.py"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(chance.randbytes(400).hex("\n", 20) + "\n")
        files.append(file)
    git(root, "init", "-q")
    git(root, "-c", "core.bigFileThreshold=1", "add", "-A")  # straight into one pack
    git(root, "commit", "-qm", "start")
    time.sleep(1)  # Git reads afresh any file that is as new as the index.
    git(root, "status", "--porcelain")
    return files


def measure(root: Path, count: int, rounds: int) -> list[float]:
    """Seconds, in the order of the columns."""
    chance = random.Random(0)
    files = build(root, count, chance)
    repo = Repo.open(root)
    repo.head()  # Imports are paid for once a run.
    snapshotter = Snapshotter(repo)
    start = time.perf_counter()
    before = snapshotter.take()
    first = time.perf_counter() - start
    samples = []
    for number in range(rounds):
        for file in chance.sample(files, EDITS):
            file.write_text(f"{file.read_text()}edit {number}\n")
        git(root, "commit", "-qam", f"edit {number}")
        (root / f"untracked{number}.txt").write_text("new\n")
        start = time.perf_counter()
        after = snapshotter.take()
        taken = time.perf_counter()
        changes = changed_files(repo, before.tree, after.tree)
        commits = new_commits(repo, before, after)
        judged = time.perf_counter()
        git(root, "--no-optional-locks", "status", "--porcelain")
        samples.append(
            (taken - start, judged - taken, judged - start, time.perf_counter() - judged)
        )
        assert (len(changes), len(commits)) == (EDITS + 1, 1)
        before = after
    take, judging, whole, status = zip(*samples, strict=True)
    return [first, median(take), median(judging), median(whole), max(whole), median(status)]


def ralph(root: Path, *words: str) -> str:
    """How long the command took."""
    command = [Path(sys.executable).with_name("ralph-tui"), *words]
    start = os.times()
    result = subprocess.run(command, cwd=root, stdin=subprocess.DEVNULL, capture_output=True)
    assert words[0] == "run" or result.returncode == 0, result.stderr
    _, _, user, system, elapsed = (new - old for new, old in zip(os.times(), start, strict=True))
    return f"{elapsed:.1f} s ({user + system:.1f} s of CPU)"


def loop(root: Path, script: str, iterations: int) -> None:
    agent = shlex.join(["sh", "-c", f"cat >/dev/null; {script}"])
    ralph(root, "run", "--headless", "--prompt", "Go", "--agent-command", agent, f"-n{iterations}")


def measure_undo(root: Path, count: int) -> None:
    files = build(root, count, random.Random(0))
    loop(root, "rm -r package*", 1)
    assert not files[0].exists()
    undo = ralph(root, "undo")
    assert all(file.exists() for file in files)
    print(f"{count:,} deleted files: undo {undo}, redo {ralph(root, 'redo')}")


def measure_growth(root: Path, iterations: int) -> None:
    """An untracked megabyte of random bytes, of which each iteration overwrites a few."""
    chance = random.Random(0)
    build(root, FILES_A_FOLDER, chance)
    (root / "data.bin").write_bytes(chance.randbytes(2**20))
    count = "echo >> count.txt; n=$(wc -l < count.txt)"
    edit = "head -c 100 /dev/urandom | dd of=data.bin bs=1 seek=$((n * 3001)) conv=notrunc"
    loop(root, f"{count}; {edit}; du -sk .git >> .git/sizes", iterations)
    sizes = [int(line.split()[0]) for line in (root / ".git/sizes").read_text().splitlines()]
    assert len(sizes) == iterations
    end = int(subprocess.check_output(["du", "-sk", root / ".git"]).split()[0])
    print(
        f"{iterations} iterations add {(end - sizes[0]) / 1024:.1f} MB to .git,",
        f"and at most {(max(sizes) - sizes[0]) / 1024:.1f} MB on the way",
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", type=int, default=[5_000, 50_000])
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--undo", type=int, nargs="?", const=30_000, metavar="FILES")
    parser.add_argument("--growth", type=int, nargs="?", const=300, metavar="ITERATIONS")
    options = parser.parse_args()
    os.environ.update(GIT_CONFIG_GLOBAL=os.devnull, GIT_CONFIG_NOSYSTEM="1")
    if options.undo or options.growth:
        for measure_one, size in ((measure_undo, options.undo), (measure_growth, options.growth)):
            if size:
                with tempfile.TemporaryDirectory() as folder:
                    measure_one(Path(folder), size)
        return
    print("|", " | ".join(COLUMNS), "|\n" + "|--:" * len(COLUMNS) + "|")
    rows = []
    for size in options.sizes:
        with tempfile.TemporaryDirectory() as folder:
            rows.append(measure(Path(folder), size, options.rounds))
        print(f"| {size:,} |", " | ".join(f"{s * 1000:.0f} ms" for s in rows[-1]), "|", flush=True)
    growth = (f"{last / first:.1f}x" for first, last in zip(rows[0], rows[-1], strict=True))
    print("| Growth |", " | ".join(growth), "|")


if __name__ == "__main__":
    main()
