"""The dry run shows the command and the prompts that a run then uses."""

import shlex

from tests.support.stage import checklist, claude_says


def test_it_shows_the_exact_prompt_and_command(mode, repo, agent, ralph):
    repo.commit({"PRD.md": checklist("Cart", "Tax")})
    agent.pose_as("claude")
    agent.does("Cart", events=claude_says("Done."))
    ralph("note", "Mind the rounding")
    flags = ("-n", 1, "--max-cost", 3)

    shown = ralph("run", "--dry-run", *flags).out
    assert agent.calls == []
    ralph("run", *flags)

    (build,) = agent.calls
    assert shown.endswith(build["prompt"])
    assert shlex.join(build["argv"]) in shown
    assert (repo.path / ".git/ralph-tui/runs/0001/1.prompt.md").read_text() in shown


def test_it_shows_the_task_that_an_earlier_run_left_unfinished(mode, repo, agent, ralph, loop):
    repo.commit({"PRD.md": checklist("Cart", "Tax")})
    agent.turn(writes={"cart.py": "half"}, commits=True)
    loop("-n", 1)

    shown = loop("--dry-run").out
    loop("-n", 1)

    assert shown.endswith(agent.prompts[1])
