"""A repo with a loop of its own: what a run takes from it, and what it only offers."""

import json

import pytest

from tests.support.stage import checklist, claude_says

OK = claude_says("Ok")
SWITCHING = """TOOL=amp
for i in $(seq 1 10); do
  if [ "$TOOL" = amp ]; then amp <prompt.md; else claude -p <CLAUDE.md; fi
done
"""


@pytest.fixture(autouse=True)
def agents(agent):
    agent.pose_as("claude")
    agent.pose_as("codex")


@pytest.fixture
def setup(ralph):
    def setup(*words):
        found = ralph("doctor", "--json", *words).json["setup"]
        return found | {"told": {entry["what"] for entry in found["not_followed"]}}

    return setup


def test_the_loop_is_followed_and_never_run(mode, repo, agent, ralph):
    script = """touch ran
    for i in $(seq 1 $1); do
      claude --model opus -p "Turn $i of $1. Do one task of work.md. $(cat rules.md)"
    done"""
    repo.commit({"ralph.sh": script, "rules.md": "Old.", "TODO.md": checklist("Not this")})
    repo.commit({"work.md": "- [ ] T1 One\n- [ ] T2 Two (depends on T1)\n"})
    agent.turn(writes={"rules.md": "New.", "a.py": "1"}, ticks="T1 One", commits=True, events=OK)
    agent.does("T2 Two", events=OK)

    assert ralph("run", "-n", 5).exit_code == 0

    assert agent.prompts[0].startswith("Turn 1 of 5. Do one task of work.md. Old.")
    assert agent.prompts[1].startswith("Turn 2 of 5. Do one task of work.md. New.")
    assert agent.calls[0]["argv"][-2:] == ["--model", "opus"]
    assert not (repo.path / "ran").exists()


def test_doctor_gives_the_whole_setup(repo, ralph):
    prompt = "@PRD.md Do one task. Never touch vendor/."
    script = f'while :; do codex exec "{prompt}" | grep -q "ALL SET" && break; done'
    repo.commit({"ralph.sh": script, "PRD.md": checklist("One")})

    found = ralph("doctor", "--json", "-n", 3).json["setup"]

    assert "ALL SET" in found.pop("sentinels")
    assert found == {
        "directory": ".",
        "plan": "PRD.md",
        "agent": "codex",
        "model": None,
        "prompt_source": "ralph.sh",
        "prompt": prompt,
        "script": "ralph.sh",
        "not_followed": [],
    }


def test_the_scripts_sentinel_ends_a_run_with_no_plan(repo, agent, ralph):
    repo.commit({"loop.sh": 'until claude -p "Tidy up" | grep -q "ALL TIDY"; do :; done'})
    agent.turn(writes={"a.py": "1"}, commits=True, events=claude_says("ALL TIDY"))
    assert ralph("run").exit_code == 0


def test_a_promise_for_one_task_claims_nothing(mode, repo, agent, ralph):
    prompt = "Do one task of PRD.md. Output <promise>DONE</promise> when the task is complete."
    repo.commit(
        {"ralph.sh": f'claude -p "{prompt}"', "PRD.md": "- [ ] T1 A\n- [ ] T2 B (after T1)"}
    )
    for title in ("T1 A", "T2 B"):
        agent.does(title, events=claude_says("<promise>DONE</promise>"))
    assert ralph("run").exit_code == 0
    assert ralph.alerts() == [{}, {}]


def test_flags_and_the_config_win(repo, setup):
    script = 'codex exec -m o3 "Do a task of PRD.md"'
    repo.commit({"ralph.sh": script, "PRD.md": checklist("One"), "mine.md": "Mine."})

    def facts(*words):
        found = setup(*words)
        return found["agent"], found["model"], found["prompt_source"]

    assert facts() == ("codex", "o3", "ralph.sh")
    assert facts("--agent", "claude") == ("claude", None, "ralph.sh")
    assert facts("mine.md", "-m", "o4") == ("codex", "o4", "mine.md")
    assert facts("--script", "none") == ("claude", None, "built-in")
    repo.write({"ralph-tui.toml": 'contract = "tdd"\nmodel = "o5"'})
    assert facts() == ("codex", "o5", "built-in")
    repo.write({"ralph-tui.toml": 'script = "none"'})
    assert setup()["script"] is None


def test_a_script_can_be_named(repo, ralph, setup):
    repo.commit({"x/go.sh": 'codex exec "Do one task"', "ralph.sh": 'claude -p "Not this one"'})
    assert (
        setup("x/go.sh", "20")["prompt"] == setup("--script", "x/go.sh")["prompt"] == "Do one task"
    )
    result = ralph("run", "gone.sh")
    assert result.exit_code == 2
    assert "There is no script" in result.err


def test_a_script_loosens_nothing_and_every_view_says_so(mode, repo, agent, ralph, setup):
    script = """for i in {1..50}; do
      timeout 20m docker sandbox run claude --dangerously-skip-permissions \\
        --max-turns 9 -p "Do PRD.md"
      make test; git commit -am Save; git push
    done"""
    repo.commit({"afk.sh": script, "PRD.md": checklist("One"), "Makefile": "test:\n\ttouch ran"})
    agent.does("One", events=OK)
    found = setup()
    kinds = {"sandbox", "permissions", "limit", "push", "checks", "commands", "timeout", "flags"}
    assert found["told"] == kinds
    assert found["not_followed"][0]["what"] == "sandbox"

    views = [ralph("doctor").out, ralph("run", "--dry-run").out, (run := ralph("run")).err]

    for entry in found["not_followed"]:
        assert all(entry["why"] in view for view in views)
    assert "limit: 10 iterations" in run.out
    assert "agent, prompt: from afk.sh" in run.out
    assert not {"--dangerously-skip-permissions", "--max-turns"} & set(agent.calls[0]["argv"])
    assert not (repo.path / "ran").exists()
    assert setup("-n", 50, "--allow-push", "--check", "true")["told"] == kinds - {
        *("limit", "push", "checks")
    }


@pytest.mark.parametrize("program", ["amp -x", "gemini -p"])
def test_an_agent_that_cannot_run_is_replaced_and_its_model_dropped(program, repo, setup):
    repo.commit({"ralph.sh": f'{program} "Do one task" --model theirs'})
    found = setup()
    assert (found["agent"], found["model"], found["prompt"]) == ("claude", None, "Do one task")
    assert found["told"] == {"agent", "model"}
    assert "claude is used" in found["not_followed"][0]["why"]


@pytest.mark.parametrize("words", [[], ["--agent", "claude"]])
def test_a_script_for_two_agents_gives_the_prompt_of_the_one_that_runs(words, repo, setup):
    repo.commit({"ralph.sh": SWITCHING, "prompt.md": "For Amp.", "CLAUDE.md": "For Claude."})
    found = setup(*words)
    assert (found["agent"], found["prompt"]) == ("claude", "For Claude.")
    assert found["told"] == (set() if words else {"agent", "prompt"})


def test_a_script_that_picks_each_story_gives_the_plan_and_the_agent(repo, setup):
    stories = json.dumps({"stories": [{"id": "S1", "title": "Log in", "status": "open"}]})
    script = 'P=work/stories.json; S=$(jq ".stories[0]" $P); codex exec "Implement $S"'
    repo.commit({"ralph.sh": script, "work/stories.json": stories, "TODO.md": checklist("No")})
    found = setup()
    assert (found["plan"], found["agent"]) == ("work/stories.json", "codex")
    assert (found["prompt_source"], found["told"]) == ("built-in", {"prompt"})


def test_a_link_out_of_the_repo_is_never_included(repo, agent, ralph, tmp_path):
    (tmp_path / "secret").write_text("hunter2")
    script = 'claude -p "Do PRD.md. $(cat rules.md)"'
    repo.commit({"ralph.sh": script, "rules.md": "Rules.", "PRD.md": checklist("One", "Two")})
    agent.does("One", runs=f"ln -sf {tmp_path}/secret rules.md", events=OK)
    agent.does("Two", events=OK)
    assert ralph("run").exit_code == 0
    assert [prompt.strip() for prompt in agent.prompts] == ["Do PRD.md. Rules.", "Do PRD.md."]


def test_a_broken_script_stops_no_run(mode, repo, agent, ralph):
    repo.commit({"ralph.sh": "if then (((", "PRD.md": checklist("One")})
    agent.does("One", events=OK)
    result = ralph("run")
    assert result.exit_code == 0
    assert result.err.count("ralph.sh cannot be read as a bash script") == 1


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (
            {".ralphrc": 'CLAUDE_MODEL="opus"', ".ralph/PROMPT.md": "Go.", "PROMPT.md": "No."},
            {"agent": "claude", "model": "opus", "prompt_source": ".ralph/PROMPT.md"},
        ),
        (
            {".ralphy/config.yaml": "commands:\n  test: make it\nrules: [Use tabs]"},
            {"script": ".ralphy/config.yaml", "told": {"agent", "prompt", "checks"}},
        ),
        (
            {
                ".ralph-tui/config.toml": 'agent = "codex"\n[agentOptions]\nmodel = "o3"\n'
                '[trackerOptions]\npath = "./x/list.json"',
                "x/list.json": '[{"title": "One", "passes": false}]',
            },
            {"agent": "codex", "model": "o3", "plan": "x/list.json"},
        ),
        ({".ralph-tui/config.toml": 'tracker = "beads-bv"'}, {"plan": "beads"}),
        ({".ralph-tui/config.toml": 'tracker = "linear"'}, {"plan": None, "told": {"plan"}}),
        ({".ralph-tui/config.toml": "agent = ["}, {"plan": "PRD.md", "agent": "claude"}),
    ],
)
def test_the_config_of_another_runner(files, expected, repo, setup):
    repo.commit({"PRD.md": checklist("One"), **files})
    found = setup()
    assert {key: found[key] for key in expected} == expected


LOOP_PROMPT = (
    "Read prd.json. Pick the next story, build it, commit. Say <promise>COMPLETE</promise>"
)
STORIES = '[{"title": "One", "passes": false}]'


@pytest.mark.parametrize(
    ("files", "plan", "prompt"),
    [
        (
            {"CLAUDE.md": "Python 3.12. Requirements are in PRD.md.", "PRD.md": "- [ ] A"},
            "PRD.md",
            "built-in",
        ),
        ({"CLAUDE.md": "See docs/tracker.md", "docs/tracker.md": "We use cards."}, None, None),
        (
            {"prompt.md": f"Amp: {LOOP_PROMPT}", "CLAUDE.md": LOOP_PROMPT, "prd.json": STORIES},
            "prd.json",
            "CLAUDE.md",
        ),
        (
            {"PROMPT.md": "Study prd.json.", "CLAUDE.md": LOOP_PROMPT, "prd.json": STORIES},
            "prd.json",
            "PROMPT.md",
        ),
        (
            {
                "PROMPT.md": "Build SPEC.md. Keep your list in notes/ as TODO.md.",
                "SPEC.md": "- [ ] A",
                "notes/TODO.md": "- [ ] B",
            },
            "notes/TODO.md",
            "PROMPT.md",
        ),
        (
            {
                "PROMPT.md": "Do @{project}/IMPLEMENTATION_PLAN.md",
                "p/v1/IMPLEMENTATION_PLAN.md": "- [ ] A",
            },
            "p/v1/IMPLEMENTATION_PLAN.md",
            "PROMPT.md",
        ),
        ({".agents/tasks/prd-x.json": STORIES}, ".agents/tasks/prd-x.json", "built-in"),
        ({".opencode/plans/17-pixel.md": "- [ ] A"}, ".opencode/plans/17-pixel.md", "built-in"),
        ({"agent/TODO.md": "- [ ] A"}, "agent/TODO.md", "built-in"),
        ({".beads/config.yaml": "", "tasks/prd-shop.md": "- [ ] A"}, "beads", None),
        ({".beads/config.yaml": "", "PRD.md": "- [x] A\n- [ ] B"}, "PRD.md", "built-in"),
    ],
)
def test_without_a_script(files, plan, prompt, repo, setup):
    repo.commit(files)
    found = setup()
    assert (found["plan"], found["prompt_source"]) == (plan, prompt)


def test_history_shows_which_plan_gets_ticked(repo, setup):
    repo.commit({"PRD.md": checklist("Fast"), "TODO.md": checklist("One", "Two")})
    assert (setup()["plan"], setup()["told"]) == ("PRD.md", {"plan"})
    assert setup("--plan", "PRD.md")["told"] == set()

    repo.commit({"TODO.md": "- [x] One\n- [ ] Two\n"})
    assert (setup()["plan"], setup()["told"]) == ("TODO.md", set())

    repo.commit({"IMPLEMENTATION_PLAN.md": checklist("Written since")})
    assert (setup()["plan"], setup()["told"]) == ("IMPLEMENTATION_PLAN.md", {"plan"})


SPEC_AND_LOG = {"spec/PRD.md": "- [ ] Fast", "spec/PROGRESS.md": "- [x] A\n- [ ] B"}


@pytest.mark.parametrize(
    ("script", "files", "plan", "told"),
    [
        (
            'claude -p "Read spec/PRD.md. Do a task and tick it in spec/PROGRESS.md."',
            SPEC_AND_LOG,
            "spec/PROGRESS.md",
            set(),
        ),
        (
            'grep -q "\\[ \\]" spec/PROGRESS.md && claude -p "Build spec/PRD.md"',
            SPEC_AND_LOG,
            "spec/PROGRESS.md",
            set(),
        ),
        (
            'claude -p "Build PRD.md, and mark it done in progress.md"',
            {"PRD.md": "- [ ] A\n- [ ] B", "progress.md": "- [x] A"},
            "PRD.md",
            set(),
        ),
        ('P=prd.json; claude -p "Do a story"', {"TODO.md": "- [ ] Other"}, None, {"plan"}),
        (
            'claude -p "Read tasks/sprint.md and do the next task. PRD.md is background."',
            {"PRD.md": "- [ ] Fast"},
            "PRD.md",
            {"plan"},
        ),
        ('claude -p "Run bd ready, and do one"', {"TODO.md": "- [x] Old"}, "beads", {"plan"}),
        ('claude -p "Do one of: gh issue list --assignee @me"', {}, None, {"plan"}),
    ],
)
def test_the_plan_is_the_one_that_the_loop_works_from(script, files, plan, told, repo, setup):
    repo.commit({"ralph.sh": script, **files})
    found = setup()
    assert (found["plan"], found["told"]) == (plan, told)
