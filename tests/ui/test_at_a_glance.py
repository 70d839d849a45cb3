"""What a user can tell from the screen while a real stream plays."""

import json
import sys

import pytest

from ralph_tui.ui.keys import KEYS
from tests.support.stage import checklist, claude_says

MODEL = "claude-sonnet-4-5"


@pytest.fixture(autouse=True)
def plan(repo):
    repo.commit({"PRD.md": checklist("Alpha", "Beta", "Gamma")})


def assistant(*blocks, parent=None, model=MODEL, tokens=0):
    usage = {"input_tokens": tokens, "output_tokens": 0}
    message = {"id": str(blocks), "model": model, "content": blocks, "usage": usage}
    return {"type": "assistant", "message": message, "parent_tool_use_id": parent}


def call(id, name, **arguments):
    return {"type": "tool_use", "id": id, "name": name, "input": arguments}


def result(id, output=""):
    block = {"type": "tool_result", "tool_use_id": id, "content": output}
    return {"type": "user", "message": {"content": [block]}}


def todos(id, *statuses):
    titles = ("Read the cart", "Fix rounding")
    items = [{"content": title, "status": it} for title, it in zip(titles, statuses, strict=True)]
    return assistant(call(id, "TodoWrite", todos=items)), result(id)


def prints_and_waits(agent, *events):
    agent.pose_as("claude")
    agent.turn(says_first="\n".join(map(json.dumps, events)), waits=True)


async def test_a_piped_test_failure_shows_at_80_columns(dashboard, agent):
    output = "FAILED test_cart.py::test_total - assert 1 == 2\n2 failed, 38 passed in 0.5s"
    tests = call("t", "Bash", command="pytest -q 2>&1 | tail")
    prints_and_waits(agent, assistant(tests), result("t", output))
    async with dashboard(size=(80, 24), agent_command="") as user:
        await user.press("space")
        await user.sees("✗ Bash   pytest", "2 failed, 38 passed", "test_total", pane="OutputPane")
        assert user.app.body.output.outer_size.width == 80
        await user.sees("▶ Alpha", "claude · repo")


async def test_the_now_line_and_the_status_follow_the_agent(dashboard, agent):
    limit = {"status": "allowed", "rateLimitType": "five_hour", "utilization": 0.42}
    prints_and_waits(
        agent,
        {"type": "rate_limit_event", "rate_limit_info": limit},
        *todos("1", "in_progress", "pending"),
        *todos("2", "completed", "in_progress"),
        assistant(call("a", "Task", description="Survey"), tokens=100_000),
        assistant(call("b", "Bash", command="make slow"), parent="a"),
    )
    async with dashboard(size=(160, 45), agent_command="") as user:
        await user.press("space")
        await user.sees("make slow")
        facts = ("Bash make slow", "▸ Survey", "≡ 1/2 Fix rounding", "ctx ", "%")
        await user.until(lambda: all(it in user.text("OutputPane").split("\n")[-2] for it in facts))
        await user.sees("~$0.30", "5-hour 42%", pane="StatusLine")
        assert user.text("OutputPane").count("Read the cart") == 1


async def test_an_unknown_model_shows_tokens_only(dashboard, agent):
    text = {"type": "text", "text": "Hello"}
    prints_and_waits(agent, assistant(text, model="home-made", tokens=100_000))
    async with dashboard(size=(160, 45), agent_command="") as user:
        await user.press("space")
        await user.sees("100k tokens", " · 3s", pane="StatusLine")
        assert "$" not in user.text("StatusLine")


async def test_one_key_shows_diffs_and_thinking(dashboard, agent):
    edit = call("e", "Edit", file_path="a.py", old_string="old line", new_string="new line")
    thought = {"type": "thinking", "thinking": "Perhaps rounding."}
    prints_and_waits(agent, assistant(thought, edit), result("e"))
    async with dashboard(agent_command="") as user:
        await user.press("space")
        await user.sees("✓ Edit   a.py")
        assert "new line" not in user.text()
        assert "Perhaps" not in user.text()
        await user.press("V")
        await user.sees("+new line", "Perhaps rounding.")


@pytest.mark.parametrize("exit_code", [0, 1])
async def test_a_check_has_a_live_tail_and_then_folds(dashboard, agent, tmp_path, exit_code):
    release, script = tmp_path / "release", tmp_path / "check.py"
    script.write_text(
        "import os, sys, time\n"
        "if not os.path.exists('a.py'): sys.exit()\n"
        "print('ValueError: no stock')\n"
        "for n in range(300): print(f'step {n}.', flush=True)\n"
        f"while not os.path.exists({str(release)!r}): time.sleep(0.02)\n"
        f"sys.exit({exit_code})\n"
    )
    agent.pose_as("claude")
    events = [assistant({"type": "text", "text": "My own words."}), *claude_says("Done.")]
    agent.turn(writes={"a.py": "1"}, commits=True, events=events)
    check = [f"{sys.executable} {script}"]
    async with dashboard(agent_command="", check=check, max_iterations=1) as user:
        await user.press("space")
        await user.sees("My own words.", "step 299.", pane="OutputPane")
        await user.sees("$0.25", pane="StatusLine")
        release.touch()
        await user.sees("LIMIT", "Iteration #1")
        await user.press("escape")
        await user.sees("Output")
        await user.no_longer_sees("step 299.", pane="OutputPane")
        await user.sees("My own words.", pane="OutputPane")
        assert ("┃ ValueError: no stock" in user.text("OutputPane")) == bool(exit_code)


async def test_a_list_is_filtered_until_escape(dashboard):
    async with dashboard() as user:
        await user.sees("Alpha", "Gamma", pane="PlanPane")
        await user.press("F", *"gam", "enter")
        await user.no_longer_sees("Alpha", pane="PlanPane")
        await user.sees("Gamma", "“gam”", pane="PlanPane")
        await user.press("escape")
        await user.sees("Alpha", pane="PlanPane")
        await user.press("F", *"zzz", "enter", "enter", "t")
        await user.sees("No task matches the filter")
        assert user.app.body.plan.has_focus


@pytest.mark.parametrize(
    ("flags", "modes"),
    [({}, []), ({"review": 75}, ["gate"]), ({"parallel": 2}, ["gate", "lanes"])],
)
async def test_the_help_hides_the_keys_of_modes_that_are_off(dashboard, flags, modes):
    async with dashboard(size=(100, 120), **flags) as user:
        await user.sees("Ready")
        await user.press("question_mark")
        await user.sees("This help")
        for key in KEYS:
            if key.mode:
                assert (key.help in user.text()) == (key.mode in modes)


async def test_a_dismissed_warning_stays_dismissed_after_a_reattach(dashboard, agent, ralph):
    agent.turn(says="Nothing to do.")
    ralph("run", "--detach", "--pause-after", "2", "--agent-command", agent.command)
    async with dashboard() as user:
        await user.sees("Paused", "no-progress", pane="AlertBar")
        await user.press("escape", "escape")
        await user.no_longer_sees("no-progress", pane="AlertBar")
        await user.until((user.app.view.folder.path / "dismissed.json").exists)
        async with dashboard() as other:
            await other.sees("Paused", pane="AlertBar")
            assert "no-progress" not in other.text("AlertBar")
