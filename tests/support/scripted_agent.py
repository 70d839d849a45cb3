"""A real agent process that plays turns from a file: python scripted_agent.py FOLDER

Each start plays the next turn, and the last one again when they run out.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path


def tick(title, plan):
    for path in [Path(plan)] if plan else sorted(Path().glob("*.md")):
        text = path.read_text()
        if f"[ ] {title}" in text:
            path.write_text(text.replace(f"[ ] {title}", f"[x] {title}", 1))
            return
    sys.exit(f"no open task {title}")


def play_other_role(role):
    """Passes every review, and leaves the tasks in their order."""
    sys.stdin.read()
    answer = "<score>100</score>" if role == "review" else "I cannot tell."
    poses_as_claude = "stream-json" in sys.argv
    print(json.dumps({"type": "result", "result": answer}) if poses_as_claude else answer)


def main():
    folder = Path(sys.argv[1])
    role = os.environ.get("RALPH_ROLE")
    if role not in ("build", None) and (folder / "only-builds").exists():
        play_other_role(role)
        return
    turns = json.loads((folder / "turns.json").read_text())
    index = len(list(folder.glob("call-*.json")))
    turn = turns[min(index, len(turns) - 1)]
    call = {"prompt": sys.stdin.read(), "argv": sys.argv[2:], "env": dict(os.environ)}
    (folder / "call.tmp").write_text(json.dumps({**call, "pid": os.getpid(), "cwd": os.getcwd()}))
    (folder / "call.tmp").rename(folder / f"call-{index:04}.json")
    if "says_first" in turn:
        print(turn["says_first"], flush=True)
    for name, text in turn.get("writes", {}).items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    ticks = turn.get("ticks", [])
    for title in [ticks] if isinstance(ticks, str) else ticks:
        tick(title, turn.get("plan"))
    if "runs" in turn:
        subprocess.run(turn["runs"], shell=True, check=True)
    if message := turn.get("commits"):
        subprocess.run(["git", "add", "-A"], check=True)
        subject = message if isinstance(message, str) else f"turn {index + 1}"
        subprocess.run(["git", "commit", "-qm", subject], check=True)
    if turn.get("waits"):
        (folder / f"waiting-{index}").touch()
        deadline = time.monotonic() + 120
        while not (folder / f"release-{index}").exists() and time.monotonic() < deadline:
            time.sleep(0.01)
    for event in turn.get("events", []):
        print(json.dumps(event), flush=True)
    if "says" in turn:
        print(turn["says"])
    print(turn.get("complains", ""), end="", file=sys.stderr)
    sys.exit(turn.get("exits", 0))


main()
