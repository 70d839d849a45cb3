"""The commands that run the loop, with or without the dashboard."""

import os
import sys
from argparse import Namespace
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ralph_tui.cli.welcome import needs_welcome, welcome
from ralph_tui.config.load import read_config
from ralph_tui.config.setup import Setup
from ralph_tui.control import commands
from ralph_tui.control.client import NoLiveRun, send
from ralph_tui.engine.request import request
from ralph_tui.engine.spawn import spawn_engine
from ralph_tui.errors import RalphError, UsageError
from ralph_tui.git.repo import Repo
from ralph_tui.journal.events import EXIT_CODES
from ralph_tui.journal.journal import refuse_newer
from ralph_tui.journal.lock import AlreadyRunning, is_locked
from ralph_tui.journal.state import Run
from ralph_tui.journal.store import Store
from ralph_tui.project.discover import discover
from ralph_tui.project.launcher import AwaitStart, Launcher
from ralph_tui.ui.run import run_dashboard


def dashboard(arguments: Namespace) -> int:
    if has_terminal() and needs_welcome(arguments.directory, arguments.flags):
        if isinstance(outcome := welcome(arguments.directory, arguments.flags), int):
            return outcome
        arguments.flags = outcome
    repo = Repo.open(arguments.directory)
    for latest in Store(repo.state_dir).folders()[-1:]:
        refuse_newer(latest)
    if is_locked(Store(repo.state_dir)):
        if arguments.flags:
            raise UsageError(
                "A run is live here, and its options cannot change.",
                "Attach with a bare `ralph-tui`, or stop it with `ralph-tui abort`.",
            )
    else:
        read_config(repo.root)  # A mistake there is a usage error, as a misspelt flag is.
    if not has_terminal():
        discover(repo, arguments.flags)
        raise RalphError(
            "The dashboard needs a terminal.", "Use `ralph-tui run` to run without one."
        )
    return exit_code(_open_dashboard(repo, arguments.flags))


def run(arguments: Namespace) -> int:
    if arguments.dry_run:
        from ralph_tui.cli.dry_run import print_dry_run

        print_dry_run(discover(Repo.open(arguments.directory), arguments.flags).setup)
        return 0
    if arguments.detach:
        return _start_detached(arguments)
    return exit_code(_start(arguments, arguments.directory, arguments.flags))


def once(arguments: Namespace) -> int:
    ran = _start(arguments, arguments.directory, {**arguments.flags, "max_iterations": 1})
    built = next((it for it in ran.iterations if it.start.role == "build"), None) if ran else None
    if built and built.verdict in ("done", "progress"):
        return 0
    return exit_code(ran)


def demo(arguments: Namespace) -> int:
    from tempfile import TemporaryDirectory

    from ralph_tui.cli.arguments import FLAGS, read_option
    from ralph_tui.cli.steering import abort_and_wait
    from ralph_tui.demo.stage import prepare_demo

    mark = None if arguments.review is None else read_option(FLAGS["review"], arguments.review)
    lanes = arguments.parallel and read_option(FLAGS["parallel"], arguments.parallel)
    with TemporaryDirectory(prefix="ralph-demo-", ignore_cleanup_errors=True) as temporary:
        directory = Path(temporary, "demo")
        directory.mkdir()
        flags = prepare_demo(directory, _demo_pace(), mark)
        if lanes:  # Their worktrees go with the demo, however it ends.
            os.environ["XDG_STATE_HOME"] = str(Path(temporary, "state"))
            flags["parallel"] = lanes
        store = Store(Repo.open(directory).state_dir)
        try:
            return exit_code(_start(arguments, directory, flags))
        finally:
            if is_locked(store):  # A detached demo would outlive its repo.
                abort_and_wait(store)


def _demo_pace() -> float:
    """A factor on the demo's pauses, which tests and screenshots set."""
    try:
        return float(os.environ.get("RALPH_DEMO_PACE", 1))
    except ValueError:
        raise UsageError("RALPH_DEMO_PACE is not a number.", "Unset it.") from None


def has_terminal() -> bool:
    return os.isatty(0) and os.isatty(1) and os.environ.get("TERM") != "dumb"


def launch(
    repo: Repo, flags: Mapping[str, Any], setup: Setup, *, headless: bool, as_json: bool
) -> Run | None:
    if headless or as_json or not has_terminal():
        from ralph_tui.cli.headless import run_headless

        return run_headless(setup, as_json=as_json)
    return _open_dashboard(repo, flags, spawn_engine(setup))


def refuse_if_live(repo: Repo) -> None:
    if is_locked(Store(repo.state_dir)):
        raise AlreadyRunning


def _start(arguments: Namespace, directory: Path, flags: Mapping[str, Any]) -> Run | None:
    repo = Repo.open(directory)
    setup = _setup_for(repo, flags)
    return launch(repo, flags, setup, headless=arguments.headless, as_json=arguments.json)


def _setup_for(repo: Repo, flags: Mapping[str, Any]) -> Setup:
    refuse_if_live(repo)
    return discover(repo, flags).setup


def _start_detached(arguments: Namespace) -> int:
    if arguments.json:
        raise UsageError("A detached run prints no events.", "Use `ralph-tui status --json`.")
    repo = Repo.open(arguments.directory)
    spawn_engine(_setup_for(repo, arguments.flags))()
    with suppress(NoLiveRun):  # It had nothing to do.
        send(Store(repo.state_dir), commands.Detach())
    print("The run goes on in the background. `ralph-tui` attaches; `ralph-tui abort` stops it.")
    return 0


def _open_dashboard(
    repo: Repo, flags: Mapping[str, Any], starting: AwaitStart | None = None
) -> Run | None:
    shown = run_dashboard(Launcher(repo, flags, spawn_engine, request, starting))
    if shown and os.isatty(1):
        from ralph_tui.cli.summary import summary_lines

        print(*summary_lines(shown), sep="\n", file=sys.stdout)
    return shown


def exit_code(ran: Run | None) -> int:
    return EXIT_CODES[ran.end.outcome] if ran and ran.end else 0
