"""A plan that is renamed, archived, sloppily written or broken."""

import json

import pytest

from tests.support.stage import checklist

ARCHIVE = "mkdir -p done && mv PRD.md done/shop.md"


def stories(cart, till, comma=""):
    tasks = [{"title": "Cart", "passes": cart}, {"title": "Till", "passes": till}]
    return {"prd.json": json.dumps(tasks, indent=1).replace("\n]", f"{comma}\n]")}


def test_a_moved_plan_is_followed_by_this_run_and_the_next(mode, repo, agent, ralph, loop):
    repo.commit({"PRD.md": checklist("Cart", "Till", "Mail") + "  - Blocked by: none\n"})
    agent.does("Cart", runs=ARCHIVE)
    agent.does("Till", "Mail", plan="done/shop.md")

    assert loop("-p", "Work from PRD.md.", "-n", 2).exit_code == 4
    assert (ralph.verdicts(), ralph.alerts()) == (["done", "done"], [{}, {}])
    assert ralph.report()["left"] == ["Mail"]
    assert "The plan is done/shop.md." in agent.prompts[1]

    assert loop("--plan", "PRD.md").exit_code == 0
    assert repo.read("done/shop.md").count("[x]") == 3


@pytest.mark.parametrize("ignored", ["/PRD.md\n", "/done/\n"], ids=["from", "to"])
def test_a_plan_moves_from_or_to_an_ignored_place(ignored, mode, repo, agent, ralph, loop):
    repo.commit({".gitignore": ignored, "PRD.md": checklist("Cart") + "  - Blocked by: none\n"})
    agent.does("Cart", runs=ARCHIVE)

    assert (loop().exit_code, ralph.alerts()) == (0, [{}])
    assert "[x] Cart" in repo.read("done/shop.md")


def test_undo_moves_the_plan_back(repo, agent, ralph, loop):
    repo.write({"PRD.md": checklist("Cart", "Till")})  # It is the user's, and uncommitted.
    agent.does("Cart", runs=ARCHIVE)
    loop("-n", 1)
    assert ralph.alerts() == [{}]

    assert ralph("undo").exit_code == 0

    assert ralph.report()["left"] == ["Cart", "Till"]
    assert not (repo.path / "done/shop.md").exists()


def test_a_broken_plan_is_repaired_with_the_error_in_the_prompt(mode, repo, agent, ralph, loop):
    repo.commit(stories(False, False))
    agent.turn(writes={"cart.py": "cart = 1\n", **stories(True, False, ",}")}, commits=True)
    agent.turn(writes=stories(True, False, ","), commits=True)
    agent.turn(writes={"till.py": "till = 1\n", **stories(True, True, ",")}, commits=True)

    result = loop()

    assert (result.exit_code, ralph.alerts()) == (0, [{"plan-changed": "warning"}, {}, {}])
    has_error = ["prd.json, line 9: not valid JSON" in prompt for prompt in agent.prompts]
    assert has_error == [False, True, False]
    assert (result.out + result.err).count("has a comment or a trailing comma") == 1


def test_a_plan_that_stays_broken_stops_the_run(mode, repo, agent, ralph, loop):
    repo.commit(stories(False, False))
    agent.turn(writes={"prd.json": "[{"})

    assert loop("--on-stuck", "skip").exit_code == 3
    assert [alerts["plan-changed"] for alerts in ralph.alerts()] == ["warning", "stuck"]
