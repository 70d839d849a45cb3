"""What ordinary agents do with git, under the gate and in lanes. See docs/safety.md."""

import os
import shlex
from pathlib import Path

import pytest

from tests.support.stage import GitRepo, checklist, wait_until

SECRET = "API_KEY=hunter2\n"
LARGE_FILE = "truncate -s 12000000 model.bin"
SCAFFOLD = "git init -q web && echo app > web/index.js"
COMMIT_IN = "git -C {0} add -A && git -C {0} commit -qm inside"


@pytest.fixture(autouse=True)
def project(repo, agent):
    repo.commit({"PRD.md": checklist("One"), "shared.txt": "start\n", ".gitignore": ".env\n"})
    repo.write({".env": SECRET})
    agent.play_only_builds()


@pytest.fixture(params=["gate", "lanes"])
def run(request, loop):
    """A run that gives each task a branch."""
    flags = ("--review",) if request.param == "gate" else ("--parallel", 1)
    return lambda *more: loop(*flags, *more)


def files_on(repo, branch):
    return repo.git("ls-tree", "-r", "--name-only", branch).split()


def subjects(repo, branch):
    return repo.git("log", "--format=%s", branch).split("\n")


def place_of(agent):
    return Path(agent.calls[0]["cwd"])


def add_hook(repo, name, script, folder=".git/hooks"):
    repo.write({f"{folder}/{name}": f"#!/bin/sh\n{script}\n"})
    (repo.path / folder / name).chmod(0o755)


def add_unrelated_branch(repo):
    repo.git("checkout", "-qb", "experiment")
    repo.commit({"shared.txt": "experiment\n"}, "my experiment")
    repo.git("checkout", "-q", "main")


def add_submodule(repo):
    library = GitRepo(repo.path.parent / "library")
    library.commit({"rates.py": "rate = 2\n"})
    repo.git("-c", "protocol.file.allow=always", "submodule", "-q", "add", str(library.path), "lib")
    repo.git("commit", "-qm", "Add the library")


# G1 and G5: work that no commit holds


@pytest.mark.parametrize(
    ("script", "commits", "kept", "named"),
    [
        (LARGE_FILE, False, "model.bin", "model.bin"),
        (SCAFFOLD, False, "web/index.js", "web/"),
        (f"{SCAFFOLD} && {COMMIT_IN.format('web')}", False, "web/index.js", "web/"),
        (f"{SCAFFOLD} && {COMMIT_IN.format('web')}", True, "web/index.js", "web/"),
        ("echo edit >> lib/rates.py", True, "lib/rates.py", "submodule lib"),
    ],
)
def test_work_that_cannot_be_merged_holds_the_task(repo, agent, run, script, commits, kept, named):
    add_submodule(repo)
    base = repo.git("rev-parse", "main")
    agent.does("One", runs=script, commits=commits)
    agent.turn()

    for result in (run(), run("-n", 1)):
        assert (result.exit_code, named in result.out) == (3, True)
        assert ((place_of(agent) / kept).exists(), repo.git("rev-parse", "main")) == (True, base)


@pytest.mark.parametrize(
    ("script", "fix", "merged"),
    [(LARGE_FILE, "true", "model.bin"), (SCAFFOLD, "rm -rf web/.git", "web/index.js")],
)
def test_a_retry_tells_the_agent_how_to_save_it(repo, agent, run, script, fix, merged):
    agent.does("One", runs=script, commits=False)
    agent.turn(runs=fix, commits=True)

    assert [run().exit_code, run().exit_code] == [3, 0]
    assert merged in files_on(repo, "main")
    assert merged.partition("/")[0] in agent.prompts[1]


def test_a_lane_has_the_submodules_and_keeps_commits_in_them(repo, agent, loop):
    add_submodule(repo)
    agent.does("One", runs=f"echo 3 > lib/rates.py && {COMMIT_IN.format('lib')}")

    result = loop("--parallel", 1, "--check", "test -f lib/rates.py")

    assert (result.exit_code, "submodule lib" in result.out) == (3, True)
    assert (place_of(agent) / "lib/rates.py").read_text() == "3\n"


def test_a_lane_with_an_unchanged_submodule_is_merged_and_removed(repo, agent, loop):
    add_submodule(repo)
    agent.does("One", runs="test -f lib/rates.py")

    assert (loop("--parallel", 1).exit_code, place_of(agent).exists()) == (0, False)


def test_a_lane_stays_for_what_only_it_holds_after_a_merge(repo, agent, loop):
    add_submodule(repo)
    agent.does("One")

    result = loop("--parallel", 1, "--check", "test -z $RALPH_LANE || echo x > lib/result")

    assert (result.exit_code, "only it holds lib" in result.err) == (0, True)
    assert (place_of(agent) / "lib/result").exists()


def test_lanes_are_not_complete_if_the_check_needs_a_file_that_was_ignored(repo, agent, loop):
    agent.does("One", runs="echo data.txt >> .gitignore; touch data.txt")

    result = loop("--parallel", 1, "--check", "test ! -d src || test -f data.txt")

    assert (result.exit_code, "a check fails" in result.out) == (3, True)


def test_a_skipped_tasks_leftovers_do_not_hold_the_next(repo, agent, run):
    repo.commit({"PRD.md": "- [ ] One\n- [ ] Two\n  - Blocked by: none\n"})
    agent.does("One", runs=f"{LARGE_FILE}; {SCAFFOLD}", commits=False)
    agent.does("Two", commits=False)

    assert run("--on-stuck", "skip").exit_code == 3
    assert [name for name in files_on(repo, "main") if "/" in name] == ["src/two.txt"]
    assert (place_of(agent) / "model.bin").exists()


def notebook_with_outputs(repo):
    repo.git("config", "filter.strip.clean", "grep -v OUTPUT")
    repo.commit({".gitattributes": "*.ipynb filter=strip\n", "n.ipynb": "cell\nOUTPUT\n"})
    (repo.path / "n.ipynb").chmod(0o600)


def test_a_held_task_leaves_the_users_files_exactly_as_they_were(repo, agent, loop):
    notebook_with_outputs(repo)
    agent.does("One", runs=f"echo more >> n.ipynb; {SCAFFOLD}", commits=False)

    assert (loop("--review").exit_code, repo.git("branch", "--show-current")) == (3, "main")
    assert repo.read("n.ipynb") == "cell\nOUTPUT\n"
    assert (repo.path / "n.ipynb").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    "then",
    [
        "git rm -qr --cached .",
        "echo more >> n.ipynb; git add n.ipynb",
        "echo more >> n.ipynb; echo mine >> shared.txt",
    ],
)
def test_a_merge_that_git_refuses_leaves_the_files_exactly_as_they_were(repo, agent, loop, then):
    notebook_with_outputs(repo)
    here = "echo one > shared.txt; git commit -qam one"
    on_the_base = "git checkout -q main; git commit -q --allow-empty -m two"
    agent.turn(runs=f"{here}; {on_the_base}; {then}")

    loop("--review", "--check", "test $(git branch --show-current) = main || cp -p n.ipynb ../seen")

    seen = repo.path.parent / "seen"
    assert ("OUTPUT" in seen.read_text(), seen.stat().st_mode & 0o777) == (True, 0o600)


def test_a_skip_puts_an_uncommitted_edit_back_exactly(repo, agent, loop):
    notebook_with_outputs(repo)
    repo.commit({"PRD.md": "- [ ] One\n- [ ] Two\n  - Blocked by: none\n"})
    add_hook(repo, "pre-commit", "false")
    agent.turn(runs="echo more >> n.ipynb")
    agent.turn(ticks="Two", runs="git commit -qnam two")

    assert loop("--review", "--review-rounds", 1, "--on-stuck", "skip").exit_code == 3
    assert repo.read("n.ipynb") == "cell\nOUTPUT\n"


def test_a_lane_does_not_merge_over_what_a_filter_hides(repo, agent, loop):
    notebook_with_outputs(repo)
    agent.does("One", runs="echo more >> n.ipynb")

    result = loop("--parallel", 1)

    assert (result.exit_code, "n.ipynb" in result.out) == (3, True)
    assert repo.read("n.ipynb") == "cell\nOUTPUT\n"


# G2: the user's files


@pytest.mark.parametrize("script", ["true", "git add .env", "echo PORT=1 >> .env"])
def test_a_new_gitignore_does_not_expose_the_users_file(repo, agent, ralph, loop, script):
    agent.does("One", runs=f"echo node_modules > .gitignore; {script}", commits=False)

    assert loop("--review").exit_code == 0

    assert repo.git("log", "--all", "--", ".env") == ""
    prompts = (repo.path / ".git/ralph-tui/runs").glob("*/*.prompt.md")
    assert [prompt for prompt in prompts if "hunter2" in prompt.read_text()] == []
    assert repo.read(".env").startswith(SECRET)


@pytest.mark.parametrize("then", ["true", "git rm -q --cached .env; git commit -qm oops"])
def test_a_users_file_that_the_agent_commits_holds_the_task(repo, agent, run, then):
    copy = f"cp -n {shlex.quote(str(repo.path / '.env'))} . 2>/dev/null"
    script = f"{copy}; : > .gitignore; git add -A; git commit -qm one; {then}"
    agent.does("One", runs=script, commits=False)

    held = run()
    assert (held.exit_code, "ignored .env" in held.out, repo.read(".env")) == (3, True, SECRET)
    assert repo.git("branch", "--show-current") == "main"

    assert (run().exit_code, repo.read(".env")) == (0, SECRET)
    assert (repo.git("log", "--branches", "--", ".env"), "one" in subjects(repo, "main")) == (
        "",
        True,
    )


@pytest.mark.parametrize("rules", [".gitignore", ".git/info/exclude"])
def test_a_file_that_a_reviewer_exposes_is_not_removed_with_its_changes(repo, agent, loop, rules):
    (agent.folder / "only-builds").unlink()
    repo.commit({".gitignore": "", rules: ".env\n", "other.txt": "1"})
    agent.does("One")
    agent.turn(writes={rules: ""}, says="<score>90</score>")

    assert (loop("--review").exit_code, repo.read(".env")) == (0, SECRET)


@pytest.mark.parametrize(("command", "commits"), [("mv", False), ("cp", False), ("mv", True)])
def test_a_renamed_or_copied_file_is_still_the_users(repo, agent, ralph, loop, command, commits):
    agent.does("One", runs=f"{command} .env old.env", commits=commits)

    assert loop("--review").exit_code == (3 if commits else 0)
    assert ("old.env" in files_on(repo, "main"), repo.read("old.env")) == (False, SECRET)
    if not commits:
        assert (ralph("undo", 1).exit_code, repo.read("old.env")) == (0, SECRET)


def test_a_moved_template_is_not_taken_for_the_users_copy_of_it(repo, agent, loop):
    repo.commit({"env.example": SECRET})
    agent.does("One", runs="mv env.example src/", commits=False)

    assert (loop("--review").exit_code, "src/env.example" in files_on(repo, "main")) == (0, True)


@pytest.mark.parametrize("commits", [False, True])
def test_a_lanes_own_file_with_the_name_of_the_users_is_kept(repo, agent, loop, commits):
    repo.write({"util.sh": "# my draft\n"})
    agent.does("One", runs="echo 'f() { :; }' > util.sh", commits=commits)

    held = loop("--parallel", 1)
    assert (held.exit_code, repo.read("util.sh")) == (3, "# my draft\n")
    assert "util.sh. Commit or move" in held.out

    (repo.path / "util.sh").unlink()
    assert (loop("--parallel", 1).exit_code, repo.read("util.sh")) == (0, "f() { :; }\n")


@pytest.mark.parametrize("script", ["git stash pop", "rm .env; mkdir .env; touch .env/x"])
def test_more_ways_to_take_the_users_work_are_reported(repo, agent, ralph, loop, script):
    repo.write({"shared.txt": "my stashed work\n"})
    repo.git("stash", "-q")
    agent.does("One", runs=script)

    loop("--review")

    assert "work-destroyed" in ralph.alerts()[0]


def test_a_users_file_stays_theirs_after_an_abort(repo, agent, ralph, loop):
    agent.does("One", runs=": > .gitignore", waits=True)
    agent.turn()
    started = ralph.start("run", "--review", "--agent-command", agent.command)
    wait_until(agent.is_waiting)
    ralph("abort")
    ralph.finish(started)

    assert (loop("--review").exit_code, repo.read(".env")) == (3, SECRET)
    assert ".env" not in files_on(repo, "main")


def test_a_file_that_the_user_adds_during_a_pause_is_theirs(repo, agent, ralph):
    repo.commit({".gitignore": ".env*\n"})
    agent.turn(writes={"half.py": "1"})
    agent.does("One", runs=": > .gitignore", commits=False)
    started = ralph.start("run", "--review", "--pause-after", 1, "--agent-command", agent.command)
    ralph.wait_for_state("paused")
    repo.write({".env.local": SECRET})
    ralph("resume")

    assert (ralph.finish(started).exit_code, ".env.local" in files_on(repo, "main")) == (0, False)


def test_a_file_that_the_user_commits_on_the_tasks_branch_is_merged(repo, agent, loop):
    agent.turn(writes={"half.py": "1"})
    agent.does("One")
    assert loop("--review", "-n", 1).exit_code == 4
    repo.git("checkout", "-q", "ralph/one")
    repo.git("add", "-f", ".env")
    repo.git("commit", "-qm", "It has no secret")

    assert (loop("--review").exit_code, ".env" in files_on(repo, "main")) == (0, True)


def test_what_a_task_installed_and_ignored_blocks_no_next_run(repo, agent, loop):
    agent.turn(writes={".gitignore": ".env\nnode_modules\n", "node_modules/x.js": "x"})
    agent.does("One")

    assert [loop("--review", "-n", 1).exit_code, loop("--review").exit_code] == [4, 0]
    assert "node_modules/x.js" not in files_on(repo, "main")


def test_a_file_managers_files_neither_block_nor_get_merged(repo, agent, run):
    repo.write({".DS_Store": "1"})
    agent.does("One", runs="touch src/.DS_Store")

    assert (run().exit_code, repo.read(".DS_Store")) == (0, "1")
    assert [name for name in files_on(repo, "main") if "DS_Store" in name] == []
    assert subjects(repo, "main") == ["feat: One", "start"]


def test_a_branch_named_ralph_in_any_case_leaves_room(repo, agent, loop):
    repo.git("branch", "Ralph")
    agent.does("One")

    assert loop("--review", "--no-merge").exit_code == 0
    assert subjects(repo, "ralph-one")[0] == "feat: One"


# G3: whose commits


@pytest.mark.parametrize(
    "script",
    [
        "git commit -qm one; git checkout -q main",
        "git commit -qm one; git checkout -q --detach HEAD~1",
        "git checkout -qb mine; git commit -qm one; git checkout -q main",
        "git checkout -q --detach; git commit -qm one",
        "git checkout -q main; git commit -qm one; git checkout -q -",
        "git commit -qm one; git checkout -q main; git merge -q -; git branch -qd ralph/one",
        "git commit -qm one src; git checkout -q main; git commit -qm tick",
        "git commit -qm one; git checkout -q experiment",
        "git commit -qm one; git branch -qD main",
    ],
)
def test_the_agents_commits_are_merged_wherever_it_ends_up(repo, agent, ralph, loop, script):
    add_unrelated_branch(repo)
    agent.does("One", runs=f"git add -A; {script}", commits=False)

    assert loop("--review").exit_code == 0

    assert ("one" in subjects(repo, "main"), "my experiment" in subjects(repo, "main")) == (
        True,
        False,
    )
    assert [it["verdict"] for it in ralph.iterations()] == ["done", "progress"]


@pytest.mark.parametrize("then", ["git rebase -q main", "git checkout -q main", "true"])
def test_a_commit_that_the_user_makes_on_the_base_meanwhile_stays(repo, agent, loop, then):
    user = (
        "git worktree add -q ../mine main && git -C ../mine commit -q --allow-empty -m hotfix"
        " && git worktree remove ../mine"
    )
    agent.turn(writes={"a.py": "1"}, runs=f"{user}; git add -A; git commit -qm one; {then}")

    assert loop("--review", "-n", 1).exit_code == 4
    assert (subjects(repo, "main"), subjects(repo, "ralph/one")[0]) == (["hotfix", "start"], "one")


def test_a_commit_that_the_user_makes_after_a_crash_stays_on_the_base(repo, agent, ralph, loop):
    agent.does("One", waits=True)
    started = ralph.start("run", "--review", "--agent-command", agent.command)
    wait_until(agent.is_waiting)
    started.kill()
    ralph.finish(started)
    wait_until(lambda: ralph.report()["iterations"][0]["commits"])
    repo.git("checkout", "-q", "main")
    repo.commit({"fix.txt": "1"}, "hotfix")
    hotfix = repo.git("rev-parse", "HEAD")
    repo.git("checkout", "-q", "ralph/one")

    result = loop("--review")

    assert (result.exit_code, "put back" in result.err) == (0, False)
    assert hotfix in repo.git("rev-list", "main")


@pytest.mark.parametrize(
    "script",
    [
        "git checkout -q experiment",
        "git checkout -qb mine experiment",
        "git merge -q experiment",
        "git reset -q --hard experiment",
    ],
)
def test_commits_that_are_not_the_tasks_are_never_merged(repo, agent, run, script):
    add_unrelated_branch(repo)
    work = "sed -i.bak 's/\\[ \\]/[x]/' PRD.md; rm PRD.md.bak; echo 1 > a.py"
    agent.turn(runs=f"{script}; {work}", commits="one")

    assert (run().exit_code, subjects(repo, "main")) == (3, ["start"])
    assert "one" in repo.git("log", "--branches", "--format=%s").split("\n")
    assert "my experiment" in subjects(repo, "experiment")


@pytest.mark.parametrize("rewrite", ["reset -q --soft HEAD~1", "commit -q --amend -m other"])
def test_another_branch_that_the_agent_rewrites_is_not_merged(repo, agent, run, rewrite):
    add_unrelated_branch(repo)
    agent.does("One", runs=f"git checkout -q experiment; git {rewrite}")

    assert (run().exit_code, subjects(repo, "main")) == (3, ["start"])


@pytest.mark.parametrize("script", [LARGE_FILE, SCAFFOLD])
def test_what_no_snapshot_holds_is_still_the_agents_in_the_next_run(repo, agent, loop, script):
    agent.turn(writes={"half.py": "1"}, runs=script)
    agent.turn(ticks="One")

    assert [loop("--review", "-n", 1).exit_code, loop("--review").exit_code] == [4, 3]


@pytest.mark.parametrize("ticks", [["One"], []])
def test_a_skip_waits_for_a_base_that_is_checked_out_elsewhere(repo, agent, loop, ticks):
    repo.commit({"PRD.md": "- [ ] One\n- [ ] Two\n  - Blocked by: none\n"})
    repo.commit({"ralph-tui.toml": "[alerts]\nno-progress = { warning = 1, stuck = 1 }\n"})
    agent.turn(runs=f"git worktree add -q ../mine main; {SCAFFOLD if ticks else ''}", ticks=ticks)
    agent.turn()
    agent.does("Two", commits=False)

    refused = loop("--review", "--on-stuck", "skip")

    assert (refused.exit_code, repo.git("branch", "--show-current")) == (1, "ralph/one")
    assert f"it is checked out in {repo.path.parent / 'mine'}" in refused.err
    assert "Switch that worktree to another branch" in refused.err

    repo.git("worktree", "remove", "../mine")

    assert loop("--review", "--on-stuck", "skip").exit_code == 3
    assert "src/two.txt" in files_on(repo, "main")


def test_a_skipped_tasks_branch_does_not_become_the_base(repo, agent, loop):
    agent.does("One", runs=SCAFFOLD, commits=False)
    loop("--review", "--on-stuck", "skip")
    repo.git("checkout", "-q", "ralph/one")

    refused = loop("--review")

    assert (refused.exit_code, "Switch to main first" in refused.err) == (1, True)


@pytest.mark.parametrize("where", ["true", "git checkout -q main"])
def test_a_reset_by_the_agent_takes_nothing_off_the_base(repo, agent, loop, where):
    repo.commit({"mine.py": "1"}, "unpushed")
    agent.turn(runs=f"{where}; git reset -q --hard HEAD~1")
    agent.does("One")

    assert loop("--review").exit_code == 0
    assert ("unpushed" in subjects(repo, "main"), repo.read("mine.py")) == (True, "1")


# G4: the gate's own commit


@pytest.mark.parametrize(
    ("script", "fix"),
    [
        ("git merge experiment", "git merge --abort"),
        ("git cherry-pick experiment", "git cherry-pick --abort"),
        ("git rebase experiment", "git rebase --abort"),
        ("git cherry-pick -n experiment", "echo both > shared.txt; git add shared.txt"),
        ("git cherry-pick -n experiment; git add -A", "echo both > shared.txt"),
        ("git cherry-pick -n experiment; git commit -qam oops", "echo both > shared.txt"),
    ],
)
def test_an_open_conflict_goes_back_to_the_agent(repo, agent, run, script, fix):
    add_unrelated_branch(repo)
    agent.does(
        "One",
        runs=f"echo one > shared.txt; git add -A; git commit -qm one; {script}; true",
        commits=False,
    )
    agent.turn(runs=fix)

    assert (run().exit_code, len(agent.calls)) == (0, 2)
    assert repo.git("show", "main:shared.txt") in ("one", "both")


def test_a_conflict_that_stays_open_holds_the_task_and_a_skip_clears_it(repo, agent, run):
    add_unrelated_branch(repo)
    repo.commit({"PRD.md": "- [ ] One\n- [ ] Two\n  - Blocked by: none\n", "shared.txt": "main\n"})
    agent.turn(writes={"one.py": "1"}, ticks="One", runs="git merge experiment; true")
    agent.turn()
    agent.turn()
    agent.does("Two", commits=False)

    assert run("--on-stuck", "skip").exit_code == 3

    assert (repo.read("shared.txt"), repo.git("status", "--porcelain")) == ("main\n", "")
    assert ("src/two.txt" in files_on(repo, "main"), "one.py" in files_on(repo, "main")) == (
        True,
        False,
    )


@pytest.mark.parametrize(
    "damage",
    [
        'rm "$(git rev-parse --git-path index)"',
        'echo garbage > "$(git rev-parse --git-path index)"',
        "git rm -qr --cached .",
        "git rm -qr --cached .; git add src; git commit -qm one",
    ],
)
def test_a_damaged_index_deletes_nothing(repo, agent, run, damage):
    add_submodule(repo)
    files = files_on(repo, "main")
    agent.does("One", runs=damage, commits=False)

    assert run().exit_code == 0
    assert files_on(repo, "main") == [*files, "src/one.txt"]


@pytest.mark.parametrize(
    ("name", "script"),
    [
        ("pre-commit", "! git diff --cached | grep TOKEN"),
        ("commit-msg", 'grep -q ^feat "$1" || { echo TOKEN; exit 1; }'),
    ],
)
@pytest.mark.parametrize("folder", [".git/hooks", "hooks"])
def test_what_a_hook_refuses_goes_back_to_the_agent(repo, agent, run, name, script, folder):
    if folder == "hooks":
        repo.git("config", "core.hooksPath", folder)
        repo.write({".git/info/exclude": "/hooks\n"})
    add_hook(repo, name, script, folder)
    agent.turn(writes={"config.py": "TOKEN = 1\n"}, ticks="One")
    agent.turn(writes={"config.py": "clean = 1\n"}, commits="feat: config")

    assert run().exit_code == 0

    assert f"The {name} hook refused" in agent.prompts[1]
    assert "TOKEN" in agent.prompts[1]
    assert "TOKEN" not in repo.git("log", "-p", "main")


def test_a_hook_that_always_refuses_holds_the_task_across_runs(repo, agent, run):
    add_hook(repo, "pre-commit", "exit 1")
    agent.turn(writes={"config.py": "1"}, ticks="One")
    agent.turn()

    assert [run().exit_code, run().exit_code, subjects(repo, "main")] == [3, 3, ["start"]]
    assert (place_of(agent) / "config.py").exists()


def test_a_hook_may_reformat_but_not_add_the_users_file(repo, agent, loop):
    reformat = "grep -q tidy a.py || { echo tidy > a.py; exit 1; }; git add -f .env"
    add_hook(repo, "pre-commit", reformat)
    agent.turn(writes={"a.py": "messy\n"}, ticks="One")

    assert (loop("--review").exit_code, len(agent.calls)) == (0, 1)
    assert (repo.git("show", "main:a.py"), ".env" in files_on(repo, "main")) == ("tidy", False)


def test_an_abort_stops_a_hook_and_the_next_run_goes_on(repo, agent, ralph, loop, tmp_path):
    waiting = tmp_path / "waiting"
    add_hook(repo, "pre-commit", f"touch {shlex.quote(str(waiting))}; exec sleep 600")
    agent.turn(writes={"a.py": "1"}, ticks="One")
    agent.turn()
    started = ralph.start("run", "--review", "--agent-command", agent.command)
    wait_until(waiting.exists)

    assert (ralph("abort").exit_code, ralph.finish(started).exit_code) == (0, 130)

    os.remove(repo.path / ".git/hooks/pre-commit")
    assert (loop("--review").exit_code, "a.py" in files_on(repo, "main")) == (0, True)
