"""Stands in for Claude Code. BENCH_MODE picks what it does; BENCH_LOG gets timed marks."""

import json
import os
import signal
import subprocess
import sys
import time

LINGER_SECONDS = 120


def mark(name, **more):
    with open(os.environ["BENCH_LOG"], "a") as log:
        log.write(json.dumps({"mark": name, "at": time.monotonic(), **more}) + "\n")


def event(kind, **fields):
    sys.stdout.write(json.dumps({"type": kind, "session_id": "bench", **fields}) + "\n")
    sys.stdout.flush()


def message(role, block):
    usage = {"input_tokens": 9, "output_tokens": 4}
    body = {"content": [block], "id": f"m{time.monotonic_ns()}", "role": role, "usage": usage}
    event(role, message=body, parent_tool_use_id=None)


def say(text):
    message("assistant", {"type": "text", "text": text + "\n"})


def read_file(number, content):
    call = {"id": f"t{number}", "name": "Read", "input": {"file_path": f"src/part_{number}.py"}}
    message("assistant", {"type": "tool_use", **call})
    message("user", {"type": "tool_result", "tool_use_id": call["id"], "content": content})


def finish():
    text = "Finished.\n\n<promise>COMPLETE</promise>" if os.getenv("BENCH_CLAIMS") else "Finished."
    say(text)
    usage = {"input_tokens": 90, "output_tokens": 40}
    event("result", subtype="success", result=text, total_cost_usd=0.01, usage=usage)


def work():
    """Closes the task that it was given, or else the first open one."""
    time.sleep(float(os.getenv("BENCH_SECONDS", "0")))
    with open("prd.json") as file:
        plan = json.load(file)
    given = os.getenv("RALPH_TASK", "")
    for story in plan["userStories"]:
        if not story["passes"] and (not given or given.startswith(story["id"] + " ")):
            story["passes"] = True
            with open("prd.json", "w") as file:
                json.dump(plan, file, indent=2)
            with open(f"{story['id']}.txt", "w") as file:
                file.write(story["title"] + "\n")
            subprocess.run(["git", "add", "prd.json", f"{story['id']}.txt"], check=True)
            subprocess.run(["git", "commit", "-qm", story["title"]], check=True)
            break
    finish()


def toil():
    """Commits a change and closes nothing, so that a long run needs no long plan."""
    number = os.environ["RALPH_ITERATION"]
    read_file(number, "x = 1\n")
    with open("count.txt", "w") as file:
        file.write(number + "\n")
    subprocess.run(["git", "add", "count.txt"], check=True)
    subprocess.run(["git", "commit", "-qm", f"Count to {number}"], check=True)
    finish()


def drip():
    time.sleep(1.5)
    for number in range(10):
        mark("drip", word=f"DROP-{number}")
        say(f"DROP-{number}")
        time.sleep(0.211)
    time.sleep(LINGER_SECONDS)


def flood():
    """BENCH_EVENTS events, whose tool results are BENCH_BYTES long."""
    time.sleep(1.5)
    content = "x = 1\n" * (int(os.getenv("BENCH_BYTES", "6")) // 6)
    mark("flood")
    for number in range(int(os.getenv("BENCH_EVENTS", "50000")) // 4):
        say(f"Looking at part {number}.")
        read_file(number, content)
        say(f"Part {number} is fine as it is.")
    mark("flooded")
    say("FLOOD-OVER")
    time.sleep(LINGER_SECONDS)


def replay():
    """Prints the events of the recorded log in BENCH_RECORDING again and again, at full speed."""
    with open(os.environ["BENCH_RECORDING"], "rb") as log:
        events = [line for line in log if line.startswith(b"{") and b'"type":"result"' not in line]
    mark("replay")
    while True:
        sys.stdout.buffer.writelines(events)
        sys.stdout.buffer.flush()
        time.sleep(0.5)


def chatter():
    """Fifty lines a second."""
    for number in range(LINGER_SECONDS * 50):
        say(f"Looking at part {number}.")
        time.sleep(0.02)


def hang():
    sleep = ["sleep", str(LINGER_SECONDS)]
    quiet = {
        "stdin": subprocess.DEVNULL,
        "stdout": subprocess.DEVNULL,
        "stderr": subprocess.DEVNULL,
    }
    children = [subprocess.Popen(sleep, start_new_session=own, **quiet) for own in (False, True)]
    message(
        "assistant", {"type": "tool_use", "id": "t", "name": "Bash", "input": {"command": "make"}}
    )
    mark("hang", pids=[os.getpid(), *(child.pid for child in children)])
    time.sleep(LINGER_SECONDS)


if {"--version", "-v", "--help"} & set(sys.argv):
    print("2.1.0 (Claude Code)")
elif os.getenv("RALPH_ROLE") == "review":
    mark("start", pid=os.getpid())
    event("result", subtype="success", result="<score>90</score>")
    mark("end")
else:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    mark("start", pid=os.getpid())
    event("system", subtype="init", cwd=os.getcwd(), model="", tools=[])
    modes = {mode.__name__: mode for mode in (work, toil, drip, flood, replay, chatter, hang)}
    modes[os.environ["BENCH_MODE"]]()
    mark("end")
