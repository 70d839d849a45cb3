import os
import subprocess

import pytest

from ralph_tui.git.repo import Repo, decode

IDENTITY = {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", "Test"), ("EMAIL", "test@example.invalid"))
}


class Checkout:
    """A real repository, driven by plain git as a user or an agent would."""

    def __init__(self, root):
        self.root = root
        self.env = {**os.environ, **IDENTITY}

    @property
    def repo(self):
        return Repo.open(self.root)

    def git(self, *args, check=True):
        result = subprocess.run(["git", *args], cwd=self.root, env=self.env, capture_output=True)
        assert not (check and result.returncode), result.stderr
        return decode(result.stdout).removesuffix("\n")

    def write(self, files):
        for name, text in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(text)

    def commit(self, files, message="work"):
        self.write(files)
        self.git("add", "-A")
        self.git("commit", "--allow-empty", "-m", message)
        return self.git("rev-parse", "HEAD")

    def nested(self, name):
        (self.root / name).mkdir()
        inner = Checkout(self.root / name)
        inner.git("init", "-b", "main")
        return inner

    def worktree(self, name):
        self.git("worktree", "add", "-b", name, self.root.parent / name)
        return Checkout(self.root.parent / name)

    def names(self, tree):
        return set(self.git("ls-tree", "-rz", "--name-only", tree).split("\0")[:-1])


@pytest.fixture
def work(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith("GIT_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(tmp_path.parent))
    return Checkout(tmp_path.resolve()).nested("work")
