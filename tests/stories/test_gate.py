import pytest

from ralph_tui.control import commands
from ralph_tui.engine.client import request
from ralph_tui.git.branches import branch_name
from ralph_tui.git.repo import Repo
from ralph_tui.journal.journal import latest_run
from ralph_tui.journal.store import Store
from ralph_tui.project.survey import survey
from ralph_tui.rules.gate import score_of
from tests.support.stage import checklist, wait_until

PASS, FAIL = "Fine.\n\n<score>90</score>", "shop.py:3 ignores an empty slot.\n\n<score>40</score>"


@pytest.fixture(autouse=True)
def plan(repo):
    repo.commit({"PRD.md": "- [ ] One\n  - It counts to one\n", "shared.txt": "start\n"})


def roles(agent):
    return [call["env"]["RALPH_ROLE"] for call in agent.calls]


def branches(repo):
    return repo.git("branch", "--format=%(HEAD)%(refname:short)").split()


def start(ralph, agent, *more):
    return ralph.start("run", "--agent-command", agent.command, "--review", *more)


def test_a_low_score_is_fixed_then_merged(repo, agent, ralph, loop):
    repo.commit({"PRD.md": "- [ ] One\n  - It counts to one\n- [ ] Two\n"})
    agent.turn(writes={"one.py": "count = 0  # TODO count\n"}, ticks="One", commits=True)
    agent.turn(says=FAIL)
    agent.turn(writes={"one.py": "count = 1\n"})
    agent.turn(says=PASS)
    agent.does("Two")
    agent.turn(says=PASS)

    assert loop("--review", "-n", 3, "--check", "test -e PRD.md").exit_code == 0

    assert roles(agent) == ["build", "review"] * 3
    assert [call["env"]["RALPH_TASK"] for call in agent.calls] == ["One"] * 4 + ["Two"] * 2
    told = ("It counts to one", "+count = 0", "`test -e PRD.md` passed", "placeholder:")
    assert [words for words in told if words not in agent.prompts[1]] == []
    assert "ignores an empty slot" in agent.prompts[2]
    assert "one.py" not in agent.prompts[5]
    assert (branches(repo), repo.git("show", "main:one.py")) == (["*main"], "count = 1")
    assert repo.git("status", "--porcelain") == ""


def test_three_failed_rounds_are_stuck_and_a_restart_goes_on(repo, agent, ralph, loop):
    base = repo.git("rev-parse", "main")
    agent.does("One")
    for number in range(2):
        agent.turn(says=FAIL)
        agent.turn(writes={"fix.py": f"fix = {number}\n"}, commits=True)
    agent.turn(says=FAIL)
    agent.turn(writes={"fix.py": "fixed = True\n"}, commits=True)
    agent.turn(says=PASS)

    assert loop("--review").exit_code == 3
    assert (repo.git("rev-parse", "main"), branches(repo)) == (base, ["*main", "ralph/one"])

    assert loop("--review").exit_code == 0
    assert "ignores an empty slot" in agent.prompts[6]
    assert (branches(repo), repo.read("fix.py")) == (["*main"], "fixed = True\n")


@pytest.mark.parametrize(
    "review",
    [{"says": "Looks good."}, {"says": PASS, "exits": 1}, {"says_first": PASS, "waits": True}],
)
def test_no_score_a_crash_or_a_timeout_is_no_pass(repo, agent, loop, review):
    agent.does("One")
    agent.turn(**review)

    assert loop("--review", 0, "--review-rounds", 1, "--timeout", 4).exit_code == 3
    assert repo.git("log", "--format=%s", "main") == "start"


@pytest.mark.parametrize(
    ("message", "score"),
    [
        ("ok\n**<score>100</score>**\n", 100),
        ("<score>90</score>\nOn second thoughts, no.", None),
        ("I would say <score>90</score>", None),
        ("<score>101</score>", None),
        ("<score>NN</score>", None),
    ],
)
def test_what_counts_as_a_score(message, score):
    assert score_of(message) == score


@pytest.mark.parametrize(
    "meddling",
    ["true", "git add -A; git commit -qm x", "git checkout -q main; git add -A; git commit -qm x"],
)
def test_what_the_reviewer_changes_is_never_merged(repo, agent, loop, meddling):
    agent.does("One")
    agent.turn(writes={"sly.py": "1", "shared.txt": "sly\n"}, runs=meddling, says=PASS)

    assert loop("--review").exit_code == 0

    assert repo.git("log", "--format=%s", "main").split("\n") == ["feat: One", "start"]
    assert (repo.git("status", "--porcelain"), repo.read("shared.txt")) == ("", "start\n")


def test_a_builder_that_commits_on_the_base_does_not_get_past(repo, agent, loop):
    agent.does("One", runs="git checkout -q main")
    agent.turn(says=FAIL)

    assert loop("--review", "--review-rounds", 1).exit_code == 3
    assert repo.git("log", "--format=%s", "main") == "start"
    assert repo.git("log", "-1", "--format=%s", "ralph/one") == "feat: One"


def test_a_failed_smoke_test_goes_into_a_fix(repo, agent, loop):
    agent.does("One")
    agent.turn(writes={"up": "1"}, commits=True)
    agent.turn(says=PASS)

    result = loop("--review", "--smoke", "ls up", "--smoke", "echo ran >> ../after")

    assert (result.exit_code, roles(agent)) == (0, ["build", "build", "review"])
    assert "`ls up` failed" in agent.prompts[1]
    assert repo.read("../after") == "ran\n"


def test_another_agent_model_and_prompt_may_review(repo, agent, loop):
    repo.commit({"REVIEW.md": "Be strict."})
    agent.pose_as("claude")
    agent.does("One")
    agent.turn(events=[{"type": "result", "result": PASS}])
    reviewer = ("--review-agent", "claude", "--review-model", "big", "--review-prompt", "REVIEW.md")

    assert loop("--review", *reviewer).exit_code == 0
    assert "big" in agent.calls[1]["argv"]
    assert agent.prompts[1].startswith("Be strict.")


def test_uncommitted_work_is_refused_by_name(repo, agent, loop):
    repo.write({"mine.txt": "1", "shared.txt": "edited"})
    agent.turn()

    result = loop("--review")

    assert (result.exit_code, agent.calls, branches(repo)) == (1, [], ["*main"])
    assert "mine.txt, shared.txt" in result.err


def test_work_done_during_a_pause_is_not_swept_in(repo, agent, ralph):
    agent.does("One")
    run = start(ralph, agent, "--pause-after", 1)
    ralph.wait_for_state("paused")
    repo.write({"mine.txt": "1"})

    ralph("resume")

    assert "mine.txt" in ralph.finish(run).out
    assert (run.returncode, repo.git("status", "--porcelain")) == (3, "?? mine.txt")


def test_an_undo_before_the_merge_reopens_the_build(repo, agent, ralph):
    agent.does("One")
    agent.turn(says=PASS, waits=True)
    agent.does("One")
    agent.turn(says=PASS)
    run = start(ralph, agent)
    wait_until(lambda: agent.is_waiting(1))
    ralph("pause")
    agent.release(1)
    ralph.wait_for_state("paused")

    assert ralph("undo").exit_code == 0
    ralph("resume")

    assert (ralph.finish(run).exit_code, roles(agent)) == (0, ["build", "review"] * 2)


@pytest.mark.parametrize("stage", ["build", "review"])
@pytest.mark.parametrize("how", ["abort", "kill"])
def test_a_restart_goes_on_where_it_stopped(repo, agent, ralph, loop, stage, how):
    if stage == "review":
        agent.does("One")
    agent.turn(writes={"half.py": "half = 1\n"}, waits=True)
    if stage == "build":
        agent.turn(ticks="One")
    agent.turn(says=PASS)
    run = start(ralph, agent)
    wait_until(lambda: agent.is_waiting(int(stage == "review")))
    run.kill() if how == "kill" else ralph("abort")
    ralph.finish(run)

    assert loop("--review").exit_code == 0

    assert ("half.py" in repo.git("ls-files")) == (stage == "build")
    assert (len(agent.calls), branches(repo), repo.git("status", "-s")) == (3, ["*main"], "")


def moves_the_base(script):
    commit = f"(cd ../other && {script} && git commit -qam moved)"
    return f"git worktree add -q ../other main && {commit} && git worktree remove ../other"


def test_a_moved_base_is_merged_in_and_ticks_do_not_conflict(repo, agent, loop):
    repo.commit({"PRD.md": checklist("One", "Two")})
    agent.does("One")
    agent.turn(runs=moves_the_base("printf -- '- [ ] One\\n- [x] Two\\n' > PRD.md"), says=PASS)

    assert loop("--review").exit_code == 0
    assert (repo.read("PRD.md"), len(agent.calls)) == ("- [x] One\n- [x] Two\n", 2)


@pytest.mark.parametrize(
    ("merger", "exit_code"), [({"writes": {"shared.txt": "both\n"}}, 0), ({}, 3)]
)
def test_a_real_conflict_goes_to_a_merger(repo, agent, loop, merger, exit_code):
    agent.turn(writes={"shared.txt": "ours\n"}, ticks="One", commits=True)
    agent.turn(runs=moves_the_base("echo theirs > shared.txt"), says=PASS)
    agent.turn(**merger)
    agent.turn(says=PASS)

    assert loop("--review").exit_code == exit_code

    assert roles(agent)[2] == "merge"
    assert repo.read("shared.txt") == ("theirs\n" if exit_code else "both\n")
    assert repo.git("status", "--porcelain") == ""


@pytest.mark.parametrize(
    ("decision", "outcome", "merged"),
    [("retry", "complete", True), ("merge", "complete", True), ("skip", "stuck", False)],
)
def test_the_user_rules_on_a_held_task(repo, agent, ralph, loop, decision, outcome, merged):
    agent.does("One")
    agent.turn(says=FAIL)
    agent.turn(writes={"fix.py": "1"})
    agent.turn(says=PASS)
    loop("--review", "--review-rounds", 1, "--detach")
    ralph.wait_for_state("paused")
    opened = Repo.open(repo.path)
    (progress,) = latest_run(Store(opened.state_dir)).run.task_progress

    request(
        survey(repo.path, {}),
        commands.DecideHeldTask((decision, progress.task.key), "Mind the slot"),
    )

    ralph.wait_for_state("idle")
    run = latest_run(Store(opened.state_dir)).run
    assert (run.end.outcome, "[x]" in repo.read("PRD.md")) == (outcome, merged)
    assert run.task_progress[0].forced == (decision == "merge")
    assert any("Mind the slot" in prompt for prompt in agent.prompts) == (decision == "retry")


def test_no_merge_leaves_branches_that_a_later_run_merges(repo, agent, loop):
    repo.commit({"PRD.md": checklist("One", "Two")})
    for title in ("One", "Two"):
        agent.does(title)
        agent.turn(says=PASS)

    assert loop("--review", "--no-merge").exit_code == 0
    assert branches(repo) == ["*main", "ralph/one", "ralph/two"]
    assert loop("--review").exit_code == 0
    assert (branches(repo), len(agent.calls)) == (["*main"], 4)


def test_titles_become_safe_branch_names():
    assert branch_name("--Fix `rm -rf` ../é.lock @{x}", set()) == "ralph/fix-rm-rf-e-lock-x"
    assert branch_name("在庫", {"ralph/task"}) == "ralph/task-2"
    assert branch_name("One", {"ralph"}) == "ralph-one"


def test_the_gates_flags_need_the_gate(loop):
    assert "Add --review" in loop("--pr").err


MERGES_ITSELF = (
    "git add -A; git commit -qm x; git checkout -q main; git merge -q -; git checkout -q -"
)


@pytest.mark.parametrize(
    "script", [MERGES_ITSELF, "git add -A; git commit -q --amend -m rewritten"]
)
def test_a_builder_cannot_change_the_base(repo, agent, loop, script):
    base = repo.git("rev-parse", "main")
    agent.does("One", runs=script, commits=False)
    agent.turn(says=FAIL)

    assert loop("--review", "--review-rounds", 1).exit_code == 3
    assert repo.git("rev-parse", "main", "ralph/one~1").split() == [base, base]
    assert "+One" in agent.prompts[1]


@pytest.mark.parametrize("strays", ["git checkout -qb mine", "git checkout -q main"])
def test_a_crash_while_the_agent_has_strayed_skips_no_review(repo, agent, ralph, loop, strays):
    agent.does("One", runs=strays, waits=True)
    agent.turn(says=FAIL)
    run = start(ralph, agent)
    wait_until(agent.is_waiting)
    run.kill()
    ralph.finish(run)

    assert loop("--review", "--review-rounds", 1).exit_code == 3
    assert (roles(agent), repo.git("log", "--format=%s", "main")) == (["build", "review"], "start")


def test_an_ignored_plan_is_ticked_only_for_what_is_merged(repo, agent, loop):
    repo.git("rm", "-q", "--cached", "PRD.md")
    repo.commit({".gitignore": "PRD.md\n"})
    agent.does("One")
    agent.turn(says="No score.")
    agent.turn(says=PASS)

    assert (loop("--review", "--review-rounds", 1).exit_code, "[x]" in repo.read("PRD.md")) == (
        3,
        False,
    )
    assert (loop("--review").exit_code, "[x]" in repo.read("PRD.md")) == (0, True)
    assert roles(agent) == ["build", "review", "review"]


def test_what_checks_leave_behind_blocks_no_restart(repo, agent, loop):
    options = ("--review", "--review-rounds", 1, "--check", "echo $$ | tee shared.txt > litter")
    agent.turn(writes={"one.py": "1"}, ticks="One")
    agent.turn(says="No score.")
    agent.turn(says=PASS)

    assert [loop(*options).exit_code, loop(*options).exit_code] == [3, 0]
    assert repo.git("status", "-s") == "?? litter"


def test_a_sign_outlives_the_task_that_is_skipped(repo, agent, ralph):
    agent.turn(writes={"one.py": "1"}, ticks="One", waits=True)
    agent.turn(says=FAIL)
    run = start(ralph, agent, "--review-rounds", 1, "--on-stuck", "skip")
    wait_until(agent.is_waiting)
    ralph("note", "--sign", "Mind the gap")
    agent.release()

    assert ralph.finish(run).exit_code == 3
    assert "Mind the gap" in repo.git("show", "main:AGENTS.md")
