"""Stands in for Claude Code: prints BENCH_BYTES of events, then closes a task of PRD.md."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path


def status(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()


def engine_seconds():
    """The CPU time of the keeper's parent, and of the git commands that it has run."""
    engine = status(os.getppid())[1]
    return sum(map(int, status(engine)[11:15])) / os.sysconf("SC_CLK_TCK")


def mark(name):
    facts = {"at": time.monotonic(), "pid": os.getpid(), "cpu": engine_seconds()}
    with open(os.environ["BENCH_LOG"], "a") as log:
        log.write(json.dumps({"mark": name, **facts}) + "\n")


def message(role, **block):
    return json.dumps({"type": role, "message": {"role": role, "content": [block]}}) + "\n"


def talk(size):
    content, number = "total = total + price * quantity\n" * 250, 0
    while size > 0:
        number += 1
        call = {"id": f"t{number}", "name": "Read", "input": {"file_path": f"part_{number}.py"}}
        size -= sys.stdout.write(
            message("assistant", type="text", text=f"Looking at part {number}.")
            + message("assistant", type="tool_use", **call)
            + message("user", type="tool_result", tool_use_id=call["id"], content=content)
        )


def work():
    plan, file = Path("PRD.md"), Path(f"part_{os.environ['RALPH_ITERATION']}.py")
    plan.write_text(plan.read_text().replace("- [ ]", "- [x]", 1))
    file.write_text(f"NAME = {file.stem!r}\n")
    subprocess.run(["git", "add", plan, file], check=True)
    subprocess.run(["git", "commit", "-qm", f"Build {file.stem}"], check=True)


if {"--version", "-v", "--help"} & set(sys.argv):
    print("2.1.0 (Claude Code)")
else:
    mark("start")
    talk(int(os.environ["BENCH_BYTES"]))
    work()
    print(json.dumps({"type": "result", "subtype": "success", "result": "Finished."}), flush=True)
    mark("end")
