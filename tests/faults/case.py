"""One case's folder, repo and processes."""

import fcntl
import json
import os
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

from ralph_tui.journal.journal import runs
from ralph_tui.journal.store import Store
from tests.faults.subreaper import Fault, nothing_runs, require, wait
from tests.support.stage import PROJECT, RALPH, checklist, path_without_agents

__all__ = ["SCRIPTS", "TASKS", "Case", "nothing_runs", "require", "wait"]

SCRIPTS = Path(__file__).with_name("scripts")
TASKS = ("A", "B")
_OUR_LOCKS = ("engine.lock", "keepers.lock", "snapshot.lock")
_COMMITTED = {
    "PRD.md": checklist(*TASKS),
    ".gitignore": "*.env\n",
    "shared.txt": "start\n",
    "kept.txt": "committed\n",
    "edited.txt": "committed\n",
}


class Case:
    def __init__(self, folder):
        self.folder = folder
        self.repo = folder / "repo"
        self.store = Store(self.repo / ".git/ralph-tui")
        self.env = {
            "PATH": os.pathsep.join([str(folder / "bin"), *path_without_agents()]),
            "HOME": str(folder),
            "DBUS_SYSTEM_BUS_ADDRESS": f"unix:path={folder}/no-bus",
            "LANG": "C.UTF-8",
            "GIT_CONFIG_NOSYSTEM": "1",
            "PYTHONPATH": str(PROJECT),
            "CASE": str(folder),
            "SCRIPTS": str(SCRIPTS),
            "REAL_GIT": shutil.which("git"),
        }

    def create(self):
        (self.folder / "bin").mkdir(parents=True)
        (self.folder / "bin/git").symlink_to(self.env["REAL_GIT"])
        (self.folder / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.com\n")
        self.repo.mkdir()
        self.write(_COMMITTED)
        self.git("init", "-qb", "main", "--template=")
        self.git("add", "-A")
        self.git("commit", "-qm", "start")

    def copy(self, template):
        shutil.rmtree(self.folder, ignore_errors=True)
        shutil.copytree(template, self.folder, symlinks=True)

    def write(self, files):
        for name, text in files.items():
            (self.repo / name).write_text(text)

    def read(self, name):
        """A file beside the repo, or nothing."""
        with suppress(FileNotFoundError):
            return (self.folder / name).read_text(errors="replace")
        return ""

    def git(self, *words):
        done = subprocess.run(
            ["git", *words], cwd=self.repo, env=self.env, capture_output=True, text=True
        )
        require(done.returncode == 0, f"git {words[0]}: {done.stdout}{done.stderr}")
        return done.stdout

    def start(self, *words, env=None):
        with (self.folder / "output").open("a") as output:
            print("$ ralph-tui", *words, file=output, flush=True)
            return subprocess.Popen(
                [*RALPH, *words],
                cwd=self.repo,
                env=self.env | (env or {}),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )

    def finish(self, process):
        wait(lambda: process.poll() is not None, "the command never ended", 0.02)
        return process.returncode

    def journal_lines(self):
        return sum(f.journal.read_bytes().count(b"\n") for f in self._journalled())

    def latest(self):
        return next((follower.run for follower in runs(self.store)), None)

    def check_record(self):
        for folder in self._journalled():
            for line in folder.journal.read_bytes().split(b"\n")[:-1]:
                require("event" in json.loads(line), f"not an event: {line}")
        require(all(follower.run.end for follower in runs(self.store)), "a run still looks live")
        said = self.read("output") + self.read("repo/.git/ralph-tui/engine.log")
        require("Traceback" not in said, "a traceback")

    def check_locks(self):
        for path in (self.repo / ".git").rglob("*.lock"):
            # Git's locks are held by being there, and ours by flock.
            require(path.name in _OUR_LOCKS, f"stale {path.relative_to(self.repo)}")
            with path.open() as file:
                try:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    raise Fault(f"{path.name} is still held") from None

    def _journalled(self):
        return [folder for folder in self.store.folders() if folder.journal.exists()]
