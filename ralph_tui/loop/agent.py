"""Runs one agent process under the keeper, turning its output into the transcript."""

import os
import time
from collections.abc import Callable, Mapping
from contextlib import closing
from pathlib import Path

from msgspec import Struct

from ralph_tui.agents.base import Launch
from ralph_tui.agents.entries import Entry, Failure, Output, Usage
from ralph_tui.agents.stream import Stream
from ralph_tui.errors import RalphError
from ralph_tui.loop.context import Context
from ralph_tui.loop.keeper import Job
from ralph_tui.loop.workspace import Workspace
from ralph_tui.record.control import Activity
from ralph_tui.record.transcript import TranscriptWriter
from ralph_tui.text import duration

_CHUNK = 256 * 1024
_TAIL_AFTER_ABORT = 2**20
_TICK_SECONDS = 1.0


class AgentResult(Struct, frozen=True):
    exit_code: int | None = None
    seconds: float = 0
    final: str = ""
    usage: Usage = Usage()
    failure: Failure | None = None


class _Source:
    """One of the agent's output files, read as it grows."""

    def __init__(self, path: Path, parse: Callable[[bytes, float], list[Entry]]) -> None:
        self._fd = os.open(path, os.O_RDONLY | os.O_CREAT, 0o600)
        self._offset = os.fstat(self._fd).st_size
        self._parse = parse
        self.behind = False

    def read(self) -> list[Entry]:
        data = os.pread(self._fd, _CHUNK, self._offset)
        self._offset += len(data)
        self.behind = len(data) == _CHUNK
        return self._parse(data, time.time()) if data else []

    def skip_backlog(self) -> list[Entry]:
        skipped = os.fstat(self._fd).st_size - _TAIL_AFTER_ABORT - self._offset
        if skipped <= 0:
            return []
        self._offset += skipped
        return [Output(f"… {skipped:,} bytes are only in the raw output …", "stderr")]

    def close(self) -> None:
        os.close(self._fd)


def run_agent(
    context: Context,
    workspace: Workspace,
    number: int,
    prompt: str,
    launch: Launch,
    variables: Mapping[str, str],
) -> AgentResult:
    folder, controls, keeper = context.journal.folder, context.controls, workspace.keeper
    inherited = {name: value for name, value in os.environ.items() if name not in launch.unset}
    job = Job(
        argv=launch.argv,
        cwd=workspace.repo.root,
        env={**inherited, "PWD": str(workspace.repo.root), **launch.env, **variables},
        stdout=folder.stdout(number),
        stderr=folder.stderr(number),
        stdin=folder.prompt(number) if launch.prompt_on_stdin else None,
        direct=launch.direct,
    )
    stream = workspace.setup.agent.stream(prompt, workspace.repo.root)
    timeout, began = workspace.setup.options.timeout, controls.clock()
    cut_short: Failure | None = None
    with (
        closing(TranscriptWriter(folder.transcript(number))) as transcript,
        closing(_Source(folder.stdout(number), stream.feed)) as stdout,
        closing(_Source(folder.stderr(number), stream.feed_stderr)) as stderr,
    ):
        try:
            with controls.running(keeper, job) as pid:
                if pid is None:
                    return AgentResult()
                exit_code, shown = None, None
                while exit_code is None or stdout.behind or stderr.behind:
                    left = began + timeout - controls.clock() if timeout else _TICK_SECONDS
                    if exit_code is None and left <= 0 and not cut_short:
                        cut_short = Failure("other", f"It timed out after {duration(timeout)}.")
                        keeper.stop()
                    if exit_code is None:
                        patience = _TICK_SECONDS if cut_short else min(left, _TICK_SECONDS)
                        exit_code = keeper.wait(0 if stdout.behind or stderr.behind else patience)
                    entries = (
                        stdout.skip_backlog() + stderr.skip_backlog() if controls.aborted else []
                    )
                    entries += stdout.read() + stderr.read()
                    transcript.write(entries)
                    activity = _activity(number, pid, stream)
                    if entries or activity != shown:
                        context.pulses.publish(shown := activity)
        except RalphError as error:
            transcript.write([failure := Failure("other", str(error))])
            return AgentResult(failure=failure)
        finally:
            context.pulses.retire(number)
        transcript.write(stream.close(exit_code, time.time()))
    seconds = controls.clock() - began
    return AgentResult(exit_code, seconds, stream.final, stream.usage, cut_short or stream.failure)


def _activity(number: int, pid: int, stream: Stream) -> Activity:
    return Activity(number, pid, stream.open_calls, stream.partial, stream.usage, stream.retry)
