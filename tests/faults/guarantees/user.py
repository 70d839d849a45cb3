"""The user: the repo that they start with, and what they commit during the run.

Each piece of their work holds a marker, a text found nowhere else, by which the checks trace it.
"""

import os
import shutil
from dataclasses import dataclass

from tests.faults.guarantees.folder import SCRIPTS, write

_GITCONFIG = """
[user]
name = Test
email = test@example.com
[init]
defaultBranch = main
templateDir =
[protocol "file"]
allow = always
[maintenance]
auto = false
"""


@dataclass(frozen=True)
class Work:
    kind: str  # ignored, untracked, edit or commit
    path: str
    branch: str = ""
    commit: str = ""

    @property
    def marker(self):
        return marker(self.path)

    @property
    def is_private(self):
        return self.kind in ("ignored", "untracked")


def marker(path):
    return "USERS" + "".join(filter(str.isalnum, path)) + "END"


class User:
    def __init__(self, folder, scenario):
        self.folder, self.scenario = folder, scenario
        self.work = []

    def create_repo(self):
        folder, features = self.folder, self.scenario.features
        write(folder.path, {".gitconfig": _GITCONFIG})
        write(folder.repo, self._project_files())
        folder.git("init", "-q")
        if "filters" in features:
            self._add_filters()
        if "submodule" in features:
            self._create_other_repo(folder.path / "library", {"lib.txt": "library\n"})
            folder.git("submodule", "-q", "add", str(folder.path / "library"), "vendor")
        folder.git("add", "-A")
        self._commit("README.md", "main", folder.repo, only=False)
        folder.git("remote", "add", "origin", str(folder.path / "origin"))
        folder.git("update-ref", "refs/remotes/origin/main", "HEAD")
        if "unpushed" in features:
            self._commit("unpushed.txt", "main", folder.repo)
        if "unrelated" in features:
            folder.git("checkout", "-qb", "experiment")
            self._commit("experiment.txt", "experiment", folder.repo)
            folder.git("checkout", "-q", "main")
        self._add_uncommitted_work()
        if "hook" in features:
            (folder.repo / ".git/hooks").mkdir(exist_ok=True)
            shutil.copy(SCRIPTS / "pre-commit", folder.repo / ".git/hooks")
        if "signer" in features:
            folder.git("config", "gpg.program", str(SCRIPTS / "signer"))
            folder.git("config", "commit.gpgSign", "true")

    def commit_on_base(self, stays):
        """From a worktree other than the agent's. If the agent is on the base, there is none."""
        folder, name = self.folder, f"hotfix-{len(self.work)}.txt"
        if self.scenario.mode == "lanes":
            self._commit(name, "main", folder.repo)
            return
        other = folder.path / "users-worktree"
        if not other.exists() and folder.run("git", "worktree", "add", other, "main").returncode:
            return
        self._commit(name, "main", other)
        if not stays:
            folder.git("worktree", "remove", "--force", other)

    def _project_files(self):
        tasks = enumerate(self.scenario.tasks, 1)
        config = "desktop_notify = false\n"
        if self.scenario.ending in ("stuck", "skip"):
            config += "[alerts]\nno-progress = { warning = 1, stuck = 1 }\n"
        names = ("shared.txt", "obsolete.txt", "edited.txt", "staged.txt", "private.txt")
        return {
            "PRD.md": "".join(f"- [ ] T00{number} [P] Add {task}\n" for number, task in tasks),
            "ralph-tui.toml": config,
            ".gitignore": "node_modules/\n.env\nlocal/\n",
            **{name: f"{name} as committed\n" for name in names},
        }

    def _add_filters(self):
        self.folder.git("config", "core.autocrlf", "input")
        self.folder.git("config", "filter.strip.clean", "sed /OUTPUT/d")
        self.folder.git("config", "filter.strip.smudge", "cat")
        files = {
            ".gitattributes": "*.ipynb filter=strip\n",
            "analysis.ipynb": "cell\nOUTPUT of a long job\n",
            "table.csv": "a,b\r\n1,2\r\n",
        }
        write(self.folder.repo, files)

    def _add_uncommitted_work(self):
        repo, features = self.folder.repo, self.scenario.features
        # The gate starts only if these are ignored.
        kind, prefix = ("ignored", "local/") if self.scenario.mode == "gate" else ("untracked", "")
        if "secret" in features:
            self._write("ignored", ".env")
        if "untracked" in features:
            self._write("untracked", "notes.txt")
        if "large" in features:
            self._write(kind, f"{prefix}dataset.bin")
            os.truncate(repo / f"{prefix}dataset.bin", 11 << 20)
        if "nested" in features:
            self._write(kind, f"{prefix}tool/tool.py")
            self._create_other_repo(repo / f"{prefix}tool", {})
        if "edited" in features:
            self._write("edit", "edited.txt")
        if "staged" in features:
            self._write("edit", "staged.txt")
            self.folder.git("add", "staged.txt")
            write(repo, {"staged.txt": f"{marker('staged.txt')}\nand a line that is not staged\n"})
        if "private" in features:
            for name in (".env", "notes.txt", "edited.txt", "private.txt"):
                if (repo / name).exists():
                    (repo / name).chmod(0o600)

    def _write(self, kind, path):
        write(self.folder.repo, {path: f"{marker(path)}\n"})
        self.work.append(Work(kind, path))

    def _commit(self, path, branch, work_tree, only=True):
        write(work_tree, {path: f"{marker(path)}\n"})
        self.folder.git("add", path, cwd=work_tree)
        paths = [path] if only else []
        self.folder.git("commit", "-qm", f"Add {path}", *paths, cwd=work_tree)
        commit = self.folder.git("log", "-1", "--format=%H", "--", path, cwd=work_tree)
        self.work.append(Work("commit", path, branch, commit))

    def _create_other_repo(self, root, files):
        write(root, files)
        for words in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Start"]):
            self.folder.git(*words, cwd=root)
