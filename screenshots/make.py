"""Makes every picture here from real runs of the demo: python screenshots/make.py

Needs Chromium or Chrome on PATH, to turn the app's SVG into PNG.
"""

import asyncio
import os
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import asynccontextmanager, closing
from pathlib import Path

from ralph_tui.config.thresholds import Threshold
from ralph_tui.demo.stage import prepare_demo
from ralph_tui.engine.client import request, spawn_engine
from ralph_tui.project.launcher import Launcher
from ralph_tui.project.survey import survey
from ralph_tui.ui.actions import LiveDashboard
from ralph_tui.ui.session import LiveSession

HERE = Path(__file__).parent
WIDE, SMALL = (140, 38), (80, 24)
BROWSERS = ("chromium", "chromium-browser", "google-chrome")


@asynccontextmanager
async def demo(size, **more_flags):
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        root = Path(folder, "vending")
        root.mkdir()
        flags = {**prepare_demo(root), **more_flags}
        launcher = Launcher(survey(root, flags), spawn_engine, request)
        with closing(LiveSession(launcher)) as session:
            async with LiveDashboard(session).run_test(size=size) as pilot:
                yield pilot
                await pilot.press("x")
                await until(pilot, lambda view: not view.busy)


async def until(pilot, holds):
    async with asyncio.timeout(180):
        while not holds(pilot.app.view):
            await asyncio.sleep(0.02)
    await pilot.pause()


def testing_in(number):
    return lambda view: any(
        activity.number == number and any(call.kind == "shell" for call in activity.open_calls)
        for activity in view.activities
    )


def paused_after(number):
    return lambda view: view.run.state == "paused" and view.run.last_number == number


async def take():
    pictures = {}
    async with demo(WIDE, pause_after=4, alerts={"no-progress": Threshold(2, 2)}) as pilot:
        await until(pilot, lambda view: view.commits)
        pictures["ready"] = pilot.app.export_screenshot()
        await pilot.press("space")
        await until(pilot, testing_in(4))
        pictures["running"] = pilot.app.export_screenshot()
        for name, number in (("reviewing", 4), ("stuck", 6)):
            await until(pilot, paused_after(number))
            await pilot.pause(1.5)  # The diff is read in the background.
            pictures[name] = pilot.app.export_screenshot()
            await pilot.press("space")
    async with demo(SMALL) as pilot:
        await pilot.press("space")
        await until(pilot, testing_in(4))
        pictures["80x24"] = pilot.app.export_screenshot()
    return pictures


def render(browser, svg, png):
    width, height = (round(float(n)) for n in re.search(r'viewBox="0 0 (\S+) (\S+)"', svg).groups())
    svg = re.sub(r"@font-face \{.*?\}", "", svg, flags=re.DOTALL)
    svg = svg.replace("Fira Code,", "DejaVu Sans Mono, Menlo,")
    with tempfile.TemporaryDirectory() as folder:
        page = Path(folder, "page.html")
        sized = f"<style>body {{ margin: 0 }} svg {{ width: {width}px; display: block }}</style>"
        page.write_text(f'<meta charset="utf-8">{sized}{svg}')
        flags = [
            *("--headless", "--disable-gpu", "--hide-scrollbars", "--no-first-run"),
            *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
            *(["--no-sandbox"] if os.geteuid() == 0 else []),
            "--default-background-color=00000000",
            f"--user-data-dir={folder}/profile",
            f"--window-size={width},{height}",
            f"--screenshot={png}",
        ]
        subprocess.run([browser, *flags, page.as_uri()], check=True, capture_output=True)


def main():
    if not (browser := next(filter(None, map(shutil.which, BROWSERS)), None)):
        sys.exit("Install Chromium or Chrome first: it turns the app's SVG into PNG.")
    os.environ["COLORTERM"] = "truecolor"
    for name, svg in asyncio.run(take()).items():
        render(browser, svg, HERE.resolve() / f"{name}.png")
        print(f"screenshots/{name}.png")


if __name__ == "__main__":
    main()
