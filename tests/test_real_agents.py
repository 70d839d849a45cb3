"""The real agent programs, against the mock model, with no network and a throwaway home."""

import json
import os
import shlex
import shutil
import subprocess
import sys

import pytest

from ralph_tui.git.push_guard import MESSAGE
from tests.support.stage import PROJECT, RALPH, SHARED, checklist

AGENT_BIN = os.environ.get("RALPH_TEST_AGENTS", "")
AGENTS = ["claude", "opencode", "codex", "gemini"]

pytestmark = pytest.mark.skipif(
    not (AGENT_BIN and (SHARED / "agents/sealed").exists()),
    reason="needs the mock model in ../shared, and RALPH_TEST_AGENTS; .ci/run sets that up",
)


def sealed(repo, scenario, *command):
    path = os.pathsep.join([AGENT_BIN, os.environ["PATH"]])
    wrappers = ["bash", SHARED / "agents/sealed", "bash", SHARED / "agents/with_mock", scenario]
    environment = {**os.environ, "PATH": path}
    return subprocess.run(
        [*wrappers, *command], cwd=repo.path, env=environment, capture_output=True, text=True
    )


@pytest.mark.parametrize("name", AGENTS)
def test_three_tasks_are_completed_under_the_dashboard(repo, ralph, name):
    repo.commit({"plan.md": checklist("One", "Two", "Three")})
    driver = [sys.executable, PROJECT / "tests/support/terminal.py"]
    command = shlex.join([*RALPH, "--agent", name])
    steps = json.dumps([["Three", " "], ["COMPLETE", "q"]])

    done = sealed(repo, "scenarios/one-task.json", *driver, command, steps)

    assert done.returncode == 0, done.stdout + done.stderr
    report = ralph.report()
    assert report["outcome"] == "complete"
    assert [(it["verdict"], it["commits"]) for it in report["iterations"]] == [("done", 1)] * 3
    assert report["tokens"] > 0
    assert repo.git("status", "--porcelain") == ""


def test_codex_cannot_push_when_its_commands_inherit_few_variables(repo, tmp_path):
    repo.commit({"plan.md": checklist("One")})
    repo.git("init", "-q", "--bare", "remote.git")  # inside, where Codex's sandbox may write
    scenario = tmp_path / "push.json"
    push = "git push ./remote.git HEAD 2>refusal"
    scenario.write_text(json.dumps([{"shell": push}, {"say": "Done."}]))
    policy = '[shell_environment_policy]\ninherit = "core"'
    configure = f"echo '{policy}' >>~/.codex/config.toml; exec \"$@\""

    done = sealed(repo, scenario, "sh", "-c", configure, "sh", *RALPH, "once", "--agent", "codex")

    assert MESSAGE in repo.read("refusal"), done.stdout + done.stderr
    assert repo.git("--git-dir=remote.git", "for-each-ref") == ""
    assert "approval" not in (done.stdout + done.stderr).lower()


def test_the_command_that_opencode_is_running_shows_before_it_ends(repo, tmp_path):
    repo.commit({"plan.md": checklist("One")})
    scenario = tmp_path / "slow.json"
    scenario.write_text(json.dumps([{"shell": "sleep 100"}, {"say": "Done."}]))
    driver = [sys.executable, PROJECT / "tests/support/terminal.py"]
    command = shlex.join([*RALPH, "run", "--agent", "opencode"])
    steps = json.dumps([["Bash sleep 100", "x"], ["ABORTED", "q"]])

    done = sealed(repo, scenario, *driver, command, steps)

    assert done.returncode == 130, done.stdout + done.stderr


def test_the_tokens_of_opencodes_subagent_are_counted(repo, ralph, tmp_path):
    repo.commit({"plan.md": checklist("One")})
    task = {"description": "Look", "prompt": "Look.", "subagent_type": "general"}
    scenario = tmp_path / "delegate.json"
    scenario.write_text(json.dumps([{"tool": "task", "input": task}, {"say": "Done."}]))

    done = sealed(repo, scenario, *RALPH, "once", "--agent", "opencode")

    report = ralph.report()
    two_replies_and_the_subagents = 3 * 1050
    assert report["tokens"] == two_replies_and_the_subagents, done.stdout + done.stderr
    assert not report["tokens_is_lower_bound"]


@pytest.mark.parametrize("name", AGENTS)
def test_an_agent_in_a_package_works_there_and_may_edit_the_root(repo, ralph, tmp_path, name):
    repo.commit({"TODO.md": checklist("Theirs"), "mailer/plan.md": checklist("One")})
    work = "sed -i 's/\\[ \\]/[x]/' plan.md; pwd >../lock.txt; git add -A ..; git commit -qm One"
    scenario = tmp_path / "package.json"
    scenario.write_text(json.dumps([{"shell": work}, {"say": "Done."}]))

    done = sealed(repo, scenario, *RALPH, "run", "-C", "mailer", "--agent", name)

    assert done.returncode == 0, done.stdout + done.stderr
    assert repo.git("show", "HEAD:lock.txt").strip().endswith("/mailer")


# Steering

SLOW_THEN_TASK = "scenarios/steering/slow-then-task.json"
TOKENS_A_REPLY = 1050


def requests_in(log):
    """Those that the mock answered with a reply, which is what costs tokens."""
    requests = [json.loads(line) for line in log.read_text().splitlines()]
    return [it["request"] for it in requests if "count" not in it["path"].lower()]


def sealed_script(repo, scenario, script, log):
    """Runs a shell script in which `ralph` is the program. The mock logs its requests."""
    path = os.pathsep.join([AGENT_BIN, os.environ["PATH"]])
    mock = ["env", f"MOCK_LOG={log}", "bash", SHARED / "agents/with_mock", scenario]
    script = f'ralph() {{ {shlex.join(RALPH)} "$@"; }}\n{script}'
    command = ["bash", SHARED / "agents/sealed", *mock, "timeout", "140", "bash", "-ec", script]
    environment = {**os.environ, "PATH": path}
    return subprocess.run(command, cwd=repo.path, env=environment, capture_output=True, text=True)


@pytest.mark.parametrize("name", AGENTS)
def test_a_note_reaches_the_same_conversation_which_can_then_be_opened(repo, ralph, tmp_path, name):
    # In a sandbox, the conversations of these two are kept with the run.
    sandbox = "--sandbox bwrap" if name in ("opencode", "gemini") else ""
    if sandbox and not shutil.which("bwrap"):
        pytest.skip("needs bubblewrap")
    repo.commit({"plan.md": checklist("One")})
    log = tmp_path / "requests.jsonl"
    opener = shlex.join([sys.executable, str(PROJECT / "tests/support/open_conversation.py")])

    done = sealed_script(
        repo,
        SLOW_THEN_TASK,
        f"""ralph run --agent {name} {sandbox} & run=$!
        until [ -e .git/slept ]; do sleep 0.05; done
        ralph note --now 'Mind the zebra'
        wait $run
        cp {log} {log}.of-run
        {opener} {name} 'Mind the zebra' {shlex.join(RALPH)} open""",
        log,
    )

    assert done.returncode == 0, done.stdout + done.stderr
    (iteration,) = ralph.report()["iterations"]
    assert (iteration["verdict"], iteration["agent"]) == ("done", name)
    requests = requests_in(log.with_suffix(".jsonl.of-run"))
    last = json.dumps(requests[-1])
    assert last.index("First, a slow command") < last.index("Mind the zebra")
    with_tools = sum(bool(request.get("tools")) for request in requests)
    unreported = name == "opencode"  # It has no figure for a reply whose tool call was cut off.
    assert iteration["tokens_is_lower_bound"] == (name in ("opencode", "gemini"))
    replies = iteration["tokens"] / TOKENS_A_REPLY
    assert with_tools - unreported <= replies <= len(requests)


def test_codex_takes_over_when_claude_meets_its_limit(repo, ralph, tmp_path):
    repo.commit({"plan.md": checklist("One")})
    log, limit = tmp_path / "requests.jsonl", tmp_path / "limit.json"
    limit.write_text(json.dumps([{"shell": "echo half >half.py"}, {"error": 429}]))
    (repo.path / ".git/slept").touch()

    done = sealed_script(
        repo,
        SLOW_THEN_TASK,
        f"""exec 4< <(exec python3 {SHARED}/agents/mock_model.py {limit}); trap "kill $!" EXIT
        read -r port <&4
        ANTHROPIC_BASE_URL=http://127.0.0.1:$port ralph run --agent claude --fallback codex""",
        log,
    )

    assert done.returncode == 0, done.stdout + done.stderr
    (iteration,) = ralph.report()["iterations"]
    assert (iteration["verdict"], iteration["agent"]) == ("done", "codex")
    assert "Its work is in place" in json.dumps(requests_in(log)[0])
    assert iteration["tokens"] == (1 + len(requests_in(log))) * TOKENS_A_REPLY
    assert repo.git("show", "HEAD:half.py") == "half"
