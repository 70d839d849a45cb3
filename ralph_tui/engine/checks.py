"""Runs the user's checks, smoke tests, setup commands and git hooks, into the transcript."""

import os
import re
import shutil
import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from ralph_tui.agents.entries import Tool, ToolStatus
from ralph_tui.agents.lines import ENTRY_SIZE, clip, decode
from ralph_tui.agents.runners import read_counts
from ralph_tui.agents.stream import Stream
from ralph_tui.config.options import Options
from ralph_tui.engine.jobs import JobRunner
from ralph_tui.errors import RalphError
from ralph_tui.journal.events import CheckResult, ChecksEnded, ChecksStarted
from ralph_tui.journal.store import TranscriptWriter
from ralph_tui.process.keeper_client import Job
from ralph_tui.rules.excerpt import excerpt
from ralph_tui.text import one_line

CommandKind = Literal["Check", "Smoke", "Setup", "Hook"]

BEFORE_ANY_ITERATION = 0  # the number of the transcript that gets such output
_LIVE_LINES = 3
_LIVE_WIDTH = 400
_READ_FROM_EACH_END = 2 * 2**20
_NOT_FOUND_EXIT = 127
_NOT_FOUND = re.compile(r"([^\s:]+): (?:command )?not found")


class Checks:
    """The checks of one work tree. Their output goes into its latest iteration's transcript."""

    def __init__(self, jobs: JobRunner) -> None:
        self._jobs = jobs
        self._journal = jobs.journal
        self._worktree = jobs.worktree

    @property
    def _options(self) -> Options:
        return self._worktree.setup.options

    def run(self, number: int | None = None) -> tuple[CheckResult, ...]:
        """Runs them in order, up to one that is broken. An abort gives no results."""
        results = self._run_all("Check", self._options.check, number)
        if results:
            self._worktree.record_checks(results)
        return results

    def run_if_stale(self) -> bool:
        """Between iterations: runs them again if the work has changed. True if they ran."""
        return self._worktree.checks_are_stale() and bool(self.run())

    def take_baseline(self) -> None:
        """Shows how the checks stand, and refuses one that cannot run, before anything is spent."""
        for result in self.run(BEFORE_ANY_ITERATION):
            if result.exit_code == _NOT_FOUND_EXIT:
                for program in _NOT_FOUND.findall(result.excerpt):
                    self._refuse_missing(program, result.command)

    def run_smoke_tests(self) -> CheckResult | None:
        """Returns the first that fails."""
        return _failure(self._run_all("Smoke", self._options.smoke, None))

    def run_setup(self) -> CheckResult | None:
        """Returns the first command that fails."""
        return _failure(self._run_all("Setup", self._options.setup, BEFORE_ANY_ITERATION))

    def run_hooks(self, commands: Sequence[str]) -> CheckResult | None:
        """Returns the first that refuses."""
        return _failure(self._run_all("Hook", commands, None))

    def _refuse_missing(self, program: str, command: str) -> None:
        is_ours_to_find = "/" not in program or os.path.isabs(program)
        if self._options.sandbox and is_ours_to_find and shutil.which(program):
            raise RalphError(
                f"The check `{command}` cannot run: {program} is not in the sandbox.",
                "Add its folder to sandbox_read in ralph-tui.toml, or put it in the image.",
            )
        # A script with a path, or a tool that the check calls, may be for the agent to add.
        if "/" not in program and program in re.split(r"[\s;&|()]+", command):
            raise RalphError(
                f"The check `{command}` cannot run: {program} is not on PATH.",
                "Install it, or fix the --check command.",
            )

    def _run_all(
        self, kind: CommandKind, commands: Sequence[str], number: int | None
    ) -> tuple[CheckResult, ...]:
        cancel = self._jobs.cancel
        if not commands or cancel.aborted:
            return ()
        if number is None:
            last = self._journal.run.last_in_lane(self._worktree.lane)
            number = last.number if last else BEFORE_ANY_ITERATION
        are_checks = kind == "Check"
        # The output files of other commands are numbered after those of the checks.
        first_index = 1 if are_checks else len(self._options.check) + 1

        self._journal.record(ChecksStarted(number=number))
        results: list[CheckResult] = []
        for index, command in enumerate(commands, first_index):
            result = self._run_one(kind, command, number, index)
            results.append(result)
            stops_the_rest = result.broken if are_checks else not result.passed
            if stops_the_rest or cancel.aborted:
                break
        if cancel.aborted:
            results = []
        self._journal.record(
            ChecksEnded(number=number, smoke=not are_checks, results=tuple(results))
        )
        return tuple(results)

    def _run_one(self, kind: CommandKind, command: str, number: int, index: int) -> CheckResult:
        jobs, folder, lane = self._jobs, self._journal.folder, self._worktree.lane
        shares_transcript = lane and number == BEFORE_ANY_ITERATION
        stream = _CommandStream(kind, f"lane {lane}: {command}" if shares_transcript else command)
        output = folder.check_output(number, index, lane)
        output.unlink(missing_ok=True)
        job = Job(
            ("/bin/sh", "-c", command), self._worktree.setup.directory, jobs.environment(), output
        )
        with (
            jobs.confined(job) as job,
            closing(TranscriptWriter(folder.transcript(number))) as transcript,
        ):
            timeout = self._options.check_timeout
            ran = jobs.run(
                job, number=number, stream=stream, transcript=transcript, timeout=timeout
            )
            passed = ran.exit_code == 0 and not ran.cut_short
            status: ToolStatus = "ok" if passed else "failed"
            if jobs.cancel.aborted:
                status = "interrupted"
            why_stopped = ran.cut_short.message if ran.cut_short else ""
            printed = _both_ends(output)
            # The exit code decides, so a pass shows no count that tells of a failure.
            counts = read_counts(printed[-ENTRY_SIZE:])
            call = replace(
                stream.call,
                status=status,
                seconds=ran.seconds,
                output=clip(f"{printed.rstrip()}\n{why_stopped}".strip(), keep_colour=True),
                counts=counts if counts and counts.failing != passed else None,
            )
            transcript.write([call])
        seconds = round(ran.seconds, 3)
        if passed:
            return CheckResult(command, passed=True, seconds=seconds, exit_code=0)
        return CheckResult(
            command,
            passed=False,
            broken=command in self._journal.run.passed_checks,
            seconds=seconds,
            exit_code=None if ran.cut_short else ran.exit_code,
            excerpt=f"{excerpt(printed)}\n{why_stopped}".strip(),
        )


class _CommandStream(Stream):
    """Shows a command as one open tool call, with the last lines that it has printed."""

    def __init__(self, kind: CommandKind, command: str) -> None:
        self.call = Tool("check", kind, one_line(command), "running", started=time.time())
        super().__init__()

    @property
    def open_calls(self) -> tuple[Tool, ...]:
        return (self.call,)

    def _begin(self) -> None:
        pass

    def _read(self, lines: list[bytes]) -> None:
        printed = [*self.call.output.splitlines(), *decode(lines[-50:]).split("\n")]
        last = [line[:_LIVE_WIDTH] for line in printed if line.strip()][-_LIVE_LINES:]
        self.call = replace(self.call, output="\n".join(last))

    def _finish(self, exit_code: int) -> None:
        pass


def _failure(results: Sequence[CheckResult]) -> CheckResult | None:
    return next((result for result in results if not result.passed), None)


def _both_ends(path: Path) -> str:
    with path.open("rb") as file:
        start = file.read(_READ_FROM_EACH_END)
        file.seek(max(len(start), os.fstat(file.fileno()).st_size - _READ_FROM_EACH_END))
        return (start + file.read()).decode(errors="replace")
