"""Each launch, with the real program and a scripted model. Skipped where those are missing."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from ralph_tui.agents.base import Request
from ralph_tui.agents.entries import Tool
from ralph_tui.agents.table import AGENTS
from ralph_tui.git.push_guard import MESSAGE, no_push_env
from ralph_tui.git.repo import Repo
from tests.support.stage import FIRST_FOUR

KIT = Path(__file__).resolve().parents[3] / "shared" / "agents"
# Named on purpose, so that a test never starts an agent that merely happens to be on PATH.
PROGRAMS = os.environ.get("RALPH_TEST_AGENTS", "")
PROMPT = "Do the next task in plan.md."

pytestmark = pytest.mark.skipif(
    not (PROGRAMS and KIT.is_dir() and os.getuid() == 0 and shutil.which("unshare")),
    reason="needs root, ../shared/agents, and the agents' folder in RALPH_TEST_AGENTS",
)


def git(where, *words):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    return subprocess.check_output(["git", *identity, *words], cwd=where, text=True).strip()


@pytest.fixture
def place(tmp_path):
    repo = tmp_path / "repo"
    repo.mkdir()
    (repo / "plan.md").write_text("- [ ] First task\n- [ ] Second task\n")
    git(repo, "init", "-q")
    git(repo, "add", "plan.md")
    git(repo, "commit", "-qm", "plan")
    git(repo, "worktree", "add", "-q", "../linked")
    return tmp_path


def play(name, root, steps, permissions="edits", model="", env=None, budget=0):
    scenario, stdout, log = (root.parent / file for file in ("steps", "stdout", "requests"))
    scenario.write_text(json.dumps(steps))
    git_dirs = git(root, "rev-parse", "--path-format=absolute", "--git-dir", "--git-common-dir")
    request = Request(
        root, tuple(map(Path, git_dirs.split("\n"))), PROMPT, root, model, permissions, (), budget
    )
    launch = AGENTS[name].launch(request)
    variables = [f"{key}={value}" for key, value in (launch.env | (env or {})).items()]
    # Codex's sandbox lets it write anywhere in /tmp, which would hide a missing git directory.
    confined = [
        word
        for key in ("exclude_slash_tmp", "exclude_tmpdir_env_var")
        for word in ("-c", f"sandbox_workspace_write.{key}=true")
        if name == "codex"
    ]
    with stdout.open("ab") as file:
        process = subprocess.run(
            [
                *("unshare", "--pid", "--fork", "--kill-child", "--mount-proc", KIT / "sealed"),
                *("env", f"MOCK_LOG={log}", "IS_SANDBOX=1", *variables),
                "ENABLE_TOOL_SEARCH=false",  # The script cannot load Claude's deferred tools.
                *(KIT / "with_mock", scenario, *launch.argv, *confined),
            ],
            cwd=root,
            env={"PATH": f"{PROGRAMS}:{os.environ['PATH']}"},
            input=PROMPT.encode(),
            stdout=file,
            stderr=subprocess.PIPE,
            timeout=150,
        )
    stream = AGENTS[name].stream(PROMPT, root)
    entries = stream.feed(stdout.read_bytes(), 0) + stream.feed_stderr(process.stderr, 0)
    entries += stream.close(process.returncode, 0)
    return stream, entries, log.read_text() if log.exists() else ""


@pytest.mark.parametrize("name", FIRST_FOUR)
@pytest.mark.parametrize(
    ("tree", "permissions"), [("repo", "edits"), ("linked", "edits"), ("linked", "all")]
)
def test_it_closes_a_task_and_commits(name, tree, permissions, place):
    steps = json.loads((KIT / "scenarios" / "one-task.json").read_text())
    stream, entries, _ = play(name, place / tree, steps, permissions)

    assert stream.failure is None, entries
    assert stream.final == steps[-1]["say"]
    assert stream.usage.tokens > 0
    assert git(place / tree, "log", "-1", "--format=%s") == "feat: do the next task", entries
    assert git(place / tree, "status", "--porcelain") == ""


@pytest.mark.parametrize(
    ("name", "tool"),
    [
        ("claude", "WebSearch"),
        ("opencode", "websearch"),
        ("codex", "web_search"),
        ("gemini", "google_web_search"),
    ],
)
def test_it_can_use_the_web(name, tool, place):
    # The only server in reach is the scripted model, through which two of them search.
    steps = [{"shell": "bash -c 'exec 3<>/dev/tcp/127.0.0.1/${ANTHROPIC_BASE_URL##*:}' && echo up"}]
    if name in ("claude", "gemini"):
        steps = [{"tool": tool, "input": {"query": "ralph loop"}}]
    # Codex's default model searches only through a provider that offers to do it.
    model = "gpt-5.1" if name == "codex" else ""
    _, entries, requests = play(name, place / "repo", steps, model=model)

    assert f'"{tool}"' in requests
    assert '"external_web_access": false' not in requests
    assert [entry.status for entry in entries if isinstance(entry, Tool)] == ["ok"], entries


def test_a_refused_read_does_not_end_opencodes_turn(place):
    (place / "notes.txt").write_text("Outside the repository.\n")
    steps = [{"read": "../notes.txt"}, {"say": "I went on."}]
    stream, entries, _ = play("opencode", place / "repo", steps)

    assert [entry.status for entry in entries if isinstance(entry, Tool)] == ["denied"]
    assert stream.final == "I went on."


@pytest.mark.parametrize("name", FIRST_FOUR)
def test_it_can_fetch_but_not_push(name, place):
    git(place, "init", "-q", "--bare", "repo/remote.git")  # inside, where a sandbox may write
    root = place / "repo"
    git(root, "remote", "add", "origin", str(root / "remote.git"))
    steps = [{"shell": "git fetch origin && git push --no-verify origin HEAD"}, {"say": "Done."}]
    _, entries, requests = play(name, root, steps, env=no_push_env(Repo.open(root), {}))

    assert MESSAGE in requests, entries
    assert git(root / "remote.git", "for-each-ref") == ""


def test_claude_stops_at_its_budget(place):
    steps = [{"shell": "true"}, {"shell": "true"}, {"shell": "touch late"}, {"say": "Done."}]
    stream, entries, _ = play("claude", place / "repo", steps, budget=0.001)

    assert stream.failure.kind == "budget", entries
    assert stream.usage.cost_usd >= 0.001
    assert not (place / "repo" / "late").exists()
