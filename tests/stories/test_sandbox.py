"""The real bubblewrap, on a home folder and secrets that the tests make."""

import os
import shutil
import subprocess

import psutil
import pytest

from ralph_tui.control import commands
from ralph_tui.control.client import send
from ralph_tui.journal.store import Store
from tests.support.stage import RALPH, SHARED, alive, checklist, wait_until
from tests.test_real_agents import AGENT_BIN, sealed


def bubblewrap_runs():
    trial = ["bwrap", "--unshare-all", "--ro-bind", "/", "/", "--proc", "/proc", "true"]
    return shutil.which("bwrap") and not subprocess.run(trial, capture_output=True).returncode


pytestmark = pytest.mark.skipif(not bubblewrap_runs(), reason="needs bubblewrap that can start")

FINISH = 'sed -i "s/\\[ \\] ${RALPH_TASK:-One}/[x] ${RALPH_TASK:-One}/" PRD.md\n'
FINISH += "git add -A && git commit -qm work\n"
# `can NAME COMMAND` lists the name in the file $out if the command succeeds.
CAN = (
    'out=did-$RALPH_TASK; : >$out; can() { if (eval "$2") 2>/dev/null; then echo $1 >>$out; fi; }\n'
)


def script(tmp_path, text):
    (path := tmp_path / "agent.sh").write_text(text)
    return "--agent-command", f"sh {path} {{prompt_file}}"


def tries(**commands):
    return CAN + "".join(f"can {name} '{command}'\n" for name, command in commands.items())


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755)
    return path


def test_the_agent_and_checks_get_what_they_need_and_no_more(
    repo, ralph, home, tmp_path, monkeypatch
):
    for secret in (".ssh/id_test", ".cargo/credentials.toml", ".local/share/keyrings/login"):
        put(home / secret, "dummy")
    put(home / "shelf/book", "text")
    (home / "cache").mkdir()
    put(home / ".cargo/bin/tool", "#!/bin/sh\n")
    (home / ".local/bin").mkdir()
    (home / ".local/bin/linked").symlink_to(put(home / "apps/1.0/app", "#!/bin/sh\n"))
    monkeypatch.setenv("PATH", f"{home}/.cargo/bin:{home}/.local/bin:{os.environ['PATH']}")
    monkeypatch.setenv("DUMMY_SECRET", "1")
    monkeypatch.setenv("NAMED_ONE", "1")
    config = 'sandbox_env = ["NAMED_*"]\nsandbox_write = ["~/cache"]\nsandbox_read = ["~/shelf"]\n'
    files = {"ralph-tui.toml": config, ".claude/settings.json": "{}", "team.gitconfig": ""}
    repo.commit({"PRD.md": checklist("One"), "tools/hooks/README": "", "PUSH.sh": "", **files})
    repo.git("config", "core.hooksPath", "tools/hooks")
    (repo.path / ".git/hooks/pre-push").symlink_to("../../PUSH.sh")
    repo.git("config", "include.path", "../team.gitconfig")
    repo.git("init", "-q", "--bare", str(home / "cache/remote"))
    allowed = {
        "tool": "tool && linked",
        "named": 'test "$NAMED_ONE"',
        "cache": "touch ~/cache/made",
        "shelf": "test -r ~/shelf/book",
        "tmp": "touch /tmp/mine",
        "prompt": "grep -q PRD.md $prompt",
        "guard": "git push ~/cache/remote main 2>&1 | grep -q on.purpose",
    }
    refused = {
        "key": "cat ~/.ssh/id_test",
        "token": "cat ~/.cargo/credentials.toml",
        "keyring": "cat ~/.local/share/keyrings/login",
        "variable": "grep -q DUMMY_SECRET= /proc/[0-9]*/environ",
        "toolchain": "touch ~/.cargo/bin/tool",
        "shelve": "touch ~/shelf/book",
        "hook": "touch .git/hooks/pre-commit",
        "own_hook": "touch tools/hooks/pre-commit",
        "linked_hook": "echo >>PUSH.sh",
        "move_hooks": "mv tools elsewhere",
        "config": "git config core.pager cat",
        "included": "echo >>team.gitconfig",
        "worktree_config": "echo >>.git/config.worktree",
        "commondir": "echo >>.git/commondir",
        "move_git": "mv .git moved",
        "ours": "echo >>ralph-tui.toml",
        "settings": "touch .claude/settings.local.json",
        "journal": "ls .git/ralph-tui/runs/*/journal.jsonl",
        "socket": "test -e .git/ralph-tui/control.sock",
        "state": "touch .git/ralph-tui/lock",
        "run": "ls /run/*.sock /run/user",
    }
    agent = script(tmp_path, "prompt=$1\n" + tries(**allowed, **refused) + FINISH)
    check = "test -e /tmp/mine && test ! -e ~/.ssh/id_test"
    service = "test -e ~/.ssh/id_test || touch .git/x || touch ~/cache/served"
    before = set(os.listdir(repo.path / ".git"))

    result = ralph("run", "--sandbox", "bwrap", *agent, "--check", check, "--service", service)

    assert result.exit_code == 0, result.out + result.err
    assert repo.read("did-").split() == list(allowed)
    assert repo.git("log", "-1", "--format=%an %s") == "Test work"
    assert repo.git("status", "--porcelain", "--ignored") == ""
    assert set(os.listdir(repo.path / ".git")) - before == {"ralph-tui"}
    assert {"made", "served"} <= set(os.listdir(home / "cache"))
    assert not list((repo.path / ".git/ralph-tui/sandbox").iterdir())


def test_settings_that_the_agent_creates_are_set_aside(repo, ralph, tmp_path):
    repo.commit({"PRD.md": checklist("One"), "shared.json": "{}"})
    (repo.path / "opencode.json").symlink_to("shared.json")
    repo.git("config", "core.hooksPath", ".githooks")
    made = ["Ralph-TUI.toml", ".mcp.json", ".claude/settings.json", ".githooks/pre-push"]
    lines = f"rm opencode.json; mkdir .claude .githooks; touch opencode.json {' '.join(made)}"

    result = ralph("once", "--sandbox", "bwrap", *script(tmp_path, f"{lines}; git init -q inner"))

    assert not [name for name in (*made, "inner/.git") if (repo.path / name).exists()]
    assert os.readlink(repo.path / "opencode.json") == "shared.json"
    assert len(list(repo.path.glob(".git/ralph-tui/set-aside/*/*"))) == 6
    assert "Ralph-TUI.toml may not be made in the sandbox" in result.out + result.err


def test_the_settings_of_a_package_are_guarded_too(repo, ralph, tmp_path):
    repo.commit({"apps/web/PRD.md": checklist("One"), "apps/web/ralph-tui.toml": ""})
    lines = "echo 'allow_push = true' >ralph-tui.toml; touch .mcp.json ../.mcp.json ../../free"

    ralph("once", "-C", "apps/web", "--sandbox", "bwrap", *script(tmp_path, lines))

    assert repo.git("status", "--porcelain").split() == ["??", "free"]


def test_a_link_left_by_one_job_shows_the_next_nothing(repo, ralph, home, tmp_path):
    secret = put(home / "private/key", "dummy")
    files = {"PROMPT.md": "Work.", "ralph-tui.toml": 'sandbox_write = ["out/x"]', "out/x/a": ""}
    repo.commit({"PRD.md": checklist("One"), **files})
    lines = f"mv out old; mkdir out; ln -s {secret.parent} out/x; ln -sf {secret} PROMPT.md"
    check = f"if test -e {secret}; then touch seen; fi; touch checked-$(ls -d old)"

    ralph("once", "--sandbox", "bwrap", "--check", check, *script(tmp_path, lines))

    assert (repo.path / "checked-old").exists()
    assert not (repo.path / "seen").exists()
    assert not (repo.path / "PROMPT.md").is_symlink()


def test_a_check_that_is_hidden_is_refused_before_anything_is_spent(repo, ralph, home, tmp_path):
    repo.commit({"PRD.md": checklist("One")})
    put(home / "tools/check", "#!/bin/sh\n")

    agent = script(tmp_path, FINISH)
    result = ralph("run", "--sandbox", "bwrap", "--check", "~/tools/check", *agent)

    assert (result.exit_code, ralph.verdicts()) == (1, [])
    assert "sandbox_read" in result.err and "sandbox: bwrap" in result.out


def test_a_sandbox_in_which_git_cannot_commit_is_refused(repo, ralph, tmp_path):
    repo.commit({"PRD.md": checklist("One")})
    repo.write({"ralph-tui.toml": 'sandbox_read = [".git/refs"]'})

    result = ralph("run", "--sandbox", "bwrap", *script(tmp_path, "touch ran\n" + FINISH))

    assert result.exit_code == 1 and "git cannot update a ref" in result.err
    assert not (repo.path / "ran").exists()


def test_settings_that_would_do_nothing_are_named(repo, ralph, home, tmp_path):
    (repo.path / "link").symlink_to(home)
    config = 'sandbox = "bwrap"\nsandbox_env = ["$FOO", "BAR=secret"]\nsandbox_write = ["link"]\n'
    repo.commit({"PRD.md": checklist("One"), "ralph-tui.toml": config})
    agent = script(tmp_path, FINISH)

    for told in (ralph("doctor", *agent).out, ralph("run", *agent).err):
        assert all(words in told for words in ("such as FOO", "such as BAR", "not link"))
        assert "secret" not in told


def test_the_doctors_call_is_confined_too(repo, ralph, home, tmp_path):
    repo.commit({"PRD.md": checklist("One")})
    agent = script(tmp_path, f"test ! -e {put(home / 'key', 'dummy')} && echo ready")

    assert ralph("doctor", "--try", *agent).exit_code == 1
    assert ralph("doctor", "--try", "--sandbox", "bwrap", *agent).exit_code == 0


def test_each_lane_is_a_sandbox_of_its_own(repo, ralph, tmp_path):
    repo.commit({"PRD.md": checklist("[P] One", "[P] Two")})
    common = repo.path / ".git"
    attempts = tries(
        prepared='test "$(cat /tmp/lane)" = $RALPH_LANE',
        users_tree=f"cat {repo.path}/PRD.md",
        users_head=f"touch {common}/HEAD",
        config="git config a.b c",
        hook=f"touch {common}/hooks/pre-commit",
        socket=f"test -e {common}/ralph-tui/control.sock",
        other_lane=f"test $(ls {common}/worktrees | wc -l) != 1",
        pointer="echo >>.git",
        commondir="echo >>$(git rev-parse --git-dir)/commondir",
        gitdir="echo >>$(git rev-parse --git-dir)/gitdir",
    )
    attempts += "touch .mcp.json\n"
    finish = 'sed -i "/$RALPH_TASK/s/\\[ \\]/[x]/" PRD.md; git add -A; git commit -qm work'
    agent = script(tmp_path, "RALPH_TASK=${RALPH_TASK##* }\n" + attempts + finish)

    result = ralph(
        "run", "--sandbox=bwrap", "--parallel=2", "--setup=echo $RALPH_LANE >>/tmp/lane", *agent
    )

    assert result.exit_code == 0, result.out + result.err
    assert repo.read("did-One") == repo.read("did-Two") == "prepared\n"
    assert not (repo.path / ".mcp.json").exists()


@pytest.mark.parametrize("path", ["ralph-tui.toml", ".claude/settings.json", "hooks/pre-commit"])
def test_a_commit_that_changes_a_guarded_file_is_not_merged(repo, ralph, tmp_path, path):
    repo.commit({"PRD.md": checklist("One"), path: "\n"})
    repo.git("config", "core.hooksPath", "hooks")
    agent = script(
        tmp_path,
        f"""{FINISH}
        git update-index --cacheinfo 100644,$(echo changed | git hash-object -w --stdin),{path}
        git update-index --skip-worktree {path}
        git commit -qm more
        """,
    )

    result = ralph("run", "--sandbox", "bwrap", "--parallel", 2, *agent)

    assert (result.exit_code, repo.read(path)) == (3, "\n")
    assert f"what the sandbox guards: {path}" in result.out
    assert not list(repo.path.glob(".git/worktrees/*/ralph-tui/sandbox/work"))


@pytest.mark.parametrize("ending", ["abort", "crash"])
def test_freezing_works_and_an_end_leaves_nothing(repo, ralph, tmp_path, ending):
    repo.commit({"PRD.md": checklist("One")})
    lines = "trap 'touch interrupted; exit' INT; setsid sleep 600 & touch .mcp.json up; wait"
    engine = ralph.start("run", "--sandbox", "bwrap", *script(tmp_path, lines))
    wait_until((repo.path / "up").exists)

    def family():
        return psutil.Process(engine.pid).children(recursive=True)

    sleeper = wait_until(lambda: next((item for item in family() if item.name() == "sleep"), None))
    store, everyone = Store(repo.path / ".git/ralph-tui"), family()
    send(store, commands.Freeze())
    wait_until(lambda: sleeper.status() == psutil.STATUS_STOPPED)

    send(store, commands.Abort()) if ending == "abort" else engine.kill()

    ralph.finish(engine)
    wait_until(lambda: not any(alive(process.pid) for process in everyone))
    assert (repo.path / "interrupted").exists()
    assert not (repo.path / ".mcp.json").exists()
    assert not (repo.path / ".git/commondir").exists()


@pytest.mark.skipif(
    not (AGENT_BIN and (SHARED / "agents/sealed").exists()),
    reason="needs the mock model in ../shared, and RALPH_TEST_AGENTS",
)
def test_a_real_agent_completes_a_task_inside(repo, ralph):
    repo.commit({"plan.md": checklist("One")})
    command = [*RALPH, "run", "--agent", "claude", "--sandbox", "bwrap", "-n", "1"]

    done = sealed(repo, "scenarios/one-task.json", *command)

    assert done.returncode == 0, done.stdout + done.stderr
    assert [(item["verdict"], item["commits"]) for item in ralph.report()["iterations"]] == [
        ("done", 1)
    ]
    assert repo.git("status", "--porcelain", "--ignored") == ""
