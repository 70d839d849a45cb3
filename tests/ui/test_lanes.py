import shlex

import pytest

from tests.faults.test_hostile_text import HOSTILE, MARKUP, inert
from tests.stories.test_lanes import journal, lanes, waits_for  # noqa: F401
from tests.support.stage import RALPH, checklist
from tests.support.terminal import Terminal
from tests.ui.test_replay import replaying


@pytest.fixture
def in_lanes(lanes, dashboard):  # noqa: F811
    lanes.script(**{it: f"echo '[b]{it} speaks'\n{waits_for('go-' + it)}" for it in "ABC"})
    command = shlex.join(["sh", str(lanes.folder / "agent")])
    return lanes, lambda **more: dashboard(agent_command=command, parallel=3, **more)


async def test_a_selected_lane_is_shown_aborted_and_retried_alone(in_lanes, repo, ralph):
    script, opened = in_lanes
    async with opened(setup=("echo made ready",)) as user:
        await user.sees("up to 3 tasks at once", "echo made ready")
        await user.press("space")
        await user.sees("[b]A speaks", "[b]B speaks", "[b]C speaks", pane="LanesPane")
        await user.sees("3/3 lanes", "lane 1 · A")
        await user.press("X")
        await user.sees("Select a lane")
        await user.press("4", "j")
        await user.sees("lane 2 · B", "B speaks", pane="Body > OutputPane")
        assert "A speaks" not in user.text("Body > OutputPane")
        await user.press("C")
        await user.sees("Uncommitted changes · lane 2", "B.txt")
        assert "A.txt" not in user.text()
        await user.press("X")
        await user.sees("2/3 lanes · 1 held")
        await user.press("4", "g", "j", "X")
        await user.sees("RUNNING", "1/3 lanes · 2 held")
        await user.press("g", "S")
        await user.sees("Select a held task")
        await user.press("G", "S")
        await user.sees("skipped", pane="LanesPane")
        assert [it.stage for it in user.app.view.run.task_progress] == ["build", "skipped", "held"]
        script.script(**{"go-C": ""})
        await user.press("k", "R", "enter")
        await user.sees("merged", pane="LanesPane")
        await user.press("x")
        await user.sees("ABORTED")
    assert "Lanes (3 at once)" in ralph("report").out
    async with replaying(repo) as user:
        await user.press("end", "4", "G")
        await user.sees("skipped · B", "B speaks", pane="Body > OutputPane")
        await user.sees("✓ C", "1/3", pane="PlanPane")


async def test_a_merged_lane_is_undone_while_paused(in_lanes, repo):
    script, opened = in_lanes
    script.script(A="", B="", C="")
    repo.commit({"PRD.md": "- [ ] A\n- [ ] B\n- [ ] C\n- [ ] D\n"})
    async with opened(size=(80, 24)) as user:
        await user.press("s")
        await user.sees("PAUSED", "3/4 tasks")
        await user.press("4", "G", "u")
        await user.sees("A.txt")
        await user.press("enter")
        await user.sees("2/4 tasks")
    assert sorted(it.name for it in repo.path.glob("?.txt")) == ["B.txt", "C.txt"]


def test_keys_in_one_burst_act_on_the_lane_moved_to_and_a_pause_is_no_stuck(lanes, repo):  # noqa: F811
    repo.commit({"PRD.md": checklist(*"ABCDEF")})
    lanes.script(**{it: f"printf '%s\\n' '{it} {HOSTILE}'\n{waits_for('go')}" for it in "ABCD"})
    command = shlex.join(["sh", str(lanes.folder / "agent")])
    argv = [*RALPH, "run", "--agent-command", command, "--parallel", "3"]
    with Terminal(argv, cwd=repo.path, size=(160, 45)) as terminal:
        terminal.wait_for(f"C {MARKUP}")
        terminal.press("4")
        terminal.wait_for("X abort this lane")
        terminal.press("jX")
        lanes.pid("D")
        assert [it.task.title for it in journal(repo).task_progress if it.stage == "held"] == ["B"]
        terminal.press(" ")
        terminal.wait_for("PAUSING")
        lanes.script(go="")
        terminal.wait_for(lambda: "PAUSED" in terminal.text and "space resume" in terminal.text)
        terminal.press("x")
        terminal.wait_for("ABORTED")
        inert(terminal.raw.decode(errors="replace"))
