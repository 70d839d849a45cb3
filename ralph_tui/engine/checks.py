"""Runs the user's checks, under the keeper, with their output in the transcript."""

import os
import re
import shutil
import time
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from ralph_tui.agents.entries import Output, Tool, ToolStatus
from ralph_tui.agents.lines import batches, decode
from ralph_tui.agents.stream import Stream
from ralph_tui.engine.context import Context
from ralph_tui.engine.jobs import pump
from ralph_tui.engine.worktree import Worktree
from ralph_tui.errors import RalphError
from ralph_tui.git.diff import changed_files
from ralph_tui.journal.events import CheckResult, ChecksEnded, ChecksStarted
from ralph_tui.journal.store import TranscriptWriter
from ralph_tui.process.keeper_client import Job
from ralph_tui.rules.excerpt import excerpt
from ralph_tui.text import one_line

_READ_FROM_EACH_END = 2 * 2**20
_NOT_FOUND_EXIT = 127
_NOT_FOUND = re.compile(r"([^\s:]+): (?:command )?not found")


class _CheckStream(Stream):
    def __init__(self, name: str, command: str) -> None:
        self.call = Tool("check", name, one_line(command), "running", started=time.time())
        super().__init__()

    @property
    def open_calls(self) -> tuple[Tool, ...]:
        return (self.call,)

    def _begin(self) -> None:
        pass

    def _read(self, lines: list[bytes]) -> None:
        self._entries += (Output(batch, "check") for batch in batches(decode(lines)))

    def _finish(self, exit_code: int) -> None:
        pass


def baseline(context: Context, worktree: Worktree) -> None:
    """Shows how the checks stand, and refuses one that cannot run, before anything is spent."""
    for result in run_checks(context, worktree, 0):
        missing = _NOT_FOUND.findall(result.excerpt) if result.exit_code == _NOT_FOUND_EXIT else []
        for name in missing if worktree.setup.options.sandbox else ():
            if ("/" not in name or os.path.isabs(name)) and shutil.which(name):
                raise RalphError(
                    f"The check `{result.command}` cannot run: {name} is not in the sandbox.",
                    "Add its folder to sandbox_read in ralph-tui.toml, or put it in the image.",
                )
        # A script with a path, or a tool that the check calls, may be for the agent to add.
        for name in set(missing).intersection(re.split(r"[\s;&|()]+", result.command)):
            if "/" not in name:
                raise RalphError(
                    f"The check `{result.command}` cannot run: {name} is not on PATH.",
                    "Install it, or fix the --check command.",
                )


def recheck(context: Context, worktree: Worktree) -> None:
    """Between iterations: run them again if the work is no longer what they saw."""
    if not worktree.setup.options.check or not worktree.checked_tree:
        return
    changes = changed_files(worktree.repo, worktree.checked_tree, worktree.look().snapshot.tree)
    if any(worktree.is_work(change.path) for change in changes):
        run_checks(context, worktree, context.last_number_in(worktree.lane))


def checks_pass(worktree: Worktree) -> bool:
    return sum(result.passed for result in worktree.checks) == len(worktree.setup.options.check)


def run_checks(context: Context, worktree: Worktree, number: int) -> tuple[CheckResult, ...]:
    if results := run_commands(context, worktree, number, worktree.setup.options.check):
        worktree.checks = results
        worktree.forget()  # What the checks leave on disk is no iteration's work.
        worktree.checked_tree = worktree.look().snapshot.tree
    return results


def run_commands(
    context: Context,
    worktree: Worktree,
    number: int,
    commands: Sequence[str],
    *,
    name: Literal["Check", "Smoke", "Setup"] = "Check",
) -> tuple[CheckResult, ...]:
    """In order, up to a broken check or any other failure. An abort gives no results."""
    if not commands or context.controls.aborted:
        return ()
    context.journal.record(ChecksStarted(number=number))
    results: list[CheckResult] = []
    smoke = name != "Check"
    for index, command in enumerate(commands, 1 + smoke * len(worktree.setup.options.check)):
        results.append(_run_one(context, worktree, number, index, name, command))
        if results[-1].broken or (smoke and not results[-1].passed) or context.controls.aborted:
            break
    ended = ChecksEnded(
        number=number, smoke=smoke, results=() if context.controls.aborted else tuple(results)
    )
    context.journal.record(ended)
    return ended.results


def _run_one(
    context: Context, worktree: Worktree, number: int, index: int, name: str, command: str
) -> CheckResult:
    whose = f"lane {worktree.lane}: " if worktree.lane and not number else ""
    folder, stream = context.journal.folder, _CheckStream(name, whose + command)
    output = folder.check_output(number, index, worktree.lane)
    output.unlink(missing_ok=True)
    job = Job(("/bin/sh", "-c", command), worktree.repo.root, worktree.environment(), output)
    with (
        worktree.confine(job, context.notice) as job,
        closing(TranscriptWriter(folder.transcript(number))) as transcript,
    ):
        ran = pump(
            context,
            worktree,
            job,
            number=number,
            stream=stream,
            transcript=transcript,
            timeout=worktree.setup.options.check_timeout,
        )
        passed = ran.exit_code == 0 and not ran.cut_short
        status: ToolStatus = (
            "interrupted" if context.controls.aborted else "ok" if passed else "failed"
        )
        why = ran.cut_short.message if ran.cut_short else ""
        ended = replace(stream.call, status=status, seconds=ran.seconds, output=why)
        transcript.write([*stream.close(0, time.time()), ended])
    return CheckResult(
        command,
        passed,
        broken=not passed and command in context.run.passed_checks,
        seconds=round(ran.seconds, 3),
        exit_code=None if ran.cut_short else ran.exit_code,
        excerpt="" if passed else f"{excerpt(_both_ends(output))}\n{why}".strip(),
    )


def _both_ends(path: Path) -> str:
    with path.open("rb") as file:
        data = file.read(_READ_FROM_EACH_END)
        file.seek(max(len(data), os.fstat(file.fileno()).st_size - _READ_FROM_EACH_END))
        return (data + file.read()).decode(errors="replace")
