"""Command lines and lifecycle against a stand-in engine, and end to end where one is offered."""

import json
import os
import subprocess
import sys

import pytest

from ralph_tui.control import commands
from ralph_tui.control.client import send
from ralph_tui.errors import RalphError
from ralph_tui.journal.store import Store
from tests.support.stage import GitRepo, checklist, wait_until

ENGINE = os.environ.get("RALPH_TEST_CONTAINERS", "")
FINISH = """sh -c 'touch work; echo "- [x] One" >PRD.md; git add -A; git commit -qm work'"""
WAIT = "sh -c 'touch up; exec sleep 600'"
# As with a daemon's, its containers are there until they end or are removed. It confines nothing,
# so it passes the trial without running it, unless it finds a file named `honest`.
STAND_IN = """#!{python} -IS
import json, os, pathlib, sys
here, words = pathlib.Path(__file__).parent, sys.argv[1:]
with open(here / "calls", "a") as calls:
    print(json.dumps(words), file=calls)
if words[0] == "rm":
    (here / words[2]).unlink(missing_ok=True)
else:
    given = dict(word.split("=", 1) for word in words if word.startswith(("--name=", "--workdir=")))
    (here / given["--name"]).touch()
    os.chdir(given["--workdir"])
    command = words[words.index("--entrypoint=") + 2 :]
    if "trial" in command and not (here / "honest").exists():
        sys.exit()
    os.execvp(command[0], command)
"""


def install(tmp_path, name, text=None):
    (program := tmp_path / "bin" / name).write_text(text or STAND_IN.format(python=sys.executable))
    program.chmod(0o755)


@pytest.mark.parametrize("kind", ["docker", "podman"])
def test_the_command_line(home, ralph, tmp_path, monkeypatch, kind):
    repo = GitRepo(tmp_path / "a,b")
    repo.commit({"PRD.md": checklist("One"), "ralph-tui.toml": 'sandbox_env = ["NAMED"]'})
    install(tmp_path, kind)
    monkeypatch.setenv("NAMED", "dummy-value")
    monkeypatch.setenv("UNNAMED", "1")
    flags = ("--sandbox", kind, "--sandbox-image", "mine:1", "--agent-command", FINISH)

    result = ralph("run", "-C", repo.path, *flags)

    assert result.exit_code == 0, result.out + result.err
    *_, run, removal = map(json.loads, (tmp_path / "bin/calls").read_text().splitlines())
    root = repo.path
    assert {
        f"--user={os.getuid()}:{os.getgid()}",
        f"--name={removal[2]}",
        f'--mount=type=bind,"source={root}","target={root}"',
        f'--mount=type=bind,"source={root}/.git/hooks","target={root}/.git/hooks",readonly',
        *("--env=NAMED", "--env=RALPH_ITERATION", "--env=GIT_CONFIG_PARAMETERS", "mine:1"),
    } <= set(run)
    assert ("--userns=keep-id" in run) == (kind == "podman" and os.getuid() != 0)
    for absent in ("UNNAMED", "dummy-value", "--env=PATH", f"source={home},"):
        assert absent not in " ".join(run)


@pytest.mark.parametrize("ending", ["abort", "crash"])
def test_the_container_is_removed(repo, ralph, tmp_path, ending):
    repo.commit({"PRD.md": checklist("One")})
    install(tmp_path, "docker")
    engine = ralph.start("run", "--sandbox", "docker", "--agent-command", WAIT)
    wait_until((repo.path / "up").exists)
    store = Store(repo.path / ".git/ralph-tui")
    assert len(list(tmp_path.glob("bin/ralph-tui-*"))) == 1
    with pytest.raises(RalphError, match="cannot be frozen"):
        send(store, commands.Freeze())

    send(store, commands.Abort()) if ending == "abort" else engine.kill()

    wait_until(lambda: not list(tmp_path.glob("bin/ralph-tui-*")))


@pytest.mark.parametrize("kind", ["bwrap", "docker"])
def test_a_sandbox_that_cannot_start_is_an_error(repo, loop, agent, tmp_path, kind):
    repo.commit({"PRD.md": checklist("One")})
    agent.does("One")
    install(tmp_path, kind, "#!/bin/sh\necho not permitted here >&2; exit 1\n")

    result = loop("--sandbox", kind, "--check", "touch checked")

    assert result.exit_code == 1
    assert f"The {kind} sandbox cannot start: not permitted here." in result.err
    assert not agent.calls
    assert repo.git("status", "--porcelain") == ""


def test_a_container_that_drops_the_guards_is_refused(repo, loop, agent, tmp_path):
    repo.commit({"PRD.md": checklist("One")})
    agent.does("One")
    install(tmp_path, "docker")
    (tmp_path / "bin/honest").touch()

    result = loop("--sandbox", "docker")

    assert result.exit_code == 1 and not agent.calls
    assert ".git/config is writable" in result.err and "update docker" in result.err


def test_apparmor_is_named_when_bubblewrap_may_not_map_users(repo, loop, tmp_path):
    repo.commit({"PRD.md": checklist("One")})
    refusal = "bwrap: setting up uid map: Permission denied"
    install(tmp_path, "bwrap", f"#!/bin/sh\necho {refusal} >&2; exit 1\n")

    assert "AppArmor" in loop("--sandbox", "bwrap").err


def test_settings_that_are_links_are_links_in_the_container(repo, ralph, home, tmp_path):
    repo.commit({"PRD.md": checklist("One")})
    for folder in (".claude", "dotfiles"):
        (home / folder).mkdir()
    (settings := home / "dotfiles/claude.json").write_text("{}")
    (home / ".claude/settings.json").symlink_to("../dotfiles/claude.json")
    install(tmp_path, "docker")
    install(tmp_path, "claude", f"#!/bin/sh\nexec {WAIT}\n")

    ralph.start("run", "--sandbox", "docker", "--agent", "claude")
    wait_until((repo.path / "up").exists)

    run = json.loads((tmp_path / "bin/calls").read_text().splitlines()[-1])
    private_home = repo.path / ".git/ralph-tui/sandbox/work/home"
    assert f"--mount=type=bind,source={private_home},target={home}" in run
    assert f"--mount=type=bind,source={settings},target={settings},readonly" in run
    assert os.readlink(private_home / ".claude/settings.json") == "../dotfiles/claude.json"


def test_a_missing_engine_is_named_by_run_and_doctor(repo, ralph, loop, tmp_path, monkeypatch):
    repo.commit({"PRD.md": checklist("One")})
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))

    for result in (loop("--sandbox", "podman"), ralph("doctor", "--sandbox", "podman")):
        assert result.exit_code == 1
        assert "podman is not on PATH" in result.out + result.err


@pytest.mark.skipif(
    not ENGINE, reason="set RALPH_TEST_CONTAINERS to docker or podman, with the image built"
)
def test_end_to_end_in_a_real_container(repo, ralph, home, monkeypatch):
    (secret := home / "secret").write_text("dummy")
    users_home = os.path.expanduser(f"~{os.environ.get('USER', '')}")
    monkeypatch.setenv("DOCKER_CONFIG", f"{users_home}/.docker")
    monkeypatch.setenv("XDG_DATA_HOME", f"{users_home}/.local/share")  # Podman's images
    repo.commit({"PRD.md": checklist("One")})
    check = f"test ! -e {secret} && ! touch .git/hooks/x && test ! -e .git/ralph-tui/control.sock"

    def containers():
        listing = [ENGINE, "ps", "--all", "--quiet", "--filter", "name=ralph-tui-"]
        return set(subprocess.check_output(listing).split())

    before = containers()
    engine = ralph.start("run", "--sandbox", ENGINE, "--agent-command", WAIT)
    wait_until((repo.path / "up").exists)
    assert containers() - before
    engine.kill()
    wait_until(lambda: containers() <= before)

    result = ralph("run", "--sandbox", ENGINE, "--agent-command", FINISH, "--check", check)

    assert result.exit_code == 0, result.out + result.err
    assert (repo.path / "work").stat().st_uid == os.getuid()
    assert containers() <= before


def test_claude_in_a_container_is_told_to_use_a_token(repo, ralph, tmp_path):
    repo.commit({"PRD.md": checklist("One")})
    install(tmp_path, "docker")
    install(tmp_path, "claude", "#!/bin/sh\necho 'Not logged in · Please run /login' >&2; exit 1\n")

    for command in (["run"], ["doctor", "--try"]):
        result = ralph(*command, "--agent", "claude", "--sandbox", "docker")
        assert "CLAUDE_CODE_OAUTH_TOKEN" in result.out + result.err
