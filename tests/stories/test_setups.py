"""The ways people lay out a loop. Each runs with no configuration."""

import json

import pytest

from tests.support.stage import checklist, claude_says


@pytest.fixture(autouse=True)
def nothing_new_in_the_work_tree(repo, agent):
    agent.pose_as("claude")
    yield
    assert repo.git("status", "--porcelain", "--ignored") == ""


def test_claude_md_is_the_contract(repo, agent, ralph):
    contract = "Each iteration, do one item of fix_plan.md.\n"
    repo.commit({"CLAUDE.md": contract, "fix_plan.md": checklist("One"), "TODO.md": "- [ ] No\n"})
    agent.does("One", events=claude_says("Done."))

    assert ralph("run").exit_code == 0
    assert agent.prompts == [contract]
    assert ralph.report()["cost_usd"] == 0.25


def test_prd_json_with_no_prompt(repo, agent, ralph):
    def prd(passes):
        return json.dumps({"userStories": [{"id": "US-1", "title": "Log in", "passes": passes}]})

    repo.commit({"prd.json": prd(False), "progress.txt": ""})
    agent.turn(writes={"prd.json": prd(True), "a.py": "1"}, commits=True, events=claude_says("Ok"))

    assert ralph("run").exit_code == 0
    assert "prd.json" in agent.prompts[0]
    assert "progress.txt" in agent.prompts[0]


def test_an_issue_folder(repo, agent, ralph):
    issues = {"issues/1.md": "# Parse\n\nRead the file.\n", "issues/2.md": "# Print\n\nShow it.\n"}
    repo.commit({**issues, "issues/prd.md": "# Why\n", "ralph/prompt.md": "Work on issues/\n"})
    for number in range(6):
        repo.commit({"old.txt": str(number)}, f"earlier {number}")
    for number in (1, 2):
        move = f"mkdir -p issues/done && git mv issues/{number}.md issues/done/"
        agent.turn(writes={f"{number}.py": "1"}, runs=move, commits=True, events=claude_says("Ok"))

    assert ralph("run").exit_code == 0
    first, second = agent.prompts
    assert first.startswith("Work on issues/\n")
    assert "Read the file." in first
    assert "earlier 1" in first
    assert "earlier 0" not in first
    assert "Read the file." not in second
    assert "Show it." in second


def test_phases_with_a_named_prompt_and_limit(repo, agent, ralph):
    plan = "## Phase 1\n- [ ] One\n## Phase 2\n- [ ] Two\n## Success criteria\n- [ ] Fast\n"
    prompt = "Follow IMPLEMENTATION_PLAN.md. At the end say IMPLEMENTATION_COMPLETE.\n"
    repo.commit({"IMPLEMENTATION_PLAN.md": plan, "RALPH_PROMPT.md": prompt})
    agent.does("One", events=claude_says("Next."))
    agent.does("Two", events=claude_says("IMPLEMENTATION_COMPLETE"))

    result = ralph("run", "RALPH_PROMPT.md", "20")

    assert result.exit_code == 0
    assert "limit: 20 iterations" in result.out
    assert agent.prompts == [prompt, prompt]


def test_a_long_plan_with_opencode_and_no_limit(repo, agent, ralph):
    agent.pose_as("opencode")
    titles = [f"Step {letter}" for letter in "ABCDEFGHIJKL"]
    repo.commit({"plan.md": "Background.\n\n" * 500 + checklist(*titles)})
    agent.does(*titles)

    result = ralph("run", "-p", "Do plan.md", "--agent", "opencode", "-m", "a/b", "-n", 0)

    assert result.exit_code == 0
    assert len(agent.calls) == 12
    assert "a/b" in agent.calls[0]["argv"]


def test_claude_md_of_build_commands_is_no_prompt(repo, agent, ralph):
    files = {"PRD.md": checklist("One", "Two"), "progress.txt": "", "CLAUDE.md": "Run make.\n"}
    repo.commit(files)
    agent.does("One", "Two", events=claude_says("Ok"))

    assert ralph("once").exit_code == 0
    assert ralph("run", "-n", 15, "--", "--max-turns", "9").exit_code == 0
    assert "Run make." not in agent.prompts[0]
    assert "PRD.md" in agent.prompts[0]
    assert "--max-turns" in agent.calls[1]["argv"]
