"""Any agent that speaks the Agent Client Protocol, played by a scripted server."""

import json
import shlex
import shutil
import sys

import pytest

from tests.support.stage import COMPLETE, PROJECT, alive, checklist, wait_until

TASK = {"run": "echo 1 >one.py; sed -i 's/\\[ \\]/[x]/' plan.md; git add -A; git commit -qm One"}
SLOW = {"run": "sleep 100 & echo $! >.git/sleeper; wait"}


class Server:
    def __init__(self, repo):
        self._script, self._log = repo.path / ".git/script.json", repo.path / ".git/acp.log"
        program = PROJECT / "tests/support/acp_agent.py"
        self.command = shlex.join(
            [sys.executable, "-IS", *map(str, (program, self._script, self._log))]
        )

    def plays(self, *turns, **more):
        self._script.write_text(json.dumps({"turns": turns, **more}))

    @property
    def received(self):
        return [json.loads(line) for line in self._log.read_text().splitlines()]

    def params_of(self, method):
        return [it["params"] for it in self.received if it.get("method") == method]

    @property
    def prompts(self):
        return [params["prompt"][0]["text"] for params in self.params_of("session/prompt")]


@pytest.fixture
def server(repo):
    repo.commit({"plan.md": checklist("One")})
    return Server(repo)


def sleeper(repo):
    path = repo.path / ".git/sleeper"
    return int(wait_until(lambda: path.exists() and path.read_text().strip()))


def test_it_completes_a_plan_in_every_mode(server, ralph, repo, mode):
    usage = {"inputTokens": 900, "cachedReadTokens": 200, "outputTokens": 100, "totalTokens": 1000}
    cost = {"kind": "usage_update", "used": 900, "cost": {"amount": 0.25, "currency": "USD"}}
    end = {"reply": {"stopReason": "end_turn", "usage": usage}}
    build = [{"ask": "vendor/question"}, TASK, {"say": "It is built."}, {"update": cost}, end]
    server.plays(build, [{"say": "<score>100</score>"}])

    result = ralph("run", "--acp", server.command, "-m", "large")

    assert result.exit_code == 0, result.out
    assert "git add -A" in result.out and "It is built." in result.out
    (built,) = ralph.iterations()
    assert (built["verdict"], built["agent"], built["session"]) == ("done", "acp", "talk-1")
    assert (built["tokens"], built["cost_usd"]) == (1000, 0.25)
    assert server.params_of("session/set_model")[0]["modelId"] == "large"
    assert [it["error"]["code"] for it in server.received if it.get("id") == "theirs"] == [-32601]


@pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")
def test_the_sandbox_confines_the_agent(server, ralph, tmp_path):
    server.plays([{"run": f"touch {tmp_path}/escaped; true"}, TASK])

    result = ralph("run", "--acp", server.command, "--sandbox", "bwrap")

    assert result.exit_code == 0, result.out + result.err
    assert not (tmp_path / "escaped").exists()


@pytest.mark.parametrize(("permissions", "is_written"), [("edits", False), ("all", True)])
def test_only_all_allows_a_write_outside_the_repo(server, ralph, repo, permissions, is_written):
    outside = repo.path.parent / "repo-notes.txt"
    server.plays([{"write": "inside.txt"}, {"write": str(outside)}, TASK], [TASK])

    result = ralph("run", "--acp", server.command, "--permissions", permissions)

    assert (result.exit_code, ralph.verdicts()) == (0, ["done"])
    assert (outside.exists(), repo.read("inside.txt")) == (is_written, "written\n")
    assert ("That was refused" in server.prompts[-1]) != is_written


@pytest.mark.parametrize("loads", [True, False])
def test_a_note_reaches_a_running_agent(server, ralph, repo, loads):
    server.plays([{"say": "Starting.\n"}, SLOW], [TASK], loads=loads)
    run = ralph.start("run", "--acp", server.command)
    pid = sleeper(repo)

    ralph("note", "--now", "Mind the zebra")

    result = ralph.finish(run)
    assert (result.exit_code, ralph.verdicts(), alive(pid)) == (0, ["done"], False)
    assert "Mind the zebra" in server.prompts[1]
    assert len(server.params_of("session/load")) == loads
    assert ("one iteration of a loop" in server.prompts[1]) != loads
    assert "Replayed words" not in result.out


def test_an_abort_leaves_nothing_running(server, ralph, repo):
    server.plays([SLOW])
    run = ralph.start("run", "--acp", server.command)
    pid = sleeper(repo)

    assert ralph("abort").exit_code == 0

    assert (alive(pid), ralph.finish(run).exit_code) == (False, 130)


def test_the_sentinel_is_read_from_the_last_message(server, ralph):
    server.plays([{"say": COMPLETE}, {"run": "true"}, {"say": "Not yet."}], [{"say": COMPLETE}])

    ralph("run", "--acp", server.command, "-n", "2")

    assert ["false-completion" in alerts for alerts in ralph.alerts()] == [False, True]


def test_a_missing_login_stops_the_run_at_once(server, ralph):
    server.plays([], refuses_session={"code": -32000, "message": "Who are you?"})

    result = ralph("run", "--acp", server.command)

    assert (result.exit_code, ralph.verdicts()) == (3, ["failed"])
    assert "Who are you?" in result.out and "log in" in result.out


@pytest.mark.parametrize(
    ("command", "cause"), [("true", "without an ACP reply"), ("ls --acp", "--help")]
)
def test_a_program_that_speaks_no_acp_fails_with_the_cause(server, ralph, command, cause):
    result = ralph("once", "--acp", command)

    assert ralph.verdicts() == ["failed"]
    assert cause in result.out


def test_doctor_tries_the_login_through_the_protocol(server, ralph):
    server.plays([{"say": "OK"}])

    findings = ralph("doctor", "--try", "--json", "--acp", server.command).json["items"]

    assert [it["status"] for it in findings if it["name"] == "login"] == ["found"]


@pytest.mark.parametrize(
    ("name", "program"),
    [
        ("copilot",) * 2,
        ("qwen",) * 2,
        ("cursor", "cursor-agent"),
        ("kiro", "kiro-cli"),
        ("goose",) * 2,
        ("kimi",) * 2,
    ],
)
def test_a_known_agent_is_found_on_path(server, ralph, tmp_path, name, program):
    (tmp_path / "bin" / program).write_text(f"#!/bin/sh\nexec {server.command}\n")
    (tmp_path / "bin" / program).chmod(0o755)
    server.plays([TASK])

    assert ralph("run").exit_code == 0
    assert ralph.iterations()[0]["agent"] == name
