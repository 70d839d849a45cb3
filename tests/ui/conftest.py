import asyncio
import time
from contextlib import asynccontextmanager, closing

import pytest

from ralph_tui.engine.client import request, spawn_engine
from ralph_tui.project.launcher import Launcher
from ralph_tui.project.survey import survey
from ralph_tui.ui.actions import LiveDashboard
from ralph_tui.ui.session import LiveSession


class User:
    """Presses keys and reads the screen."""

    def __init__(self, pilot):
        self.pilot = pilot
        self.app = pilot.app
        self.press = pilot.press

    def text(self, pane=None):
        lines = self.app.screen._compositor.render_strips()
        if pane:
            x, y, width, height = self.app.screen.query_one(pane).region
            lines = [line.crop(x, x + width) for line in lines[y : y + height]]
        return "\n".join(line.text for line in lines)

    async def until(self, condition):
        deadline = time.monotonic() + 20
        while not condition():
            assert time.monotonic() < deadline, self.text()
            await asyncio.sleep(0.02)

    async def sees(self, *texts, pane=None):
        await self.until(lambda: all(text in self.text(pane) for text in texts))

    async def no_longer_sees(self, text, pane=None):
        await self.until(lambda: text not in self.text(pane))

    async def sees_tab(self, name):
        await self.until(
            lambda: any(tab.id == name for tab in self.app.screen.query("Tab.-active"))
        )

    async def has_left(self):
        await self.until(lambda: self.app.return_code == 0)


@pytest.fixture
def dashboard(repo, agent, ralph):
    """Opens the real app on the repo; its keys start a real engine."""

    @asynccontextmanager
    async def opened(size=(120, 40), directory=None, first_run=None, start=spawn_engine, **flags):
        flags = {"agent_command": agent.command, **flags}
        flags = {key: value for key, value in flags.items() if value != ""}
        launcher = Launcher(survey(directory or repo.path, flags), start, request, first_run)
        with closing(LiveSession(launcher)) as session:
            async with LiveDashboard(session).run_test(size=size, notifications=True) as pilot:
                yield User(pilot)

    return opened
