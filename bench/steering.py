"""Times "tell it now" with the real agents: from the key to the model's request.

    sealed env MOCK_LOG=/tmp/log with_mock scenarios/steering/slow-then-task.json \\
        python -m bench.steering [AGENT...]
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

from bench.stage import OURS, idle, table
from ralph_tui.agents.base import Request
from ralph_tui.agents.table import AGENTS
from tests.support.stage import GitRepo, checklist
from tests.support.terminal import Terminal

ROUNDS = 5
LOG = Path(os.environ.get("MOCK_LOG", ""))


def seconds_until_request(text, wait):
    began, offset = time.monotonic(), LOG.stat().st_size
    with LOG.open("rb") as log:
        log.seek(offset)
        logged = b""
        while text.encode() not in (logged := logged + log.read()):
            assert time.monotonic() < began + 60, "the request never came"
            wait()
    return time.monotonic() - began


def new_repo(folder):
    repo = GitRepo(Path(tempfile.mkdtemp(dir=folder)))
    repo.commit({"plan.md": checklist("One")})
    return repo


def own_start_up(name, folder):
    """From starting the agent by itself, on a conversation that it resumes, to its request."""
    repo, agent = new_repo(folder), AGENTS[name]
    (repo.path / ".git/slept").touch()
    prompt = repo.path / ".git/prompt"

    def start(text, session=""):
        prompt.write_text(text)
        request = Request(repo.path, (repo.path / ".git",), text, prompt, session=session)
        launch = agent.launch(request)
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with prompt.open() as stdin:
            env = os.environ | launch.env
            return subprocess.Popen(launch.argv, cwd=repo.path, env=env, stdin=stdin, **pipes)

    stream = agent.stream("")
    stream.feed(start("Do the task.").communicate()[0], time.time())
    resumed = start("okapi", stream.session_id)
    seconds = seconds_until_request("okapi", lambda: time.sleep(0.005))
    resumed.communicate()
    return seconds


def tell_now(name, folder):
    repo = new_repo(folder)
    with Terminal([OURS, "run", "--agent", name], repo.path) as terminal:
        terminal.wait_for((repo.path / ".git/slept").exists)
        terminal.press("i")
        terminal.wait_for("● Now")
        terminal.press("zebra")
        idle(terminal, 1)
        terminal.press("\r")
        seconds = seconds_until_request("zebra", lambda: terminal.read(0.005))
        terminal.wait_for("COMPLETE")
        terminal.press("q")
        terminal.exit_code()
    return seconds


def main(names):
    rows = []
    with tempfile.TemporaryDirectory(prefix="bench-") as folder:
        for name in names:
            rounds = [(own_start_up(name, folder), tell_now(name, folder)) for _ in range(ROUNDS)]
            own, told = (1000 * median(seconds) for seconds in zip(*rounds, strict=True))
            rows.append((name, own, told, told - own))
    print(table(("Agent", "Own start-up (ms)", "Key to request (ms)", "More (ms)"), rows))


if __name__ == "__main__":
    main(sys.argv[1:] or ["claude", "opencode", "codex", "gemini"])
