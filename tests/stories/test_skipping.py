from tests.support.stage import checklist


def test_a_stuck_task_is_set_aside_and_the_rest_get_done(repo, agent, ralph, loop):
    repo.commit({"PRD.md": checklist("Hard", "Easy")})
    for attempt in range(3):
        agent.turn(writes={"broken": f"try {attempt}"}, commits=True)
    agent.does("Easy")

    result = loop("--on-stuck", "skip", "--check", "test ! -e broken")

    assert result.exit_code == 3
    assert "Skipped: “Hard”" in result.out
    assert ralph.report()["skipped"] == ["Hard"]
    assert ralph.verdicts() == ["failed", "failed", "failed", "done"]
    assert "- Hard" in agent.prompts[3]
    assert agent.prompts[3].endswith("- Hard\n")
    assert ralph("redo").exit_code == 0
    assert repo.read("broken") == "try 2"


def test_three_at_most(repo, agent, ralph, loop):
    repo.commit({"PRD.md": checklist(*"ABCDE")})
    agent.turn()

    assert loop("--on-stuck", "skip", "-n", 0).exit_code == 3
    assert (ralph.report()["skipped"], len(agent.calls)) == (["A", "B", "C"], 12)


def test_the_task_that_the_agent_names_is_the_one_skipped(repo, agent, ralph, loop):
    repo.commit({"PRD.md": checklist("Parse input", "Draw charts")})
    agent.turn(says="I am stuck on Draw charts.")

    loop("--on-stuck", "skip", "-n", 3)

    assert ralph.report()["skipped"] == ["Draw charts"]


def test_a_stuck_run_never_blocks_the_next(repo, agent, loop):
    repo.commit({"PRD.md": checklist("One")})
    for _ in range(4):
        agent.turn()
    agent.does("One")

    assert [loop().exit_code, loop().exit_code] == [3, 0]
