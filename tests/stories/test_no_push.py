"""Pushes go to a bare repository in the test's own folder."""

import os
import subprocess

import pytest

from ralph_tui.git.push_guard import MESSAGE, no_push_env
from ralph_tui.git.repo import Repo
from tests.support.stage import checklist

IDENTITY = "-c user.name=Test -c user.email=test@example.com"


def sh(script, where, env=None):
    return subprocess.run(
        script, shell=True, cwd=where, env=os.environ | (env or {}), capture_output=True, text=True
    )


def project(path, remote):
    path.mkdir()
    script = f"""git init -q --bare {remote} && git init -qb main && mkdir sub &&
        git remote add origin {remote} && git {IDENTITY} commit -qm start --allow-empty"""
    assert sh(script, path).returncode == 0
    return path


@pytest.fixture
def remote(tmp_path, home):
    return tmp_path / "remote.git"


@pytest.mark.parametrize("folder", ["plain", "it's a=b [*] é"])
@pytest.mark.parametrize(
    "push",
    [
        "git push origin main",
        "git push --no-verify --recurse-submodules=no origin main",
        "git push {remote} main",
        "git config remote.origin.pushurl {remote} && git push origin main",
        "cd sub && git push origin main",
        "git worktree add -q ../linked && cd ../linked && git push origin HEAD",
    ],
)
def test_a_push_fails_and_says_to_commit_only(push, folder, tmp_path, remote):
    root = project(tmp_path / folder, remote)
    result = sh(push.format(remote=remote), root, no_push_env(Repo.open(root), {}))

    assert result.returncode and MESSAGE in result.stderr
    assert sh("git for-each-ref", remote).stdout == ""


def test_all_else_works_as_before(tmp_path, remote):
    root = project(tmp_path / "project", remote)
    inner = project(root / "fixture", tmp_path / "other.git")
    sh("git push origin main:theirs", root)
    hook = root / ".git/hooks/pre-commit"
    hook.write_text("#!/bin/sh\necho hooked\n")
    hook.chmod(0o755)
    config = (root / ".git/config").read_bytes()
    env = {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "a.b", "GIT_CONFIG_VALUE_0": "one"}
    env["GIT_CONFIG_PARAMETERS"] = "'a.c=two'"
    env |= no_push_env(Repo.open(root), env)

    assert sh(
        "git pull -q origin theirs && git config a.b && git config a.c", root, env
    ).stdout == ("one\ntwo\n")
    assert sh(f"git {IDENTITY} commit -qm more --allow-empty", root, env).stderr == "hooked\n"
    assert sh("git push origin main", inner, env).returncode == 0
    assert (root / ".git/config").read_bytes() == config


@pytest.mark.parametrize("flags", [(), ("--allow-push",)])
def test_an_agent_pushes_only_when_allowed(flags, repo, ralph, remote):
    repo.commit({"PRD.md": checklist("One")})
    repo.git("init", "--bare", str(remote))
    repo.git("remote", "add", "origin", str(remote))
    ralph("once", "--agent-command", "git push origin HEAD", *flags)

    assert len(ralph.verdicts()) == 1
    assert bool(sh("git for-each-ref", remote).stdout) == bool(flags)
