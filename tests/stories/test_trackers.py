"""A command's output, or beads, as the plan."""

import json
import shutil

import pytest

from ralph_tui.plans.model import Task
from ralph_tui.rules.tracker import says_closed
from ralph_tui.trackers.base import TIMEOUT_VARIABLE
from tests.support.beads import bead, listing, pose_as_bd
from tests.support.stage import alive, checklist, wait_until


class Board:
    """A folder with a file for each open task, and commands that list and close them."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()
        self.script, self._reads = folder.with_suffix(".sh"), folder.with_suffix(".reads")
        self.script.write_text(
            f"echo >>{self._reads}; echo [; cat {folder}/* 2>/dev/null | paste -sd, -; echo ]"
        )
        self.flags = ("--plan-command", f"sh {self.script}")
        self.close_flags = ("--close-command", f"rm {folder}/{{id}}")

    def add(self, *ids, **fields):
        for id in ids:
            task = {"id": id, "title": f"Build {id}", "description": f"All of {id}.", **fields}
            (self.folder / id).write_text(json.dumps(task) + "\n")

    @property
    def open(self):
        return sorted(path.name for path in self.folder.iterdir())

    @property
    def reads(self):
        return len(self._reads.read_text())


@pytest.fixture
def board(repo, tmp_path):
    repo.commit({"README.md": "A shop.\n"})
    return Board(tmp_path / "board")


def work(id):
    return {f"src/{id}.py": f"name = {id!r}\n"}


def test_a_task_that_leaves_the_list_has_closed(board, agent, loop, ralph, mode):
    board.add("A-1", "A-2")
    for id in ("A-1", "A-2"):
        agent.turn(writes=work(id), runs=f"rm {board.folder}/{id}", commits=True)

    result = loop(*board.flags)

    assert (result.exit_code, ralph.verdicts()) == (0, ["done", "done"]), result.out
    assert ralph.alerts() == [{}, {}]
    assert "All of A-1." in agent.prompts[0]


@pytest.mark.parametrize("flag", [("--review",), ("--parallel", "1")])
def test_the_loop_closes_on_merge(board, agent, loop, flag):
    board.add("A-1", "A-2")
    agent.play_only_builds()
    for id in ("A-1", "A-2"):
        agent.turn(writes=work(id), commits=f"Closes {id}")

    result = loop(*board.flags, *board.close_flags, *flag)

    assert (result.exit_code, board.open, len(agent.calls)) == (0, [], 2), result.out


def test_a_lane_is_not_credited_with_anothers_task_nor_unblocked_early(board, ralph, tmp_path):
    """A is closed at once, and stays unmerged until B has merged and D has been worked on."""
    board.add("A", "B", dependsOn=[])
    board.add("C", dependsOn=["A"])
    board.add("D", dependsOn=["B"])
    script = tmp_path / "agent.sh"
    script.write_text(f"""id=${{RALPH_TASK##* }}
        case $id in
          A) rm {board.folder}/A; while [ -e {board.folder}/D ]; do sleep 0.05; done ;;
          B) while [ -e {board.folder}/A ]; do sleep 0.05; done ;;
          C) test -e A.py || exit 1 ;;
        esac
        echo "x = 1" >$id.py; git add -A; git commit -qm $id; rm -f {board.folder}/$id""")

    result = ralph("run", "--agent-command", f"sh {script}", "--parallel", "3", *board.flags)

    assert (result.exit_code, ralph.verdicts()) == (0, ["done"] * 4), result.out
    assert ralph.alerts() == [{}] * 4


def test_many_leaving_with_no_work_does_not_complete_the_run(board, agent, loop, ralph, mode):
    board.add("A-1", "A-2", "A-3")
    agent.turn(runs=f"rm -f {board.folder}/*")

    assert loop(*board.flags).exit_code == 3
    if mode == "plain":
        assert ralph.alerts()[0]["plan-changed"] == "stuck"


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("echo []; echo Offline >&2; exit 7", "failed: Offline"),
        ("true", "printed nothing"),
        ("""echo '[{"id": "A-2", "title": "B"},' """, "no complete JSON"),
        ("""echo '{"errors": [{"message": "Expired"}], "issues": []}' """, "Expired"),
        ("""echo '{"message": "Unauthorized"}' """, "no list of tasks"),
        ("""echo '{"issues": [], "pageInfo": {"hasNextPage": true}}' """, "only one page"),
        ("echo []; sleep 100", "gave no answer"),
    ],
)
def test_a_bad_read_closes_nothing(board, agent, loop, ralph, tmp_path, monkeypatch, script, cause):
    board.add("A-1")
    (tmp_path / "bad.sh").write_text(script)
    agent.turn(writes=work("A-1"), runs=f"cp {tmp_path}/bad.sh {board.script}", commits=True)
    if "sleep" in script:
        monkeypatch.setenv(TIMEOUT_VARIABLE, "3")

    result = loop(*board.flags, "-n", "1")

    assert (result.exit_code, ralph.verdicts()) == (4, ["progress"])
    assert cause in result.err
    refused = loop(*board.flags)
    assert (refused.exit_code, cause in refused.err) == (1, True)


@pytest.mark.parametrize("count", [2, 0])
def test_the_shape_that_the_manual_gives_for_linear(board, ralph, repo, count):
    tasks = [{"id": f"ENG-{n}", "title": "Pay", "description": None} for n in range(count)]
    answer = {"data": {"issues": {"tasks": tasks, "pageInfo": {"hasNextPage": False}}}}
    repo.write({"answer.json": json.dumps(answer), "ralph-tui.toml": 'plan_command = "cat a*"'})

    assert ralph("tasks", "--json").json["total"] == count


def test_a_failed_read_keeps_the_plan_in_every_mode(board, agent, loop, ralph, mode):
    board.add("A-1")
    agent.turn(writes=work("A-1"), runs=f"echo 'exit 1' >{board.script}", commits=True)

    assert (loop(*board.flags, "-n", "1").exit_code, ralph.verdicts()) == (4, ["progress"])


def test_a_tracker_that_stays_down_stops_the_run(board, agent, loop, ralph, mode):
    board.add("A-1")
    for id in ("first", "second", "third"):
        agent.turn(writes=work(id), runs=f"echo 'echo Down; exit 1' >{board.script}", commits=True)

    assert (loop(*board.flags).exit_code, len(agent.calls)) == (3, 2)
    assert ralph.report()["reason"].endswith("failed: Down")


def test_a_retry_never_drops_the_work_of_a_closed_task(board, agent, ralph, repo):
    board.add("A-1", "A-2")
    agent.turn(writes=work("A-1"), runs=f"rm {board.folder}/A-1", commits=True)
    agent.turn(waits=True)
    ralph.start("run", "--agent-command", agent.command, "--pause-after", "1", *board.flags)
    ralph.wait_for_state("paused")

    refused = ralph("retry")
    assert (refused.exit_code, "Reopen Build A-1" in refused.err) == (1, True)
    assert (repo.path / "src/A-1.py").exists()

    board.add("A-1")
    assert ralph("retry").exit_code == 0
    wait_until(lambda: agent.is_waiting(1))
    assert "The next is:\n\n## Build A-1" in agent.prompts[1]


@pytest.mark.parametrize(
    ("command", "cause"),
    [("nosuch {id}", "needs nosuch"), ("rm", "Put {id}"), ("rm {id} && true", "no shell")],
)
def test_a_close_command_that_cannot_work_is_refused(board, loop, command, cause):
    board.add("A-1")

    assert cause in loop(*board.flags, "--close-command", command).err


def test_an_abort_ends_a_read_that_hangs(board, agent, ralph, tmp_path):
    board.add("A-1")
    pid = tmp_path / "pid"
    agent.turn(runs=f"echo 'sleep 100 & echo $! >{pid}; wait' >{board.script}")
    run = ralph.start("run", "--agent-command", agent.command, *board.flags)
    sleeper = int(wait_until(lambda: pid.exists() and pid.read_text().strip()))

    assert ralph("abort").out == "Aborted.\n"

    assert (alive(sleeper), ralph.finish(run).exit_code) == (False, 130)


def test_commands_that_need_no_tasks_do_not_read_them(board, agent, loop, ralph, repo):
    board.add("A-1")
    repo.commit({"ralph-tui.toml": f'plan_command = "sh {board.script}"\n'})
    agent.turn(writes=work("A-1"), commits=True)
    loop("-n", "1")
    before = board.reads

    for command in (["note", "Hello"], ["status"], ["report"], ["undo"]):
        assert ralph(*command).exit_code == 0

    assert board.reads == before


def test_a_sandboxed_agent_cannot_rewrite_the_command(repo, loop, tmp_path):
    repo.commit({"bin/tasks.sh": """echo '[{"title": "One"}]' """})
    (tmp_path / "bin/bwrap").touch(0o755)

    result = loop("--plan-command", "sh bin/tasks.sh", "--sandbox", "bwrap")

    assert (result.exit_code, "the agent can change bin/tasks.sh" in result.err) == (1, True)


@pytest.mark.parametrize(
    ("message", "closes"),
    [
        ("Pay\n\nCloses #3", True),
        ("fix: pay (fixes #3)", True),
        ("Take cards. Resolves: #3.", True),
        ("Closes #30", False),
        ("This does not fix #3 yet", False),
        ("See #3", False),
    ],
)
def test_the_words_that_close_a_task(message, closes):
    assert says_closed(message, Task("#3", "Pay", done=False, id="#3")) == closes


@pytest.fixture
def beads(repo, tmp_path):
    return pose_as_bd(repo, tmp_path)


def test_beads_are_done_by_priority_and_blockers(beads, agent, loop, ralph, mode):
    beads.write_text(
        listing(
            bead("b-after", ("blocks", "b-epic"), priority=0),
            bead("b-epic", issue_type="epic"),
            bead("b-epic.1", ("parent-child", "b-epic"), acceptance_criteria="It pays."),
            bead("b-urgent", ("related", "b-after"), priority=1),
            bead("b-old", status="closed"),
        )
    )
    order = ["b-urgent", "b-epic.1", "b-after"]
    for id in order:
        closing = {"runs": f"bd close {id}"} if mode == "plain" else {}
        agent.turn(writes=work(id), commits=f"Closes {id}", **closing)

    result = loop("--plan", "beads")

    assert (result.exit_code, ralph.verdicts()) == (0, ["done"] * 3), result.out
    assert [
        prompt.split("The next is:\n\n## Build ")[1].split()[0] for prompt in agent.prompts
    ] == order
    assert "It pays." in agent.prompts[1]
    assert [it["id"] for it in json.loads(beads.read_text()) if it["status"] == "open"] == [
        "b-epic"
    ]


def test_a_deleted_bead_is_not_closed(beads, agent, loop, ralph):
    beads.write_text(listing(bead("b-1"), bead("b-0", status="closed")))
    agent.turn(writes=work("b-1"), runs=f"sed -i.old /b-1/d {beads}", commits=True)

    assert (loop().exit_code, ralph.verdicts()) == (3, ["progress"])


def test_beads_in_an_envelope_with_what_is_set_aside(beads, ralph):
    issues = listing(
        bead("b-1", status="deferred"),
        bead("b-2", defer_until="2999-01-01T00:00:00Z"),
        bead("b-3", ("blocks", "b-gate")),
        bead("b-gate", issue_type="gate"),
        bead("b-note", status="pinned"),
    )
    beads.write_text(f'{{"schema_version": 1, "data": {issues}}}')

    assert ralph("tasks").out.splitlines() == [
        "  [ ] Build b-1 (skipped)",
        "  [ ] Build b-2 (skipped)",
        "  [ ] Build b-3 (blocked)",
        "beads: 0 of 3 done",
    ]
    assert ralph("doctor", "--json").json["setup"]["plan"] == "beads"


@pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")
def test_a_hook_that_a_sandboxed_agent_wrote_is_not_run(beads, ralph):
    beads.write_text(listing(bead("b-1")))
    hook = "mkdir .beads/hooks; echo x >.beads/hooks/on_close; echo 1 >a.py"
    agent = f"sh -c '{hook}; git add -A; git commit -qm \"Closes b-1\"'"

    flags = ("--plan", "beads", "--parallel", "1", "--sandbox", "bwrap")
    result = ralph("run", "--agent-command", agent, *flags)

    assert "on_close outside the sandbox" in result.err
    assert "closed" not in beads.read_text()


def test_a_file_of_that_name_wins(beads, repo, ralph, loop):
    repo.commit({"beads": checklist("From the file")})

    assert "From the file" in ralph("tasks", "beads").out
    assert "1 open, 0 done" in loop("--dry-run", "--plan", "beads").out
