"""What counts as progress, where the snapshots or the agent's exit would say otherwise."""

from tests.support.stage import GitRepo, checklist


def test_work_in_an_ignored_nested_repo_is_work(repo, agent, ralph, loop):
    repo.commit({"PRD.md": checklist("One"), ".gitignore": "/api/\n"})
    GitRepo(repo.path / "api").commit({"app.py": "", ".gitignore": "*.pyc\n"})
    agent.turn(runs="cd api && echo 1 >> app.py && git commit -qam more")
    agent.turn(runs="cd api && echo 1 > app.pyc && echo fine > STATUS.md")
    agent.turn(runs="echo 1 > api/new.py")

    loop("-n", 3)

    assert ralph.verdicts() == ["progress", "idle", "progress"]


def test_an_iteration_that_is_cut_off_at_work_is_no_agent_error(repo, agent, ralph, loop):
    repo.commit({"PRD.md": checklist("One")})
    out_of_context = {"complains": "Prompt is too long\n", "exits": 1}
    agent.turn(writes={"a.py": "1"}, **out_of_context)
    agent.turn(**out_of_context)

    loop("-n", 2)

    assert ralph.verdicts() == ["failed", "failed"]
    assert ralph.report()["wasted"] == [2]
    assert ralph.alerts() == [{}, {"agent-error": "warning"}]


def test_a_file_can_be_declared_to_be_work(repo, agent, ralph, loop):
    repo.commit({"PRD.md": checklist("One"), "ralph-tui.toml": 'bookkeeping = ["!reports/"]\n'})
    agent.turn(writes={"reports/a.md": "1"})
    agent.turn(writes={"REPORT.md": "1"})

    loop("-n", 2)

    assert ralph.verdicts() == ["progress", "idle"]


def test_five_iterations_that_only_tick_are_stuck(mode, repo, agent, ralph, loop):
    titles = [f"Part {letter}" for letter in "ABCDEFG"]
    repo.commit({"PRD.md": checklist(*titles) + "  - Blocked by: none\n"})
    agent.does(*titles, writes={})

    assert loop("--on-stuck", "skip").exit_code == 3
    assert [alerts["empty-tick"] for alerts in ralph.alerts()] == [*["warning"] * 4, "stuck"]
