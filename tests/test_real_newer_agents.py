"""Copilot CLI, Qwen Code and pi, against the mock model, with no network and a throwaway home."""

import json
import shutil

import pytest

from ralph_tui.git.push_guard import MESSAGE
from tests.support.stage import SHARED, alive, checklist
from tests.test_real_agents import (
    AGENT_BIN,
    SLOW_THEN_TASK,
    TOKENS_A_REPLY,
    requests_in,
    sealed_script,
)
from tests.test_real_agents import pytestmark as needs_the_agents

pytestmark = [needs_the_agents, pytest.mark.parametrize("name", ["copilot", "qwen", "pi"])]
WITH_MORE = f"set -- true; . {SHARED}/agents/with_more"


@pytest.fixture
def play(repo, tmp_path, name):
    if not shutil.which(name, path=AGENT_BIN):
        pytest.skip("needs Node 22 and the newer agents in RALPH_TEST_AGENTS")
    repo.commit({"plan.md": checklist("One")})

    def play(scenario, script):
        if isinstance(scenario, list):
            (tmp_path / "scenario.json").write_text(json.dumps(scenario))
            scenario = tmp_path / "scenario.json"
        return sealed_script(repo, scenario, f"{WITH_MORE}\n{script}", tmp_path / "requests.jsonl")

    return play


@pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")
def test_it_takes_a_note_and_completes_a_plan_in_the_sandbox(play, ralph, tmp_path, name):
    done = play(
        SLOW_THEN_TASK,
        f"""ralph run --agent {name} --sandbox bwrap & run=$!
        until [ -e .git/slept ]; do sleep 0.05; done
        ralph note --now 'Mind the zebra'
        wait $run""",
    )

    assert done.returncode == 0, done.stdout + done.stderr
    (iteration,) = ralph.report()["iterations"]
    assert (iteration["verdict"], iteration["agent"]) == ("done", name)
    requests = [it for it in requests_in(tmp_path / "requests.jsonl") if it.get("tools")]
    last = json.dumps(requests[-1])
    assert last.index("First, a slow command") < last.index("Mind the zebra")
    assert 0 < iteration["tokens"] <= len(requests) * TOKENS_A_REPLY


def test_it_cannot_push_and_an_abort_leaves_nothing(play, repo, ralph, name):
    repo.git("init", "-q", "--bare", ".git/remote.git")
    steps = [
        {"shell": "git push .git/remote.git HEAD 2>refusal; true"},
        {"shell": "setsid sleep 100 & echo $! >.git/sleeper; sleep 100"},
    ]

    done = play(
        steps,
        f"""ralph run --agent {name} & run=$!
        until [ -s .git/sleeper ]; do sleep 0.05; done
        ralph abort
        wait $run""",
    )

    assert done.returncode == 130, done.stdout + done.stderr
    assert MESSAGE in repo.read("refusal")
    assert repo.git("--git-dir=.git/remote.git", "for-each-ref") == ""
    assert not alive(int(repo.read(".git/sleeper")))


def test_its_login_error_stops_the_run(play, ralph, name):
    done = play("scenarios/auth-error.json", f"ralph run --agent {name}")

    assert (done.returncode, ralph.verdicts()) == (3, ["failed"]), done.stdout + done.stderr


def test_its_usage_limit_is_waited_for(play, name):
    done = play(
        "scenarios/usage-limit.json",
        f"""ralph run --agent {name} & run=$!
        until ralph status --json | grep -q '"state": *"waiting"'; do sleep 1; done
        ralph abort
        wait $run""",
    )

    assert done.returncode == 130, done.stdout + done.stderr
