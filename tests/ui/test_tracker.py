"""A tracker's tasks in the dashboard."""

import json

import pytest

from tests.support.beads import bead, listing, pose_as_bd


@pytest.fixture
def issues(repo, tmp_path):
    beads = pose_as_bd(repo, tmp_path)
    beads.write_text(listing(bead("b-1", title="Take [b]cards"), bead("b-2", title="Refund")))
    return lambda: [it["id"] for it in json.loads(beads.read_text()) if it["status"] == "open"]


async def test_the_list_follows_the_run(dashboard, agent, issues):
    agent.turn(writes={"b-1.py": "n = 1\n"}, runs="bd close b-1", commits=True)
    agent.turn(writes={"b-2.py": "n = 1\n"}, runs="bd close b-2", commits=True, waits=True)
    async with dashboard() as user:
        await user.sees("Plan · beads", "Take [b]cards", "0/2 tasks")
        await user.press("space")
        await user.sees("1/2 tasks")
        agent.release(1)
        await user.sees("COMPLETE", "2/2 tasks")


async def test_a_key_lets_the_loop_close_tasks(dashboard, agent, issues):
    async with dashboard(review=75) as user:
        await user.sees("The agent closes each itself.")
        await user.press("p")
        await user.sees("The loop closes each on merge.")


@pytest.mark.parametrize(("key", "left_open"), [("D", []), ("S", ["b-1"])])
async def test_a_key_settles_the_task_that_a_run_is_stuck_on(
    dashboard, agent, issues, key, left_open
):
    for _ in range(3):
        agent.turn(says="Hm.")
    agent.turn(writes={"b-2.py": "n = 1\n"}, runs="bd close b-2", commits=True)
    async with dashboard() as user:
        await user.press("space")
        await user.sees("STUCK")
        await user.press(key)
        await user.sees("4 iterations")
    assert issues() == left_open
