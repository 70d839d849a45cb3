"""Runs gh and git's network commands under the keeper: no shell, no prompt, no endless wait."""

import re
import time
from pathlib import Path

from msgspec import Struct

from ralph_tui.engine.jobs import JobRunner
from ralph_tui.errors import RalphError
from ralph_tui.files import end_of
from ralph_tui.process.keeper_client import Job
from ralph_tui.text import one_line

_TIMEOUT_SECONDS = 120
_POLL_SECONDS = 0.05
_MOST_BYTES = 16 * 2**20
_QUIET = {
    "GCM_INTERACTIVE": "never",
    "GH_NO_UPDATE_NOTIFIER": "1",
    "GH_PROMPT_DISABLED": "1",
    "GIT_TERMINAL_PROMPT": "0",
    "LANGUAGE": "en",
    "NO_COLOR": "1",
    "SSH_ASKPASS_REQUIRE": "never",
}
_NOT_INHERITED = {"CLICOLOR_FORCE", "DEBUG", "GH_DEBUG", "GH_FORCE_TTY", "GH_REPO"}
_MAY_PASS = re.compile(
    r"(?i)(HTTP|error:|status code:) (5\d\d|429)|rate limit|timed? ?out|\bEOF\b|dial tcp|hung up"
    r"|connection (reset|refused|closed)|(error|failed to|n.t|not) (connect|resolve host)"
    r"|unreachable|temporar|something went wrong"
)
_LOGIN_IN_URL = re.compile(r"(?<=://)[^/\s]*@")


class InterruptedByUserError(Exception):
    """The run is ending."""


class Ran(Struct, frozen=True):
    exit_code: int | None  # None: it timed out
    out: str
    err: str

    @property
    def ok(self) -> bool:
        return self.exit_code == 0

    @property
    def complaint(self) -> str:
        return one_line(self.err, 500) or f"exit code {self.exit_code}"


class Commands:
    def __init__(self, jobs: JobRunner) -> None:
        self._jobs = jobs
        self._controls = jobs.controls

    def scratch(self, kind: str) -> Path:
        return self._jobs.journal.folder.path / f"forge-{self._jobs.worktree.lane}.{kind}"

    def output(self, *argv: str, patience: float) -> str:
        ran = self.persist(*argv, patience=patience)
        if not ran.ok:
            name = " ".join(argv[: 3 if argv[0] == "gh" else 2])
            raise RalphError(f"`{name}` failed: {ran.complaint}")
        return ran.out

    def persist(self, *argv: str, patience: float, timeout: float = _TIMEOUT_SECONDS) -> Ran:
        """Tries again, for `patience` seconds, while the fault looks like the network's."""
        give_up, gap = self._controls.clock() + patience, 0.25
        while True:
            ran = self.run(*argv, timeout=timeout)
            # Exit code 1 is git's answer to a refusal, which may quote a hook's own words.
            refused = argv[0] == "git" and ran.exit_code == 1
            if ran.ok or refused or not _MAY_PASS.search(ran.err):
                return ran
            if self._controls.clock() + gap > give_up:
                return ran
            self.sleep(gap)
            gap = min(gap * 2, 30)

    def run(self, *argv: str, timeout: float = _TIMEOUT_SECONDS) -> Ran:
        out, err = self.scratch("stdout"), self.scratch("stderr")
        out.write_bytes(b"")
        err.write_bytes(b"")
        inherited = self._jobs.environment().items()
        env = {name: value for name, value in inherited if name not in _NOT_INHERITED} | _QUIET
        job = Job(argv, self._jobs.worktree.repo.root, env, out, err)
        result = self._jobs.run_silently(job, timeout)
        if self._jobs.cancel.aborted:
            raise InterruptedByUserError
        if result.cut_short:
            return Ran(None, "", result.cut_short.message)
        return Ran(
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
