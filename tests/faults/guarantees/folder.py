"""One case's folder, which is also its home, and plain git inside it."""

import os
import shutil
import subprocess
from pathlib import Path

SCRIPTS = Path(__file__).with_name("scripts")


class Folder:
    def __init__(self, path):
        self.path = path
        self.repo = path / "repo"
        self.env = {
            "PATH": os.pathsep.join([str(Path(shutil.which("git")).parent), os.defpath]),
            "HOME": str(path),
            "LANG": "C.UTF-8",
            "GIT_CONFIG_NOSYSTEM": "1",
            "CASE": str(path),
            "SCRIPTS": str(SCRIPTS),
        }

    def run(self, *argv, cwd=None, check=False):
        return subprocess.run(
            argv,
            cwd=cwd or self.repo,
            env=self.env,
            check=check,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )

    def git(self, *words, cwd=None, check=True):
        return self.run("git", *words, cwd=cwd, check=check).stdout.strip()

    def commits(self, *tips):
        """The ids of all that can be reached from them."""
        return set(self.git("rev-list", *tips).split()) if tips else set()

    def in_history(self, text, *tips):
        """Whether a commit that can be reached from them holds the text."""
        commits = self.commits(*tips)
        return bool(commits and self.git("grep", "-lF", text, *commits, check=False))

    def git_dirs(self):
        """Of every repo and submodule in the folder, wherever it is."""
        return [
            head.parent for head in self.path.rglob("HEAD") if (head.parent / "objects").is_dir()
        ]


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text.encode())
