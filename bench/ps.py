"""What `ps --watch` costs with twenty live runs: python -m bench.ps"""

import os
import subprocess
import tempfile
import time
from pathlib import Path

import psutil

from bench.stage import OURS, SIZE, idle
from tests.support.stage import GitRepo, checklist
from tests.support.terminal import Terminal

RUNS = 20
SECONDS = 30
TASK = r"date >w$$.py; sed -i '0,/\[ \]/s//[x]/' plan.md; git add -A; git commit -qm Task"
# Each does a task in that many seconds. At 20, some run's row changes about once a second.
PACES = {"quiet": 3600, "a task every 20 s in each": 20}


def measure(folder, pace):
    (folder / ".gitconfig").write_text("[user]\nname = Bench\nemail = bench@example.com\n")
    os.environ["HOME"] = str(folder)
    (folder / "agent.sh").write_text(f"sleep {pace}\n{TASK}")
    agent = f"sh {folder}/agent.sh"
    repos = [GitRepo(folder / f"repo-{number}") for number in range(RUNS)]
    try:
        for repo in repos:
            repo.commit({"plan.md": checklist(*(f"Task {number}" for number in range(50)))})
            start = [OURS, "run", "--detach", "-n", "0", "--agent-command", agent]
            subprocess.run(start, cwd=repo.path, check=True, capture_output=True)
            time.sleep(0.6 if pace < SECONDS else 0)
        with Terminal([OURS, "ps", "--watch"], folder, size=SIZE) as terminal:
            terminal.wait_for(f"{RUNS} live runs")
            idle(terminal, 2)
            process = psutil.Process(terminal.process.pid)
            before = sum(process.cpu_times()[:2])
            idle(terminal, SECONDS)
            terminal.wait_for(f"{RUNS} live runs", timeout=1)
            return (sum(process.cpu_times()[:2]) - before) / SECONDS
    finally:
        for repo in repos:
            subprocess.run([OURS, "abort"], cwd=repo.path, capture_output=True)


if __name__ == "__main__":
    for name, pace in PACES.items():
        with tempfile.TemporaryDirectory() as folder:
            print(f"{RUNS} runs, {name}: {measure(Path(folder), pace):.1%} of a core", flush=True)
