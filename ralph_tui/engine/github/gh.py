"""Every call to gh, and what it answers. Only flags and fields of gh 2.23 are used."""

import re
import shutil
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, TypeVar

import msgspec
from msgspec import Struct, field

from ralph_tui.engine.jobs import JobRunner
from ralph_tui.errors import RalphError
from ralph_tui.files import end_of
from ralph_tui.git.remotes import Remote
from ralph_tui.process.keeper_client import Job
from ralph_tui.rules.excerpt import excerpt
from ralph_tui.text import one_line
from ralph_tui.trackers.gh_environment import for_gh

_ACTIONS_LINK = re.compile(r"/actions/runs/(\d+)(?:/job/(\d+))?")


class Delivery(Struct, frozen=True):
    state: Literal["merged", "open", "red", "behind", "blocked", "interrupted"]
    detail: str = ""


class Project(Struct, frozen=True, rename="camel"):
    viewer_permission: str | None
    is_archived: bool
    merge_commit_allowed: bool
    squash_merge_allowed: bool
    rebase_merge_allowed: bool

    @property
    def merge_flags(self) -> list[str]:
        """A merge commit first: it alone keeps the commits that the journal names."""
        allowed = {
            "--merge": self.merge_commit_allowed,
            "--squash": self.squash_merge_allowed,
            "--rebase": self.rebase_merge_allowed,
        }
        return [flag for flag, is_allowed in allowed.items() if is_allowed]


class Check(Struct, frozen=True, rename="camel"):
    """A check run, or a commit status, which has other words for the same things."""

    kind: str = field(name="__typename", default="")
    name: str = ""
    workflow_name: str = ""  # only for GitHub Actions
    status: str = ""
    conclusion: str = ""
    details_url: str = ""
    context: str = ""
    state: str = ""
    target_url: str = ""
    started_at: str = ""  # ISO 8601 in UTC, so it sorts as text

    @property
    def label(self) -> str:
        return " / ".join(filter(None, (self.workflow_name, self.name, self.context)))

    @property
    def link(self) -> str:
        return self.details_url or self.target_url

    @property
    def run_id(self) -> str:
        """Its workflow run; empty outside GitHub Actions."""
        link = _ACTIONS_LINK.search(self.link)
        return link[1] if link else ""

    @property
    def result(self) -> str:
        """Empty until it has one."""
        if self.kind == "StatusContext":
            return "" if self.state in ("PENDING", "EXPECTED") else self.state
        return self.conclusion if self.status == "COMPLETED" else ""


class WorkflowRun(Struct, frozen=True, rename="camel"):
    database_id: int
    event: str
    created_at: str
    head_sha: str
    workflow_name: str
    status: str
    conclusion: str
    url: str

    def as_check(self) -> Check:
        return Check(
            workflow_name=self.workflow_name,
            status=self.status.upper(),
            conclusion=self.conclusion.upper(),
            details_url=self.url,
            started_at=self.created_at,
        )


class Pull(Struct, frozen=True, rename="camel"):
    number: int
    url: str
    state: str  # OPEN, CLOSED or MERGED
    body: str
    head_ref_oid: str
    base_ref_name: str
    is_cross_repository: bool


class Checked(Struct, frozen=True, rename="camel"):
    status_check_rollup: tuple[Check, ...] | None

    @property
    def checks(self) -> tuple[Check, ...]:
        return self.status_check_rollup or ()


class Status(Checked, frozen=True, rename="camel"):
    """Asked for in one go, so the checks are those of this head."""

    state: str
    head_ref_oid: str
    base_ref_name: str
    is_draft: bool
    mergeable: str
    merge_state_status: str
    review_decision: str | None


_TIMEOUT_SECONDS = 120
_POLL_SECONDS = 0.05
_MOST_BYTES = 16 * 2**20
_NETWORK_FAULT = re.compile(
    r"(?i)(HTTP|error:|status code:) (5\d\d|429)|rate limit|timed? ?out|\bEOF\b|dial tcp|hung up"
    r"|connection (reset|refused|closed)|(error|failed to|n.t|not) (connect|resolve host)"
    r"|unreachable|temporar|something went wrong"
)
_LOGIN_IN_URL = re.compile(r"(?<=://)[^/\s]*@")


class InterruptedByUserError(Exception):
    """The run is ending."""


class CommandResult(Struct, frozen=True):
    exit_code: int | None  # None: it timed out
    out: str
    err: str

    @property
    def ok(self) -> bool:
        return self.exit_code == 0

    @property
    def error_text(self) -> str:
        return one_line(self.err, 500) or f"exit code {self.exit_code}"


class NetworkCommands:
    def __init__(self, jobs: JobRunner) -> None:
        self._jobs = jobs
        self._controls = jobs.controls

    def scratch(self, kind: str) -> Path:
        return self._jobs.journal.folder.path / f"forge-{self._jobs.worktree.lane}.{kind}"

    def output(self, *argv: str, patience: float) -> str:
        ran = self.run_with_retries(*argv, patience=patience)
        if not ran.ok:
            name = " ".join(argv[: 3 if argv[0] == "gh" else 2])
            raise RalphError(f"`{name}` failed: {ran.error_text}")
        return ran.out

    def run_with_retries(
        self, *argv: str, patience: float, timeout: float = _TIMEOUT_SECONDS
    ) -> CommandResult:
        """Tries again, for `patience` seconds, while the fault looks like the network's."""
        give_up, gap = self._controls.clock() + patience, 0.25
        while True:
            ran = self.run(*argv, timeout=timeout)
            # Exit code 1 is git's answer to a refusal, which may quote a hook's own words.
            refused = argv[0] == "git" and ran.exit_code == 1
            if ran.ok or refused or not _NETWORK_FAULT.search(ran.err):
                return ran
            if self._controls.clock() + gap > give_up:
                return ran
            self.sleep(gap)
            gap = min(gap * 2, 30)

    def run(self, *argv: str, timeout: float = _TIMEOUT_SECONDS) -> CommandResult:
        out, err = self.scratch("stdout"), self.scratch("stderr")
        out.write_bytes(b"")
        err.write_bytes(b"")
        env = for_gh(self._jobs.environment())
        job = Job(argv, self._jobs.worktree.repo.root, env, out, err)
        result = self._jobs.run_silently(job, timeout)
        if self._jobs.cancel.aborted:
            raise InterruptedByUserError
        if result.cut_short:
            return CommandResult(None, "", result.cut_short.message)
        return CommandResult(
            result.exit_code,
            end_of(out, _MOST_BYTES),
            _LOGIN_IN_URL.sub("", end_of(err, _MOST_BYTES)),
        )

    def sleep(self, seconds: float) -> None:
        """Unlike a countdown, it writes nothing in the journal."""
        until = time.monotonic() + seconds
        while not self._jobs.cancel.ending:
            if (left := until - time.monotonic()) <= 0:
                return
            time.sleep(min(left, _POLL_SECONDS))
        raise InterruptedByUserError


BRIEF_PATIENCE = 3
PATIENCE = 300
_LOG_PATIENCE = 10
_MOST_LOGS = 3
_LOG_PREFIX = re.compile(r"(?m)^(?:[^\t\n]*\t[^\t\n]*\t)?\ufeff?\d{4}-\d\d-\d\dT[\d:.]+Z ?")
_NO_LOGIN = re.compile(r"gh auth login|HTTP 401|Bad credentials|GH_TOKEN")
_CHECKS_REFUSED = re.compile(r"(?s)Resource not accessible by.*(statusCheckRollup|/actions/)")

_Shape = TypeVar("_Shape", bound=Struct)


class _CommitId(Struct):
    oid: str


class _Commits(Struct):
    commits: list[_CommitId]


class GitHub:
    def __init__(self, commands: NetworkCommands, remote: Remote) -> None:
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

    def lately_merged(self, base: str, patience: float = PATIENCE) -> list[Checked]:
        listing = (*self._pr("list"), f"--base={base}", "--state=merged", "--limit=3")
        return self._read(Checked, *listing, patience=patience)

    def status(self, pull: Pull) -> Status:
        return self._read(Status, *self._pr("view"), str(pull.number))[0]

    def commits(self, pull: Pull) -> list[str]:
        [found] = self._read(_Commits, *self._pr("view"), str(pull.number))
        return [commit.oid for commit in found.commits]

    def workflow_runs(self, branch: str, commit: str) -> list[WorkflowRun]:
        listing = ("run", "list", f"--repo={self.name}", f"--branch={branch}", "--limit=100")
        return [run for run in self._read(WorkflowRun, *listing) if run.head_sha == commit]

    def create(self, branch: str, base: str, title: str, body: str) -> CommandResult:
        """Safe to repeat: GitHub refuses a second open one for a branch."""
        where = (f"--head={branch}", f"--base={base}")
        words = (f"--title={title}", f"--body-file={self._body_file(body)}")
        return self._commands.run_with_retries(
            "gh", *self._pr("create"), *where, *words, patience=PATIENCE
        )

    def set_body(self, pull: Pull, body: str) -> CommandResult:
        # `gh pr edit` also asks for projects and teams, which many tokens may not read.
        change = ("--method=PATCH", f"--field=body=@{self._body_file(body)}", "--silent")
        return self._api(f"pulls/{pull.number}", *change)

    def merge(self, pull: Pull, commit: str, method: str) -> CommandResult:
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
        ran = self._commands.run_with_retries(*viewing, patience=_LOG_PATIENCE)
        if job and not ran.out.strip():  # gh finds no steps in some archives, and prints nothing.
            ran = self._api(f"actions/jobs/{job}/logs")
        if not ran.ok:
            return f"Its log could not be read: {ran.error_text}"
        return excerpt(_LOG_PREFIX.sub("", ran.out))

    def _api(self, path: str, *flags: str) -> CommandResult:
        call = ("gh", "api", f"repos/{self._project}/{path}", f"--hostname={self._host}", *flags)
        return self._commands.run_with_retries(*call, patience=_LOG_PATIENCE)

    def _pr(self, verb: str) -> tuple[str, ...]:
        return ("pr", verb, f"--repo={self.name}")

    def _body_file(self, body: str) -> str:
        path = self._commands.scratch("md")
        path.write_text(body, encoding="utf-8")
        return str(path)

    def _read(self, shape: type[_Shape], *words: str, patience: float = PATIENCE) -> list[_Shape]:
        """Asks for just the fields that `shape` has."""
        fields = ",".join(field.encode_name for field in msgspec.structs.fields(shape))
        try:
            answer = self._commands.output("gh", *words, f"--json={fields}", patience=patience)
        except RalphError as error:
            if not _CHECKS_REFUSED.search(error.cause):
                raise
            raise RalphError(
                f"gh's token may not read the checks of {self.name}, as with a fine-grained token.",
                f"Use a classic token with the repo scope, or unset GH_TOKEN and GITHUB_TOKEN "
                f"and run `gh auth login --hostname {self._host}`.",
            ) from error
        try:
            found = msgspec.json.decode(answer)
            return [
                msgspec.convert(item, shape)
                for item in (found if isinstance(found, list) else [found])
            ]
        except msgspec.DecodeError as error:
            raise RalphError(
                f"Cannot read the answer of `gh {words[0]} {words[1]}`: {error}.",
                "Check that gh is version 2.23 or newer.",
            ) from error


def _real_host(commands: NetworkCommands, remote: Remote) -> str:
    """People with two accounts give the host an alias in their SSH config."""
    host = remote.host
    if remote.over_ssh and host != "github.com" and shutil.which("ssh"):
        settings = commands.run("ssh", "-G", host).out
        host = next(iter(re.findall(r"(?m)^hostname (\S+)", settings)), host)
    return "github.com" if host in ("ssh.github.com", "www.github.com") else host
