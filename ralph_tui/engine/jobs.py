"""Runs one job at a time in a work tree, turning its output into transcript entries."""

import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec import Struct

from ralph_tui.agents.base import Needs
from ralph_tui.agents.entries import Entry, Failure, Output
from ralph_tui.agents.stream import Stream
from ralph_tui.control.client import Activity
from ralph_tui.control.guard import inside_marker
from ralph_tui.engine.controls import Controls
from ralph_tui.engine.server import ChangeNotifier
from ralph_tui.engine.worktree import Worktree
from ralph_tui.git.push_guard import no_push_env
from ralph_tui.git.repo import own_environment
from ralph_tui.git.stale_locks import clear_stale_locks
from ralph_tui.journal.journal import Journal
from ralph_tui.journal.store import TranscriptWriter
from ralph_tui.process.keeper_client import Job, Keeper
from ralph_tui.text import duration

if TYPE_CHECKING:
    from ralph_tui.engine.sandbox.sandbox import Sandbox

_CHUNK = 256 * 1024
_TAIL_ONCE_STOPPED = 2**20
_TICK_SECONDS = 1.0
_NO_NEEDS = Needs()

# Sees new entries at least once a second, and returns a Failure to have the job stopped.
StopRule = Callable[[Sequence[Entry], Activity], Failure | None]


class JobResult(Struct, frozen=True):
    exit_code: int | None = None  # None when an abort came before the start
    seconds: float = 0
    cut_short: Failure | None = None


class JobRunner:
    """Runs agents, checks and other commands under a keeper, where abort and freeze reach them."""

    def __init__(
        self,
        journal: Journal,
        controls: Controls,
        notifier: ChangeNotifier,
        worktree: Worktree,
        keeper: Keeper,
        sandbox: "Sandbox | None",
    ) -> None:
        self.journal = journal
        self.controls = controls
        self.notifier = notifier
        self.worktree = worktree
        self.cancel = controls.token(worktree.lane)
        self._keeper = keeper
        self._sandbox = sandbox

    def stop(self) -> None:
        """Ends any job and the keeper, and waits for both."""
        self._keeper.close()

    def close(self) -> None:
        self.stop()
        if self._sandbox:
            self._sandbox.close()

    def environment(self, *, for_agent: bool = False) -> dict[str, str]:
        variables = {**own_environment(), "PWD": str(self.worktree.setup.directory)}
        if self.worktree.lane:
            variables["RALPH_LANE"] = str(self.worktree.lane)
        return variables | (self.guards if for_agent else inside_marker(self.worktree.repo))

    def confined(
        self,
        job: Job,
        needs: Needs = _NO_NEEDS,
        reads: Sequence[Path] = (),
        kept: Path | None = None,
    ) -> AbstractContextManager[Job]:
        """The job as it is to be run: in the sandbox, if any. Leave only once it has ended."""
        if self._sandbox is None:
            return nullcontext(job)
        return self._sandbox.confine(job, self.journal.notice, needs, reads, kept)

    def run(
        self,
        job: Job,
        *,
        number: int,
        stream: Stream,
        transcript: TranscriptWriter,
        timeout: float,
        stop_rule: StopRule = lambda entries, activity: None,
        with_usage: Callable[[Activity], Activity] = lambda activity: activity,
    ) -> JobResult:
        """Runs the job as part of iteration `number`, whose transcript gets the output."""
        with ExitStack() as stack:
            stack.callback(self.notifier.retire, number)
            outputs = [stack.enter_context(closing(_OutputFile(job.stdout, stream.feed)))]
            if job.stderr:
                outputs.append(
                    stack.enter_context(closing(_OutputFile(job.stderr, stream.feed_stderr)))
                )
            started_at = time.time()
            pid = stack.enter_context(self._started(job))
            if pid is None:
                return JobResult()
            shown = None

            def read_output(hurry: bool) -> Failure | None:
                nonlocal shown
                entries = [entry for output in outputs for entry in output.read(hurry=hurry)]
                transcript.write(entries)
                activity = with_usage(_activity(number, pid, stream))
                if entries or activity != shown:
                    shown = activity
                    self.notifier.publish(activity)
                return stop_rule(entries, activity)

            result = self._follow(outputs, read_output, timeout)
        if result.exit_code or result.cut_short or self.cancel.aborted:
            clear_stale_locks(self.worktree.repo, started_at)
        return result

    def run_silently(self, job: Job, timeout: float) -> JobResult:
        """Runs a job whose output only goes to its files."""
        with self._started(job) as pid:
            if pid is None:
                return JobResult()
            return self._follow([], lambda hurry: None, timeout)

    @contextmanager
    def _started(self, job: Job) -> Iterator[int | None]:
        running = self.controls.running(self._keeper, job, self.cancel)
        with self.worktree.open_to_others(), running as pid:
            yield pid

    def _follow(
        self,
        outputs: Sequence["_OutputFile"],
        read_output: Callable[[bool], Failure | None],
        timeout: float,
    ) -> JobResult:
        """Until the job has ended and all its output is read."""
        began = self.controls.clock()
        exit_code, cut_short = None, None
        behind, patience = False, 0.0
        while exit_code is None or behind:
            if exit_code is None:
                exit_code = self._keeper.wait(patience)
            cpu_before = time.thread_time()
            failure = read_output(bool(self.cancel.aborted or cut_short))
            behind = any(output.behind for output in outputs)
            patience = _TICK_SECONDS
            if behind and exit_code is None:
                # A flood gets 40% of a core. The job and the user's terminal need the rest.
                time.sleep(1.5 * (time.thread_time() - cpu_before))
                patience = 0
            if exit_code is not None or cut_short:
                continue
            if timeout:
                left = began + timeout - self.controls.clock()
                patience = min(left, patience)
                if left <= 0 and not failure:
                    failure = Failure("timeout", f"It timed out after {duration(timeout)}.")
            if failure:
                cut_short = failure
                self._keeper.stop()
        return JobResult(exit_code, self.controls.clock() - began, cut_short)

    @cached_property
    def guards(self) -> dict[str, str]:
        """The variables that stop an agent's `git push`, and its steering of the run."""
        repo = self.worktree.repo
        if self.worktree.setup.options.allow_push:
            return inside_marker(repo)
        return no_push_env(repo, os.environ) | inside_marker(repo)


def _activity(number: int, pid: int, stream: Stream) -> Activity:
    return Activity(
        number,
        pid,
        stream.open_calls,
        stream.partial,
        retry=stream.retry,
        todo=stream.todo,
        held_subagents=stream.held_subagents,
        limit_use=stream.limit_use,
    )


def open_keeper(directory: Path, state_dir: Path, keepers_lock: int) -> Keeper:
    """A keeper for the work tree in `directory`. If the engine dies, it takes a last snapshot."""
    program = (sys.executable, "-P", "-m", "ralph_tui.engine.recovery")
    return Keeper(keepers_lock, (*program, str(directory), str(state_dir)))


def open_sandbox(worktree: Worktree) -> "Sandbox | None":
    if not worktree.setup.options.sandbox:
        return None
    from ralph_tui.engine.sandbox.sandbox import Sandbox

    return Sandbox(worktree.setup, worktree.repo)


class _OutputFile:
    """One of a job's output files, read as it grows."""

    def __init__(self, path: Path, parse: Callable[[bytes, float], list[Entry]]) -> None:
        self._fd = os.open(path, os.O_RDONLY | os.O_CREAT, 0o600)
        self._offset = os.fstat(self._fd).st_size
        self._parse = parse
        self.behind = False  # there may be more to read already

    def read(self, *, hurry: bool) -> list[Entry]:
        """In a hurry, all but the end of what is unread is passed over."""
        entries: list[Entry] = []
        if hurry:
            skipped = os.fstat(self._fd).st_size - _TAIL_ONCE_STOPPED - self._offset
            if skipped > 0:
                self._offset += skipped
                entries.append(
                    Output(f"… {skipped:,} bytes are only in the raw output …", "stderr")
                )
        data = os.pread(self._fd, _CHUNK, self._offset)
        self._offset += len(data)
        self.behind = len(data) == _CHUNK
        if data:
            entries += self._parse(data, time.time())
        return entries

    def close(self) -> None:
        os.close(self._fd)
