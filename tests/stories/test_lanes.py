import json
import shlex

import pytest

from ralph_tui.control import commands
from ralph_tui.control.client import send
from ralph_tui.journal.journal import latest_run
from ralph_tui.journal.state import Run
from ralph_tui.journal.store import Store
from ralph_tui.plans.read import parse_plan
from ralph_tui.rules.dependencies import stated_dependencies
from tests.support.stage import alive, checklist, claude_says, wait_until

# $LOG is beside the repo. A task's own script, in $LOG/<task>, runs before its commit.
AGENT = """
cat > "$LOG/prompt-$RALPH_ITERATION"
echo "$RALPH_ROLE $RALPH_TASK $RALPH_LANE" >> "$LOG/calls"
case $RALPH_ROLE in
  plan) cat "$LOG/answer"; exit ;;
  review) echo "<score>90</score>"; exit ;;
  merge) . "$LOG/merger"; exit ;;
esac
echo $$ > "$LOG/pid-$RALPH_TASK"
echo "$RALPH_TASK" > "$RALPH_TASK.txt"
[ ! -e "$LOG/$RALPH_TASK" ] || . "$LOG/$RALPH_TASK"
sed "s/\\[ \\] $RALPH_TASK\\$/[x] $RALPH_TASK/" PRD.md > "$LOG/plan-$$"
cat "$LOG/plan-$$" > PRD.md
echo "did $RALPH_TASK" >> progress.txt
git add -A && git commit -qm "$RALPH_TASK"
"""


def waits_for(name):
    return f'for _ in $(seq 6000); do [ -e "$LOG/{name}" ] && break; sleep 0.01; done\n'


class Lanes:
    def __init__(self, folder, ralph):
        self.folder, self._ralph = folder, ralph
        folder.mkdir()
        self.script(agent=AGENT, answer="{}", merger="", calls="")

    def script(self, **files):
        for name, text in files.items():
            (self.folder / name).write_text(text)

    def start(self, *more):
        command = shlex.join(["sh", str(self.folder / "agent")])
        return self._ralph.start("run", "--agent-command", command, "--parallel", 3, *more)

    def run(self, *more):
        return self._ralph.finish(self.start(*more))

    def calls(self, role):
        rows = [line.split() for line in (self.folder / "calls").read_text().splitlines()]
        return [row[1:] for row in rows if row[0] == role]

    def pid(self, task):
        return int(
            wait_until(lambda: (file := self.folder / f"pid-{task}").exists() and file.read_text())
        )


@pytest.fixture
def lanes(tmp_path, repo, ralph, monkeypatch):
    monkeypatch.setenv("LOG", str(tmp_path / "log"))
    repo.commit({"PRD.md": checklist("A", "B", "C"), "progress.txt": "start\n", "same.txt": "\n"})
    return Lanes(tmp_path / "log", ralph)


def branches(repo):
    return repo.git("branch", "--format=%(refname:short)").split()


def journal(repo):
    latest = latest_run(Store(repo.path / ".git/ralph-tui"))
    return latest.run if latest else Run()


def worktrees(repo):
    return len(repo.git("worktree", "list").splitlines())


def test_tasks_run_at_once_and_ticks_and_notes_merge_by_themselves(repo, lanes):
    repo.write({"mine.txt": "uncommitted"})
    lanes.script(A=waits_for("pid-C"), B=waits_for("pid-A") + "test -e ready || exit")

    result = lanes.run(
        "--review", "--setup", "touch ready; echo ready >> $(git rev-parse --git-path info/exclude)"
    )

    assert result.exit_code == 0
    assert sorted(lanes.calls("build")) == [["A", "1"], ["B", "2"], ["C", "3"]]
    assert (len(lanes.calls("review")), lanes.calls("merge")) == (3, [])
    assert repo.read("PRD.md") == "- [x] A\n- [x] B\n- [x] C\n"
    assert sorted(repo.read("progress.txt").splitlines()) == ["did A", "did B", "did C", "start"]
    assert (branches(repo), worktrees(repo), repo.git("status", "-s")) == (
        ["main"],
        1,
        "?? mine.txt",
    )


def test_a_task_starts_only_when_what_it_needs_is_merged(lanes):
    lanes.script(answer='Here:\n\n{"1": [3]}', A="test -e C.txt || exit")

    assert lanes.run().exit_code == 0
    assert [task for task, _ in lanes.calls("build")][-1] == "A"
    assert len(lanes.calls("build")) == 3


@pytest.mark.parametrize("answer", ["No idea.", '{"1": [2], "2": [1]}', '{"1": [9]}'])
def test_an_unusable_answer_means_in_order(lanes, answer):
    lanes.script(answer=answer)

    assert "go in order" in lanes.run().err
    assert lanes.calls("build") == [["A", "1"], ["B", "1"], ["C", "1"]]


@pytest.mark.parametrize(
    ("needed", "words"), [("T2", "T1 One → T2 Two → T1 One"), ("T9", "needs T9")]
)
def test_cycles_and_unknown_ids_are_refused_by_name(repo, lanes, needed, words):
    stories = [("T1", "One", needed), ("T2", "Two", "T1")]
    plan = [
        {"id": id, "title": title, "dependsOn": [on], "passes": False} for id, title, on in stories
    ]
    repo.commit({"prd.json": json.dumps(plan)})

    result = lanes.run("--plan", "prd.json")

    assert (result.exit_code, (lanes.folder / "calls").read_text()) == (1, "")
    assert words in result.err


def test_p_marks_let_neighbours_run_together(tmp_path):
    text = checklist("T001 Set up", "T002 [P] Left", "T003 [P] Right", "T004 Join")
    plan = parse_plan(tmp_path / "tasks.md", {"": text.encode()})
    first, left, right, join = (task.key for task in plan.tasks)

    assert stated_dependencies(plan) == {
        first: set(),
        left: {first},
        right: {first},
        join: {left, right},
    }


def test_an_ignored_plan_and_prompt_reach_the_lanes(repo, lanes):
    repo.git("rm", "-q", "--cached", "PRD.md", "progress.txt")
    repo.commit({".gitignore": "PRD.md\nPROMPT.md\nprogress.txt\n", "PROMPT.md": "Follow PRD.md"})
    lanes.script(A="test -e PROMPT.md || exit")

    assert lanes.run().exit_code == 0
    assert repo.read("PRD.md") == "- [x] A\n- [x] B\n- [x] C\n"
    assert (lanes.folder / "prompt-2").read_text().startswith("Follow PRD.md")
    assert sorted(repo.read("progress.txt").splitlines()) == ["did A", "did B", "did C", "start"]


@pytest.mark.parametrize(("merger", "exit_code"), [("echo both > same.txt", 0), ("exit 1", 3)])
def test_a_real_conflict_goes_to_a_merger_and_holds_no_other_lane(repo, lanes, merger, exit_code):
    lanes.script(A=waits_for("pid-B") + "echo A > same.txt", B="echo B > same.txt", merger=merger)

    assert lanes.run().exit_code == exit_code
    assert len(lanes.calls("merge")) == 1
    assert (repo.read("PRD.md").count("[x]"), len(branches(repo))) == (
        (2, 2) if exit_code else (3, 1)
    )


def test_the_base_moves_only_when_the_merged_result_passes(repo, lanes):
    lanes.script(A=waits_for("pid-B"))

    assert lanes.run("--check", "! { test -e A.txt && test -e B.txt; }").exit_code == 3
    assert sorted(repo.git("ls-files", "A.txt", "B.txt", "C.txt").split()) in (
        ["A.txt", "C.txt"],
        ["B.txt", "C.txt"],
    )


def test_the_variables_of_a_git_hook_do_not_lead_a_lane_astray(repo, lanes, monkeypatch):
    with monkeypatch.context() as as_in_a_hook:
        as_in_a_hook.setenv("GIT_DIR", str(repo.path / ".git"))
        as_in_a_hook.setenv("GIT_INDEX_FILE", str(repo.path / ".git/index"))
        assert lanes.run().exit_code == 0

    assert (repo.read("PRD.md").count("[x]"), repo.git("status", "-s")) == (3, "")


def test_checks_run_where_the_setup_has_run(repo, ralph, lanes):
    repo.commit({".gitignore": "deps\n"})

    result = lanes.run("--setup", "mkdir deps", "--check", "test -d deps")

    assert (result.exit_code, ralph.report()["read_before_merging"]) == (0, [])
    assert "✓ Setup lane 2: mkdir deps" in result.out
    assert "✗" not in result.out


def test_a_check_that_cannot_run_after_the_setup_builds_nothing(lanes):
    result = lanes.run("--setup", "true", "--check", "no-such-program")

    assert (result.exit_code, lanes.calls("build")) == (3, [])
    assert "no-such-program is not on PATH" in result.out


def test_the_next_run_tells_old_tasks_from_new(lanes):
    assert lanes.run("--setup", "false").out.count("Retry with a note") == 1

    out = lanes.run("--setup", "true").out

    assert "\nFrom the last run: A (ralph/a)" in out
    assert "held;" not in out and "[checks]" not in out


@pytest.mark.parametrize("committed", [True, False])
def test_the_doctor_refuses_what_lanes_would(repo, ralph, committed):
    plan = "- [ ] T1 One (depends on T2)\n- [ ] T2 Two" + " (depends on T1)" * committed
    repo.commit({"README": ""})
    (repo.commit if committed else repo.write)({"PRD.md": plan})

    for more, exit_code in (((), 0), (("--parallel", 2), 1)):
        assert ralph("doctor", "--agent-command", "true", *more).exit_code == exit_code


def test_the_limit_is_shared(lanes):
    assert lanes.run("-n", 2).exit_code == 4
    assert len(lanes.calls("build")) == 2


def test_one_lanes_usage_limit_holds_back_new_work_in_all(repo, ralph, lanes):
    repo.commit({"PRD.md": checklist(*"ABCD")})
    limited = 'echo "Claude AI usage limit reached|$(($(date +%s) + 3600))"; exit 1'
    later = waits_for("go")
    lanes.script(A=f'test -e "$LOG/go" || {{ {limited}; }}', B=later, C=later)
    run = lanes.start("-n", 0)
    wait_until(lambda: journal(repo).wait)

    lanes.script(go="")
    wait_until(lambda: [it.stage for it in journal(repo).task_progress].count("merged") == 2)
    ralph.wait_for_state("waiting")
    assert len(lanes.calls("build")) == 3
    ralph("resume")

    assert ralph.finish(run).exit_code == 0
    assert ralph.verdicts().count("done") == 4


def test_the_cost_budget_is_shared(repo, ralph, agent):
    tasks = [{"id": it, "title": it, "passes": False, "dependsOn": []} for it in "ABCDEFGH"]
    repo.commit({"prd.json": json.dumps({"userStories": tasks})})
    agent.pose_as("claude")
    for _ in tasks:
        agent.turn(events=claude_says("Ok"))  # $0.25 each

    assert ralph("run", "--parallel", 2, "--max-cost", "0.60").exit_code == 4

    assert ralph.report()["cost_usd"] in (0.75, 1.0)  # The other lane may have begun its second.


def test_a_held_lane_is_merged_anyway_at_the_users_word(repo, ralph, lanes):
    lanes.script(A=waits_for("go"), B="git add -A; git commit -qm half; touch $LOG/half; sleep 100")
    run = lanes.start()
    wait_until((lanes.folder / "half").exists)
    ralph("abort", "--lane", 2)
    [held] = wait_until(lambda: [it for it in journal(repo).task_progress if it.stage == "held"])

    send(Store(repo.path / ".git/ralph-tui"), commands.DecideHeldTask(("merge", held.task.key)))

    wait_until((repo.path / "B.txt").exists)
    lanes.script(go="")
    assert "Merged anyway, but not ticked: “B”." in ralph.finish(run).out


def test_one_lane_is_aborted_alone_and_the_next_run_picks_it_up(repo, ralph, lanes):
    lanes.script(B="test -e half || { touch half; sleep 100; }", A=waits_for("go"))
    run = lanes.start()
    pid = lanes.pid("B")
    wait_until(lambda: list((repo.path / "../home").rglob("half")))

    assert ralph("abort", "--lane", 2).exit_code == 0
    wait_until(lambda: not alive(pid))
    lanes.script(go="")

    assert ralph.finish(run).exit_code == 3
    assert (repo.read("PRD.md").count("[x]"), worktrees(repo)) == (2, 2)
    assert lanes.run().exit_code == 0
    assert ((repo.path / "half").exists(), worktrees(repo)) == (True, 1)


@pytest.mark.parametrize("how", ["abort", "kill"])
def test_an_abort_or_a_crash_reaches_all_lanes_and_loses_nothing(repo, ralph, lanes, how):
    lanes.script(**dict.fromkeys("ABC", "sleep 100"))
    run = lanes.start()
    pids = [lanes.pid(task) for task in "ABC"]

    run.kill() if how == "kill" else ralph("abort")
    ralph.finish(run)

    wait_until(lambda: not any(map(alive, pids)))
    assert worktrees(repo) == 4
    lanes.script(**dict.fromkeys("ABC", ""))
    assert lanes.run().exit_code == 0
    assert (branches(repo), worktrees(repo)) == (["main"], 1)


def test_pause_and_step_reach_all_lanes_and_undo_takes_back_a_merged_one(repo, ralph, lanes):
    repo.commit({"PRD.md": checklist(*"ABCDEFG")})
    run = lanes.start("--pause-after", 3)
    ralph.wait_for_state("paused", 4)
    ralph("note", "--sign", "Mind the gap")
    ralph("step")
    ralph.wait_for_state("paused", 7)
    assert repo.read("PRD.md").count("[x]") == 6

    assert ralph("undo").exit_code == 0
    assert repo.read("PRD.md").count("[x]") == 5
    ralph("resume")

    assert ralph.finish(run).exit_code == 0
    assert repo.git("status", "-s") == ""


def test_clashing_edits_to_an_ignored_plan_build_no_task_twice(repo, lanes):
    repo.git("rm", "-q", "--cached", "PRD.md")
    repo.commit({".gitignore": "PRD.md\n", "PRD.md": "Status: new\n\n" + checklist(*"ABC")})
    lanes.script(**dict.fromkeys("ABC", 'sed -i.log "s/new/by$RALPH_TASK/" PRD.md; rm PRD.md.log'))

    assert (lanes.run().exit_code, len(lanes.calls("build"))) == (0, 3)


def test_a_failing_setup_is_skipped_and_not_tried_for_ever(ralph, lanes):
    assert lanes.run("--setup", "false", "--on-stuck", "skip").exit_code == 3
    assert (sorted(ralph.report()["skipped"]), lanes.calls("build")) == (["A", "B", "C"], [])
