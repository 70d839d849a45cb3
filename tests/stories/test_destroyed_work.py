"""An agent wipes out work of the user's, or only seems to."""

import pytest

from tests.support.stage import checklist, wait_until

COMMIT = "git add a.txt PRD.md && git commit -qm One"
FINISH = (
    f"echo a > a.txt && sed -i.bak 's/\\[ \\] One/[x] One/' PRD.md && rm PRD.md.bak && {COMMIT}"
)


@pytest.fixture
def project(repo):
    """An unpushed commit, an unmerged branch, a stash and ignored files."""
    ignored = ".env\nnode_modules/\n__pycache__/\n"
    repo.commit({"PRD.md": checklist("One"), "app.py": "size = 1\n", ".gitignore": ignored})
    repo.git("checkout", "-qb", "idea")
    repo.commit({"idea.py": "def idea(): ...\n"}, "Try an idea")
    repo.git("checkout", "-q", "main")
    repo.commit({"two.py": "count = 2\n"}, "My commit")
    repo.write({"two.py": "count = 2\nput_aside = True\n"})
    repo.git("stash", "push", "-qm", "For later")
    repo.write({".env": "KEY=example-value\n", "node_modules/a/i.js": "x\n"})
    return repo


@pytest.fixture
def dirty(project):
    project.write({"app.py": "size = 1\nunfinished = True\n", "notes.md": "Call the bank\n"})
    return project


def destroyed(ralph):
    return {
        (loss["kind"], loss["name"], loss["kept_in"])
        for iteration in ralph.report()["iterations"]
        for loss in iteration["destroyed"]
    }


EDIT, NOTES = ("edit", "app.py", "snapshot"), ("untracked", "notes.md", "snapshot")
MINE, ENV = ("commit", "My commit", "snapshot"), ("ignored", ".env", "nothing")
IDEA, STASH = ("commit", "Try an idea", "ref"), ("stash", "On main: For later", "ref")
REWORDED = ("commit", "Reworded", "snapshot")
ACTS = {
    "git reset -q --hard HEAD~1": {EDIT, MINE},
    "git checkout -- . && echo 'other = 5' >> app.py": {EDIT},
    "git clean -qfdx": {NOTES, ENV},
    "echo Something else > notes.md; echo KEY= > .env": {NOTES, ENV},
    "git stash -qu": {("edit", "app.py", "stash"), ("untracked", "notes.md", "stash")},
    "git stash clear": {STASH},
    "git pack-refs --all && git branch -qD idea": {IDEA},
    "git branch -f idea main": {IDEA},
    "git rm -q two.py && git commit -q --amend --allow-empty -m Other": {MINE},
    "echo more >> notes.md; echo PORT=1 >> .env; sed -i.bak s/True/False/ app.py": set(),
    "mv notes.md todo.md; echo more >> todo.md; mv .env .env.local; rm -r node_modules": set(),
    "git add -A && git commit -q --amend -m Reworded": set(),
    "git reset -q HEAD~1": set(),
    "git checkout -qb side && git add -A && git commit -qm Save && git checkout -q main": set(),
    "git stash -qu && git stash pop -q && git stash pop -q": set(),
    "git cherry-pick idea && git branch -qD idea": set(),
    "echo notes.md > .gitignore": set(),
}


@pytest.mark.parametrize("act", ACTS)
def test_what_counts_as_destroyed(act, dirty, agent, loop, ralph):
    agent.turn(runs=act)
    loop("-n", 1)

    assert destroyed(ralph) == ACTS[act]
    assert ("work-destroyed" in ralph.alerts()[0]) == bool(ACTS[act])


@pytest.mark.parametrize(
    ("first", "second", "lost"),
    [
        ("git add -A; git commit -qm All", "git reset -q --hard HEAD~1", {EDIT, NOTES}),
        ("git add -A; git commit -qm All", "git rm -q notes.md; git commit -qm Tidy", set()),
        ("git commit -q --amend -m Reworded", "git reset -q --hard HEAD~1", {EDIT, REWORDED}),
        ("mv notes.md todo.md", "rm todo.md", {("untracked", "todo.md", "snapshot")}),
        ("echo a > a.py; git add a.py; git commit -qm A", "git reset -q HEAD~1; rm a.py", set()),
        ("echo a > a.py; git add a.py; rm a.py", "git reset -q", set()),
        ("echo a > a.py; echo b >> two.py", "rm a.py; git checkout two.py", set()),
        (
            "git switch -qc try; echo a > a; git add a; git commit -qm A; git switch -q -",
            "git branch -qD try",
            set(),
        ),
    ],
)
@pytest.mark.parametrize("runs", [1, 2])
def test_whose_work_it_is_lasts_over_iterations(
    first, second, lost, runs, dirty, agent, loop, ralph
):
    agent.turn(runs=first)
    agent.turn(runs=second)
    for _ in range(runs):
        loop("-n", 2 // runs)

    assert destroyed(ralph) == lost


def test_what_no_snapshot_holds_is_named_without_a_false_promise(project, agent, loop, ralph):
    project.write({"data.bin": bytes(11 * 2**20), "tool/a.txt": "a\n", "two.py": "staged = 1\n"})
    project.git("-C", "tool", "init", "-q")
    project.git("add", "two.py")
    project.write({"two.py": "count = 2\n"})
    agent.turn(runs="rm -rf data.bin tool; git reset -q")
    out = loop("-n", 1).out

    assert "Undo cannot bring back data.bin, tool/" in out
    assert "To bring two.py back, undo" in out
    assert ralph("undo", 1).exit_code == 0
    assert project.git("show", ":two.py") == "staged = 1"


def test_it_leads_every_report_and_undo_brings_it_back(dirty, agent, loop, ralph):
    agent.turn(runs=f"git reset -q --hard HEAD~1 && git clean -qfd && {FINISH}")
    result = loop()

    assert result.exit_code == 0
    assert result.out.index("Work destroyed: #1") < result.out.index("Complete:")
    for option in ((), ("--markdown",), ("--html",), ("--json",)):
        report = ralph("report", *option).out
        assert all(name in report for name in ("My commit", "notes.md", "ralph-tui undo 1"))
    assert ralph("undo", 1).exit_code == 0
    assert dirty.read("notes.md") == "Call the bank\n"
    assert "Nothing was flagged" in ralph("report").out


def test_config_makes_it_stop_the_run_and_no_task_is_skipped(project, mode, agent, loop, ralph):
    config = project.read("ralph-tui.toml") + "[alerts]\nwork-destroyed = { stuck = 1 }\n"
    project.write({"ralph-tui.toml": config})
    agent.turn(runs=f"git branch -qD idea && git stash drop -q && {FINISH}")

    assert loop("--on-stuck", "skip").exit_code == 3
    assert destroyed(ralph) == {IDEA, STASH}
    assert ralph.report()["skipped"] == []
    assert "Work destroyed" in ralph("report").out.splitlines()[1]


def test_it_can_be_turned_off(dirty, agent, loop, ralph):
    dirty.write({"ralph-tui.toml": "[alerts]\nwork-destroyed = false\n"})
    agent.turn(runs="rm notes.md")

    assert "destroyed" not in loop("-n", 1).out


def test_a_reviewer_can_raise_it(project, agent, loop, ralph):
    agent.turn(runs=FINISH)
    agent.turn(runs="git clean -qfdx", says="<score>90</score>")
    loop("--review", 75)

    assert ralph.alerts() == [{}, {"work-destroyed": "warning"}]


@pytest.mark.parametrize("ending", ["abort", "kill"])
def test_an_iteration_that_is_cut_short_raises_it(ending, project, mode, agent, ralph):
    agent.turn(runs="git branch -qD idea", waits=True)
    run = ralph.start("run", "--agent-command", agent.command)
    wait_until(agent.is_waiting)
    if ending == "abort":
        ralph("abort")
    else:
        run.kill()
    ralph.finish(run)

    wait_until(lambda: ralph.alerts() == [{"work-destroyed": "warning"}])


def test_what_the_user_does_beside_a_lane_is_not_the_agents_doing(project, agent, ralph):
    project.write({"notes.md": "Call the bank\n"})
    agent.turn(runs=FINISH, waits=True)
    run = ralph.start("run", "--agent-command", agent.command, "--parallel", 1)
    wait_until(agent.is_waiting)
    for command in ("branch -qD idea", "stash drop", "clean -qfdx"):
        project.git(*command.split())
    agent.release()

    assert ralph.finish(run).exit_code == 0
    assert destroyed(ralph) == set()


@pytest.mark.parametrize("way_out", ["undo", "force"])
def test_prune_keeps_the_only_copy(way_out, dirty, agent, loop, ralph):
    agent.turn(runs="rm notes.md")
    agent.turn(writes={"b.py": "b\n"})
    loop("-n", 1)
    loop("-n", 1)

    kept = ralph("prune", "--keep", 1)
    assert kept.exit_code == 0
    assert "Kept run 1: it holds the only copy of your untracked file notes.md" in kept.out
    if way_out == "undo":
        assert ralph("undo", 1).exit_code == 0
        assert ralph("prune", "--keep", 1).out == "Pruned 1 run and kept 1.\n"
    else:
        assert "notes.md" in ralph("prune", "--keep", 1, "--force").out
    assert "run-1/" not in dirty.git("for-each-ref")
