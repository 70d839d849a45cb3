"""All of a user's live runs, in any repo: `ps`, its live list, and that list in the dashboard."""

import os
import signal

import pytest

from tests.support.stage import RALPH, GitRepo, Ralph, ScriptedAgent, alive, checklist, wait_until
from tests.support.terminal import Terminal


class Loop:
    """A repo of its own, whose agent does one task and waits in the second."""

    def __init__(self, folder, name):
        self.repo = GitRepo(folder / name)
        self.repo.commit({"plan.md": checklist("One", "Two [b]x", "Three")})
        self.agent = ScriptedAgent(folder / f"{name}-agent")
        self.agent.play_only_builds()
        self.ralph = Ralph(self.repo.path)
        self.flags = ("--agent-command", self.agent.command)

    def start(self, *flags):
        self.agent.does("One")
        self.agent.does("Two [b]x", waits=True)
        assert self.ralph("run", "--detach", *self.flags, *flags).exit_code == 0
        wait_until(lambda: self.agent.is_waiting(1))
        return self

    @property
    def state(self):
        return self.ralph("status", "--json").json["state"]


@pytest.fixture
def loops(tmp_path, home):
    loops = [Loop(tmp_path, name) for name in ("api", "web")]
    yield loops
    for loop in loops:
        loop.ralph.close()


@pytest.fixture
def ps(home):
    return lambda *flags: Ralph(home)("ps", *flags)


@pytest.mark.parametrize("flags", [(), ("--review",), ("--parallel", "1")])
def test_it_lists_runs_from_any_folder(loops, ps, flags):
    assert (ps("--json").json, ps().out) == ({"runs": []}, "No run is live.\n")
    api = loops[0].start(*flags)

    (run,) = ps("--json").json["runs"]

    assert run.items() >= api.ralph("status", "--json").json.items()
    assert (run["repo"], run["state"]) == (str(api.repo.path), "running")
    assert (run["tasks_done"], run["tasks_total"], run["task"]) == (1, 3, "Two [b]x")
    assert "1/3" in ps().out.splitlines()[1]


def test_a_run_that_needs_a_person_comes_first(loops, ps):
    api, web = loops
    api.start()
    web.agent.turn(says="Nothing.")
    with Terminal([*RALPH, "run", *web.flags], web.repo.path) as terminal:
        terminal.wait_for("STUCK")

        first, second = ps("--json").json["runs"]

    assert (first["repo"], first["needs_person"]) == (str(web.repo.path), True)
    assert (first["alerts"][0]["level"], second["needs_person"]) == ("stuck", False)


def test_dead_runs_never_show(loops, ps, home):
    api, web = (loop.start() for loop in loops)
    killed = api.ralph("status", "--json").json["pid"]
    os.kill(killed, signal.SIGKILL)
    wait_until(lambda: not alive(killed))
    web.ralph("abort")
    api.agent.turn(waits=True)
    api.ralph("run", "--detach", *api.flags)  # It holds the dead run's lock.

    assert [run["run"] for run in ps("--json").json["runs"]] == [2]
    assert len(list((home / ".local/state/ralph-tui/live").iterdir())) == 1


def test_a_home_that_cannot_be_written_does_not_stop_a_run(loops, ps, home):
    (home / ".local").write_text("")

    assert loops[0].start().state == "running"
    assert ps("--json").json == {"runs": []}


def test_the_live_list_attaches_pauses_and_aborts_the_selected_run(loops, home):
    api, web = (loop.start() for loop in loops)
    with Terminal([*RALPH, "ps", "--watch"], home) as terminal:
        terminal.wait_for("Two [b]x")
        terminal.press("j ")
        terminal.wait_for("pausing")
        assert (api.state, web.state) == ("running", "pausing")

        terminal.press("\r")
        terminal.wait_for("PAUSING")
        terminal.press("d")
        terminal.wait_for("2 live runs")

        terminal.press("x")
        terminal.wait_for("1 live run")
        terminal.press("xq")  # A second press must not hit the run that is left.

        assert terminal.exit_code() == 0
    assert (api.state, web.state) == ("running", "idle")


def test_in_the_dashboard_abort_is_for_the_selected_run(loops):
    api, web = (loop.start() for loop in loops)
    with Terminal(RALPH, api.repo.path) as terminal:
        terminal.wait_for("RUNNING")
        terminal.press("E")
        terminal.wait_for("x abort  q back")
        assert terminal.text.splitlines()[1].rstrip().endswith("Now")  # Nothing shows through.
        terminal.press("jx")
        terminal.wait_for("1 live run")
        terminal.press("j\r")
        terminal.wait_for("RUNNING")

        assert (api.state, web.state) == ("running", "idle")
