import compileall
import os
import shutil

import pytest

from tests.support import forked
from tests.support.stage import PROJECT, GitRepo, Ralph, ScriptedAgent, path_without_agents


def pytest_sessionstart():
    """Under PYTHONDONTWRITEBYTECODE, each of a thousand launches would compile the program anew."""
    compileall.compile_dir(PROJECT / "ralph_tui", quiet=2)
    forked.start_server()


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A home and PATH of the test's own: a git identity, and no real agent."""
    home, programs = tmp_path / "home", tmp_path / "bin"
    home.mkdir()
    programs.mkdir()
    (home / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.com\n")
    (programs / "git").symlink_to(shutil.which("git"))
    prefixes = ("GIT_", "RALPH_", "XDG_", "ANTHROPIC_API_KEY")
    for name in [name for name in os.environ if name.startswith(prefixes)]:
        monkeypatch.delenv(name)
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "DBUS_SESSION_BUS_ADDRESS"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("DBUS_SYSTEM_BUS_ADDRESS", f"unix:path={tmp_path}/no-bus")  # systemd-inhibit
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("PATH", os.pathsep.join([str(programs), *path_without_agents()]))
    return home


@pytest.fixture
def repo(tmp_path, home):
    return GitRepo(tmp_path / "repo")


@pytest.fixture
def agent(tmp_path, home):
    return ScriptedAgent(tmp_path / "agent")


@pytest.fixture
def ralph(repo):
    ralph = Ralph(repo.path)
    yield ralph
    ralph.close()


@pytest.fixture
def loop(ralph, agent):
    """`ralph-tui run` with the scripted agent."""
    return lambda *arguments: ralph("run", "--agent-command", agent.command, *arguments)


@pytest.fixture(params=["plain", "gate", "lanes"])
def mode(request, repo, agent, ralph):
    """Runs a story in each mode. Its turns, verdicts and alerts are those of the builds."""
    config = {"plain": "", "gate": "review = 75\n", "lanes": "parallel = 1\n"}[request.param]
    repo.write({"ralph-tui.toml": config, ".git/info/exclude": "/ralph-tui.toml\n"})
    agent.play_only_builds()
    ralph.only_builds = True
    return request.param
