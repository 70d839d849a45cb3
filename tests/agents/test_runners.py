import json

import pytest

from ralph_tui.agents.check_commands import check_command
from ralph_tui.agents.entries import Counts, Tool
from ralph_tui.agents.runners import read_counts, with_results
from ralph_tui.agents.table import AGENTS
from tests.support.stage import FIRST_FOUR

# The output, and its passed, failed and errors.
FAILING = {
    "pytest": ("=== 2 failed, 38 passed, 1 xfailed in 61.20s (0:01:01) ===", 38, 2, 0),
    "pytest -q": ("1 warning, 1 error in 0.31s", 0, 0, 1),
    "pytest, cut": ("FAILED tests/a.py::test_a - assert 1\nFAILED tests/a.py::test_b", 0, 2, 0),
    "unittest": ("Ran 9 tests in 0.1s\n\nFAILED (failures=2, errors=1, skipped=1)", 5, 2, 1),
    "jest": ("Test Suites: 1 failed, 4 total\nTests:    2 failed, 38 passed, 40 total", 38, 2, 0),
    "jest, no import": ("Test Suites: 1 failed, 2 total\nTests:     5 passed, 5 total", 5, 0, 0),
    "jest in turbo": ("a:test: Tests: 1 failed, 1 total\nb:test: Tests: 3 passed", 3, 1, 0),
    "vitest": ("\x1b[2m  Tests \x1b[22m \x1b[31m1 failed\x1b[39m | 7 passed (8)\r\n", 7, 1, 0),
    "vitest, grep -n": ("88:      Tests  1 failed | 7 passed (8)", 7, 1, 0),
    "node": ("ℹ tests 3\nℹ suites 0\nℹ pass 2\nℹ fail 1\nℹ cancelled 0", 2, 1, 0),
    "node, tap": ("not ok 1 - adds\n# tests 3\n# pass 2\n# fail 1", 2, 1, 0),
    "bun": ("(fail) adds [0.10ms]\n 4 pass\n 1 fail\n 9 expect() calls", 4, 1, 0),
    "mocha": ("  4 passing (9ms)\n  1 failing", 4, 1, 0),
    "playwright": ("  1 failed\n    a.spec.ts:3:1 › adds\n  4 passed (2.1s)", 4, 1, 0),
    "go": ("--- PASS: TestA (0s)\n--- FAIL: TestB (0s)\n    --- FAIL: TestB/x (0s)", 1, 1, 0),
    "go, no build": ("FAIL\tshop/cart [build failed]", 0, 0, 0),
    "cargo": (
        "test result: ok. 5 passed; 0 failed; 0 ignored\n"
        "test result: FAILED. 1 passed; 2 failed; 0 ignored; 0 measured; 0 filtered out",
        *(6, 2, 0),
    ),
    "cargo build": ("error[E0308]: mismatched types\nerror: could not compile `shop`", 0, 0, 1),
    "maven": (
        "[ERROR] Tests run: 3, Failures: 1, Errors: 0, Skipped: 0, Time elapsed: 0.1 s\n"
        "[ERROR] Tests run: 9, Failures: 1, Errors: 1, Skipped: 2",
        *(5, 1, 1),
    ),
    "gradle": ("12 tests completed, 2 failed, 1 skipped\nBUILD FAILED in 4s", 9, 2, 0),
    "dotnet": ("Failed!  - Failed:     1, Passed:     7, Skipped:     0, Total:     8", 7, 1, 0),
    "dotnet 9": ("Test summary: total: 8, failed: 1, succeeded: 7, skipped: 0", 7, 1, 0),
    "rspec": ("10 examples, 2 failures, 1 pending", 7, 2, 0),
    "rspec, no load": ("0 examples, 0 failures, 1 error occurred outside of examples", 0, 0, 1),
    "xcodebuild": (
        "\t Executed 3 tests, with 1 failure (0 unexpected) in 0.1 (0.1) seconds\n"
        "\t Executed 9 tests, with 1 test skipped and 1 failure (0 unexpected) in 1 (1) seconds",
        *(7, 1, 0),
    ),
    "xcodebuild, no build": ("** BUILD FAILED **", 0, 0, 0),
    "tsc": ("a.ts(1,2): error TS2322: No.\nb.ts(3,4): error TS2304: No.", 0, 0, 2),
    "tsc --pretty": ("a.ts:1:2 - error TS2322: No.\n\nFound 3 errors in 2 files.", 0, 0, 3),
    "eslint": ("✖ 5 problems (1 error, 4 warnings)", 0, 0, 1),
}


@pytest.mark.parametrize("name", FAILING)
def test_a_failing_summary_is_read(name):
    output, *counts = FAILING[name]
    assert read_counts(output) == Counts(*counts, failing=True)


@pytest.mark.parametrize(
    ("output", "passed"),
    [
        ("40 passed, 2 xfailed, 1 warning in 0.52s", 40),
        ("Ran 4 tests in 0.1s\n\nOK (skipped=1, expected failures=1)", 3),
        ("[INFO] Tests run: 4, Failures: 0, Errors: 0, Skipped: 0", 4),
        ("  ✓ reports Tests: 2 failed\n[FAIL] a fake\nTests: 1 passed, 1 total", 1),
        ("not ok 1 - later # TODO\n# pass 2\n# fail 0", 2),
        ("✖ 4 problems (0 errors, 4 warnings)", 0),
        ("Found 3 errors (3 fixed, 0 remaining).", 0),
        ("2 failed logins in the last hour", 0),
    ],
)
def test_other_output_is_no_failure(output, passed):
    assert read_counts(output) == (Counts(passed) if passed else None)


@pytest.mark.parametrize(
    ("script", "text", "purposes"),
    [
        ("npm test 2>&1 | tail -20", "npm test", "test"),
        ("cd web && CI=1 timeout 60 npx vitest run", "CI=1 timeout 60 npx vitest run", "test"),
        ("# it's slow\nuv run --with x python -m pytest >out", None, "test"),
        ("(cd api; bundle exec rspec) |& tail", "bundle exec rspec", "test"),
        ("bash -lc 'cargo clippy && cargo test'", "cargo clippy && cargo test", "lint test"),
        ("docker compose exec web pytest", None, "test"),
        ("pnpm --filter web run type-check", None, "types"),
        ("./gradlew :app:testDebugUnitTest", None, "test"),
        ("mvn -q clean install", None, "build"),
        ("make -j4", None, "build"),
        ("scripts/run_tests.sh", None, "test"),
        ("cat >a <<'END'\nit's\nEND\nnode --test", "node --test", "test"),
    ],
)
def test_a_check_is_found_in_a_script(script, text, purposes):
    command = check_command(script)
    assert command.purposes == set(purposes.split())
    assert text in (None, command.text)


@pytest.mark.parametrize(
    "script",
    [
        "cat test.log",
        "grep -r pytest .",
        "test -f a",
        "npm install -D jest",
        "npm run dev",
        "cargo run test",
        "pytest --version",
        "git commit -m 'Fix it\n\nnpm test passes'",
        "cat >notes.md <<END\nnpm test\nEND",
        "python -c 'import a/test'",
        "docker run --name db postgres",
        "echo 'open",
        "",
    ],
)
def test_other_commands_are_no_checks(script):
    assert check_command(script) is None


@pytest.mark.parametrize(
    ("script", "status"),
    [
        ("npm test | grep Tests", "failed"),
        ("npm test >log 2>&1; tail log", "failed"),
        ("tail old.log", "ok"),
        ("npm run build 2>&1 && cat notes.md", "ok"),
    ],
)
def test_only_a_summary_that_the_command_wrote_fails_it(script, status):
    call = Tool("1", "Bash", script, "ok", "shell", output="Tests: 2 failed, 38 passed")
    assert with_results(call).status == status


COMMAND, OUTPUT = {"command": "pytest | tail -1"}, "2 failed, 38 passed in 0.1s"
USE = {"type": "tool_use", "id": "1", "name": "Bash", "input": COMMAND}
RESULT = {"type": "tool_result", "tool_use_id": "1", "content": OUTPUT}
ITEM = {"type": "command_execution", **COMMAND, "aggregated_output": OUTPUT, "exit_code": 0}
EVENTS = {
    "claude": [
        {"type": "assistant", "message": {"content": [USE]}},
        {"type": "user", "message": {"content": [RESULT]}},
    ],
    "codex": [{"type": "item.completed", "item": ITEM}],
    "gemini": [
        {"type": "tool_use", "tool_name": "run_shell_command", "parameters": COMMAND},
        {"type": "tool_result", "status": "success", "output": OUTPUT},
    ],
    "opencode": [
        {
            "type": "tool_use",
            "part": {"tool": "bash", "state": {"input": COMMAND, "output": OUTPUT}},
        }
    ],
}


def only_call(agent, events):
    lines = "".join(f"{json.dumps(event)}\n" for event in events)
    (call,) = AGENTS[agent].stream_type().feed(lines.encode(), 1)
    return call


@pytest.mark.parametrize("agent", FIRST_FOUR)
def test_every_agent_records_the_counts(agent):
    call = only_call(agent, EVENTS[agent])
    assert (call.status, call.counts.label) == ("failed", "2 failed, 38 passed")


@pytest.mark.parametrize("server", ["web", "plugin_browser_browser"])
def test_an_mcp_tool_goes_by_its_action_with_its_arguments(server):
    arguments = {"window": "main", "x": 480}
    item = {"type": "mcp_tool_call", "server": server, "tool": "resize", "arguments": arguments}
    call = only_call("codex", [{"type": "item.completed", "item": item}])
    assert (call.name, call.summary) == ("resize", "main x=480")
    assert server in call.input
