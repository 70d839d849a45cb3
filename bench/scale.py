"""Measures the program at a usual size and at ten times it: python -m bench.scale"""

import argparse
import os
import re
import resource
import shlex
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from statistics import median

import psutil

from bench.stage import OURS, TITLE, arrival, idle, staged, table

USUAL = {"tasks": 1_000, "commits": 10_000, "files": 5_000, "megabytes": 100, "iterations": 20}
SMALL = {"tasks": 20, "commits": 1, "files": 1, "megabytes": 0, "iterations": 6}
COLUMNS = ("Frame", "Frame CPU", "Gap", "Gap CPU", "Run CPU", "Peak MB", "`report` CPU")
PATIENCE_SECONDS = 600


def plan_text(tasks):
    lines = ["# Plan"]
    for number in range(tasks):
        if number % 20 == 0:
            lines.append(f"\n## Module {number // 20}")
        lines.append(f"- [ ] {TITLE} {number} in `src/part_{number}.py`, with its tests")
    return "\n".join(lines) + "\n"


def history(tasks, commits, files):
    """A stream for `git fast-import`: all the files at once, then commits that each edit one."""

    def data(text):
        return f"data {len(text)}\n{text}\n"

    def commit(number):
        who = f"committer Bench <bench@example.com> {1_600_000_000 + number} +0000"
        return f"commit refs/heads/main\n{who}\n{data(f'Change {number}')}"

    yield commit(0) + "M 644 inline PRD.md\n" + data(plan_text(tasks))
    for number in range(files):
        path = f"package{number // 500}/module{number // 25}/file{number}.py"
        yield f"M 644 inline {path}\n" + data(f"VALUE = {number}\n" * 50)
    for number in range(1, commits):
        yield commit(number) + "M 644 inline version.txt\n" + data(str(number))


def prepare(stage, tasks, commits, files):
    agent = shlex.join([sys.executable, "-IS", str(Path(__file__).with_name("scale_agent.py"))])
    (stage.repo.parent / "bin/claude").write_text(f'#!/bin/sh\nexec {agent} "$@"\n')
    stage.run("git", "config", "gc.auto", "0")
    stage.run("git", "update-ref", "-d", "refs/heads/main")
    stream = "".join(history(tasks, commits, files)).encode()
    command = ["git", "fast-import", "--quiet"]
    subprocess.run(command, input=stream, cwd=stage.repo, env=stage.env, check=True)
    stage.run("git", "reset", "-q", "--hard")
    time.sleep(1)  # Git reads afresh any file that is as new as the index.
    stage.run("git", "status", "--porcelain")


def first_frame_ms(stage):
    """By the clock, and in CPU time."""
    began = time.monotonic()
    with stage.terminal(OURS) as terminal:
        waited = arrival(terminal, TITLE) - began
        return waited * 1000, sum(psutil.Process(terminal.process.pid).cpu_times()[:4]) * 1000


def gap_ms(stage, clock):
    starts, ends = ([mark[clock] for mark in stage.marks(name)] for name in ("start", "end"))
    return median(start - end for end, start in zip(ends[:-1], starts[1:], strict=True)) * 1000


def footprint(stage):
    """CPU seconds and peak megabytes of our processes, summed. Git and the agent are left out."""
    seconds = kilobytes = 0
    for process in stage.runner_processes():
        with suppress(psutil.Error, OSError):
            seconds += sum(process.cpu_times()[:2])
            status = Path(f"/proc/{process.pid}/status").read_text()
            kilobytes += sum(map(int, re.findall(r"VmHWM:\s*(\d+)", status)))
    return seconds, kilobytes / 1024


def report_ms(stage):
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    stage.run(OURS, "report")
    return (sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before) * 1000


def measure(tasks, commits, files, megabytes, iterations):
    """In the order of the columns."""
    with staged("work", bytes=megabytes * 10**6 // iterations) as stage:
        prepare(stage, tasks, commits, files)
        first_frame = min(first_frame_ms(stage) for _ in range(2))
        with stage.terminal(OURS, "run", "-n", "0", "--pause-after", str(iterations)) as terminal:
            if arrival(terminal, "PAUSED", timeout=PATIENCE_SECONDS) == float("inf"):
                sys.exit(f"The run did not pause within {PATIENCE_SECONDS} s.")
            idle(terminal, 1)
            seconds, peak = footprint(stage)
            report = report_ms(stage)
        assert len(stage.marks("end")) == iterations
        gaps = gap_ms(stage, "at"), gap_ms(stage, "cpu")
    return [*first_frame, *gaps, seconds * 1000, peak, report]


def rows_for(name):
    figures = []
    for size in (USUAL[name], USUAL[name] * 10):
        same_plan = {"tasks": USUAL[name] * 10 + 1} if name == "iterations" else {}
        figures.append(measure(**{**SMALL, **same_plan, name: size}))
        yield [f"{size:,} {name}", *(f"{it:,.0f}" for it in figures[-1])]
    yield ["Growth", *(f"{large / usual:.1f}x" for usual, large in zip(*figures, strict=True))]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of: {', '.join(USUAL)}")
    parts = parser.parse_args().parts or list(USUAL)
    if unknown := set(parts) - set(USUAL):
        parser.error(f"no part is called {min(unknown)}; choose from: {', '.join(USUAL)}")
    if sys.platform != "linux":
        parser.error("peak memory is read from /proc, so this needs Linux")
    print("Times are in milliseconds.\n")
    print(table(["Size", *COLUMNS, "Load"], []), flush=True)
    for name in parts:
        for row in rows_for(name):
            load = "" if row[0] == "Growth" else f"{os.getloadavg()[0]:.1f}"
            print("|", " | ".join([*row, load]), "|", flush=True)


if __name__ == "__main__":
    main()
