"""Past each limit in docs/limits.md, the refusal or the clipping says what happened."""

import json
import shlex

import pytest

from ralph_tui.git.diff import MAX_PATCH_BYTES, PATCH_CUT, patch
from ralph_tui.git.repo import Repo
from tests.support.stage import checklist

MB = 2**20
PLAN = {"PRD.md": checklist("Cart")}


def nested_list(levels):
    return "".join(f"{'  ' * level}- [ ] Level {level}\n" for level in range(levels))


def aliases(levels):
    rows = (f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 10)}]\n" for n in range(1, levels))
    return "a0: &a0 [x]\n" + "".join(rows)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("PRD.md", lambda: "x" * (16 * MB + 1), "over 16 MB"),
        ("PRD.md", lambda: "\n" * 250_001, "over 250,000 lines"),
        ("PRD.yaml", lambda: aliases(9), "over 2,000,000 values"),
        ("PRD.md", lambda: nested_list(65), "line 65: nested more than 64 levels"),
        ("prd.json", lambda: "[" * 65 + "]" * 65, "nested more than 64 levels"),
        ("PRD.yaml", lambda: "[" * 65 + "]" * 65, "nested more than 64 levels"),
    ],
)
def test_a_plan_past_a_limit_is_refused_by_name(repo, ralph, name, content, cause):
    repo.write({name: content()})
    result = ralph("tasks", name)
    assert result.exit_code == 1
    assert name in result.err
    assert cause in result.err


def test_an_issue_folder_counts_as_a_whole(repo, ralph):
    repo.write({f"issues/{number}.md": "x" * 6 * MB for number in range(3)})
    assert "issues is too large for a plan (over 16 MB)" in ralph("tasks", "issues").err


def test_the_deepest_plan_is_read_and_a_long_title_is_clipped(repo, ralph):
    repo.write({"PRD.md": nested_list(64) + checklist("word " * 1000)})
    deepest, long = (task["title"] for task in ralph("tasks", "--json").json["tasks"])
    assert (deepest, long[-1]) == ("Level 63", "…")
    assert 290 < len(long) <= 300


@pytest.mark.parametrize(
    ("name", "form"), [("PROMPT.md", "{}"), ("ralph-tui.toml", "prompt = '{}'")]
)
def test_a_prompt_over_4_mb_starts_no_agent(repo, agent, loop, name, form):
    repo.commit({**PLAN, name: form.format("x" * (4 * MB + 1))})
    result = loop()
    assert (result.exit_code, agent.calls) == (1, [])
    assert "is over 4 MB" in result.err
    assert "Move the bulk to a file" in result.err


def test_a_prompt_of_4_mb_arrives_whole(repo, agent, loop):
    prompt = ("Do the next task in PRD.md.\n" * MB)[: 4 * MB]
    repo.commit({**PLAN, "PROMPT.md": prompt})
    agent.does("Cart")
    assert loop().exit_code == 0
    assert [sent == prompt for sent in agent.prompts] == [True]


def test_a_prompt_too_long_for_a_command_line_names_the_other_ways(repo, agent, ralph):
    repo.commit({**PLAN, "PROMPT.md": "word\n" * (MB // 2)})
    result = ralph("run", "--agent-command", f"{agent.command} {shlex.quote('{prompt}')}")
    assert (result.exit_code, agent.calls) == (1, [])
    assert "too long for a command line" in result.out + result.err
    assert "{prompt_file}" in result.out + result.err


@pytest.mark.parametrize("flags", [(), ("--sign",)])
def test_a_note_past_the_limit_is_refused_and_not_kept(repo, agent, ralph, loop, flags):
    repo.commit(PLAN)
    result = ralph("note", *flags, "y" * 100_001)
    assert (result.exit_code, repo.git("status", "--porcelain")) == (2, "")
    assert "over 100,000 characters" in result.err

    assert ralph("note", "z" * 100_000).exit_code == 0
    agent.does("Cart")
    loop()
    assert ("yyy" in agent.prompts[0], "z" * 100_000 in agent.prompts[0]) == (False, True)


def test_the_prompt_counts_the_issues_that_it_does_not_list(repo, agent, loop):
    repo.commit({f"issues/{number}.md": f"# Part {number}\n" for number in range(1, 306)})
    agent.turn(says="Looked.")
    loop("-n", "1")
    assert agent.prompts[0].count("\n## issues/") == 300
    assert "And 5 more in issues/." in agent.prompts[0]


def test_a_long_line_keeps_both_ends_and_counts_the_rest(repo, agent, loop):
    repo.commit(PLAN)
    agent.does("Cart", says="HEAD" + "x" * MB + "TAIL")
    (line,) = (line for line in loop().out.splitlines() if "HEAD" in line)
    assert line.endswith("TAIL")
    assert "1,032,784 bytes left out" in line


def test_an_event_over_16_mb_is_clipped_and_the_run_goes_on(repo, agent, ralph):
    repo.commit(PLAN)
    block = {"type": "text", "text": "x" * 16 * MB}
    huge = {"type": "assistant", "message": {"content": [block]}}
    agent.pose_as("claude")
    agent.does("Cart", events=[huge, {"type": "result", "result": "Built."}])
    result = ralph("run")
    assert result.exit_code == 0
    assert f"{len(json.dumps(huge)) - 15_800:,} bytes left out" in result.out


def test_a_huge_diff_says_that_it_is_cut(repo, agent, ralph, loop):
    repo.commit(PLAN)
    agent.does("Cart", writes={"table.txt": "a row of the table\n" * 150_000})
    loop()
    shown = patch(Repo.open(repo.path), "HEAD~", "HEAD")
    assert shown.endswith("table\n" + PATCH_CUT)
    assert len(shown) <= MAX_PATCH_BYTES + len(PATCH_CUT)

    page = ralph("report", "--html").out
    assert "git diff" in page
    assert 0 < page.count("a row of the table") <= 400
