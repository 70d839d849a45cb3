"""Tries the agent outside the user's work tree: its version, and one tiny real call."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import Struct
from msgspec.structs import replace

from ralph_tui.agents.base import Launch
from ralph_tui.agents.entries import LOCKED_OUT, Failure, Usage
from ralph_tui.agents.stream import Stream
from ralph_tui.config.options import Options
from ralph_tui.config.setup import Setup
from ralph_tui.engine.sandbox.sandbox import Sandbox
from ralph_tui.errors import RalphError
from ralph_tui.git.init import create_repo
from ralph_tui.git.repo import Repo, own_environment
from ralph_tui.process.keeper_client import Job, Keeper
from ralph_tui.text import duration

PROMPT = "This is a connection test. Use no tools. Reply with the one word: ready\n"
_CALL_SECONDS = 90
_VERSION_SECONDS = 10
_CHUNK = 256 * 1024
_VERSION = re.compile(rb"\d+\.\d+[\w.+-]*")


class Trial(Struct, frozen=True):
    failure: Failure | None
    seconds: float = 0
    usage: Usage = Usage()


def agent_version(program: str) -> str:
    """Empty when it tells none."""
    with _scratch() as (folder, keeper):
        job = Job((program, "--version"), folder, dict(os.environ), folder / "version")
        keeper.start(job)
        if keeper.wait_at_most(_VERSION_SECONDS) != 0:
            return ""
        with job.stdout.open("rb") as output:
            version = _VERSION.search(output.read(_CHUNK))
    return version[0].decode() if version else ""


def try_agent(options: Options, root: Path) -> Trial:
    """`options` name the agent. `root` is only where relative paths in its command start."""
    with _scratch() as (folder, keeper):
        try:
            setup = _scratch_setup(folder / "repo", options)
            stream = setup.agent.stream(PROMPT, setup.root)
            prompt = folder / "prompt.md"
            prompt.write_text(PROMPT)
            launch = setup.launch(PROMPT, prompt, setup.options.max_cost)
            job = _job(setup, launch, prompt, root)
            with _confined(keeper, job, setup) as job:
                return _call(keeper, launch.under_client(job), stream, options.timeout)
        except RalphError as error:
            return Trial(Failure("other", str(error)))


@contextmanager
def _scratch() -> Iterator[tuple[Path, Keeper]]:
    with (
        TemporaryDirectory(prefix="ralph-trial-", ignore_cleanup_errors=True) as folder,
        closing(Keeper()) as keeper,
    ):
        yield Path(folder).resolve(), keeper


def _scratch_setup(root: Path, options: Options) -> Setup:
    root.mkdir()
    repo = create_repo(root)
    options = replace(options, permissions="edits")
    return Setup(root=root, git_dirs=(repo.git_dir,), options=options, plan=None)


def _job(setup: Setup, launch: Launch, prompt: Path, home_root: Path) -> Job:
    folder = prompt.parent
    inherited = {
        name: value for name, value in own_environment().items() if name not in launch.unset
    }
    ours = {"PWD": str(setup.root), "RALPH_ITERATION": "0", "RALPH_ROLE": "trial"}
    program, *words = launch.argv
    return Job(
        argv=(
            str(home_root / program) if os.sep in program else program,
            *(_anchored(word, home_root) for word in words),
        ),
        cwd=setup.root,
        env={**inherited, **launch.env, **ours},
        stdout=folder / "stdout",
        stderr=folder / "stderr",
        stdin=prompt if launch.prompt_on_stdin else None,
        direct=launch.direct,
    )


def _anchored(word: str, root: Path) -> str:
    """So that `python agent.py` still finds its script."""
    names_file = ("." in word or os.sep in word) and os.path.isfile(root / word)
    return str(root / word) if names_file else word


@contextmanager
def _confined(keeper: Keeper, job: Job, setup: Setup) -> Iterator[Job]:
    if not setup.options.sandbox:
        yield job
        return
    reads = [Path(word) for word in job.argv if os.path.isabs(word) and os.path.isfile(word)]
    with closing(Sandbox(setup, Repo.open(setup.root))) as sandbox, closing(keeper):
        yield sandbox.wrap(job, setup.agent.needs, reads)


def _call(keeper: Keeper, job: Job, stream: Stream, timeout: float) -> Trial:
    assert job.stderr
    timeout, began = min(timeout or _CALL_SECONDS, _CALL_SECONDS), time.monotonic()
    with job.stdout.open("w+b", 0) as stdout, job.stderr.open("w+b", 0) as stderr:

        def read() -> bool:
            said, complained = stdout.read(_CHUNK), stderr.read(_CHUNK)
            stream.feed(said, time.time())
            stream.feed_stderr(complained, time.time())
            return bool(said or complained)

        def is_hopeless() -> bool:
            read()  # Agents retry a refused key for minutes. One retry may renew a token.
            retry = stream.retry
            return bool(retry and retry.kind in LOCKED_OUT and retry.attempt > 1)

        keeper.start(job)
        exit_code = keeper.wait_at_most(timeout, is_hopeless)
        while exit_code is not None and read():
            pass
    failure: Failure | None
    if exit_code is not None:
        stream.close(exit_code, time.time())
        silence = None if stream.final else Failure("other", "It ended without an answer.")
        failure = stream.failure or silence
    elif stream.retry:
        failure = Failure(stream.retry.kind, stream.retry.reason)
    else:
        failure = Failure("other", f"It gave no answer in {duration(timeout)}.")
    return Trial(failure, time.monotonic() - began, stream.usage)
