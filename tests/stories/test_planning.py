import json

import pytest

from tests.support.stage import checklist

TICKETS = "- [ ] Store links\n  - A link can be read back\n- [ ] Redirect\n- [ ] Count clicks\n"


@pytest.fixture
def plan(ralph, agent):
    return lambda *arguments: ralph("plan", "--agent-command", agent.command, *arguments)


def test_a_goal_becomes_tickets_that_can_be_undone(repo, agent, ralph, plan):
    agent.turn(writes={"PRD.md": TICKETS}, commits=True, says="Planned.")

    result = plan("a URL", "shortener")

    assert result.exit_code == 0
    assert "│ Planned." in result.out
    assert agent.calls[0]["env"]["RALPH_ROLE"] == "plan"
    assert "The goal: a URL shortener" in agent.prompts[0]
    assert ralph("tasks", "--json").json["total"] == 3
    assert ralph("undo").exit_code == 0
    assert not (repo.path / "PRD.md").exists()


def test_it_is_retried_once_with_the_reason(repo, agent, plan):
    agent.turn(writes={"prd.json": "{oops"})
    agent.turn(writes={"prd.json": json.dumps([{"title": "One", "passes": False}])})

    assert plan("goal", "--plan", "prd.json").exit_code == 0
    assert "userStories" in agent.prompts[0]
    assert "line 1" in agent.prompts[1].partition("An earlier try")[2]


def test_a_second_failure_is_an_error_and_loses_no_task(repo, agent, plan):
    repo.commit({"TODO.md": "- [x] Old\n- [ ] Keep me\n"})
    agent.turn(writes={"TODO.md": TICKETS}, commits=True)

    result = plan("more")

    assert (result.exit_code, len(agent.calls)) == (1, 2)
    assert "are gone" in result.err
    assert repo.read("TODO.md") == "- [x] Old\n- [ ] Keep me\n"


@pytest.mark.parametrize(
    ("files", "arguments", "named", "written"),
    [
        ({"specs/a.md": "Shorten."}, [], "specs/*.md and those in its folders", "PRD.md"),
        ({"PRD.md": "Shorten."}, ["--from", "PRD.md"], "PRD.md", "IMPLEMENTATION_PLAN.md"),
    ],
)
def test_a_description_becomes_a_full_backlog(repo, agent, plan, files, arguments, named, written):
    repo.commit(files)
    agent.turn(writes={written: TICKETS})

    assert plan(*arguments).exit_code == 0
    assert f"Read {named}, and write the full backlog" in agent.prompts[0]


def test_with_nothing_to_plan_from_nothing_is_spent(agent, plan):
    agent.turn()
    assert (plan().exit_code, plan("--from", "gone.md").exit_code, agent.calls) == (2, 1, [])


def test_a_dry_run_shows_the_prompt_that_is_then_sent(repo, agent, ralph, loop):
    repo.commit({"PRD.md": checklist("One"), "PROMPT.md": "Mine"})
    agent.does("One")
    ralph("note", "mind the gap")
    options = ("--contract", "tdd", "--check", "true")

    shown = loop("--dry-run", *options).out

    assert agent.calls == []
    loop(*options)
    assert shown.endswith(agent.prompts[0])
    assert agent.command in shown
    assert [words in shown for words in ("test for it first", "`true`", "Mine")] == [
        True,
        True,
        False,
    ]
