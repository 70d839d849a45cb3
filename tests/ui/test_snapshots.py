"""The main screens, cell by cell. UPDATE_SNAPSHOTS=1 rewrites them: read the diff."""

import asyncio
import json
import os
import re
from pathlib import Path

import pytest

from tests.support.stage import claude_says

SNAPSHOTS = Path(__file__).with_name("snapshots")
PLAN = "## Model\n- [ ] Prices\n- [ ] 在庫 stock 📦\n## Machine\n- [ ] Add purchase()\n"


def steady(screen):
    """Times and the machine's load differ from run to run, and move what stands beside them."""
    lines = [line.rstrip() for line in screen.split("\n")]
    lines[-1] = re.sub(r" +\d+ procs? · .*", "", lines[-1])
    lines[0] = re.sub(r" +", " ", re.sub(r"about \S+", "about …", lines[0]))
    lines = [re.sub(r"\b\d\d:\d\d\b", "12:00", line) for line in lines]
    text = re.sub(r" +(\d+m)?\d+s\b", " 9s", "\n".join(lines))
    return re.sub("[▁▂▃▄▅▆▇█](?=[▁▂▃▄▅▆▇█]* ?─)", "▁", text) + "\n"


async def matches(user, name):
    path = SNAPSHOTS / f"{name}.txt"
    if os.environ.get("UPDATE_SNAPSHOTS"):
        await asyncio.sleep(3)
        path.write_text(steady(user.text()))
    try:
        await user.until(lambda: steady(user.text()) == path.read_text())
    except AssertionError:
        assert steady(user.text()) == path.read_text()


@pytest.fixture(autouse=True)
def project(repo, agent, monkeypatch):
    for who in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{who}_DATE", "2025-01-01T12:00:00Z")
    repo.commit({"PRD.md": PLAN}, "Plan the machine")
    agent.pose_as("claude")
    work = {"prices.py": "def cents(price):\n    return 0  # TODO round\n"}
    agent.turn(writes=work, ticks="Prices", commits="Add prices", events=claude_says("Priced."))


@pytest.mark.parametrize("size", [(80, 24), (160, 45)], ids=lambda size: f"{size[0]}x{size[1]}")
async def test_ready_reviewing_running_and_stuck(dashboard, agent, size):
    block = {"type": "text", "text": "Looking for the stock."}
    said = json.dumps({"type": "assistant", "message": {"content": [block]}})
    agent.turn(says_first=said, waits=True)
    agent.turn()
    suffix = f"{size[0]}x{size[1]}"
    async with dashboard(size=size, agent_command="", agent="claude") as user:
        await matches(user, f"ready-{suffix}")
        await user.press("s")
        await user.sees("PAUSED")
        await matches(user, f"reviewing-{suffix}")
        await user.press("space")
        await user.sees("Looking for the stock.")
        await matches(user, f"running-{suffix}")
        agent.release(1)
        await user.sees("STUCK")
        await matches(user, f"stuck-{suffix}")
