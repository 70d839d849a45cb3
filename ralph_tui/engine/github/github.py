"""Every call to gh. Only flags and fields that gh 2.23 already has are used."""

import re
import shutil
from collections.abc import Sequence
from typing import TypeVar

import msgspec
from msgspec import Struct

from ralph_tui.engine.github.commands import Commands, Ran
from ralph_tui.engine.github.model import Check, Checked, Project, Pull, Status, WorkflowRun
from ralph_tui.errors import RalphError
from ralph_tui.git.remotes import Remote
from ralph_tui.rules.excerpt import excerpt
from ralph_tui.text import one_line

BRIEF_PATIENCE = 3
PATIENCE = 300
_LOG_PATIENCE = 10
_MOST_LOGS = 3
_ACTIONS_LINK = re.compile(r"/actions/runs/(\d+)(?:/job/(\d+))?")
_LOG_PREFIX = re.compile(r"(?m)^(?:[^\t\n]*\t[^\t\n]*\t)?\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z ?")
_NO_LOGIN = re.compile(r"gh auth login|HTTP 401|Bad credentials|GH_TOKEN")

_Shape = TypeVar("_Shape", bound=Struct)


class _Commit(Struct):
    oid: str


class _Commits(Struct):
    commits: list[_Commit]


class GitHub:
    def __init__(self, commands: Commands, remote: Remote) -> None:
        if not shutil.which("gh"):
            raise RalphError(
                "--pr needs gh, the GitHub CLI, and it is not on PATH.",
                "Install it and run `gh auth login`, or leave out --pr to merge locally.",
            )
        self._commands = commands
        self._host = _real_host(commands, remote)
        self._project = remote.project
        self.name = f"{self._host}/{remote.project}"

    def project(self) -> Project:
        try:
            return self._read(Project, "repo", "view", self.name, patience=BRIEF_PATIENCE)[0]
        except RalphError as error:
            if _NO_LOGIN.search(error.cause):
                hint = f"Run `gh auth login --hostname {self._host}`."
                raise RalphError(f"gh is not logged in to {self._host}.", hint) from error
            hint = f"See what `gh repo view {self.name}` says."
            raise RalphError(error.cause, hint) from error

    def pulls_from(self, branch: str) -> list[Pull]:
        """A fork's branch of the same name is not ours."""
        found = self._read(Pull, *self._pr("list"), f"--head={branch}", "--state=all")
        return [pull for pull in found if not pull.is_cross_repository]

    def lately_merged(self, base: str) -> list[Checked]:
        return self._read(
            Checked, *self._pr("list"), f"--base={base}", "--state=merged", "--limit=3"
        )

    def status(self, pull: Pull) -> Status:
        return self._read(Status, *self._pr("view"), str(pull.number))[0]

    def commits(self, pull: Pull) -> list[str]:
        [found] = self._read(_Commits, *self._pr("view"), str(pull.number))
        return [commit.oid for commit in found.commits]

    def workflow_runs(self, branch: str, commit: str) -> list[WorkflowRun]:
        listing = ("run", "list", f"--repo={self.name}", f"--branch={branch}", "--limit=100")
        return [run for run in self._read(WorkflowRun, *listing) if run.head_sha == commit]

    def create(self, branch: str, base: str, title: str, body: str) -> Ran:
        """Safe to repeat: GitHub refuses a second open one for a branch."""
        where = (f"--head={branch}", f"--base={base}")
        words = (f"--title={title}", f"--body-file={self._body_file(body)}")
        return self._commands.persist("gh", *self._pr("create"), *where, *words, patience=PATIENCE)

    def set_body(self, pull: Pull, body: str) -> Ran:
        # `gh pr edit` also asks for projects and teams, which many tokens may not read.
        change = ("--method=PATCH", f"--field=body=@{self._body_file(body)}", "--silent")
        return self._api(f"pulls/{pull.number}", *change)

    def merge(self, pull: Pull, commit: str, method: str) -> Ran:
        """One try only: the next must rest on a fresh look at the checks."""
        # By default a repository may copy the description, whose code blocks are none in a commit.
        message = () if method == "--rebase" else ("--body=Merged by ralph-tui after its review.",)
        pinned = f"--match-head-commit={commit}"
        return self._commands.run(
            "gh", *self._pr("merge"), str(pull.number), method, pinned, *message
        )

    def failure_report(self, failed: Sequence[Check]) -> str:
        lines = [one_line(f"{c.label}: {c.result.lower()} {c.link}", 400) for c in failed[:20]]
        links = filter(None, (_ACTIONS_LINK.search(check.link) for check in failed))
        jobs = {link[1]: link[2] for link in links}
        logs = (self._log(run, job) for run, job in list(jobs.items())[:_MOST_LOGS])
        return "\n\n".join(filter(None, ["\n".join(["CI failed:", *lines]), *logs]))

    def _log(self, run: str, job: str | None) -> str:
        viewing = ("gh", "run", "view", run, f"--repo={self.name}", "--log-failed")
        ran = self._commands.persist(*viewing, patience=_LOG_PATIENCE)
        if job and not ran.out.strip():  # gh finds no steps in some archives, and prints nothing.
            ran = self._api(f"actions/jobs/{job}/logs")
        if not ran.ok:
            return f"Its log could not be read: {ran.complaint}"
        return excerpt(_LOG_PREFIX.sub("", ran.out))

    def _api(self, path: str, *flags: str) -> Ran:
        call = ("gh", "api", f"repos/{self._project}/{path}", f"--hostname={self._host}", *flags)
        return self._commands.persist(*call, patience=_LOG_PATIENCE)

    def _pr(self, verb: str) -> tuple[str, ...]:
        return ("pr", verb, f"--repo={self.name}")

    def _body_file(self, body: str) -> str:
        path = self._commands.scratch("md")
        path.write_text(body, encoding="utf-8")
        return str(path)

    def _read(self, shape: type[_Shape], *words: str, patience: float = PATIENCE) -> list[_Shape]:
        """Asks for just the fields that `shape` has."""
        fields = ",".join(field.encode_name for field in msgspec.structs.fields(shape))
        answer = self._commands.output("gh", *words, f"--json={fields}", patience=patience)
        try:
            found = msgspec.json.decode(answer)
            return [
                msgspec.convert(it, shape) for it in (found if isinstance(found, list) else [found])
            ]
        except msgspec.DecodeError as error:
            raise RalphError(
                f"Cannot read the answer of `gh {words[0]} {words[1]}`: {error}.",
                "Check that gh is version 2.23 or newer.",
            ) from error


def _real_host(commands: Commands, remote: Remote) -> str:
    """People with two accounts give the host an alias in their SSH config."""
    host = remote.host
    if remote.over_ssh and host != "github.com" and shutil.which("ssh"):
        settings = commands.run("ssh", "-G", host).out
        host = next(iter(re.findall(r"(?m)^hostname (\S+)", settings)), host)
    return "github.com" if host in ("ssh.github.com", "www.github.com") else host
