"""The keys, against a real engine."""

import os
import signal
import threading

import psutil
import pytest

from ralph_tui.engine.client import spawn_engine
from ralph_tui.project.survey import survey
from ralph_tui.text import clock_time
from tests.support.stage import alive, checklist


@pytest.fixture(autouse=True)
def plan(repo):
    repo.commit({"PRD.md": checklist("Alpha", "Beta", "Gamma")})


def setup_of(repo, agent):
    return survey(repo.path, {"agent_command": agent.command}).require_setup()


async def test_space_takes_the_plan_to_complete(dashboard, agent):
    agent.does("Alpha", "Beta", "Gamma", says="Hello [/b] there")
    async with dashboard() as user:
        await user.press("space")
        await user.sees("✓ COMPLETE", "3/3 tasks", "Hello [/b] there", "space new run")
        await user.sees("#1 ✓ Alpha", "#3 ✓ Gamma", pane="IterationsPane")
        await user.sees("#2 feat: Beta", pane="CommitsPane")
        await user.sees("✓ Gamma", "#3", pane="PlanPane")
        await user.press("q")
        await user.has_left()


async def test_each_step_runs_one_iteration_and_q_ends_the_paused_run(dashboard, agent, ralph):
    agent.does("Alpha", "Beta", "Gamma")
    async with dashboard() as user:
        await user.press("s")
        await user.sees("PAUSED  #1", "space resume")
        await user.press("s")
        await user.sees("PAUSED  #2")
        await user.press("q")
        await user.has_left()
    ralph.wait_for_state("idle")
    assert ralph.verdicts() == ["done", "done"]


async def test_pause_waits_for_the_iteration_and_space_resumes(dashboard, agent):
    agent.does("Alpha", waits=True)
    agent.does("Beta", "Gamma")
    async with dashboard() as user:
        await user.press("space")
        await user.sees("RUNNING  #1")
        await user.press("space")
        await user.sees("PAUSING")
        agent.release()
        await user.sees("PAUSED")
        assert len(agent.calls) == 1
        await user.press("space")
        await user.sees("COMPLETE")


@pytest.mark.parametrize("keys", [["x"], ["question_mark", "ctrl+c"], ["q", "x"]])
async def test_abort_works_from_any_screen_and_a_new_run_can_follow(dashboard, agent, keys):
    agent.turn(waits=True)
    agent.does("Alpha", "Beta", "Gamma")
    async with dashboard() as user:
        await user.press("space")
        await user.until(agent.is_waiting)
        await user.press(*keys)
        await user.sees("ABORTED", "You aborted it.")
        assert not alive(agent.calls[0]["pid"])
        await user.press("space")
        await user.sees("COMPLETE", "#4 ✓ Gamma")


async def test_x_while_the_engine_is_starting_still_aborts(dashboard, repo, agent):
    agent.turn(waits=True)
    pressed = threading.Event()

    def start_slowly(setup, step):
        started = spawn_engine(setup, step)
        return lambda: (pressed.wait(), started())

    async with dashboard(first_run=setup_of(repo, agent), start=start_slowly) as user:
        await user.sees("STARTING", "Alpha")
        await user.press("x")
        pressed.set()
        await user.sees("ABORTED")


async def test_a_run_that_ends_before_the_dashboard_attaches_is_still_shown(
    dashboard, repo, agent, ralph
):
    agent.does("Alpha", "Beta", "Gamma")

    def run_to_the_end(setup, step):
        spawn_engine(setup, step)()
        return lambda: ralph.wait_for_state("idle")

    async with dashboard(first_run=setup_of(repo, agent), start=run_to_the_end) as user:
        await user.sees("COMPLETE")


async def test_freeze_limit_and_process_figures(dashboard, agent):
    agent.turn(waits=True)
    async with dashboard() as user:
        await user.press("space")
        await user.until(agent.is_waiting)
        process = psutil.Process(agent.calls[0]["pid"])
        await user.sees("1 proc · ", pane="Footer")
        await user.press("z")
        await user.sees("FROZEN", "z thaw")
        await user.until(lambda: process.status() == psutil.STATUS_STOPPED)
        await user.press("z", "plus", "plus", "minus")
        await user.sees("RUNNING", "1 of 11")
        await user.until(lambda: process.status() != psutil.STATUS_STOPPED)


async def test_a_stuck_run_shows_everything_at_80_by_24(dashboard, agent):
    agent.does("Alpha")
    agent.turn(says="Thinking it over")
    async with dashboard(size=(80, 24)) as user:
        await user.press("space")
        await user.sees("! STUCK", "▶ Beta", "feat: Alpha", "Iteration #4")
        await user.sees("Stuck: no-progress", "since ", "Skip this task", "Then go on")
        await user.press("escape")
        await user.sees("Thinking it over")
        await user.sees("space resume", "x abort", "? help", pane="Footer")
        [alert] = user.app.view.run.stuck
        since = clock_time(user.app.view.run.stuck_at)
        whole = f"! no-progress at {since} {alert.evidence} {alert.next_move}"
        await user.until(lambda: " ".join(user.text("AlertBar").split()).startswith(whole))


async def test_a_notice_shows_until_escape(dashboard, agent):
    agent.turn(waits=True)
    async with dashboard(max_iterations=2) as user:
        await user.press("space")
        await user.until(lambda: user.app.view.run.notices)
        notice = user.app.view.run.notices[0][:40]
        await user.sees(notice, pane="AlertBar")
        await user.press("escape")
        await user.no_longer_sees(notice, pane="AlertBar")


@pytest.mark.parametrize(
    ("key", "verdicts"), [("f", ["done"]), ("a", ["aborted"]), ("d", ["done"] * 3)]
)
async def test_quitting_asks_what_to_do_with_the_agent(dashboard, agent, ralph, key, verdicts):
    agent.does("Alpha", waits=True)
    agent.does("Beta", "Gamma")
    async with dashboard() as user:
        await user.press("space")
        await user.until(agent.is_waiting)
        await user.press("q")
        await user.sees("An agent is running.")
        await user.press(key)
        if key == "f":
            await user.sees("Quitting")
            agent.release()
        await user.has_left()
    agent.release()
    ralph.wait_for_state("idle")
    assert ralph.verdicts() == verdicts


async def test_it_notices_a_run_from_another_terminal_and_its_death(dashboard, agent, ralph):
    agent.turn(says_first="Working on it", waits=True)
    async with dashboard() as user:
        await user.sees("READY")
        ralph.start("run", "--agent-command", agent.command)
        await user.sees("RUNNING", "Working on it")
        os.kill(user.app.view.run.start.pid, signal.SIGKILL)
        await user.sees("ABORTED", "The engine stopped unexpectedly.")


async def test_it_opens_attached_to_a_live_run(dashboard, agent, ralph):
    agent.does("Alpha", says="First words")
    agent.turn(waits=True)
    ralph.start("run", "--agent-command", agent.command)
    ralph.wait_for_state("running", 2)
    async with dashboard() as user:
        await user.sees("RUNNING  #2", "First words", "▶ Beta")


async def test_the_plan_marks_the_task_that_the_engine_takes_after_a_skip(dashboard, repo, agent):
    repo.commit({"PRD.md": checklist("T001 Cart", "T002 Pay (depends on T001)", "T003 Mail")})
    agent.turn(says="Thinking it over")
    async with dashboard(on_stuck="skip", pause_after=3) as user:
        await user.press("space")
        await user.sees("PAUSED")
        await user.sees("~ T001", pane="PlanPane")
        assert "▶ T003" in user.text("PlanPane")
