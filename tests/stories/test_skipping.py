import pytest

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


def test_three_at_most(mode, repo, agent, ralph, loop):
    repo.commit({"PRD.md": checklist(*"ABCD") + "  - Blocked by: none\n"})
    agent.turn()

    assert loop("--on-stuck", "skip", "-n", 0).exit_code == 3
    assert (ralph.report()["skipped"], len(agent.calls)) == (["A", "B", "C"], 12)


def test_the_task_that_the_agent_names_is_the_one_skipped(repo, agent, ralph, loop):
    repo.commit({"PRD.md": checklist("Parse input", "Draw charts")})
    agent.turn(says="I am stuck on Draw charts.")

    loop("--on-stuck", "skip", "-n", 3)

    assert ralph.report()["skipped"] == ["Draw charts"]


def test_a_stuck_run_never_blocks_the_next(mode, repo, agent, loop):
    repo.commit({"PRD.md": checklist("One")})
    for _ in range(4):
        agent.turn()
    agent.does("One")

    assert [loop().exit_code, loop().exit_code] == [3, 0]


@pytest.mark.parametrize(
    ("turn", "iterations"),
    [
        ({"complains": "Credit balance is too low", "exits": 1}, 1),
        ({"writes": {"PRD.md": ""}, "commits": True}, 1),
    ],
    ids=["billing", "plan-changed"],
)
@pytest.mark.parametrize("on_stuck", ["skip", "stop"])
def test_the_run_stops_when_no_task_is_to_blame(
    mode, repo, agent, ralph, loop, turn, iterations, on_stuck
):
    repo.commit({"PRD.md": checklist("Cart", "Tax", "Mail", "Logs") + "  - Blocked by: none\n"})
    agent.turn(**turn)

    result = loop("--on-stuck", on_stuck, "-n", 20)

    assert (result.exit_code, len(agent.calls), ralph.report()["skipped"]) == (3, iterations, [])


def test_what_waits_for_a_skipped_task_is_left_too(mode, repo, agent, ralph, loop):
    repo.commit({"PRD.md": checklist("T001 Cart", "T002 Pay (depends on T001)", "T003 Mail")})
    for _ in range(3):
        agent.turn()
    agent.does("T003 Mail")

    result = loop("--on-stuck", "skip")

    assert (result.exit_code, ralph.verdicts()) == (3, ["idle", "idle", "idle", "done"])
    assert "[x] T003 Mail" in repo.git("show", "main:PRD.md")
