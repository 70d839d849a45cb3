"""The keys that skip or tick the task that a run is stuck on."""

import pytest

from tests.support.stage import checklist

BLOCKED = "<promise>BLOCKED: no key</promise>"


async def test_one_key_ticks_the_task_that_was_left_for_the_user(mode, dashboard, repo, agent):
    repo.commit({"PRD.md": checklist("T1 Buy (human)", "T2 Host (depends on T1)")})
    agent.does("T2 Host")
    async with dashboard() as user:
        await user.press("space")
        await user.sees("STUCK", "needs-you", "S skip")
        await user.press("D")
        await user.sees("COMPLETE")
    assert repo.read("PRD.md").count("[x]") == 2


@pytest.mark.parametrize("key", ["S", "D"])
async def test_one_key_gets_past_a_blocked_task(key, mode, dashboard, repo, agent):
    repo.commit({"PRD.md": checklist("Pay", "Mail") + "  - Blocked by: none\n"})
    agent.turn(says=BLOCKED)
    agent.does("Mail", waits=True)
    async with dashboard() as user:
        await user.press("space")
        await user.sees("needs-you", "no key", "S skip", "D I did it")
        await user.press(key)
        await user.until(lambda: agent.is_waiting(1))
        agent.release(1)
        await user.until(lambda: "[x] Mail" in repo.git("show", "main:PRD.md"))
        assert ("[x] Pay" in repo.git("show", "main:PRD.md")) == (key == "D")
        await user.press("x")


async def test_ticking_an_issue_moves_its_file(dashboard, repo):
    repo.commit({"issues/1-buy.md": "# Buy (human)\n"})
    async with dashboard() as user:
        await user.press("space")
        await user.sees("STUCK")
        await user.press("D")
        await user.sees("COMPLETE")
    assert repo.read("issues/done/1-buy.md") == "# Buy (human)\n"
    assert not (repo.path / "issues/1-buy.md").exists()
